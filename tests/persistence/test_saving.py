import collections
import copy
import dataclasses
import datetime as dt
import enum
import gzip
import io
import json
import os
import pickle
import re
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as st_numpy
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from sklearn import model_selection
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skstump
from skstump import BreimanForestClassifier, BreimanForestRegressor, StumpBoostClassifier
from skstump._persistence import container, kinds
from skstump.export import to_dlib
from skstump.extractors import DenseExtractor, PixelDifferences
from tests.export import models, saved_models
from tests.export.saved_models import CLASSES, NUMBERS, TABLE, TARGET, fitted, results, rows_for


@pytest.fixture(scope="module")
def again(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.skstump"

    def save_and_load(model, classes=CLASSES):
        skstump.save(model, path)
        return skstump.load(path, classes)

    return save_and_load


def holding(value):
    extractor = DenseExtractor().fit([[0]])
    extractor.value_ = value
    return extractor


@pytest.mark.parametrize("name", saved_models.NAMES)
def test_every_way_of_keeping_a_model(name, again, tmp_path):
    model, X = fitted(name), rows_for(name)
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    copies = [again(model), mapped, again(mapped), pickle.loads(pickle.dumps(model))]
    for other in [*copies, copy.deepcopy(model)]:
        assert type(other) is type(model)
        assert_equal(results(other, X), results(model, X))
    if name != "bare_forest":
        assert vars(copies[0]).keys() == vars(model).keys()


def test_files_of_every_version_are_kept():
    names = collections.Counter(path.parent.name for path in saved_models.KEPT)
    assert names == {"version_1": 15, "version_2": 22, "version_3": len(saved_models.NAMES)}


@pytest.mark.parametrize("path", saved_models.KEPT, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_kept_files_still_open_and_can_be_saved_again(path, again):
    model = skstump.load(path, CLASSES)
    found = results(model, rows_for(path.stem))
    assert_equal(results(again(model), rows_for(path.stem)), found)
    for what, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(found[what], expected, rtol=1e-12, atol=1e-14, err_msg=what)
        else:
            assert found[what] == expected, what


def test_every_public_estimator_extractor_and_loss_has_a_name():
    public = {*skstump.__all__, *skstump.extractors.__all__, *skstump.losses.__all__}
    abstract = {"FeatureExtractor", "NumbaFeatureExtractor", "Loss"}
    assert {name for name in public if name[0].isupper()} - abstract <= kinds.BY_NAME.keys()


@pytest.mark.parametrize("cls", kinds.RECORDS, ids=lambda cls: cls.__name__)
def test_the_kept_files_guard_every_record(cls):
    """So a change to its fields stops one of them from loading."""
    newest = saved_models.folder_of(container.VERSION).glob("*.skstump")
    assert any(f'{{"{cls.__name__}":{{'.encode() in path.read_bytes() for path in newest)


@pytest.mark.parametrize(
    "name", [name for name in saved_models.NAMES if name not in ("bare_forest", "card")]
)
def test_every_fitted_attribute_is_in_its_state(name):
    model = fitted(name)
    stored = kinds.find(model).take_apart(model)
    assert stored["parameters"].keys() == model.get_params(deep=False).keys()


def test_binary_file_objects(tmp_path):
    model, buffer = fitted("forest"), io.BytesIO()
    skstump.save(model, buffer)
    skstump.save(model, tmp_path / "model")
    assert buffer.getvalue() == (tmp_path / "model").read_bytes()
    with gzip.open(tmp_path / "model.gz", "wb") as file:
        skstump.save(model, file)
    with gzip.open(tmp_path / "model.gz") as file:
        assert_array_equal(skstump.load(file).predict(TABLE), model.predict(TABLE))
    with pytest.raises(TypeError, match="binary mode; got StringIO"):
        skstump.save(model, io.StringIO())
    with pytest.raises(TypeError, match="binary mode; got bytes"):
        skstump.load(buffer.getvalue())


def test_a_loaded_forest_goes_on_growing(again):
    model = again(BreimanForestRegressor(3, warm_start=True).fit(TABLE, TARGET))
    assert model.feature_extractor_ is model.forest_.feature_extractor
    model.set_params(n_estimators=5).fit(TABLE, TARGET)
    whole = BreimanForestRegressor(5).fit(TABLE, TARGET)
    assert_equal(results(model, TABLE), results(whole, TABLE))
    model.set_params(n_estimators=6).fit(TABLE[:99], TARGET[:99])
    assert_equal(results(again(model), TABLE), results(model, TABLE))


@pytest.mark.parametrize("name", models.NUMERIC)
def test_thresholds_and_constant_models(name, again):
    model = models.fitted(name)
    rows = models.probes(model)
    assert_array_equal(models.raw(again(model), rows), models.raw(model, rows))


@pytest.mark.parametrize("estimator", [BreimanForestClassifier, StumpBoostClassifier])
def test_constant_models_with_an_extractor(estimator, again):
    model = estimator(2, feature_extractor=PixelDifferences((2, 3))).fit(NUMBERS, 0 * TARGET)
    assert_equal(results(again(model), NUMBERS), results(model, NUMBERS))


def test_every_kind_of_column(again):
    frame, y = models.table()
    frame["id"], frame["on"] = pd.Categorical(2**60 + frame.index % 3), frame["number"] > 0
    frame["band"], frame["spelled"] = pd.cut(y, 4), frame["number"].map(str)
    frame["month"] = pd.Categorical(frame["day"].dt.to_period("M").dt.to_timestamp())
    for X in (frame, frame.set_axis(range(frame.shape[1]), axis=1), pl.from_pandas(TABLE)):
        for estimator in (BreimanForestClassifier, StumpBoostClassifier):
            model = estimator(9).fit(X, y[: len(X)] > 3)
            assert again(model).schema_ == model.schema_
            assert_equal(results(again(model), X), results(model, X))


def test_a_very_deep_tree(again):
    model, rows = models.deep_tree()
    assert_array_equal(again(model).predict(rows), rows[:, 0] % 2)


def test_a_forest_built_by_hand(again):
    forest = again(models.one_split(np.nan, levels={0: [1, 500]}))
    assert_array_equal(forest.predict([[0], [1], [500], [np.nan]]), [2, 1, 1, 2])


class Colour(enum.StrEnum):
    RED = "red"
    BLUE = "blue"


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array([3, 250], np.uint8),
        np.array([-1.0, 1.0], np.float32),
        np.array(["名前", "\ud800"]),
        np.array(["a\0b", ""], object),
        np.array([2**70, 1], object),
        np.array([Decimal(1), Decimal(20)]),
        np.array([Colour.RED, Colour.BLUE], object),
    ],
    ids=lambda labels: f"{labels.dtype}-{type(labels[0]).__name__}",
)
def test_labels_keep_their_type(labels, again):
    model = BreimanForestClassifier(2).fit(NUMBERS, labels[(TARGET > 4).astype(int)])
    loaded = again(model, [Colour])
    assert_array_equal(loaded.predict(NUMBERS), model.predict(NUMBERS), strict=True)
    assert list(map(type, loaded.classes_)) == list(map(type, model.classes_))


