"""The only code that touches LLVM or the internals of Numba.

`lanes` and `vectors` work on several numbers at once, `machine` and `atomics` on single ones.
`callbacks` calls users' compiled functions. `compiler` compiles and caches, and `probe` checks
that all this works under a Numba that is newer than we know.
"""

from importlib import import_module

import llvmlite
import numba

#: The newest Numba that the tests have passed on.
NEWEST_TESTED = 0, 68


def incompatibility(problem: str) -> ImportError:
    """Return the error for a Numba whose internals have changed."""
    newest = ".".join(map(str, NEWEST_TESTED))
    return ImportError(
        f"skstump does not work with Numba {numba.__version__} and llvmlite "
        f"{llvmlite.__version__}: {problem}. Upgrade skstump, or install the newest Numba that it "
        f'was tested with: pip install "numba=={newest}.*"'
    )


try:
    for _name in ("atomics", "callbacks", "compiler", "lanes", "machine", "vectors"):
        import_module(f"{__name__}.{_name}")
except (AttributeError, ImportError, TypeError) as error:
    raise incompatibility(str(error)) from error
