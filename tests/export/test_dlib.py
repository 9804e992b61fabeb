import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skstump import BreimanForestRegressor
from skstump.export import from_dlib, to_dlib
from tests.export import fuzzing, models


@pytest.fixture(scope="module")
def dlib(tmp_path_factory):
    if not shutil.which("c++") or not Path("/usr/include/dlib/random_forest.h").exists():
        pytest.skip("needs a C++ compiler and dlib")
    program = tmp_path_factory.mktemp("dlib") / "dlib_forest"
    source = Path(__file__).with_name("dlib_forest.cpp")
    subprocess.run(["c++", "-O0", "-w", source, "-o", program, "-ldlib", "-pthread"], check=True)

    def run(path, rows, y=None):
        command = [program, "predict" if y is None else "train", path, str(rows.shape[1])]
        cells = (rows if y is None else np.column_stack([rows, y])).tobytes()
        result = subprocess.run(command, input=cells, capture_output=True, check=True)
        return np.frombuffer(result.stdout)

    return run


@pytest.fixture
def path(tmp_path):
    return tmp_path / "forest.dat"


@pytest.mark.parametrize("name", models.ONE_OUTPUT)
def test_dlib_agrees_at_thresholds_neighbours_and_missing_values(name, dlib, path):
    model = models.fitted(name)
    to_dlib(model, path)
    rows = models.probes(model, np.float32)
    expected = models.raw(model, rows)
    plus_infinity = (rows == np.inf).any(axis=1)
    assert_allclose(dlib(path, rows)[~plus_infinity], expected[~plus_infinity], atol=1e-6)


@pytest.mark.parametrize("name", models.ONE_OUTPUT)
def test_there_and_back(name, path):
    model = models.fitted(name)
    to_dlib(model, path)
    rows = models.probes(model, np.float32)
    assert_allclose(from_dlib(path).predict(rows), models.raw(model, rows), atol=1e-6)


@pytest.mark.parametrize(("missing_left", "expected"), [(False, 2), (True, 1)])
def test_plus_infinity_follows_missing_values(missing_left, expected, dlib, path):
    to_dlib(models.one_split(0.5, missing_left), path)
    rows = np.array([[-np.inf], [1e308], [np.nan], [np.inf]])
    assert_array_equal(dlib(path, rows), [1, 2, expected, expected])


@pytest.mark.parametrize("n_rows", [3, 240])
def test_reads_what_dlib_trained(n_rows, dlib, path):
    X = np.nan_to_num(models.X[:n_rows]) * [1, 1e-41, 1e30, 1]
    trained = dlib(path, X, models.SIGNAL[:n_rows])
    forest = from_dlib(path)
    assert_allclose(forest.predict(X), trained, rtol=1e-14)
    rows = np.tile(X, (8, 1))
    for tree in forest.trees:
        at = np.random.default_rng(0).integers(len(rows), size=(3, len(tree.left)))
        for some, side in zip(at, [-np.inf, tree.threshold, np.inf], strict=True):
            rows[some, tree.feature] = np.nextafter(tree.threshold, side)
    rows[::7, 0], rows[::11, 3] = np.nan, np.inf
    expected = dlib(path, rows)
    assert_allclose(forest.predict(rows), expected, rtol=1e-14)
    to_dlib(forest, path)
    assert_array_equal(dlib(path, rows), expected)


def test_a_very_deep_tree(path):
    model, rows = models.deep_tree()
    to_dlib(model, path)
    assert_array_equal(from_dlib(path).predict(rows), model.predict(rows))


def test_refusals(path):
    frame, y = models.table()
    for model, reason in [
        (models.fitted("forest of classes"), "one output"),
        (models.fitted("forest of outputs"), "one output"),
        (models.fitted("stumps of classes"), "one output"),
        (BreimanForestRegressor(2).fit(frame, y), "no categories, as in column 'label'"),
        (models.one_split(np.nan, levels={0: [1]}), "no categories"),
        (models.one_split(1e300), "float32"),
        (BreimanForestRegressor(2).fit(models.X, 1e200 * models.SIGNAL), "float32"),
        (models.one_split(np.inf, missing_left=True), r"\+inf from a missing value"),
    ]:
        with pytest.raises(ValueError, match=reason):
            to_dlib(model, path)
    assert not path.exists()


def write(path, *integers):
    def encode(number):
        size = abs(number).to_bytes(8, "little").rstrip(b"\0") or b"\0"
        return bytes([len(size) | 0x80 * (number < 0)]) + size

    names = b"random_forest_regression_function", b"dense_feature_extractor"
    header = b"".join(encode(len(name)) + name for name in names)
    path.write_bytes(header + b"".join(map(encode, integers)))
    return path


LEAVES = 1, 2, 3, 0, -5, 1


def test_a_file_written_by_hand(path):
    forest = from_dlib(write(path, 1, 1, 1, 1, 2, 1, -1, 0, *LEAVES))
    assert_array_equal(forest.predict([[0.4], [0.5], [np.nan]]), [3, -10, -10])


@pytest.mark.parametrize(
    "integers",
    [
        pytest.param((1, 1, 1, 0, 2, 1, -1, 0, *LEAVES), id="its own child"),
        pytest.param((1, 1, 1, 1, 3, 1, -1, 0, *LEAVES), id="a leaf past the last"),
        pytest.param((1, 1, 1, 1, 2, 1, -1, 1, *LEAVES), id="a feature past the last"),
        pytest.param((1, 1, 1, 1, 2, 1, -1, 0, *LEAVES, 0), id="more after the end"),
        pytest.param((1, 2**60, 0), id="enormous forest"),
        pytest.param((1, 1, 2**62), id="enormous tree"),
        pytest.param((2**40, 1, 0, 1, 1, 1, 0), id="enormous width"),
        pytest.param((1, 0, 0), id="no trees"),
        pytest.param((1, 1, 0, 1, 1, 0, 32002), id="a leaf of NaN"),
    ],
)
def test_damage_is_named(integers, path):
    with pytest.raises(ValueError, match="damaged dlib forest"):
        from_dlib(write(path, *integers))


def test_a_declared_width_costs_nothing_until_x_has_it(path):
    forest = from_dlib(write(path, 2**32 - 2, 1, 0, 1, 1, 1, 0))
    with pytest.raises(ValueError, match="features"):
        forest.predict([[1.0]])


def test_every_truncation_is_refused(path):
    to_dlib(models.one_split(0.5, missing_left=True), path)
    data = path.read_bytes()
    for size in range(len(data)):
        path.write_bytes(data[:size])
        with pytest.raises(ValueError, match="dlib"):
            from_dlib(path)


def test_fuzz(path):
    to_dlib(BreimanForestRegressor(2, max_depth=3).fit(models.X, models.SIGNAL), path)
    data, rng, n_loaded = path.read_bytes(), random.Random(0), 0
    for _ in range(1000 * fuzzing.SCALE):
        path.write_bytes(fuzzing.damage(data, rng))
        try:
            forest = from_dlib(path)
        except ValueError:
            continue
        if (width := forest.feature_extractor.n_features_) < 1000:
            assert np.isfinite(forest.predict(np.resize(models.X, (20, width)))).all()
            n_loaded += 1
    assert n_loaded > 20
