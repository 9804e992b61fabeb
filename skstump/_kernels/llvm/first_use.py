"""What happens before a process first compiles a kernel: a notice, and a trial of a new Numba."""

import functools
import sys
from typing import Any

import numba
from numba.core import event

from skstump._kernels.llvm.probe import check_intrinsics
from skstump._kernels.llvm.version import NEWEST_TESTED

_KERNELS: set[Any] = set()


def watched(dispatcher: Any) -> Any:
    """Mark a compiled function as ours, since Numba also reports those of other packages."""
    _KERNELS.add(dispatcher)
    return dispatcher


class _CompilationListener(event.Listener):
    """Numba calls this before it compiles anything that was not in the cache."""

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] in _KERNELS:
            _prepare_to_compile()

    def on_end(self, compilation: Any) -> None:
        pass


@functools.cache
def _prepare_to_compile() -> None:
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if is_watched:
        print("skstump is compiling for this machine. Later runs will not wait.", file=sys.stderr)
    if numba.version_info.short > NEWEST_TESTED:
        check_intrinsics()


event.register("numba:compile", _CompilationListener())
