import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import skstump
from skstump.extractors import LinearCombinations
from skstump.inspection import EffectDisplay

RNG = np.random.default_rng(0)
MOODS = RNG.choice(["lovely", "awful"], 300)
TABLE = pd.DataFrame(
    {
        "x": np.where(RNG.random(300) < 0.1, np.nan, RNG.normal(size=300)),
        "rooms": RNG.integers(1, 5, 300),
        "town": RNG.choice(["Ely", "Bath", None], 300),
        "size": pd.Categorical.from_codes(RNG.integers(3, size=300), ["s", "m", "l"], ordered=True),
        "day": pd.date_range("2024-01-01", periods=300),
        "note": [f"Order {i} was {mood}" for i, mood in enumerate(MOODS)],
    }
)
Y = TABLE["x"].fillna(3) + TABLE["rooms"] + (TABLE["town"] == "Ely") + 3 * (MOODS == "lovely")
Y += 4 * (TABLE["day"].dt.day_of_week >= 5)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (skstump.BreimanForestRegressor(10), Y),
        (skstump.StumpBoostRegressor(40), Y),
        (skstump.BreimanForestClassifier(10), np.digitize(Y, [4, 7])),
        (skstump.StumpBoostClassifier(40), Y > 5),
    ],
)
def test_each_point_is_the_mean_prediction_of_a_changed_table(model, y):
    predict = getattr(model.fit(TABLE, y), "predict_proba", model.predict)
    display = EffectDisplay.from_estimator(model, pl.from_pandas(TABLE[:50]), list(TABLE))
    display.figure_.canvas.draw()
    assert model.schema_.derived
    for effect in display.effects:
        values = pd.to_datetime(effect.values, unit="s") if effect.name == "day" else effect.values
        points = [*zip(values, effect.average, strict=True)][::3]
        assert (effect.missing is not None) == (effect.name in ("x", "town"))
        for value, average in points + [(None, effect.missing)] * (effect.missing is not None):
            expected = predict(TABLE[:50].assign(**{effect.name: value})).mean(axis=0)
            np.testing.assert_allclose(average, expected, atol=1e-9)
    assert display.effects[1].values.tolist() == [1, 2, 3, 4]
    assert display.effects[3].values == ["s", "m", "l"]


def test_a_derived_feature_changes_alone_and_many_dates_show_their_trend():
    model = skstump.StumpBoostRegressor(300).fit(TABLE, Y)
    (effect,) = EffectDisplay.from_estimator(model, TABLE, "day: weekday").effects
    assert effect.values[5] == "Saturday"
    assert effect.average[5] - effect.average[4] == pytest.approx(4, abs=0.5)
    (effect,) = EffectDisplay.from_estimator(model, TABLE, "day").effects
    assert effect.average.std() < 0.6  # single days would give 1.8


@pytest.mark.parametrize(
    ("convert", "extractor"),
    [
        (sparse.csr_array, None),
        (np.array, LinearCombinations()),
        (pd.DataFrame, LinearCombinations()),
    ],
)
def test_sparse_tables_and_extractors(convert, extractor):
    X = np.random.default_rng(0).integers(3, size=(100, 6)).astype(float)
    model = skstump.BreimanForestRegressor(5, feature_extractor=extractor)
    model.fit(convert(X), X.sum(axis=1) + np.arange(100) / 1e3)
    (effect,) = EffectDisplay.from_estimator(model, convert(X), [1]).effects
    for value in range(3):
        X[:, 1] = value
        assert effect.average[value] == pytest.approx(model.predict(convert(X)).mean())


def test_misuse_is_named():
    model = skstump.BreimanForestRegressor(3).fit(TABLE, Y)
    with pytest.raises(ValueError, match="'price', which is not a column"):
        EffectDisplay.from_estimator(model, TABLE, ["price"])
    with pytest.raises(ValueError, match="no values of 'x'"):
        EffectDisplay.from_estimator(model, TABLE.assign(x=np.nan), ["x"])
    with pytest.raises(TypeError, match="got Ridge"):
        EffectDisplay.from_estimator(Ridge(), TABLE, ["x"])
