"""Calendars and scores of words, through the estimators."""

import datetime as dt
import io
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import skstump
from skstump import (
    BlendedForestClassifier,
    BlendedForestRegressor,
    BreimanForestClassifier,
    BreimanForestRegressor,
    DebiasedForestRegressor,
    StumpBoostClassifier,
    StumpBoostRegressor,
)
from skstump._input.words import split_words
from skstump.inspection import oob_curve

REGRESSORS = [
    BreimanForestRegressor(60),
    DebiasedForestRegressor(40),
    StumpBoostRegressor(interactions="auto"),
    BlendedForestRegressor(30),
]
CLASSIFIERS = [BreimanForestClassifier(60), StumpBoostClassifier(), BlendedForestClassifier(30)]
SCRIPTS = {
    "latin": "Good BAD! so-so the a of box came with my new old",
    "cyrillic": "Хороший ПЛОХОЙ! средний это был мой новый заказ для дома вчера утром",
    "devanagari": "अच्छा बुरा ठीक यह मेरा नया सामान कल घर पर आया था",
}


def reviews(n=900, script="latin", n_kinds=2, seed=0):
    """Return a table of dates and remarks, each remark's kind, and a target of both."""
    rng, words = np.random.default_rng(seed), SCRIPTS[script].split()
    kinds = rng.integers(n_kinds, size=n)
    remarks = [
        " ".join([*rng.choice(words[3:], 4), words[k], f"n{i}x"]) for i, k in enumerate(kinds)
    ]
    when = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(700, size=n), "D")
    X = pd.DataFrame({"when": when, "remark": remarks, "size": rng.normal(size=n)})
    return X, kinds, 3 * kinds + 3 * (when.day_of_week == 5) + X["size"] + 0.3 * rng.normal(size=n)


