"""Most tests here use two tiny kernels, which compile at once."""

import gc
import itertools
import json
import subprocess
import sys
import types

import numpy as np
import pytest
from numba.core.event import Listener, install_listener

from skstump._kernels.jit import kernel
from skstump._kernels.llvm import first_use

CALLEE = """
from skstump._kernels.jit import step

@step
def scale(value):
    return {factor} * value
"""
CALLER = """
import json, sys
import numpy as np
from callee import scale
from skstump._kernels.jit import kernel

@kernel
def scale_first(values):
    return scale(values[0])

results = [scale_first(np.array([7], dtype)) for dtype in sys.argv[1:]]
print(json.dumps([results, sum(scale_first.stats.cache_misses.values())]))
"""
FIT = """
import numpy as np
from numba.core.event import install_recorder
from skstump import BreimanForestRegressor, StumpBoostRegressor

X = np.random.default_rng(1).random((500, 7))
with install_recorder("numba:compile") as compilations:
    for model in BreimanForestRegressor(20), StumpBoostRegressor(20):
        model.fit(X, X[:, 0]).predict(X)
print([event.data["dispatcher"] for _, event in compilations.buffer])
"""


class Program:
    def __init__(self, folder, environment):
        self.folder, self.cache = folder, folder / "cache"
        self.environment = environment | {
            "NUMBA_CACHE_DIR": str(self.cache),
            "NUMBA_BOUNDSCHECK": "0",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        (folder / "caller.py").write_text(CALLER)
        (folder / "callee.py").write_text(CALLEE.format(factor=2))

    def start(self, *dtypes):
        command = [sys.executable, self.folder / "caller.py", *(dtypes or ["f8"])]
        return subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE)

    def finish(self, process):
        """Return the results, and how many compilations they took."""
        output, _ = process.communicate(timeout=300)
        assert process.returncode == 0
        return tuple(json.loads(output))

    def run(self, *dtypes):
        return self.finish(self.start(*dtypes))


@pytest.fixture
def program(tmp_path, child_environment):
    return Program(tmp_path, child_environment)


def test_code_is_kept_until_a_callee_or_the_bounds_check_changes(program):
    assert program.run() == ([14], 1)
    assert program.run() == ([14], 0)
    (program.folder / "callee.py").write_text(CALLEE.format(factor=3))
    assert program.run() == ([21], 1)
    program.environment["NUMBA_BOUNDSCHECK"] = "1"
    assert program.run() == ([21], 1)


def test_kernels_are_compiled_while_a_user_debugs_their_own_code(program):
    program.environment["NUMBA_DISABLE_JIT"] = "1"
    assert program.run() == ([14], 1)
    assert program.run() == ([14], 0)


def test_compiling_leaves_the_garbage_collector_alone():
    seen = []

    class User(Listener):
        def on_start(self, event):
            seen.append(gc.isenabled())
            gc.disable()

        def on_end(self, event):
            pass

    try:
        with install_listener("numba:run_pass", User()):
            kernel(eval("lambda x: 3 * x"))(1)
        assert seen[0] and not gc.isenabled()
    finally:
        gc.enable()


def branch_and_loop(x, n):
    if n > 2:
        sometimes = x * n  # set on only some of the paths to its use
    always, total = x + 1, 0.0
    for i in range(n):
        total += always * i
    if n > 3:
        total += sometimes
    return total + min(n, x) ** 2 + max(x, np.nan) + min(i % 3, n > 1)


def test_the_lean_compiler_agrees_with_python():
    compiled = kernel(types.FunctionType(branch_and_loop.__code__, globals()))
    for x, n in itertools.product([-1.5, 0.0, 7.25], range(1, 6)):
        assert compiled(x, n) == branch_and_loop(x, n)


def test_no_folder_is_writable(program):
    # A file in a folder's place stops root too, which permissions do not.
    blocked = program.folder / "__pycache__"
    blocked.touch()
    program.environment |= dict.fromkeys(
        ["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked)
    )
    assert program.run() == ([14], 1)
    assert program.run() == ([14], 1)


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"], ids=["index", "code"])
def test_a_damaged_file_costs_one_compilation(program, pattern):
    program.run()
    (path,) = program.cache.rglob(pattern)
    path.write_bytes(path.read_bytes()[:40])
    assert program.run() == ([14], 1)
    assert program.run() == ([14], 0)


def test_several_processes_start_on_an_empty_cache(program):
    processes = [program.start() for _ in range(4)]
    assert [program.finish(process)[0] for process in processes] == [[14]] * 4
    assert program.run() == ([14], 0)


def test_the_estimators_compile_nothing_in_a_second_process(child_environment):
    command = [sys.executable, "-c", FIT]
    subprocess.check_output(command, env=child_environment)
    assert subprocess.check_output(command, env=child_environment, text=True).strip() == "[]"


def test_an_index_that_names_the_code_for_other_types_is_not_believed(program):
    # Two processes that save at the same moment can pick the same file name.
    program.run("f8", "i8")
    first, second = program.cache.rglob("*.nbc")
    first.rename(first.with_suffix(".aside"))
    second.rename(first)
    first.with_suffix(".aside").rename(second)
    assert program.run("f8", "i8") == ([14, 14], 2)
    assert program.run("f8", "i8") == ([14, 14], 0)


def test_two_kinds_of_cpu_never_share_a_file(program):
    program.run()
    program.environment["NUMBA_CPU_NAME"] = "generic"
    assert program.run() == ([14], 1)
    assert len(list(program.cache.rglob("*.nbi"))) == 2


@pytest.mark.parametrize("watcher", ["terminal", "notebook", None])
def test_only_a_person_is_told_why_the_first_call_waits_and_only_once(watcher, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watcher == "terminal")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if watcher == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    first_use._prepare_to_compile.cache_clear()
    double = kernel(eval("lambda x: 2 * x"))  # without a file, it has no cache
    assert (double(1), double(1.5)) == (2, 3)
    assert capsys.readouterr().err.count("compiling") == (watcher is not None)
