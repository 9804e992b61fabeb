"""The only code that touches LLVM or the internals of Numba.

`lanes` and `vectors` work on several numbers at once, `machine` and `atomics` on single ones.
`callbacks` calls users' compiled functions. `compiler` compiles, with `lowering`, and caches.
Under a Numba newer than `version` knows, `first_use` has `probe` check that all this works.
"""

from importlib import import_module

from skstump._kernels.llvm.version import incompatibility

try:
    for _name in ("atomics", "callbacks", "compiler", "first_use", "lanes", "machine", "vectors"):
        import_module(f"{__name__}.{_name}")
except (AttributeError, ImportError, TypeError) as error:
    raise incompatibility(str(error)) from error
