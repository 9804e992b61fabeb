"""Targets, weights, groups, column parameters, and adopting a fit."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import DataConversionWarning

from skstump._input import parameters
from skstump.extractors import DenseExtractor, FeatureExtractor
from tests.input.readers import Classifier, Regressor, fit

X = np.arange(8.0).reshape(4, 2)
FRAME = pd.DataFrame({"size": [1, 2, 3, 4], "colour": list("abab")})


def classify(y, sample_weight=None, class_weight=None):
    model = Classifier()
    model.class_weight = class_weight
    return model._read_training(X, y, sample_weight)


@pytest.mark.parametrize(
    ("pair", "kind"),
    [
        (["no", "yes"], "OU"),
        ([False, True], "b"),
        ([0, 1], "i"),
        ([-1, 10**6], "i"),
        ([2.0, 5.0], "fi"),
    ],
)
@pytest.mark.parametrize(
    "make",
    [
        list,
        lambda y: np.array(y, object),
        pd.Series,
        lambda y: pd.Series(y, index=[9, 8, 7, 6]).convert_dtypes(),
        lambda y: pd.Series(pd.Categorical(y, y[:2])),
        pd.Categorical,
        pl.Series,
        lambda y: pa.chunked_array([y]),
    ],
)
def test_labels_keep_their_type(pair, kind, make):
    training = classify(make([pair[1], pair[0], pair[0], pair[1]]))
    assert training.classes.tolist() == pair and training.classes.dtype.kind in kind
    assert training.y.dtype == np.int64 and training.y.tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    "y",
    [
        [1, 0, None, 1],
        ["a", "b", np.nan, "a"],
        pd.Series(["a", "b", None, "a"]),
        pd.Series([True, False, None, True], dtype="boolean"),
        pl.Series(["a", "b", None, "a"], dtype=pl.Categorical),
        np.ma.masked_equal([1, 0, 9, 1], 9),
    ],
)
def test_missing_labels_are_refused_unless_their_weight_is_zero(y):
    with pytest.raises(ValueError, match="y contains NaN"):
        classify(y)
    assert len(classify(y, [1, 1, 0, 1]).classes) == 2


@pytest.mark.parametrize("y", [[0.5, 1, 2, 3], [1, "a", 1, "a"], pd.Series(["a", 1, 1, "a"])])
def test_what_is_not_a_label_is_refused(y):
    with pytest.raises(ValueError, match="Unknown label type"):
        classify(y)


@pytest.mark.parametrize(
    "y",
    [pd.Series([1, 0, 0, 1], dtype="Int64"), [True, False, False, True], ["1", "0", "0", "1.0"]],
)
def test_numeric_targets(y):
    assert_array_equal(Regressor().fit(X, y).training_.y, [1.0, 0, 0, 1], strict=True)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (pd.Series([1, None, 0, 1], dtype="Int64"), "y contains NaN"),
        ([1, np.inf, 0, 1], "y contains infinity"),
        (["1", "2", "?", "4"], r"y must hold numbers; got '\?'"),
        (pd.date_range("2024", periods=4), "y must hold numbers"),
        ([1, 2, 3], "X has 4 and y has 3"),
    ],
)
def test_bad_targets_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        Regressor().fit(X, y)


def test_targets_as_tables():
    with pytest.warns(DataConversionWarning):
        assert classify(FRAME[["colour"]]).y.tolist() == [0, 1, 0, 1]
    y = Regressor().fit(X, pl.DataFrame(X)).training_.y
    assert_array_equal(y, X)
    assert y.flags.c_contiguous
    with pytest.raises(ValueError, match="1d array"):
        classify(X)


@pytest.mark.parametrize("factor", [1, 1e-310, 5e307])
def test_weights_have_mean_one_at_any_scale(factor):
    training = fit(X, np.array([1, 0, 2, 3]) * factor).training_
    assert_allclose(training.weights, [0.5, 1, 1.5])
    assert training.kept.tolist() == [0, 2, 3] and training.n_given == 4
    assert fit(X, np.full(4, factor)).training_.weights is None


@pytest.mark.parametrize(
    "weights", [[0] * 4, [1, -1, 1, 1], [1, np.nan, 1, 1], [1, np.inf, 1, 1], [1, 1], list("abcd")]
)
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        fit(X, weights)


def test_class_weights():
    y = list("aabc")
    assert_allclose(classify(y, [1, 3, 1, 9], "balanced").weights, np.array([1, 3, 4, 4]) / 3)
    assert_allclose(classify(y, None, {"a": 3}).weights, [1.5, 1.5, 0.5, 0.5])
    training = classify(y, [0, 1, 1, 1], {"b": 0})
    assert training.kept.tolist() == [1, 3] and training.y.tolist() == [0, 2]
    assert training.classes.tolist() == ["a", "b", "c"] and training.weights is None
    for bad in "even", {"typo": 2}, {"a": -1}, dict.fromkeys("abc", 0), [1, 2, 3]:
        with pytest.raises(ValueError, match="class_weight"):
            classify(y, None, bad)


def test_groups_are_numbered_by_value():
    for groups in list("zbaz"), [30, 20, 10, 30], pl.Series(list("zbaz")):
        training = Regressor()._read_training(X, X[:, 0], [1, 0, 1, 1], groups)
        assert training.groups.tolist() == [1, 0, 1]
    for groups in [1, 2], [1, None, 2, 3]:
        with pytest.raises(ValueError, match="groups"):
            Regressor().fit(X, X[:, 0], groups=groups)


def test_column_parameters():
    for listed in ["size"], [0], [True, False], np.array([0]), pd.Index(["size"]):
        assert fit(FRAME, categorical_features=listed).schema_.n_levels.tolist() == [5, 3]
    for signs in {"size": -1}, [-1, 0], np.array([-1.0, 0]), pd.Series({"colour": 0, "size": -1}):
        assert fit(FRAME, monotonic_cst=signs).training_.constraints.tolist() == [-1, 0]
    assert fit(FRAME, monotonic_cst=[0, 0]).training_.constraints is None
    with pytest.raises(ValueError, match="two classes"):
        Classifier(monotonic_cst=[1, 0]).fit(X, [0, 1, 2, 2])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("categorical_features", v) for v in ("size", ["typo"], [2], [-1], [0.5], [True], 0)),
        *(("monotonic_cst", v) for v in ({"typo": 1}, {"colour": 1}, [1], [2, 0], 1, "up")),
    ],
)
def test_bad_column_parameters_are_refused(name, value):
    with pytest.raises(ValueError, match=name):
        fit(FRAME, **{name: value})


def test_validation_rows_are_read_like_the_training_rows():
    model = Classifier()
    training = model._read_training(FRAME, list("nyny"))
    X_val, y_val = model._read_validation(training, FRAME[1:2], ["y"])
    assert X_val.tolist() == [[2, 1]] and y_val.tolist() == [1]
    assert model._read_validation(training, None, None) is None
    for y, message in (None, "together"), (["maybe"], "'maybe'"), (["y", "y"], "y_val has 2"):
        with pytest.raises(ValueError, match=message):
            model._read_validation(training, FRAME[:1], y)
    with pytest.raises(ValueError, match="X_val"):
        model._read_validation(training, FRAME[["size"]], list("nyny"))


def test_a_fit_replaces_everything_or_nothing():
    model = fit(FRAME)
    before = dict(vars(model))
    with pytest.raises(ValueError):
        model.fit(X, [1, 2, np.nan, 4])
    assert vars(model) == before
    assert not hasattr(model.fit(X, X[:, 0]), "feature_names_in_")


class Recorder(FeatureExtractor):
    def fit(self, X, y):
        self.n_features_, self.seen_ = 1, (X, y)
        return self


@pytest.mark.parametrize(
    "make", [list, np.array, pl.Series, lambda v: pd.Series(v, index=[2, 1, 0])]
)
def test_an_extractor_gets_the_kept_samples_as_they_were_given(make):
    words = make(["one", "two", "three"])
    model = Classifier(feature_extractor=Recorder()).fit(words, list("abc"), [0, 1, 1])
    seen, labels = model.feature_extractor_.seen_
    assert type(seen) is type(words) and list(seen) == ["two", "three"]
    assert labels.tolist() == ["b", "c"]
    assert model.schema_ is None and model._read(words).n_rows == 3


def test_an_extractor_and_tables():
    model = fit(FRAME, feature_extractor=Recorder())
    with pytest.raises(ValueError, match="same order"):
        model._read(FRAME[["colour", "size"]])
    assert fit(FRAME, feature_extractor=DenseExtractor()).schema_ == fit(FRAME).schema_
    for name in "monotonic_cst", "categorical_features":
        with pytest.raises(ValueError, match=name):
            fit(X, feature_extractor=Recorder(), **{name: [1, 0]})
    with pytest.raises(TypeError, match="sequence"):
        fit("text", feature_extractor=Recorder())


@pytest.mark.parametrize(
    ("max_features", "count"),
    [
        (1 / 3, 33),
        (0.005, 1),
        (0.015, 2),
        (1.0, 100),
        (1, 1),
        (500, 100),
        ("sqrt", 10),
        ("log2", 6),
    ],
)
def test_count_features(max_features, count):
    assert parameters.count_features(max_features, 100) == count
    capped = count if isinstance(max_features, int) else min(count, 8)
    assert parameters.count_features(max_features, 100, 8) == capped


@pytest.mark.parametrize("value", [True, -1, "many", np.nan, np.inf, [1], np.ones(2)])
def test_bad_parameters_are_named(value):
    with pytest.raises(ValueError, match="depth must be an integer of at least 1 or None"):
        parameters.check_integer("depth", value, 1, also=[None])
    with pytest.raises(ValueError, match=r"rate must be a number in \(0, inf\)"):
        parameters.check_real("rate", value, 0, closed="neither")
    with pytest.raises(ValueError, match="loss must be 'a' or 'b'"):
        parameters.check_choice("loss", value, ["a", "b"])
    with pytest.raises(ValueError, match="max_features"):
        parameters.count_features(value, 10)
