"""Machine-level operations that Numba does not offer."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from skstump._kernels.llvm.lanes import address_of


class _Bundle(types.NamedTuple):
    """A named tuple that is passed whole. Numba would take it apart and rebuild it in each call."""


@register_model(_Bundle)
class _BundleModel(models.TupleModel):
    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


def _pointer_type(given: Any) -> Any:
    if isinstance(given, types.Array) and given.ndim == 1 and given.layout == "C":
        # Numba cannot load a boolean through a pointer.
        return given if given.dtype == types.boolean else types.CPointer(given.dtype)
    if isinstance(given, types.BaseNamedTuple):
        return _Bundle([_pointer_type(member) for member in given], given.instance_class)
    return given


def _to_pointer(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if given == wanted:
        return value
    if isinstance(given, types.Array):
        return context.make_array(given)(context, builder, value).data
    members = [
        _to_pointer(context, builder, builder.extract_value(value, position), *pair)
        for position, pair in enumerate(zip(given, wanted, strict=True))
    ]
    return context.make_tuple(builder, wanted, members)


@intrinsic
def pointers(_: Any, arrays: Any) -> Any:
    """Turn a flat array, or those in a named tuple, into pointers.

    Pointers index without the test for negative positions and compile several times faster. Under
    NUMBA_BOUNDSCHECK=1 the arrays are left as they are, so that every index is checked.
    """
    result = arrays if numba.config.BOUNDSCHECK else _pointer_type(arrays)
    return result(arrays), lambda c, b, _, args: _to_pointer(c, b, args[0], arrays, result)


@intrinsic
def skip(_: Any, source: Any, count: Any) -> Any:
    """Return `source[count:]`, of a pointer or of a flat array that stands in for one."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not isinstance(source, types.Array):
            return builder.gep(args[0], args[1:])
        rest = context.make_array(source)(context, builder, args[0])
        rest.data, rest.nitems = builder.gep(rest.data, args[1:]), builder.sub(rest.nitems, args[1])
        rest.shape = cgutils.pack_array(builder, [rest.nitems])
        return rest._getvalue()

    return source(source, types.int64), generate


@intrinsic
def half_of(_: Any, words: Any, index: Any, which: Any) -> Any:
    """Read the low (0) or the high (1) 32 bits of `words[index]` as one load, without a shift."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = address_of(context, builder, words, args[0], args[1], 1)
        half = builder.gep(builder.bitcast(word, ir.IntType(32).as_pointer()), args[2:])
        return builder.zext(builder.load(half), ir.IntType(64))

    return types.int64(words, types.int64, types.int64), generate


@intrinsic
def reinterpret(_: Any, value: Any) -> Any:
    """Return the bits of a float64 as an int64, or the reverse."""
    result = types.int64 if value == types.float64 else types.float64
    return result(value), lambda c, b, _, args: b.bitcast(args[0], c.get_value_type(result))


@intrinsic
def bit_length(_: Any, value: Any) -> Any:
    """Return how many bits an int64, read as unsigned, needs."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(ir.IntType(64)(64), builder.ctlz(args[0], ir.IntType(1)(0)))

    return types.int64(types.int64), generate


@intrinsic
def lowest_bit(_: Any, value: Any) -> Any:
    """Return the position of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, b, __, args: b.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def choose(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """Return `chosen if condition else otherwise` without a branch to mispredict."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    result = types.unliteral(chosen)
    return result(types.boolean, result, result), generate


@intrinsic
def prefetch(_: Any, source: Any, index: Any) -> Any:
    """Start loading source[index] into the cache, without waiting. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = _to_pointer(context, builder, args[0], source, types.CPointer(source.dtype))
        address, flag = (
            builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t),
            ir.IntType(32),
        )
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])

    return types.none(source, types.int64), generate


def extract_signature(data: Any, feature_dtype: Any) -> Any:
    """Return the types of extract(data, rows, feature, out)."""
    return types.none(data, types.int64[::1], feature_dtype[::1], types.float64[::1])


@intrinsic
def call_extract(_: Any, address: Any, data: Any, rows: Any, feature: Any, out: Any) -> Any:
    """Call the extract function compiled at `address`, passing on its exceptions.

    As an argument the function would become part of its caller's signature and miss the disk cache.
    """
    argument_types = extract_signature(data, feature.dtype).args

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        convention = context.call_conv
        function_type = convention.get_function_type(types.none, argument_types)
        function = builder.inttoptr(args[0], function_type.as_pointer())
        status, _ = convention.call_function(
            builder, function, types.none, argument_types, args[1:]
        )
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)

    return types.none(types.int64, *argument_types), generate
