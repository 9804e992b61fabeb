"""Vector operations that growing and walking trees can do without."""

import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from skstump._kernels.llvm.lanes import ROUNDER, WIDTH, Lanes, address_of, shuffle

_DOUBLE, _INTEGER, _INDEX = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
_FLOAT_LANES = Lanes(types.float64)


def _item(context: Any, builder: Any, signature: Any, args: Any, size: int, count: int) -> Any:
    """Return the address of `count` floats at item args[1] of args[0], whose items have `size`."""
    start = builder.mul(args[1], _INTEGER(size))
    return address_of(context, builder, signature.args[0], args[0], start, count)


def _like(value: Any, element: Any) -> Any:
    is_vector = isinstance(value.type, ir.VectorType)
    return ir.VectorType(element, value.type.count) if is_vector else element


# A row's gradient and hessian lie side by side, as a pair. Sums are the total, over some rows, of
# (gradient, hessian, |gradient|, unused), so that adding a row to them is one instruction.


class Sums(types.Type):
    def __init__(self) -> None:
        super().__init__("Sums")


@register_model(Sums)
class _SumsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, sums: Sums) -> None:
        super().__init__(manager, sums, ir.VectorType(_DOUBLE, 4))


_SUMS = Sums()
SUMS_SIZE = 4


@intrinsic
def empty_sums(_: Any) -> Any:
    return _SUMS(), lambda *_: ir.VectorType(_DOUBLE, 4)(None)