@pytest.mark.parametrize(
    "parameters",
    [
        {"random_state": "seed", "max_features": np.float32(0.5), "subsample": Fraction(1, 2)},
        {"random_state": np.random.RandomState(3), "class_weight": {True: 2, np.False_: 0.5}},
        {"categorical_features": TABLE.columns[1:3], "monotonic_cst": pd.Series({"number": 1})},
        {"categorical_features": TABLE.dtypes == "str", "monotonic_cst": np.eye(6, dtype="i1")[0]},
        {"categorical_features": range(1, 3), "monotonic_cst": pl.Series([1, 0, 0, 0, 0, 0])},
        {"categorical_features": {"few"}, "cv": [(np.arange(99), range(99, 140))]},
        {"cv": model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=1)},
        {"cv": model_selection.ShuffleSplit(2, random_state=np.random.RandomState(0))},
        {"cv": model_selection.PredefinedSplit(np.arange(140) % 3 - 1)},
    ],
    ids=lambda parameters: "-".join(type(value).__name__ for value in parameters.values()),
)
def test_parameters_fit_the_same_model_again(parameters, again):
    model = StumpBoostClassifier(learning_rate=1, **parameters).fit(TABLE, TARGET > 4)
    refitted = [clone(m).fit(TABLE, TARGET > 4) for m in (again(model), model)]
    assert_array_equal(*(m.decision_function(TABLE) for m in refitted))


@pytest.mark.parametrize("name", [name for name in kinds.BY_NAME if name.startswith("sklearn.")])
def test_splitters(name, again):
    needed = {"LeavePOut": [2], "LeavePGroupsOut": [2], "PredefinedSplit": [[0, 1, -1]]}
    name = name.removeprefix("sklearn.")
    splitter = getattr(model_selection, name)(*needed.get(name, []))
    assert repr(again(holding(splitter)).value_) == repr(splitter)


