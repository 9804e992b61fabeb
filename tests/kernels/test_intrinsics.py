"""Each intrinsic on its own, against NumPy or plain Python."""

import operator
import re
import threading
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skstump._kernels.llvm import atomics, lanes, machine, vectors
from skstump._kernels.llvm.callbacks import compile_extract
from skstump._kernels.llvm.lanes import WIDTH, load, store

RNG = np.random.default_rng(0)
FLOATS, INTEGERS = RNG.normal(size=4 * WIDTH) * 100, RNG.integers(-1000, 1000, 4 * WIDTH)
X, Y = FLOATS[:WIDTH], FLOATS[WIDTH : 2 * WIDTH]


def lane_by_lane(function, a, b, dtype=None):
    """Apply a function to the lanes of two arrays, inside compiled code."""
    function, out = numba.njit(function), np.zeros(WIDTH, dtype or a.dtype)
    numba.njit(lambda a, b, out: store(out, 0, function(load(a, 0), load(b, 0))))(a, b, out)
    return out


def test_every_intrinsic_is_tested_here():
    tested = set(re.findall(r"\w+", Path(__file__).read_text("utf-8")))
    intrinsics = {
        name
        for module in (atomics, lanes, machine, vectors)
        for name, value in vars(module).items()
        if type(value) is type(load)
    }
    assert len(intrinsics) > 30
    assert not intrinsics - tested


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.int32, np.uint16, np.int8])
def test_load_and_store_need_no_alignment(dtype):
    source, target = np.arange(40).astype(dtype), np.zeros(40, dtype)
    numba.njit(lambda a, b: store(b, 5, load(a, 3)))(source, target)
    assert_array_equal(target, np.r_[np.zeros(5), 3:19, np.zeros(19)])


def test_load_checks_its_last_lane_when_asked_to():
    read = numba.njit(boundscheck=True)(lambda a, i: lanes.sum_of(load(a, i)))
    assert read(np.ones(20), 4) == WIDTH
    with pytest.raises(IndexError):
        read(np.ones(20), 5)


@pytest.mark.parametrize(
    ("name", "numbers"),
    [(name, FLOATS) for name in ("add", "sub", "mul", "truediv")]
    + [(name, INTEGERS) for name in ("add", "sub", "mul", "and_", "or_", "xor")]
    + [(name, INTEGERS % 40) for name in ("lshift", "rshift")],
)
def test_arithmetic(name, numbers):
    apply, a, b = getattr(operator, name), numbers[:WIDTH] - 9, numbers[WIDTH : 2 * WIDTH]
    assert_array_equal(
        lane_by_lane(lambda a, b: apply(apply(a, b), 3), a, b), apply(apply(a, b), 3)
    )


@pytest.mark.parametrize("name", ["eq", "lt", "le", "gt", "ge"])
def test_comparisons_are_false_for_nan(name):
    compare, a = getattr(operator, name), np.r_[np.nan, Y[1], X[2:]]
    bits = numba.njit(lambda a, b: lanes.bits_of(compare(load(a, 0), load(b, 0))))(a, Y)
    assert bits == compare(a, Y) @ 2 ** np.arange(WIDTH)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a, b: max(a, b), np.maximum(X, Y)),
        (lambda a, b: min(a, 5.0), np.minimum(X, 5)),
        (lambda a, b: lanes.where(a > b, a * 2.0, 7.0), np.where(X > Y, 2 * X, 7)),
        (lambda a, b: lanes.repeat(2.5), np.full(WIDTH, 2.5)),
        (lambda a, b: lanes.convert(lanes.positions(), np.float64), np.arange(WIDTH)),
        (lambda a, b: lanes.convert(lanes.convert(a, np.int64), np.float64), np.trunc(X)),
        (lambda a, b: lanes.small_to_float(lanes.round_small(a)), np.rint(X)),
        (lambda a, b: lanes.small_to_float(lanes.round_small(a * 2.0**40)), np.rint(X * 2.0**40)),
        (lambda a, b: lanes.running_sum(a), np.cumsum(X)),
        (lambda a, b: vectors.multiply_add(a, b, a), X * Y + X),
        (lambda a, b: vectors.exp(a), np.exp(X)),
        (lambda a, b: vectors.log(a * a), np.log(X * X)),
    ],
)
def test_functions_of_lanes(function, expected):
    assert_allclose(lane_by_lane(function, X, Y), expected, rtol=1e-13)


def test_converting_integers_keeps_the_sign():
    def there_and_back(a, b):
        return lanes.convert(lanes.convert(a, np.int32), np.int64)

    assert_array_equal(lane_by_lane(there_and_back, INTEGERS, INTEGERS), INTEGERS[:WIDTH])


def test_exp_and_log_over_their_whole_range():
    # The last bits of NumPy's exp and log depend on the CPU. Decimal's 28 digits do not.
    exp, log = numba.njit(lambda x: vectors.exp(x)), numba.njit(lambda x: vectors.log(x))
    bound = Decimal("2e-15")
    for x in np.r_[np.linspace(-700, 700, 2001), np.random.default_rng(0).normal(size=500)]:
        power = Decimal(x).exp()
        assert abs(Decimal(exp(x)) - power) <= bound * power, x
        logarithm = Decimal(float(power)).ln()
        assert abs(Decimal(log(float(power))) - logarithm) <= bound * abs(logarithm), x


