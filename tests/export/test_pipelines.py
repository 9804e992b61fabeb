"""Whole pipelines, in ONNX and through skops."""

import importlib.metadata

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skops.io
from sklearn import linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import skstump
from skstump import (
    BlendedForestRegressor,
    BreimanForestClassifier,
    BreimanForestRegressor,
    StumpBoostRegressor,
)
from skstump.export import to_onnx
from tests.export import saved_models

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "floor area": RNG.normal(size=400),
        "age": np.where(RNG.random(400) < 0.2, np.nan, RNG.random(400)),
        "rooms": RNG.integers(5, size=400),
        "town": RNG.choice(["Ely", "York", "Bath"], 400),
        "unused": 1.0,
    }
)
NUMBERS = TABLE.drop(columns="town")
Y = TABLE["floor area"] + TABLE.age.fillna(2) + TABLE.rooms % 2 + (TABLE.town == "Ely")


def run(exported, X):
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    if [each.name for each in session.get_inputs()] == ["X"]:
        return session.run(None, {"X": np.asarray(X, float)})
    feed = {
        name: X[[name]].to_numpy(float) if name != "town" else X[[name]].fillna("").to_numpy(object)
        for name in X
    }
    return session.run(None, feed)


@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray])
@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler()],
        ["passthrough", preprocessing.MinMaxScaler()],
        [SimpleImputer(add_indicator=True), StandardScaler(), PCA(3)],
        [SimpleImputer(strategy="median"), SelectKBest(f_regression, k=2)],
        [make_column_transformer((OneHotEncoder(), [2]), (StandardScaler(), [0, 1]))],
    ],
)
def test_numbers_go_in_as_one_matrix(steps, convert):
    X = convert(NUMBERS)
    pipeline = make_pipeline(*steps, BreimanForestRegressor(9)).fit(X[:300], Y[:300])
    for sample in None, X:
        np.testing.assert_allclose(run(to_onnx(pipeline, sample), X)[0], pipeline.predict(X))


@pytest.mark.parametrize("model", [StumpBoostRegressor(30), BlendedForestRegressor(6)])
@pytest.mark.parametrize("encoder", [OneHotEncoder(handle_unknown="ignore"), OrdinalEncoder()])
def test_text_goes_in_by_column(model, encoder):
    X = TABLE.assign(town=TABLE.town.mask(TABLE.index % 9 == 0))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="most_frequent"), encoder), ["town"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "rooms"]),
        ("passthrough", ["floor area"]),
    )
    pipeline = make_pipeline(columns, model).fit(X[:300], Y[:300])
    np.testing.assert_allclose(run(to_onnx(pipeline, X[:20]), X)[0], pipeline.predict(X))
    with pytest.raises(ValueError, match=r"step 'columntransformer'.*pass some rows as X"):
        to_onnx(pipeline)


def test_a_search_around_nested_pipelines_that_classify():
    inner = make_pipeline(PCA(2), BreimanForestClassifier(9))
    outer = Pipeline([("fill", SimpleImputer()), ("inner", inner)])
    labels = np.where(Y > 1.5, "dear", "cheap")
    search = GridSearchCV(outer, {"inner__pca__n_components": [3]}, cv=2).fit(NUMBERS, labels)
    label, probabilities = run(to_onnx(search), NUMBERS)
    assert (label == search.predict(NUMBERS)).all()
    np.testing.assert_allclose(probabilities, search.predict_proba(NUMBERS))
    assert not hasattr(linear_model, "PassiveAggressiveRegressor")


@pytest.mark.parametrize(
    "step",
    [
        preprocessing.FunctionTransformer(np.abs),
        preprocessing.SplineTransformer(),
        preprocessing.PolynomialFeatures(),
    ],
)
def test_a_step_that_cannot_be_converted_is_named(step):
    steps = [("fill", SimpleImputer()), ("odd", step), ("model", StumpBoostRegressor(3))]
    with pytest.raises(ValueError, match=rf"step 'odd' \({type(step).__name__}\)"):
        to_onnx(Pipeline(steps).fit(NUMBERS, Y))


def test_an_unfitted_first_step_is_refused():
    pipeline = make_pipeline(SimpleImputer(), StumpBoostRegressor(3).fit(NUMBERS, Y))
    with pytest.raises(NotFittedError, match="SimpleImputer"):
        to_onnx(pipeline)


