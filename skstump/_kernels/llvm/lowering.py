"""From a kernel's bytecode to LLVM's IR, in less time than Numba takes.

Numba is ready for reference counts and array expressions, and pays for them in every function.
Kernels have neither. Nothing here changes how a user's own functions compile.
"""

import collections
import copy
import functools
import inspect
import operator
from typing import Any

from numba.core import ir
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.registry import cpu_target
from numba.core.typed_passes import NativeLowering
from numba.cpython.builtins import do_minmax
from numba.extending import intrinsic

from skstump._kernels.llvm.lanes import Lanes

#: Numba's passes for what no kernel has: `with`, array expressions and so on.
_IDLE_PASSES = {
    "with_lifting",
    "make_function_op_code_to_jit_function",
    "inline_inlinables",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "inline_overloads",
    "nopython_rewrites",
    "annotate_types",
    "ir_legalization",  # it marks where variables die, for the reference counts
}


class LeanCompiler(Compiler):
    """Numba's compiler without its idle passes, and with the typing and lowering below."""

    def define_pipelines(self) -> list:
        self.state.typingctx = copy.copy(self.state.typingctx)
        self.state.typingctx.resolve_function_type = _resolve_call
        self.state.typingctx.resolve_value_type = _resolve_value
        has_closures = any(map(inspect.iscode, self.state.func_id.code.co_consts))
        idle = _IDLE_PASSES if has_closures else _IDLE_PASSES | {"inline_closure_likes"}
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_LeanLowering if each is NativeLowering else each, description)
            for each, description in pipeline.passes
            if each.name() not in idle
        ]
        pipeline.finalize()
        return [pipeline]


def _resolve_call(function: Any, args: Any, keywords: Any) -> Any:
    return signature_of(function, tuple(args), tuple(dict(keywords).items()))


@functools.cache
def signature_of(function: Any, args: tuple, keywords: tuple = ()) -> Any:
    """Type a call once. Numba would try all its templates again for each `+`, several times."""
    return cpu_target.typing_context.resolve_function_type(function, args, dict(keywords))


def _resolve_value(value: Any) -> Any:
    value = _larger if value is max else _smaller if value is min else value
    return cpu_target.typing_context.resolve_value_type(value)


def _extreme(builtin: Any, is_beyond: Any) -> Any:
    """Stand in for `min` or `max`, of which Numba compiles a function for each pair of types."""

    @intrinsic
    def extreme(typing: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if isinstance(a, Lanes):
                return context.get_function(builtin, signature)(builder, args)
            return do_minmax(context, builder, signature.args, args, is_beyond)

        result = a if isinstance(a, Lanes) else typing.unify_types(a, b)
        return result(a, b), generate

    return extreme


_smaller, _larger = _extreme(min, operator.lt), _extreme(max, operator.gt)


class _LeanLower(Lower):
    def _find_singly_assigned_variable(self) -> None:
        """Keep a variable out of memory if it is set once, on every path to its uses."""
        set_in = collections.defaultdict(list)
        for label, block in self.blocks.items():
            for assignment in block.find_insts(ir.Assign):
                set_in[assignment.target.name].append(label)
        homes = {name: labels[0] for name, labels in set_in.items() if len(labels) == 1}
        dominators = compute_cfg_from_blocks(self.blocks).dominators()
        for label, names in compute_use_defs(self.blocks).usemap.items():
            # Blocks are lowered in the order of their labels.
            earlier = {other for other in dominators.get(label, ()) if other < label}
            for name in names:
                if homes.get(name) not in earlier:
                    homes.pop(name, None)
        self._singly_assigned_vars = set(homes)
        self._blk_local_varmap: dict[str, Any] = {}

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        if op is operator.pow:  # Numba unrolls a constant exponent
            return super().lower_binop(resty, expr, op)
        function, signature = _resolve_value(op), self.fndesc.calltypes[expr]
        args = list(map(self._cast_var, (expr.lhs, expr.rhs), signature.args, strict=True))
        generate = self.context.get_function(function, signature_of(function, signature.args))
        return self.context.cast(
            self.builder, generate(self.builder, args), signature.return_type, resty
        )


@register_pass(mutates_CFG=True, analysis_only=False)
class _LeanLowering(NativeLowering):
    _name = "skstump_lowering"
    lowering_class = _LeanLower
