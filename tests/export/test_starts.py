"""Exposures and offsets in exports, explanations and plots."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skstump import BlendedForestRegressor, StumpBoostClassifier, StumpBoostRegressor
from skstump.export import to_dlib, to_onnx, to_shap, to_sql
from skstump.inspection import EffectDisplay, Scorecard, StepFunctionDisplay, explain
from tests.export import databases, test_onnx

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(0.1, 2, (300, 4)), columns=["a", "years", "b", "old"])
Y = rng.poisson(X.years * np.exp(X.a * X.b / 2 + X.old - 1))
BAD = pd.concat(
    [X[:1].assign(old=value) for value in (np.nan, np.inf, -np.inf)]
    + [X[:1].assign(years=value) for value in (np.nan, np.inf, -np.inf, 0.0, -1.0)]
)


@pytest.fixture(scope="module")
def counts():
    starts = {"exposure": "years", "offset": "old"}
    return StumpBoostRegressor(20, loss="poisson", interactions=[("a", "b")], **starts).fit(X, Y)


@pytest.mark.parametrize("dialect", databases.DIALECTS)
def test_sql_gives_the_mean_and_each_part_or_null(counts, dialect):
    def run(expression, rows):
        return databases.run(dialect, expression, rows.to_dict("list"))

    mean = f"exp({to_sql(counts, dialect)})"
    assert_allclose(run(mean, X), counts.predict(X), rtol=1e-12)
    parts = [run(to_sql(counts, dialect, feature=name), X) for name in X]
    assert_allclose(np.transpose(parts), counts.contributions(X), atol=1e-12)
    assert run(mean, BAD).tolist() == [None] * len(BAD)
    gap = X[:2].assign(years=np.array([1.0, None]))
    assert [value is None for value in run(mean, gap)] == [False, True]


def test_sqlite_takes_no_word_for_an_exposure_or_an_offset(counts):
    data = X[:4].assign(years=["0.5", "", "n/a", "1"], old=["1", "1", "1", "?"]).to_dict("list")
    first, *others = databases.run("sqlite", f"exp({to_sql(counts)})", data)
    assert first == pytest.approx(counts.predict(X[:1].assign(years=0.5, old=1))[0])
    assert others == [None] * 3


def test_onnx_gives_the_prediction_or_nan(counts):
    shares = StumpBoostRegressor(20, loss="log_loss", offset="old").fit(X, Y / Y.max())
    plain = StumpBoostRegressor(20, offset="old").fit(X, Y)
    classes = StumpBoostClassifier(20, offset="old").fit(X, Y > 2)
    blend = BlendedForestRegressor(5, loss="poisson", exposure="years", offset="old").fit(X, Y)
    for model, n_bad in (counts, 8), (shares, 3), (plain, 3), (classes, 3), (blend, 8):
        test_onnx.assert_agrees(model, X, X.to_numpy())
        assert np.isnan(test_onnx.run(model, BAD.to_numpy()[:n_bad])[-1]).all()


def test_onnx_finds_the_exposure_among_named_inputs():
    rows = X.assign(a=np.where(X.a > 1, "high", "low"))
    model = StumpBoostRegressor(20, loss="poisson", exposure="years").fit(rows, Y)
    assert len(to_onnx(model).graph.input) == 4
    test_onnx.assert_agrees(model, rows, {name: rows[[name]].to_numpy() for name in rows})


def test_what_would_leave_them_out_is_refused(tmp_path):
    model = StumpBoostRegressor(5, offset="old").fit(X, Y)
    for export in to_shap, lambda model: to_dlib(model, tmp_path / "forest.dat"):
        with pytest.raises(ValueError, match="cannot export an exposure or an offset"):
            export(model)
    with pytest.raises(ValueError, match="has no step function"):
        StepFunctionDisplay.from_estimator(model, ["old"])
    with pytest.raises(ValueError, match="cannot leave out an offset"):
        Scorecard.from_estimator(StumpBoostClassifier(5, offset="old").fit(X, Y > 2), True)


def test_explanations_and_effects_have_them(counts):
    explanation = explain(counts, X)
    assert_allclose(explanation[:, "years"].values, np.log(X.years))
    assert_allclose(np.exp(explanation.values.sum(1) + explanation.base_values), counts.predict(X))
    (effect,) = EffectDisplay.from_estimator(counts, X, ["years"]).effects
    plt.close("all")
    assert_allclose(effect.average[:, 0] / effect.values, counts.predict(X.assign(years=1)).mean())
