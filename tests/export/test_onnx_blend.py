"""The blend in ONNX agrees with the model, and other exports say why they refuse it."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from skstump import BlendedForestRegressor
from skstump.export import to_dlib, to_onnx, to_shap
from skstump.export._onnx_graph import Graph
from tests.blend.tasks import KINDS, fitted, make_model, table
from tests.export.test_onnx import assert_agrees


def as_inputs(frame):
    is_text = {name: column.dtype.kind == "O" for name, column in frame.items()}
    return {
        name: (column.astype(object).fillna("") if is_text[name] else column).to_numpy()[:, None]
        for name, column in frame.items()
    }


@pytest.mark.parametrize("kind", KINDS)
def test_thresholds_their_neighbours_missing_values_and_levels(kind):
    model, rows = fitted(kind), table(600, seed=1)
    trees = [
        tree
        for term in model.fitted_.terms
        if term.derived is not None
        for tree in term.function.trees
    ]
    cuts = np.concatenate([tree.threshold[tree.feature.ravel() == 0] for tree in trees])[:100]
    near = np.concatenate([cuts, np.nextafter(cuts, -np.inf), np.nextafter(cuts, np.inf)])
    assert len(near) > 30
    rows.loc[: len(near) + 2, "a"] = [*near, np.nan, np.inf, -1e308]
    rows.loc[580:, "shop"] = "unseen"
    assert_agrees(model, rows, as_inputs(rows))


def test_an_ordered_column_in_the_sums():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(5, size=300), rng.standard_normal(300)
    X = pd.DataFrame({"size": pd.Categorical.from_codes(codes, list("abcde"), True), "x": x})
    assert_agrees(make_model("number").fit(X, codes + x), X, as_inputs(X))


@pytest.mark.parametrize(("kind", "y"), [("number", [2.0] * 3), ("two classes", ["a"] * 3)])
def test_a_constant(kind, y):
    X = np.arange(3.0)[:, None]
    assert_agrees(make_model(kind).fit(X, y), X)


def test_refusals_give_the_reason(tmp_path):
    with pytest.raises(ValueError, match="not quantiles"):
        to_onnx(BlendedForestRegressor(quantiles=0.5).fit([[0], [1]], [0, 0]))
    with pytest.raises(TypeError, match="cannot export a blend"):
        to_shap(fitted("number"))
    with pytest.raises(TypeError, match=r"Blend|blend"):
        to_dlib(fitted("number"), tmp_path / "forest.dat")


@pytest.mark.parametrize(
    ("operator", "constant", "expected"),
    [
        ("Add", 2.0**-200, 2.0**-198),
        ("Sub", [2.0**-200], 2.0**-199),
        ("Mul", 1 + 2.0**-30, 3 * 2.0**-200 * (1 + 2.0**-30)),
        ("Div", [1 + 2.0**-30], 3 * 2.0**-200 / (1 + 2.0**-30)),
    ],
)
def test_a_constant_that_float32_takes_for_0_or_1_still_counts(operator, constant, expected):
    graph = Graph(None)
    result = graph.add(operator, graph.add("Abs", graph.input("X", float, 1)), constant)
    graph.output("result", graph.add("Abs", result), float, 1)
    session = onnxruntime.InferenceSession(graph.model.SerializeToString())
    assert session.run(None, {"X": np.array([[3 * 2.0**-200]])})[0].item() == expected
