"""`rating_table`, beside statsmodels' GLM."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, special, stats

from skstump import BreimanForestRegressor, StumpBoostClassifier, StumpBoostRegressor
from skstump.inspection import StepFunctionDisplay, rating_table

LOG = sm.families.links.Log()
FAMILIES = {
    "squared_error": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(LOG),
    "tweedie": sm.families.Tweedie(LOG, 1.5),
    "log_loss": sm.families.Binomial(),
    "exponential": sm.families.Binomial(),
}
CUTS = {"age": [30, 50]}


def policies(loss="poisson", n=3000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(18, 80, n), "years": rng.uniform(0.2, 1, n)})
    X["zone"] = np.where(X.age < 25, "a", rng.choice(list("abc"), n, p=[0.1, 0.6, 0.3]))
    X["old"] = rng.normal(0, 0.3, n)
    score = 0.8 * (X.age < 30) + 0.4 * (X.age < 50) + X.zone.map({"a": 0.5, "b": 0, "c": -0.5})
    score = (score + X.old).to_numpy()
    mean = np.exp(score) * X.years.to_numpy()
    y = {
        "squared_error": rng.normal(score),
        "poisson": rng.poisson(mean),
        "gamma": rng.gamma(2, 500 * mean),
        "tweedie": rng.gamma(rng.poisson(mean**0.5), 100 * mean**0.5),
    }.get(loss, rng.random(n) < special.expit(score))
    return X, y


def frequency(X, y, **settings):
    settings = {"loss": "poisson", "exposure": "years", "cuts": CUTS} | settings
    return StumpBoostRegressor(60, learning_rate=0.5, **settings).fit(X, y)


def by_value(*arguments, **options):
    return rating_table(*arguments, **options).set_index(["feature", "value"])


@pytest.mark.parametrize("loss", FAMILIES)
@pytest.mark.parametrize("extra", [None, "sample_weight", "groups"])
def test_intervals_are_those_of_a_linear_model(loss, extra):
    X, y = policies(loss)
    has_log = loss in ("poisson", "gamma", "tweedie")
    if y.dtype == bool:
        model = StumpBoostClassifier(20, loss=loss, cuts=CUTS, offset="old")
    else:
        model = StumpBoostRegressor(20, loss=loss, cuts=CUTS, offset="old")
    X = X if has_log else X.drop(columns="years")
    model.set_params(**{"exposure": "years"} if has_log else {}).fit(X, y)
    weights, groups = 1 + np.arange(len(y)) % 3, np.arange(len(y)) // 3
    options = {"sample_weight": weights, "groups": groups}
    table = rating_table(model, X, y, **{extra: options[extra]} if extra else {})

    flags = np.column_stack([X.age < 30, X.age.between(30, 50), X.zone == "a", X.zone == "c"])
    reference = sm.GLM(
        1.0 * y,
        sm.add_constant(1.0 * flags),
        FAMILIES[loss],
        offset=X.old + (np.log(X.years) if has_log else 0),
        var_weights=weights if extra == "sample_weight" else None,
    ).fit(**{"cov_type": "cluster", "cov_kwds": {"groups": groups}} if extra == "groups" else {})
    assert table.value.tolist() == ["< 30", "[30, 50)", ">= 50", "is a", "is b", "is c"]
    limits = table[["low", "high"]].to_numpy()
    low, high = (np.log(limits) if has_log else limits)[[0, 1, 3, 5]].T
    np.testing.assert_allclose((low + high) / 2, reference.params[1:], atol=1e-4)
    np.testing.assert_allclose((high - low) / 2 / 1.96, reference.bse[1:], rtol=0.04)
    assert (table.loc[[2, 4], ["effect", "low", "high"]] == has_log).all(axis=None)


def test_the_base_and_the_factors_give_the_predictions_and_the_totals_add_up():
    X, y = policies()
    model, weights = frequency(X, y, offset="old"), np.arange(len(y)) % 3
    table = by_value(model, X.assign(years=X.years * (weights > 0)), y, sample_weight=weights)
    rate = table.attrs["base"] * table.effect["age", "< 30"] * table.effect["zone", "is c"]
    assert model.predict({"age": 20, "zone": "c", "years": 1, "old": 0}) == pytest.approx(rate)
    young = (X.age < 30) * weights
    totals = [(young > 0).sum(), young @ X.years, young @ y, young @ model.predict(X)]
    np.testing.assert_allclose(table.loc["age", "< 30"][:4], totals)


def test_rates_with_weights_are_counts_with_an_exposure():
    X, y = policies()
    X, rest = X.drop(columns="old"), X[["age", "zone"]]
    counts = rating_table(frequency(X, y), X, y)
    model = frequency(rest, y / X.years, exposure=None)
    rates = rating_table(model, rest, y / X.years, sample_weight=X.years)
    same = ["exposure", "observed", "low", "high"]
    np.testing.assert_allclose(rates[same], counts[same], rtol=1e-3)


def test_counts_that_vary_more_than_poisson_get_wider_intervals():
    X, y = policies()
    model = frequency(X, y, offset="old")
    pd.testing.assert_frame_equal(
        *(rating_table(model, X, y * k)[["low", "high"]] for k in (1, 9)), rtol=1e-3
    )


def test_missing_special_and_new_values_have_rows_and_merged_levels_one_interval():
    X, y = policies()
    X.loc[:199, "age"], X.loc[200:399, "age"] = np.nan, -1
    model = frequency(X, y, offset="old", max_bins=2, special_values={"age": [-1, -2]})
    X.loc[:99, "zone"] = "new"
    table = by_value(model, X, y)
    assert table["count"]["age"][-2:].to_dict() == {"is -1": 200, "missing": 200}
    assert table["count"]["zone", "other"] == 100
    assert (table.groupby("feature")["count"].sum() == len(y)).all()
    assert np.isfinite(np.log(table[["low", "high"]])).all(axis=None)
    assert table.low["zone"][:3].nunique() == 2


def test_a_bin_without_claims_has_the_exact_upper_limit_and_an_empty_one_has_none():
    X = pd.DataFrame({"zone": ["a"] * 4000 + ["b"] * 50 + ["c"] * 50, "years": 0.5})
    y = np.r_[np.arange(4000) % 4 == 0, np.zeros(50), np.ones(50)]
    table = rating_table(frequency(X, y, cuts=None), X[:4050], y[:4050])
    expected, dispersion = 50 / 4, 0.75
    assert table.low.tolist() == [1, 0, 0]
    assert table.high.tolist() == pytest.approx([1, 3.689 * dispersion / expected, np.inf], 1e-3)

    table = rating_table(StumpBoostClassifier(50).fit(X, y), X, y)
    limit = special.logit(stats.beta.ppf(0.975, 1, 50))  # Clopper and Pearson's
    assert table.low.tolist() == pytest.approx([0, -np.inf, np.log(3) - limit])
    assert table.high.tolist() == pytest.approx([0, np.log(3) + limit, np.inf])


def test_features_that_say_the_same_have_no_limits_and_spoil_no_other():
    X, y = policies()
    twice = X.assign(again=X.zone == "c")
    model = frequency(
        twice.assign(again=twice.again ^ (X.index % 9 == 0) ^ (y > 5)), y, offset="old"
    )
    table, plain = by_value(model, twice, y), by_value(frequency(X, y, offset="old"), X, y)
    for key in ("zone", "is c"), ("again", ">= 0.5"):
        assert (table.low[key], table.high[key]) == (0, np.inf)
    known = plain.index.drop(("zone", "is c"))
    np.testing.assert_allclose(table.high[known], plain.high[known], rtol=1e-3)


def test_a_bin_inside_one_group_has_no_limits():
    X, y = policies()
    model = frequency(X, y, offset="old")
    for alone in "ab":  # the second is the base
        groups = np.where(X.zone == alone, -1, X.index)
        table = by_value(model, X, y, groups=groups)
        assert table.high["zone", "is a"] == np.inf > table.high["age", "< 30"]


def test_classes_that_two_features_separate_get_no_false_confidence():
    X = np.random.default_rng(0).integers(3, size=(600, 2))
    y = X.sum(axis=1) > 2
    table = rating_table(StumpBoostClassifier(50).fit(X, y), sparse.csr_array(X), y)
    assert ((table.effect == 0) | (table.high - table.low > 50)).all()


def test_weekdays_are_rated_and_a_constant_has_only_a_base():
    X = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=700)})
    y = np.random.default_rng(0).poisson(2 + 2 * (X.when.dt.day_of_week >= 5))
    table = by_value(StumpBoostRegressor(loss="poisson", max_bins=2).fit(X, y), X, y)
    assert table.low["when: weekday", "is Sunday"] < 2 < table.high["when: weekday", "is Sunday"]
    table = rating_table(StumpBoostRegressor().fit(X, y * 0 + 3), X, y)
    assert (len(table), table.attrs["base"]) == (0, 3)


def test_what_has_no_linear_model_is_refused():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4))
    y = np.exp(X.sum(axis=1) + X[:, 0] * X[:, 1])
    for model, target, message in [
        (StumpBoostRegressor(3000), np.log(y), "max_bins"),
        (StumpBoostRegressor(9, interactions=[(0, 1)]), np.log(y), "interactions=0"),
        (StumpBoostRegressor(9, loss="quantile"), y, "a mean"),
        (StumpBoostClassifier(9), np.arange(1000) % 3, "two classes"),
        (BreimanForestRegressor(2), y, "takes a fitted StumpBoost"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            rating_table(model.fit(X, target), X, target)
    with pytest.raises(ValueError, match="cannot take"):
        rating_table(StumpBoostRegressor(9, loss="gamma").fit(X, y), X, y - 1)


def test_a_display_draws_the_factors_and_their_limits():
    X, y = policies()
    model = frequency(X.assign(old=0), y)
    table = rating_table(model, X, y * (X.zone != "c") + (X.index == (X.zone == "c").argmax()))
    age, zone, unused = StepFunctionDisplay.from_estimator(
        model, ["age", "zone", "old"], table=table
    ).axes_
    plt.close("all")
    assert age.get_ylabel() == "factor" and (unused.lines[1].get_ydata() == 1).all()
    np.testing.assert_allclose(age.lines[1].get_ydata()[:3], table.effect[:3])
    band = age.collections[0].get_paths()[0].vertices[:, 1]
    assert set(band) == {*table.low[:3], *table.high[:3]}
    bars = np.array(zone.collections[0].get_segments())[..., 1]
    np.testing.assert_allclose(bars, table[3:].sort_values("effect")[["low", "high"]])
    with pytest.raises(ValueError, match="this model's rating_table"):
        StepFunctionDisplay.from_estimator(frequency(X[:900].assign(old=0), y[:900]), table=table)


@pytest.mark.parametrize("loss", ["squared_error", "tweedie"])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_the_target_does_not_matter(loss, unit):
    X, y = policies(loss, 500)
    X, model = X[["zone"]], StumpBoostRegressor(20, loss=loss)
    plain, scaled = (rating_table(model.fit(X, y * k), X, y * k).high for k in (1, unit))
    np.testing.assert_allclose(scaled, plain * (1 if loss == "tweedie" else unit), rtol=1e-4)


def test_a_weight_repeats_a_count():
    X, y = policies(n=1000)
    model, weights = frequency(X, y, offset="old"), 1 + np.arange(1000) % 4
    rows = np.arange(1000).repeat(weights)
    weighted = rating_table(model, X, y, sample_weight=weights)
    np.testing.assert_allclose(weighted.high, rating_table(model, X.iloc[rows], y[rows]).high, 1e-3)