HASHABLE = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.binary()),
    *(st.dates(), st.times(), st.datetimes(), st.timedeltas(), st.fractions()),
)
ARRAYS = st_numpy.arrays(
    st_numpy.scalar_dtypes().map(lambda dtype: dtype.newbyteorder("=")),
    st_numpy.array_shapes(min_dims=0, min_side=0),
).map(lambda array: array.T)
VALUES = st.recursive(
    HASHABLE | ARRAYS,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(HASHABLE, inner),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(value=VALUES)
def test_any_plain_value(value, again):
    assert repr(again(holding(value)).value_) == repr(value).replace(", fold=1", "")


Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    size: int


def test_what_a_users_extractor_may_hold(again):
    plain = [Point(1, 2), Slotted(3), len, np.int64, re.compile("a+", re.I), Path("a/b")]
    plain += [collections.Counter("aab"), frozenset({1}), pd.Timedelta(5), Colour.RED]
    plain += [pd.Timestamp("2020-01-01 00:00:00.000000001"), dt.date(2020, 1, 1)]
    scaler, matrix = StandardScaler().fit(NUMBERS), sparse.csr_array(np.eye(3))
    rng = np.random.default_rng(5)
    classes = [Point, Slotted, len, Colour, StandardScaler]
    loaded = again(holding((plain, scaler, matrix, rng)), classes).value_
    assert repr(loaded[0]) == repr(plain)
    assert_array_equal(loaded[1].transform(NUMBERS), scaler.transform(NUMBERS))
    assert_array_equal(loaded[2].toarray(), np.eye(3))
    assert loaded[3].random() == rng.random()


def test_a_subclass_of_an_estimator(again):
    class Mine(BreimanForestRegressor):
        pass

    model = Mine(2).fit(TABLE, TARGET)
    assert_equal(results(again(model, [Mine]), TABLE), results(model, TABLE))


def test_a_users_class_must_be_given(again):
    with pytest.raises(ValueError, match=r"uses 'Letters'.*classes="):
        again(fitted("forest_letters"), [])
    with pytest.raises(TypeError, match="classes must be a list"):
        again(fitted("forest_letters"), saved_models.Letters)
    with pytest.raises(ValueError, match="different names"):
        again(fitted("forest_letters"), [*CLASSES, type("Letters", (), {})])


def test_what_cannot_be_saved_is_named(again):
    loop = []
    loop.append(loop)
    for value, reason in [
        (lambda: 0, "value_, which holds a lambda"),
        ((i for i in ()), "value_, which holds a generator"),
        (collections.defaultdict(int), "value_, which holds a defaultdict"),
        (np.ma.array([1]), "value_, which holds a MaskedArray"),
        ("text".upper, "value_, which holds .*a bound method"),
        (loop, "contains itself"),
    ]:
        with pytest.raises(TypeError, match=reason):
            again(holding(value))
    with pytest.raises(TypeError, match=r"got Pipeline.*pickle"):
        again(make_pipeline(fitted("forest")))
    for model in (BreimanForestRegressor(), DenseExtractor()):
        with pytest.raises(NotFittedError):
            again(model)


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
@pytest.mark.parametrize("write", [skstump.save, to_dlib])
def test_a_failed_save_leaves_the_earlier_file(write, failure, tmp_path, monkeypatch):
    def fail(descriptor):
        os.ftruncate(descriptor, 100)
        raise failure

    path = tmp_path / "model"
    path.write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        write(fitted("forest_weighted"), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"earlier"


def test_saving_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    skstump.save(fitted("forest"), link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600
    assert len(skstump.load(target).forest_.trees) == 3
    with pytest.raises(FileNotFoundError, match="absent/model"):
        skstump.save(fitted("forest"), tmp_path / "absent" / "model")
    with pytest.raises(ValueError, match="ordinary file"):
        skstump.save(fitted("forest"), tmp_path)


def test_a_pickle_is_under_two_fifths_of_scikit_learns():
    X = np.random.default_rng(0).normal(size=(1000, 6))
    ours, theirs = (
        len(pickle.dumps(cls(30, max_features=2, min_samples_leaf=5).fit(X, X[:, 0])))
        for cls in (BreimanForestRegressor, RandomForestRegressor)
    )
    assert ours < 0.4 * theirs
