import re
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

from skstump import BreimanForestClassifier, BreimanForestRegressor, StumpBoostRegressor
from skstump.export import _onnx_trees, to_dlib, to_onnx, to_shap
from skstump.extractors import DenseExtractor, LinearCombinations
from skstump.losses import SquaredError
from skstump.trees import Forest, Tree
from tests.export import models


def run(model, inputs):
    exported = to_onnx(model)
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    return session.run(None, inputs if isinstance(inputs, dict) else {"X": inputs})


def assert_agrees(model, rows, inputs=None):
    outputs = run(model, rows if inputs is None else inputs)
    if hasattr(model, "predict_proba"):
        assert_array_equal(outputs[0], model.predict(rows))
    expected = model.predict_proba(rows) if hasattr(model, "predict_proba") else model.predict(rows)
    assert_allclose(outputs[-1], expected, rtol=1e-12, atol=1e-14, strict=True)


@pytest.mark.parametrize("name", models.NUMERIC)
def test_thresholds_neighbours_infinities_and_missing_values(name):
    assert_agrees(models.fitted(name), models.probes(models.fitted(name)))


@pytest.mark.parametrize("missing_left", [False, True])
@pytest.mark.parametrize("threshold", [-np.inf, -1.7e308, 0.0, 5e-324, 0.1, np.inf])
def test_extreme_thresholds(threshold, missing_left):
    near = np.nextafter(threshold, [-np.inf, np.inf])
    rows = np.r_[threshold, near, -0.0, np.nan, np.inf, -np.inf][:, None]
    assert_agrees(models.one_split(threshold, missing_left), rows)


def as_inputs(frame):
    inputs = {}
    for name, column in frame.items():
        if name in ("day", "wait"):
            origin = pd.Timestamp(0) if name == "day" else pd.Timedelta(0)
            column = (column - origin).dt.total_seconds()
        is_text = name in ("label", "many", "size")
        values = column.astype(object).fillna("") if is_text else column.astype(float)
        inputs[name] = values.to_numpy()[:, None]
    return inputs


@pytest.mark.parametrize(
    "name", ["forest", "forest of classes", "forest of mixed leaves", "stumps", "stumps of classes"]
)
def test_levels_go_in_by_value(name):
    frame, y = models.table()
    model = clone(models.NUMERIC[name][0])
    model.fit(frame, y.round() if hasattr(model, "predict_proba") else y)
    rows = models.table(600, seed=1)[0]
    rows.loc[:20, "label"] = "unseen"
    assert_agrees(model, rows, as_inputs(rows))


@pytest.mark.parametrize("estimator", [BreimanForestRegressor, StumpBoostRegressor])
def test_numeric_levels_stay_in_one_matrix(estimator):
    model = estimator(30, categorical_features=[3, 1])
    X = models.X.round()
    model.fit(X, models.SIGNAL)
    assert_agrees(model, np.vstack([X, -X, X + 0.5]))


def test_long_integer_levels_and_bool_levels():
    frame = pd.DataFrame({"id": 2**60 + np.arange(60) % 3, "on": np.arange(60) % 2 == 0})
    model = StumpBoostRegressor(30, categorical_features=["id", "on"])
    model.fit(frame, np.arange(60) % 6)
    inputs = {"id": frame[["id"]].to_numpy(), "on": frame[["on"]].to_numpy(float)}
    assert_agrees(model, frame, inputs)


def test_nested_level_tests_whose_leaves_differ_only_in_class():
    tree = Tree([2, 3], [1, 4], [0, 0], [np.nan] * 2, np.eye(3), levels={0: [1, 2], 1: [3, 4]})
    rows = np.array([0, 1, 2, 3, 4, 5, 1.5, -0.5, 1e30, np.nan, np.inf])[:, None]
    assert_agrees(Forest([tree], DenseExtractor().fit(rows)), rows)


