"""Lets several threads share work that is too short to hand over through Python."""

import sys
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


def _counter(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    counters = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(counters.data, [args[1]])


@intrinsic
def read(_: Any, counters: Any, position: Any) -> Any:
    """Read a counter, and see whatever its last writer had written before."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, args), "seq_cst", 8)

    return types.int64(counters, types.int64), generate


@intrinsic
def increase(_: Any, counters: Any, position: Any, amount: Any) -> Any:
    """Add to a counter, and return the sum."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counter = _counter(context, builder, signature, args)
        return builder.add(builder.atomic_rmw("add", counter, args[2], "seq_cst"), args[2])

    return types.int64(counters, types.int64, types.int64), generate


@intrinsic
def claim(_: Any, counters: Any, position: Any, expected: Any) -> Any:
    """Add one to a counter if it still holds `expected`, and return whether it did."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counter = _counter(context, builder, signature, args)
        outcome = builder.cmpxchg(
            counter, args[2], builder.add(args[2], args[2].type(1)), "seq_cst"
        )
        return builder.extract_value(outcome, 1)

    return types.boolean(counters, types.int64, types.int64), generate


@intrinsic
def give_way(_: Any) -> Any:
    """Offer the core to another thread."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, _YIELD), [])

    return types.none(), generate
