"""Saving and loading the blend."""

import copy
import io
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import skstump
from skstump._persistence import kinds
from tests.blend.tasks import KINDS, fitted, make_model, table, target


def to_bytes(model):
    skstump.save(model, buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_blend_gives_the_same_bits(kind):
    model, X = fitted(kind), table(50, seed=1)
    loaded = skstump.load(io.BytesIO(to_bytes(model)))
    assert vars(loaded).keys() == vars(model).keys()
    assert kinds.find(model).take_apart(model)["parameters"].keys() == model.get_params().keys()
    assert (loaded.members_, loaded.oob_score_) == (model.members_, model.oob_score_)
    calibrated = ["predict_interval"] if kind == "number" else ["predict_proba", "predict_set"]
    for method in ["predict", "contributions", *calibrated]:
        assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))


@pytest.mark.parametrize(("kind", "y"), [("number", [2.0, 2.0]), ("two classes", ["a", "a"])])
def test_a_constant(kind, y):
    model = make_model(kind).fit([[0], [1]], y)
    assert skstump.load(io.BytesIO(to_bytes(model))).predict([[5]])[0] == y[0]


def test_the_file_does_not_hold_the_targets():
    y, stored = target(table(), "number"), to_bytes(fitted("number"))
    inner = np.sort(y)[1:-1]  # the two ends are the range of the predictions
    for values in (inner, inner.astype(np.float32), y - fitted("number").oob_prediction_):
        assert sum(value.tobytes() in stored for value in values) < 0.02 * len(y)


def test_members_of_another_table_are_refused():
    X = table()
    model = copy.copy(fitted("number"))
    other = make_model("number").fit(X[["b", "a"]], X.a * X.b).fitted_
    with pytest.raises(ValueError, match="number of features"):
        replace(model.fitted_, terms=other.terms)
    model.fitted_ = other
    with pytest.raises(ValueError, match=r"members|importance"):
        skstump.load(io.BytesIO(to_bytes(model)))


def test_a_sum_cannot_read_beyond_the_table():
    member = fitted("number").fitted_.terms[-1]
    beyond = replace(member.derived, columns=member.derived.columns + 5)
    with pytest.raises(ValueError, match="combinations of columns"):
        replace(member, derived=beyond)


@pytest.mark.parametrize("kind", KINDS)
def test_the_levels_of_an_unused_column_are_forgotten(kind):
    X = table().assign(doctor="who@example.org")  # no split can use it
    model = make_model(kind).fit(X, target(X, kind))
    assert model.members_ and model.schema_.columns[3].levels == ("x", "y", "z")
    assert not any(b"example" in form for form in (to_bytes(model), pickle.dumps(model)))
    assert_array_equal(skstump.load(io.BytesIO(to_bytes(model))).predict(X), model.predict(X))


def test_a_column_that_only_the_intervals_use_keeps_its_levels():
    X = table(1000)[["shop"]].fillna("x")
    noise = np.where(X.shop == "y", 10, 1) * np.random.default_rng(0).normal(size=len(X))
    noise -= X.assign(noise=noise).groupby("shop").noise.transform("mean")
    model = make_model("number").fit(X, noise)
    narrow, wide = np.diff(model.predict_interval({"shop": ["x", "y"]})).ravel()
    assert not model.members_ and wide > 3 * narrow