def test_many_pure_classes_do_not_multiply_the_size():
    X = np.arange(200.0)[:, None]
    sizes = [
        to_onnx(model.set_params(bootstrap=False).fit(X, X[:, 0] // 2)).ByteSize()
        for model in (BreimanForestClassifier(3), BreimanForestRegressor(3, min_samples_leaf=1))
    ]
    assert sizes[0] < 1.2 * sizes[1]


def test_a_very_deep_tree():
    assert_agrees(*models.deep_tree())


def test_huge_leaves_do_not_overflow():
    model = BreimanForestRegressor(5).fit(models.X, 1e308 * (models.SIGNAL > 1))
    assert_agrees(model, models.X)


def test_too_large_a_model_is_refused_before_it_is_too_large(monkeypatch):
    model = models.fitted("forest of classes")
    monkeypatch.setattr(_onnx_trees, "MAX_BYTES", to_onnx(model).ByteSize() - 1000)
    with pytest.raises(ValueError, match="2 GB"):
        to_onnx(model)


def test_a_link_of_ones_own_is_refused():
    class Doubled(SquaredError):
        def inverse_link(self, score):
            return 2 * score

    with pytest.raises(ValueError, match=r"Doubled\.inverse_link"):
        to_onnx(StumpBoostRegressor(2, loss=Doubled()).fit(models.X, models.SIGNAL))


def test_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="pip install onnx"):
        to_onnx(models.fitted("forest"))


@pytest.mark.parametrize("estimator", [BreimanForestRegressor, StumpBoostRegressor])
def test_what_every_export_refuses(estimator, tmp_path):
    oblique = estimator(2, feature_extractor=LinearCombinations()).fit(models.X, models.SIGNAL)
    for export in (to_onnx, to_shap, lambda model: to_dlib(model, tmp_path / "forest")):
        with pytest.raises(ValueError, match="feature extractor"):
            export(oblique)
        with pytest.raises(NotFittedError):
            export(estimator())
        with pytest.raises(TypeError, match="got list"):
            export([])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", range(8))
def test_no_split_has_two_children_of_one_number(seed):
    X, y = load_iris(return_X_y=True)
    model = BreimanForestClassifier(10, random_state=seed).fit(X, y)
    (trees,) = (node for node in to_onnx(model).graph.node if node.op_type == "TreeEnsemble")
    ids = {attribute.name: np.array(attribute.ints) for attribute in trees.attribute}
    assert (ids["nodes_truenodeids"] != ids["nodes_falsenodeids"]).all()
    assert_agrees(model, X)


@pytest.mark.parametrize("name", ["forest", "forest of mixed leaves", "stumps of classes"])
def test_onnxs_own_evaluator_reads_the_same_levels(name):
    frame, y = models.table()
    model = clone(models.NUMERIC[name][0])
    model.fit(frame, y.round() if hasattr(model, "predict_proba") else y)
    rows = models.table(40, seed=1)[0]
    outputs = ReferenceEvaluator(to_onnx(model)).run(None, as_inputs(rows))
    assert_allclose(outputs[-1], getattr(model, "predict_proba", model.predict)(rows), atol=1e-12)


@pytest.mark.parametrize("listed", [[0], [0, 3]])
def test_a_level_is_named_only_if_it_differs_from_a_new_one(listed):
    rows = np.array([["ann", "x1"], ["bob", "x2"], ["cyd", "x3"]] * 2, object)
    fitted = BreimanForestRegressor(1).fit(rows, np.arange(6)).forest_
    tree = Tree([1], [2], [0], [np.nan], [1.0, 2.0], levels={0: listed})
    tree._schema = fitted.schema
    forest = Forest([tree, Tree([], [], [], [], [3.0])], fitted.feature_extractor)
    exported = to_onnx(forest).SerializeToString()
    named = [level for level in rows[:3].ravel() if b"\x03" + level.encode() in exported]
    assert named == (["ann"] if listed == [0] else ["bob", "cyd"])
    assert b"x3" not in exported
    rows[-1] = "new"
    assert_agrees(forest, rows, {"x0": rows[:, :1], "x1": rows[:, 1:]})


@pytest.mark.parametrize("estimator", [BreimanForestRegressor, StumpBoostRegressor])
def test_unused_columns_are_not_named_and_may_be_missing(estimator):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "email": [f"p{i}@example.org" if i % 2 else None for i in range(200)],
            "grade": pd.Categorical(["secret"] * 200, ordered=True),
            "code": pd.Categorical([7] * 200),
        }
    )
    model = estimator(10).fit(frame, frame["email"].isna() + rng.random(200))
    assert not re.search(b"example|secret", to_onnx(model).SerializeToString())
    inputs = {name: frame[[name]].astype(object).fillna("").to_numpy() for name in frame}
    assert_agrees(model, frame, inputs | {"code": np.full((200, 1), 7.0)})


def test_a_blank_level_is_a_level_even_if_all_others_are_forgotten():
    X = pd.DataFrame({"note": ["" if i % 3 else f"note {i}" for i in range(150)]})
    model = StumpBoostRegressor(50).fit(X, 10.0 * (X["note"] != ""))
    assert model.schema_.columns[0].levels == ("",)
    assert_agrees(model, X, {"note": X.to_numpy(object)})