def test_a_first_step_that_takes_no_table_is_named():
    pipeline = make_pipeline(CountVectorizer(), StumpBoostRegressor(3)).fit(TABLE.town, Y)
    with pytest.raises(ValueError, match=r"step 'countvectorizer' \(CountVectorizer\)"):
        to_onnx(pipeline)


def test_a_step_that_is_converted_wrongly_is_refused():
    """The imputer leaves None alone, and the graph cannot tell that from NaN."""
    X = TABLE[["town"]].astype(object)
    X.iloc[333] = None
    steps = SimpleImputer(strategy="constant"), OneHotEncoder(handle_unknown="ignore")
    with pytest.raises(ValueError, match=r"step 'onehotencoder'.*other values"):
        to_onnx(make_pipeline(*steps, StumpBoostRegressor(3)).fit(X, Y), X)


def test_one_imputer_of_text_and_numbers_is_refused():
    fill = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    columns = make_column_transformer((fill, ["town", "rooms"]))
    with pytest.raises(ValueError, match="both text and numbers"):
        to_onnx(make_pipeline(columns, StumpBoostRegressor(3)).fit(TABLE, Y), TABLE)


@pytest.mark.parametrize(
    "encoder",
    [
        OneHotEncoder(handle_unknown="ignore"),
        OneHotEncoder(handle_unknown="ignore", drop="first", sparse_output=False),
        OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3, drop="if_binary"),
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=9, min_frequency=70),
        preprocessing.TargetEncoder(),
    ],
)
@pytest.mark.filterwarnings("ignore:Found unknown categories")
def test_encoders_keep_gaps_fractions_and_new_levels_that_the_sample_lacks(encoder):
    X = TABLE.assign(town=TABLE.town.mask(TABLE.index % 9 == 8), rooms=TABLE.rooms / 2)
    X.loc[X.index % 7 == 6, "rooms"] = np.nan
    columns = make_column_transformer(
        (encoder, ["town"]), (encoder, ["unused", "rooms"]), sparse_threshold=0
    )
    pipeline = make_pipeline(columns, StandardScaler(), BreimanForestRegressor(9)).fit(X, Y)
    exported = to_onnx(pipeline, X[:5])
    X.loc[:20, "town"], X.loc[10:30, "rooms"], X.loc[25:40, "unused"] = "Wells", 1.25, np.nan
    np.testing.assert_allclose(run(exported, X)[0], pipeline.predict(X))


@pytest.mark.parametrize("encoder", [OneHotEncoder(), OrdinalEncoder()])
@pytest.mark.parametrize("new", [{"town": "Wells"}, {"rooms": 1.5}])
def test_a_level_that_the_encoder_refuses_is_an_error_at_run_time(encoder, new):
    X = TABLE[["town", "rooms"]]
    exported = to_onnx(make_pipeline(encoder, BreimanForestRegressor(3)).fit(X, Y), X)
    with pytest.raises(Exception, match="out of data bounds"):
        run(exported, X.assign(**new))


def test_frozen_and_nested_steps_take_lists_and_names():
    columns = make_column_transformer((StandardScaler(), ["age"]), remainder="passthrough")
    frozen = FrozenEstimator(make_pipeline(columns, SimpleImputer()).fit(NUMBERS))
    pipeline = make_pipeline(frozen, BreimanForestRegressor(9)).fit(NUMBERS, Y)
    np.testing.assert_allclose(run(to_onnx(pipeline), NUMBERS)[0], pipeline.predict(NUMBERS))
    with pytest.raises(ValueError, match="in the order that they had in fit"):
        to_onnx(pipeline, NUMBERS.iloc[:, ::-1])
    rows = NUMBERS.to_numpy().tolist()
    pipeline = make_pipeline(SimpleImputer(), BreimanForestRegressor(9)).fit(rows, Y)
    np.testing.assert_allclose(run(to_onnx(pipeline, rows), rows)[0], pipeline.predict(rows))


@pytest.mark.parametrize(
    "name", ["forest", "forest_derived", "debiased", "stumps_pairs", "stumps_classes", "blend"]
)
def test_skops_saves_a_pipeline(name):
    model, X = saved_models.fitted(name), saved_models.rows_for(name)
    pipeline = make_pipeline(preprocessing.FunctionTransformer().fit(X), model)
    expected, file = pipeline.predict(X), skops.io.dumps(pipeline)
    loaded = skops.io.loads(file, trusted=skops.io.get_untrusted_types(data=file))
    assert (loaded.predict(X) == expected).all()


def test_the_version_is_the_installed_one():
    assert skstump.__version__ == importlib.metadata.version("skstump")
