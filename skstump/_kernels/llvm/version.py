"""Which Numba is known to work, and what to say when another does not."""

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