def test_reductions():
    @numba.njit
    def reduce(numbers):
        a = load(numbers, 0)
        return lanes.sum_of(a), lanes.max_of(a), lanes.min_of(a), lanes.any_of(a & 0x5500)

    a = INTEGERS[:WIDTH]
    assert reduce(a) == (a.sum(), a.max(), a.min(), np.bitwise_or.reduce(a & 0x5500))


def test_gathering():
    @numba.njit
    def gather(source, order, out):
        store(out, 0, lanes.take(source, 7, order, 2))
        store(out, WIDTH, vectors.load_strided(source, 1, 3))

    order, out = RNG.permutation(30).astype(np.int32), np.zeros(2 * WIDTH)
    gather(FLOATS, order, out)
    assert_array_equal(out, np.r_[FLOATS[7 + order[2:18]], FLOATS[1::3][:WIDTH]])


def test_gradients_and_hessians_lie_side_by_side():
    @numba.njit
    def swap(pairs, out):
        gradients, hessians = vectors.load_pairs(pairs, 3)
        vectors.store_pairs(out, 1, hessians, gradients)

    out = np.zeros((WIDTH + 1, 2))
    swap(FLOATS, out.ravel())
    assert_array_equal(out[1:], FLOATS.reshape(-1, 2)[3 : 3 + WIDTH, ::-1])


def test_sums_of_four():
    @numba.njit
    def add_rows(pairs, out):
        vectors.store_sums(out, 1, vectors.empty_sums())
        for row in range(len(pairs) // 2):
            total = vectors.merge(vectors.load_sums(out, 1), vectors.sums_of_row(pairs, row))
            vectors.store_sums(out, 1, total)
        vectors.store_four(out, 0, vectors.load_four(pairs, 5))

    out, pairs = np.ones(8), FLOATS.reshape(-1, 2)
    add_rows(FLOATS, out)
    assert_allclose(out[:7], np.r_[FLOATS[5:9], pairs.sum(axis=0), np.abs(pairs[:, 0]).sum()])


def test_space_on_the_stack():
    @numba.njit
    def reverse(numbers):
        spare = vectors.on_stack(64, np.int64)
        for i in range(64):
            spare[63 - i] = numbers[i]
        for i in range(64):
            numbers[i] = spare[i]

    reverse(numbers := INTEGERS.copy())
    assert_array_equal(numbers, INTEGERS[::-1])


class Parts(NamedTuple):
    numbers: np.ndarray
    count: int
    flags: np.ndarray


def test_pointers_reach_the_same_memory():
    @numba.njit(_nrt=False)  # as kernels are: `pointers` counts no references
    def double(parts):
        given = machine.pointers(parts)
        machine.prefetch(given.numbers, 2**40)  # any index is safe
        for i in range(given.count):
            given.numbers[i] *= 1 + given.flags[i]

    double(parts := Parts(np.arange(4.0), 3, np.array([1, 0, 1, 1], bool)))
    assert_array_equal(parts.numbers, [0, 1, 4, 3])


def test_reading_from_further_on_and_half_a_word():
    @numba.njit(_nrt=False)
    def halves(words):
        rest = machine.skip(machine.pointers(words), 1)
        return machine.half_of(rest, 1, 0), machine.half_of(rest, 1, 1)

    assert halves(np.array([0, 0, 5 << 32 | 2**32 - 2, 0])) == (2**32 - 2, 5)


def test_what_is_left_of_an_array_keeps_its_bounds():
    read = numba.njit(lambda a, i: machine.skip(a, 2)[i], boundscheck=True, _nrt=False)
    assert read(np.arange(5), 2) == 4
    with pytest.raises(IndexError):
        read(np.arange(5), 3)


def test_bits():
    reinterpret = numba.njit(lambda x: machine.reinterpret(x))
    assert reinterpret(-1.5) == np.float64(-1.5).view(np.int64)
    assert reinterpret(reinterpret(-1.5)) == -1.5
    count = numba.njit(lambda x: (machine.bit_length(x), machine.lowest_bit(x)))
    found = [count(x) for x in (0, 1, 40, 2**62, -2)]
    assert found == [(0, 64), (1, 0), (6, 3), (63, 62), (64, 1)]


def test_choose():
    choose = numba.njit(lambda x: machine.choose(x > 0, x, -1.0))
    assert [choose(x) for x in (2.5, 0.0, np.nan)] == [2.5, -1, -1]


def test_calling_an_address_passes_on_results_and_exceptions():
    @numba.njit
    def extract(data, rows, feature, out):
        out[0] = data[rows[0] + feature[0]]

    compiled = compile_extract(extract, numba.typeof(FLOATS), np.dtype(np.int64))
    call = numba.njit(lambda *given: machine.call_extract(given[0], given[1], *given[2:]))
    call(compiled.address, FLOATS, np.array([3]), np.array([4]), out := np.zeros(1))
    assert out[0] == FLOATS[7]
    with pytest.raises(IndexError):
        call(compiled.address, FLOATS, np.array([3]), np.array([400]), out)


def test_threads_claim_each_task_once():
    @numba.njit(nogil=True)
    def work(counters, times_done):
        while True:
            task = atomics.read(counters, 0)
            if task == len(times_done):
                return
            if atomics.claim(counters, 0, task):
                times_done[task] += 1
                atomics.increase(counters, 1, task)
            else:
                atomics.give_way()

    shared = np.zeros(2, np.int64), np.zeros(200_000, np.int64)
    threads = [threading.Thread(target=work, args=shared) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (shared[1] == 1).all()
    assert shared[0].tolist() == [200_000, sum(range(200_000))]
