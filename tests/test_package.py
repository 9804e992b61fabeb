import ast
import doctest
import graphlib
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import joblib
import pytest

import skstump
from docs.write_api import list_members, list_public

PACKAGE = Path(skstump.__file__).parent
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE.rglob("*.py"))
}
# A part may import from its own layer and those below. Parts that are not listed are models,
# plug-ins and their helpers.
LAYERS = {"_kernels": 0, "_model": 2, "_core": 3, "_learners": 4, "_estimators": 5}
LAYERS |= {"inspection": 6, "impute": 6, "_persistence": 7, "export": 8}
MODELS = 1
PUBLIC = {f"{module}.{name}": value for module, name, value in list_public()}
IMPORT = """
import gc, sys
# What these load by themselves is not ours to avoid.
import joblib, numba.extending, scipy.sparse, sklearn.base, sklearn.model_selection

before = set(sys.modules)
import skstump, skstump.export, skstump.inspection

print(*{name.partition(".")[0] for name in set(sys.modules) - before})
kernels = [item for item in gc.get_objects() if type(item) is numba.core.registry.CPUDispatcher]
assert kernels and not any(kernel.signatures for kernel in kernels)
"""


def list_nodes(kind):
    """Yield each module's name with each of its statements of a kind, however deeply nested."""
    for module, path in FILES.items():
        nodes = ast.walk(ast.parse(path.read_bytes()))
        yield from ((module, node) for node in nodes if isinstance(node, kind))


def list_imported_names():
    """Yield each module's name with the dotted name of something that it imports."""
    for module, node in list_nodes(ast.Import | ast.ImportFrom):
        assert not getattr(node, "level", 0), f"{module} has a relative import"
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        yield from ((module, prefix + alias.name) for alias in node.names)


def list_imports():
    """Yield each part of the package with the path of something that it imports."""
    for module, name in list_imported_names():
        if module != "skstump":
            yield module.split(".")[1], name.split(".")


def module_of(name):
    """Return the module that a dotted name is, or else is taken from."""
    return name if name in FILES else name.rpartition(".")[0]


def is_within(name, outer):
    return f"{name}.".startswith(f"{outer}.")


def test_imports_run_one_way():
    edges = {(part, path[1]) for part, path in list_imports() if path[0] == "skstump"}
    assert ("_learners", "_kernels") in edges
    assert {used for _, used in edges} <= {path.stem for path in PACKAGE.iterdir()}
    upward = {(a, b) for a, b in edges if LAYERS.get(a, MODELS) < LAYERS.get(b, MODELS)}
    assert not upward


def test_there_is_no_circle_of_imports():
    graph = graphlib.TopologicalSorter()
    for module, name in list_imported_names():
        if is_within(name, "skstump"):
            graph.add(module_of(name), module)
    graph.prepare()  # raises CycleError, with a list of modules in which each imports the next


def test_private_modules_and_names_stay_in_their_package():
    strays = []
    for module, name in list_imported_names():
        # The last private step of the name, unless that is a layer, such as `skstump._core`.
        if private := re.match(r"(skstump\..+)\._(?!_)\w*", name):
            is_neighbour = FILES[module].parent == FILES[private[1]].parent
            if not is_neighbour and not is_within(module, private[0]):
                strays.append(f"{module} imports {name}")
    assert not strays, "\n".join(strays)


def test_a_learner_is_used_only_through_its_init():
    strays = [
        f"{module} imports {name}"
        for module, name in list_imported_names()
        if (learner := re.match(r"skstump\._learners\.\w+", name))
        and not is_within(module, learner[0])
        and module_of(name) != learner[0]
    ]
    assert not strays, "\n".join(strays)


def test_learners_core_and_model_know_no_estimator():
    strays = [
        f"{module} imports {name}"
        for module, name in list_imported_names()
        if re.match(r"skstump\.(_learners|_core|_model)\b", module)
        and (is_within(name, "skstump._estimators") or is_within(name, "sklearn.base"))
    ]
    assert not strays, "\n".join(strays)


def test_a_class_name_has_one_meaning():
    homes = defaultdict(list)
    for module, node in list_nodes(ast.ClassDef):
        homes[node.name].append(module)
    assert not {name: modules for name, modules in homes.items() if len(modules) > 1}


def test_kernels_stand_on_numba_and_numpy_alone():
    used = {path[0] for part, path in list_imports() if part == "_kernels"}
    assert used - sys.stdlib_module_names == {"llvmlite", "numba", "numpy", "skstump"}


def test_one_folder_knows_llvm_and_the_internals_of_numba():
    internals = re.compile(r"llvmlite|numba\.core|@intrinsic")
    knowing = {
        path.parent for path in PACKAGE.rglob("*.py") if internals.search(path.read_text("utf-8"))
    }
    assert knowing == {PACKAGE / "_kernels" / "llvm"}


def test_only_public_parts_of_joblib_are_used():
    paths = {tuple(path[1:]) for _, path in list_imports() if path[0] == "joblib"}
    assert paths
    assert paths <= {(), *((name,) for name in joblib.__all__)}


def test_only_public_parts_of_scikit_learn_are_used():
    paths = [path for _, path in list_imports() if path[0] == "sklearn"]
    assert paths
    assert not [path for path in paths if any(name.startswith("_") for name in path)]


def test_importing_leaves_out_the_large_modules_that_a_plain_fit_can_do_without(child_environment):
    code = "import sys, sklearn.base; old = {*sys.modules}\n"
    code += "import skstump; print(*{*sys.modules} - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=child_environment, text=True)
    large = {"scipy.optimize", "scipy.stats", "sklearn.metrics", "sklearn.preprocessing"}
    assert "skstump" in loaded.split()
    assert not large & set(loaded.split())


def test_importing_compiles_nothing_and_loads_no_optional_package(child_environment):
    output = subprocess.check_output([sys.executable, "-c", IMPORT], env=child_environment)
    loaded = set(output.decode().split()) - sys.stdlib_module_names
    assert "skstump" in loaded
    assert loaded <= {"skstump", "narwhals", "numba", "llvmlite", "numpy", "scipy", "sklearn"}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_docstring_with_an_example(name):
    assert doctest.DocTestParser().get_examples(PUBLIC[name].__doc__ or "")


def test_public_methods_have_docstrings():
    members = [(name, *member) for name in PUBLIC for member in list_members(PUBLIC[name])]
    assert members
    assert not [f"{name}.{member}" for name, member, _, text in members if not text]
