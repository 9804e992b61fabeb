"""A quick trial of the intrinsics, so that a Numba that breaks them is named before a fit."""

import math
from typing import NamedTuple

import numba
import numpy as np

from skstump._kernels.llvm.atomics import claim, increase
from skstump._kernels.llvm.compiler import compile_step, jit_enabled
from skstump._kernels.llvm.lanes import WIDTH, bits_of, load, store, sum_of, take, where
from skstump._kernels.llvm.machine import bit_length, choose, pointers, prefetch
from skstump._kernels.llvm.vectors import exp, log, on_stack
from skstump._kernels.llvm.version import incompatibility


class _TrialArrays(NamedTuple):
    numbers: np.ndarray
    order: np.ndarray


@compile_step
def _try_each_kind(arrays: _TrialArrays, counters: np.ndarray) -> tuple:
    """Use every way in which the intrinsics lean on Numba: types, arrays, tuples and the stack."""
    given, spare = pointers(arrays), on_stack(WIDTH, np.float64)
    prefetch(given.numbers, 0)
    lanes = load(given.numbers, 0)
    store(spare, 0, take(given.numbers, 0, given.order, 0))
    return (
        sum_of(where(lanes > 8.0, lanes * 2.0, 0.0)),
        bits_of(lanes <= 3.0),
        spare[0],
        log(exp(given.numbers[1]) * 3.0),
        choose(claim(counters, 0, 0), bit_length(increase(counters, 0, 4)), -1),
    )


@jit_enabled()
def check_intrinsics() -> None:
    """Raise ImportError unless the intrinsics compile, and give the right answers."""
    arrays = _TrialArrays(np.arange(1.0, WIDTH + 1), np.arange(WIDTH, dtype=np.int32)[::-1].copy())
    try:
        found = numba.njit(lambda a, b: _try_each_kind(a, b))(arrays, np.zeros(1, np.int64))
    except Exception as error:
        raise incompatibility("its intrinsics do not compile") from error
    if not np.allclose(found, [sum(range(9, WIDTH + 1)) * 2, 0b111, WIDTH, 2 + math.log(3), 3]):
        raise incompatibility("its intrinsics give wrong results")