@intrinsic
def sums_of_row(_: Any, pairs: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pair = builder.load(_item(context, builder, signature, args, 2, 2), align=8)
        twice = shuffle(builder, pair, pair, [0, 1, 0, 1])
        signs_off = ir.VectorType(_INTEGER, 4)([-1, -1, 2**63 - 1, 2**63 - 1])
        bits = builder.and_(builder.bitcast(twice, signs_off.type), signs_off)
        return builder.bitcast(bits, twice.type)

    return _SUMS(pairs, types.int64), generate


@intrinsic
def merge(_: Any, a: Any, b: Any) -> Any:
    """Add two Sums."""
    return _SUMS(_SUMS, _SUMS), lambda _, builder, __, args: builder.fadd(*args)


def _accessors(size: int) -> tuple[Any, Any]:
    """Return intrinsics that read and write four floats, at a position counted in `size` floats."""

    @intrinsic
    def load(_: Any, source: Any, position: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_item(context, builder, signature, args, size, 4), align=8)

        return _SUMS(source, types.int64), generate

    @intrinsic
    def store(_: Any, target: Any, position: Any, sums: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            builder.store(args[2], _item(context, builder, signature, args, size, 4), align=8)

        return types.none(target, types.int64, _SUMS), generate

    return load, store


load_sums, store_sums = _accessors(SUMS_SIZE)
load_four, store_four = _accessors(1)


@intrinsic
def load_pairs(_: Any, pairs: Any, row: Any) -> Any:
    """Read the gradients and the hessians of WIDTH rows, as two Lanes."""
    result = types.UniTuple(_FLOAT_LANES, 2)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        both = builder.load(_item(context, builder, signature, args, 2, 2 * WIDTH), align=8)
        halves = [shuffle(builder, both, both, range(first, 2 * WIDTH, 2)) for first in (0, 1)]
        return context.make_tuple(builder, result, halves)

    return result(pairs, types.int64), generate


@intrinsic
def store_pairs(_: Any, pairs: Any, row: Any, gradients: Any, hessians: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        order = [lane + half for lane in range(WIDTH) for half in (0, WIDTH)]
        both = shuffle(builder, args[2], args[3], order)
        builder.store(both, _item(context, builder, signature, args, 2, 2 * WIDTH), align=8)

    return types.none(pairs, types.int64, _FLOAT_LANES, _FLOAT_LANES), generate


@intrinsic
def load_strided(_: Any, source: Any, start: Any, stride: Any) -> Any:
    """Read source[start], source[start + stride], ... as Lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, position = ir.VectorType(_DOUBLE, WIDTH)(None), args[1]
        for lane in range(WIDTH):
            address = address_of(context, builder, source, args[0], position, 1)
            value = builder.extract_element(builder.load(address, align=8), _INDEX(0))
            lanes = builder.insert_element(lanes, value, _INDEX(lane))
            position = builder.add(position, args[2])
        return lanes

    return _FLOAT_LANES(source, types.int64, types.int64), generate


@intrinsic(prefer_literal=True)
def on_stack(_: Any, size: Any, number: Any) -> Any:
    """Return a pointer to space for a constant count of numbers, until the kernel returns."""
    dtype = number.instance_type

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(dtype), size.literal_value)

    return types.CPointer(dtype)(size, number), generate


# The C library's exp and log take one number a call. These take a float or Lanes, and are written
# as LLVM instructions because that compiles faster than the same arithmetic in Python.

_LOG_2_HEAD = 0.693145751953125  # few enough bits that a multiple of it is exact
_LOG_2_TAIL = 1.4286068203094173e-06


def _constant(value: Any, number: float) -> Any:
    is_vector = isinstance(value.type, ir.VectorType)
    return value.type([number] * value.type.count if is_vector else number)


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c, as one instruction where the CPU has it."""
    suffix = f"v{a.type.count}f64" if isinstance(a.type, ir.VectorType) else "f64"
    kind = ir.FunctionType(a.type, [a.type] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.{suffix}")
    return builder.call(function, [a, b, c])


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c, of three floats or three Lanes, which round alike."""
    return a(a, a, a), lambda _, builder, __, args: _multiply_add(builder, *args)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Evaluate by Estrin's scheme, whose chain of dependent steps is short."""
    terms = [_constant(x, coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[1::2], terms[::2], strict=False)
        odd_one = terms[len(terms) & ~1 :]
        terms = [_multiply_add(builder, high, x, low) for high, low in pairs] + odd_one
        x = builder.fmul(x, x)
    return terms[0]


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """Return e ** x, for |x| <= 700, to about 1e-15."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x = args[0]
        rounder = _constant(x, ROUNDER)
        shifted = _multiply_add(builder, x, _constant(x, 1 / math.log(2)), rounder)
        power = builder.fsub(shifted, rounder)
        for part in (_LOG_2_HEAD, _LOG_2_TAIL):
            x = _multiply_add(builder, power, _constant(x, -part), x)
        series = _polynomial(builder, x, [1 / math.factorial(k) for k in range(13)])
        bits = builder.bitcast(shifted, _like(x, _INTEGER))
        exponent = builder.shl(bits, _constant(bits, 52))
        return builder.bitcast(builder.add(builder.bitcast(series, bits.type), exponent), x.type)

    return x(x), generate


@intrinsic
def log(_: Any, x: Any) -> Any:
    """Return the logarithm of a positive, normal number, to about 1e-15."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x = args[0]
        bits = builder.bitcast(x, _like(x, _INTEGER))
        root_half = builder.bitcast(_constant(x, math.sqrt(0.5)), bits.type)
        power = builder.ashr(builder.sub(bits, root_half), _constant(bits, 52))
        near_one = builder.sub(bits, builder.shl(power, _constant(bits, 52)))
        near_one, one = builder.bitcast(near_one, x.type), _constant(x, 1.0)
        z = builder.fdiv(builder.fsub(near_one, one), builder.fadd(near_one, one))
        series = _polynomial(builder, builder.fmul(z, z), [2 / (2 * k + 1) for k in range(9)])
        power = builder.sitofp(builder.trunc(power, _like(x, _INDEX)), x.type)
        return _multiply_add(builder, power, _constant(x, math.log(2)), builder.fmul(series, z))

    return x(x), generate
