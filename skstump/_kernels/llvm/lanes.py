"""Sixteen numbers as one value, for the loops that the compiler does not vectorise by itself.

`Lanes` take the arithmetic, bitwise and comparison operators, with each other or with a scalar,
which is converted to their type. They are generic LLVM vectors, so they compile for any CPU, and
they add up in the same order on all of them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
#: Floats this large step by 1, so adding it rounds a number, and leaves that in the low bits.
ROUNDER = 1.5 * 2.0**52

_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def shuffle(builder: Any, a: Any, b: Any, order: Any) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_INDEX, len(order))(list(order)))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    scalar = context.cast(builder, value, given, lanes.dtype)
    vector = builder.insert_element(context.get_value_type(lanes)(None), scalar, _INDEX(0))
    return shuffle(builder, vector, vector, [0] * WIDTH)


def _combine(builder: Any, dtype: types.Type, operation: str, a: Any, b: Any) -> Any:
    real = isinstance(dtype, types.Float)
    if operation in ("max", "min"):
        return builder.select(_combine(builder, dtype, "><"[operation == "min"], a, b), a, b)
    if operation[0] in "<>=":
        return (builder.fcmp_ordered if real else builder.icmp_signed)(operation, a, b)
    return getattr(builder, "f" + operation if real else operation)(a, b)


def _define(function: Callable[..., Any], operation: str) -> None:
    @type_callable(function)
    def _(context: Any) -> Any:
        def result_type(a: Any, b: Any) -> Lanes | None:
            if not isinstance(a, Lanes) or (isinstance(b, Lanes) and a != b):
                return None
            return Lanes(types.boolean) if operation[0] in "<>=" else a

        return result_type

    @lower_builtin(function, Lanes, types.Any)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, other = signature.args
        b = _as_lanes(context, builder, args[1], other, lanes)
        return _combine(builder, lanes.dtype, operation, args[0], b)


for _function, _operation in [
    *[(operator.add, "add"), (operator.iadd, "add"), (operator.sub, "sub"), (operator.isub, "sub")],
    *[(operator.mul, "mul"), (operator.truediv, "div"), (operator.rshift, "ashr")],
    *[(operator.lshift, "shl"), (operator.xor, "xor")],
    *[(operator.and_, "and_"), (operator.or_, "or_"), (operator.eq, "=="), (operator.lt, "<")],
    *[(operator.le, "<="), (operator.gt, ">"), (operator.ge, ">="), (max, "max"), (min, "min")],
]:
    _define(_function, _operation)  # type: ignore[arg-type]


def address_of(
    context: Any, builder: Any, kind: Any, source: Any, start: Any, count: int = WIDTH
) -> Any:
    """Return a pointer to `count` items of an array or a pointer, as one vector."""
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, source)
        source = array.data
        if context.enable_boundscheck:
            for index in (start, builder.add(start, start.type(count - 1))):
                cgutils.do_boundscheck(context, builder, index, array.nitems)
    vector = ir.VectorType(context.get_value_type(kind.dtype), count)
    return builder.bitcast(builder.gep(source, [start]), vector.as_pointer())


@intrinsic
def load(_: Any, source: Any, start: Any) -> Any:
    """Read source[start : start + WIDTH]."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address_of(context, builder, source, *args), align=1)

    return Lanes(source.dtype)(source, types.int64), generate


@intrinsic
def store(_: Any, target: Any, start: Any, lanes: Any) -> Any:
    """Write target[start : start + WIDTH]."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], address_of(context, builder, target, *args[:2]), align=1)

    return types.none(target, types.int64, Lanes(target.dtype)), generate


@intrinsic
def take(_: Any, source: Any, offset: Any, indices: Any, start: Any) -> Any:
    """Read source[offset + indices[start : start + WIDTH]]."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def read(which: int, index: Any) -> Any:
            kind = signature.args[which]
            getitem = context.get_function(operator.getitem, kind.dtype(kind, types.int64))
            return getitem(builder, (args[which], index))

        result = context.get_value_type(signature.return_type)(None)
        for lane in range(WIDTH):
            index = builder.sext(read(2, builder.add(args[3], args[3].type(lane))), args[1].type)
            result = builder.insert_element(
                result, read(0, builder.add(args[1], index)), _INDEX(lane)
            )
        return result

    return Lanes(source.dtype)(source, types.int64, indices, types.int64), generate


@intrinsic
def repeat(_: Any, value: Any) -> Any:
    """Put one value in every lane."""
    lanes = Lanes(types.unliteral(value))
    return lanes(value), lambda c, b, _, args: _as_lanes(c, b, args[0], value, lanes)


@intrinsic
def positions(_: Any) -> Any:
    """Return 0, 1, 2, ... as int32."""
    return Lanes(types.int32)(), lambda *_: ir.VectorType(_INDEX, WIDTH)(list(range(WIDTH)))


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Choose lane by lane; `otherwise` may be a scalar."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        other = _as_lanes(context, builder, args[2], otherwise, chosen)
        return builder.select(args[0], args[1], other)

    return chosen(mask, chosen, otherwise), generate


@intrinsic
def convert(_: Any, lanes: Any, number: Any) -> Any:
    """Convert between np.float64, np.int64 and np.int32; fractions are dropped."""
    result = Lanes(number.instance_type)
    if isinstance(result.dtype, types.Float):
        instruction = "sitofp"
    elif isinstance(lanes.dtype, types.Float):
        instruction = "fptosi"
    else:
        instruction = "sext" if result.dtype.bitwidth > lanes.dtype.bitwidth else "trunc"

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(args[0], context.get_value_type(result))

    return result(lanes, number), generate


@intrinsic
def small_to_float(_: Any, lanes: Any) -> Any:
    """Convert int64 of a size below 2**51, in two operations. Only AVX-512 has `convert` as one."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = context.get_value_type(signature.return_type)
        rounder = floats([ROUNDER] * WIDTH)
        bits = builder.add(args[0], builder.bitcast(rounder, args[0].type))
        return builder.fsub(builder.bitcast(bits, floats), rounder)

    return Lanes(types.float64)(lanes), generate


@intrinsic
def round_small(_: Any, lanes: Any) -> Any:
    """Round float64 of a size below 2**51 to the nearest int64: `small_to_float` in reverse."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers = context.get_value_type(signature.return_type)
        rounder = args[0].type([ROUNDER] * WIDTH)
        bits = builder.bitcast(builder.fadd(args[0], rounder), integers)
        return builder.sub(bits, builder.bitcast(rounder, integers))

    return Lanes(types.int64)(lanes), generate


@intrinsic
def bits_of(_: Any, mask: Any) -> Any:
    """Return a mask as an integer, the first lane in the lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def running_sum(_: Any, lanes: Any) -> Any:
    """Return the cumulative sum."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = args[0]
        for lag in (1, 2, 4, 8):
            earlier = shuffle(builder, total.type(None), total, range(WIDTH - lag, 2 * WIDTH - lag))
            total = _combine(builder, lanes.dtype, "add", total, earlier)
        return total

    return lanes(lanes), generate


def _reduction(operation: str) -> Any:
    @intrinsic
    def reduce(_: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            result = args[0]
            for gap in (8, 4, 2, 1):
                other = shuffle(builder, result, result, [lane ^ gap for lane in range(WIDTH)])
                result = _combine(builder, lanes.dtype, operation, result, other)
            return builder.extract_element(result, _INDEX(0))

        return lanes.dtype(lanes), generate

    return reduce


sum_of, max_of, min_of = _reduction("add"), _reduction("max"), _reduction("min")
any_of = _reduction("or_")