def saved(model):
    skstump.save(model, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("model", REGRESSORS, ids=lambda model: type(model).__name__)
def test_weekdays_and_words_are_learnt_and_credited_to_their_columns(model):
    X, _, y = reviews()
    model, new = clone(model).fit(X[:600], y[:600]), X[600:]
    assert model.score(new, y[600:]) > 0.85
    assert (
        clone(model).set_params(derive_features=False).fit(X[:600], y[:600]).score(new, y[600:])
        < 0.4
    )
    parts = model.contributions(new)
    assert np.corrcoef(parts[:, 0], new.when.dt.day_of_week == 5)[0, 1] > 0.9
    unclipped = model.fitted_.scores(model.schema_.read(new), 1)
    np.testing.assert_allclose(parts.sum(axis=1) + model.intercept_, unclipped, atol=1e-6)
    assert model.feature_importances_.argmax() == 1
    assert model.feature_importances_.shape == (model.n_features_in_,) == (3,)

    expected, file = model.predict(new), saved(model)
    assert (skstump.load(io.BytesIO(file)).predict(new) == expected).all()
    assert [model.predict(row)[0] for row in new[:20].to_dict("records")] == expected[:20].tolist()
    assert file.count(b'"good"') == 1
    assert b"n17x" not in file


@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize(("script", "n_kinds"), [("cyrillic", 2), ("devanagari", 3)])
def test_classes_in_other_scripts(model, script, n_kinds):
    X, kinds, _ = reviews(script=script, n_kinds=n_kinds)
    assert clone(model).fit(X[:600], kinds[:600]).score(X[600:], kinds[600:]) > 0.97


def test_words_do_not_depend_on_case_or_encoding():
    assert split_words("Café_crème, STRASSE №5") == split_words("cafe\u0301 CRÈME straße no5")
    text = "".join(map(chr, range(128))) + " it's A_b"
    assert split_words(text) == split_words(text + " é")[:-1]
    assert split_words("किताब अच्छी है।") == ["किताब", "अच्छी", "है"]


def test_the_score_of_any_text():
    X, _, y = reviews()
    model = StumpBoostRegressor(5).fit(X, y)
    words = model.schema_.derived[1]
    weight = dict(zip(words.words, words.weights[0].tolist(), strict=True))
    texts = ["Bad, bad BOX zebra", "", None, "?!", "good " * 200_000]
    expected = [(weight["bad"] + weight["box"]) / math.sqrt(2), 0, 0, 0, weight["good"]]
    assert model.schema_.read(X[:5].assign(remark=texts))[:, -1].tolist() == expected


def test_step_functions_are_named_after_their_columns():
    X, _, y = reviews()
    steps = StumpBoostRegressor().fit(X, y).step_functions_
    assert steps["when: weekday"].levels[steps["when: weekday"].scores.argmax()] == "Saturday"
    assert "remark: words" in steps
    assert "when: time of day" not in steps
    assert {2, "x0: weekday"} <= StumpBoostRegressor().fit(X.to_numpy(), y).step_functions_.keys()


@pytest.mark.parametrize(
    "settings",
    [
        {"monotonic_cst": {"when": 1}},
        {"cuts": {"when": ["2023-01-01"]}},
        {"special_values": {"when": ["2023-01-01"]}},
        {"categorical_features": ["when"]},
    ],
)
def test_a_column_that_a_parameter_describes_derives_nothing(settings):
    X, _, y = reviews()
    assert StumpBoostRegressor(5, **settings).fit(X, y).schema_.feature_names[3:] == (
        "remark: words",
    )


def test_noise_seldom_derives_anything():
    n_derived = 0
    for seed in range(20):
        X = reviews(500, seed=seed)[0]
        y = X["size"] + np.random.default_rng(seed + 99).normal(size=500)
        n_derived += len(StumpBoostRegressor(1).fit(X, y).schema_.derived)
    assert n_derived <= 3


def test_a_weak_word_is_found_beside_a_strong_column_and_a_typing_error():
    X, kinds, _ = reviews(1500)
    y = 10 * (X["size"] > 0) + 0.3 * kinds + 0.3 * (X.when.dt.day_of_week == 0)
    y[4] = 1e5
    assert len(StumpBoostRegressor(1).fit(X, y).schema_.derived) == 2


def test_a_holiday_is_found_in_a_date_that_is_otherwise_noise():
    days = pd.date_range("2017-01-01", "2024-12-31")
    is_holiday, past = (days.month == 3) & (days.day == 17), days.year < 2024
    X, y = (
        pd.DataFrame({"day": days}),
        50 * is_holiday + np.random.default_rng(0).normal(size=len(days)),
    )
    assert StumpBoostRegressor().fit(X[past], y[past]).predict(X[is_holiday & ~past])[0] > 35


@pytest.mark.parametrize("n_copies", [1, 6])
def test_out_of_bag_results_are_not_flattered(n_copies):
    rng = np.random.default_rng(0)
    words, effects = rng.integers(400, size=(2400, 8)), rng.normal(size=400)
    X = pd.DataFrame(
        {"text": [" ".join(f"w{w}" for w in row) for row in words], "x": rng.random(2400)}
    )
    y, rows = (
        effects[words].sum(axis=1) + 3 * rng.normal(size=2400),
        np.arange(800).repeat(n_copies),
    )
    model = BreimanForestRegressor(100).fit(X.iloc[rows], y[rows], groups=rows)
    assert model.schema_.derived
    assert model.oob_score_ < model.score(X[800:], y[800:]) + 0.04
    error = np.mean((model.oob_prediction_ - y[rows]) ** 2)
    assert oob_curve(model, X.iloc[rows], y[rows])[-1] == pytest.approx(error)


def test_no_word_of_under_five_different_rows_is_kept_even_in_a_level():
    X, _, y = reviews()
    X.loc[:3, "remark"], X.loc[4:8, "remark"] = "good for secret", "bad for public"
    X.loc[9, "remark"] = "bad copied"
    rows = np.r_[:900, [9] * 7]
    file = saved(BreimanForestRegressor(5).fit(X.iloc[rows], y[rows]))
    assert [word in file for word in (b"public", b"secret", b"copied")] == [True, False, False]


def test_the_words_of_an_unused_column_are_forgotten():
    X, kinds, _ = reviews()
    model = StumpBoostRegressor(1).fit(X, 9 * (X["size"] > 0) + kinds)
    assert "remark: words" in model.schema_.feature_names
    assert b"good" not in saved(model)
    assert np.isfinite(model.predict(X)).all()


def test_levels_that_all_come_again_get_no_words():
    X, kinds, y = reviews()
    X["remark"] = np.array(["very good", "rather bad"])[kinds]
    assert "remark: words" not in StumpBoostRegressor(5).fit(X, y).schema_.feature_names


def test_a_warm_start_equals_one_fit():
    X, _, y = reviews()
    warm = BreimanForestRegressor(5, warm_start=True, monotonic_cst={"size": 1}).fit(X, y)
    whole = clone(warm).set_params(n_estimators=9).fit(X, y)
    assert (warm.set_params(n_estimators=9).fit(X, y).predict(X) == whole.predict(X)).all()
    assert warm.oob_score_ == whole.oob_score_
    assert warm.set_params(n_estimators=12).fit(X[:300], X["size"][:300]).score(X, y) > 0.5


def test_a_bare_forest_reads_the_table_itself():
    X, _, y = reviews()
    model = BreimanForestRegressor(5).fit(X, y)
    assert (model.forest_.predict(X) == model.predict(X)).all()
    assert (model.forest_.contributions(X) == model.contributions(X)).all()


def test_no_output_drowns_another():
    X, _, y = reviews(400)
    outputs = np.column_stack([y + 1000, np.random.default_rng(5).normal(size=400)])
    assert len(BreimanForestRegressor(30).fit(X, outputs).schema_.derived) == 2


def test_a_listed_pair_gets_its_features_though_they_do_nothing_alone():
    X = reviews()[0]
    y = X["size"] * (X.when.dt.day_of_week % 2 - 3 / 7)
    pairs = [("when: weekday", "size"), ("remark: words", "size")]
    model = StumpBoostRegressor(20, interactions=pairs).fit(X, y)
    assert model.score(X, y) > 0.7


def test_later_trees_do_not_split_on_forgotten_words():
    X, kinds, _ = reviews()
    y = 9 * (X["size"] > 0) + 2 * kinds
    model = BreimanForestRegressor(1, max_depth=1, max_features=1.0, oob_score=False).fit(X, y)
    assert not model.schema_.derived[-1].words
    model.set_params(n_estimators=9, max_depth=None, warm_start=True).fit(X, y)
    assert len(model.schema_.features) - 1 not in model.forest_.tested_columns()


def test_trees_that_weigh_words_differently_cannot_be_joined():
    X, kinds, _ = reviews()
    first, second = (BreimanForestRegressor(1).fit(X, y).forest_ for y in (kinds, -kinds))
    with pytest.raises(ValueError, match="same columns"):
        type(first)([*first.trees, *second.trees], first.feature_extractor)


def test_datetimes_with_only_offsets_have_their_local_calendar():
    X, _, y = reviews()
    X["when"] = X.when.dt.tz_localize("Europe/Paris")
    parsed = [dt.datetime.fromisoformat(moment.isoformat()) for moment in X.when]
    forms = X, X.assign(when=pd.Series(parsed, dtype=object))
    read = [StumpBoostRegressor(1).fit(form, y).schema_.read(form)[:, 3:6] for form in forms]
    assert (read[0] == read[1]).all()
