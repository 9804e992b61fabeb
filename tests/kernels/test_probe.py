import subprocess
import sys

import numba
import pytest

from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm import first_use, probe


def test_the_intrinsics_pass():
    assert probe.check_intrinsics() is None


@pytest.mark.parametrize(
    ("stand_in", "problem"),
    [(lambda arrays, counters: (1, 2, 3, 4, 5), "wrong results"), (lambda: 0, "do not compile")],
)
def test_a_new_numba_that_breaks_them_is_named_before_any_kernel_runs(
    stand_in, problem, monkeypatch
):
    monkeypatch.setattr(probe, "_try_each_kind", step(stand_in))
    monkeypatch.setattr(first_use, "NEWEST_TESTED", (0, 1))
    first_use._prepare_to_compile.cache_clear()
    one = kernel(eval("lambda: 1"))  # without a file, it has no cache
    for _ in range(2):
        with pytest.raises(ImportError, match=f"Numba {numba.__version__}.*{problem}.*pip install"):
            one()


def test_a_numba_that_has_lost_an_internal_is_named_on_import(child_environment):
    code = "import numba.core.caching as c; del c.FunctionCache; import skstump"
    run = subprocess.run([sys.executable, "-c", code], env=child_environment, capture_output=True)
    assert b"skstump does not work with Numba" in run.stderr
