"""Models that are put together by hand, and their links, against a slow reference."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import skstump
from skstump._input import Schema
from skstump._input.columns import NUMBER, Column
from skstump._model import Link, Model, Term
from skstump._model.sums import Combinations
from skstump.extractors import DenseExtractor
from skstump.losses import Exponential, LogLoss, Poisson, SquaredError
from skstump.steps import StepFunction, StepModel
from skstump.trees import Forest, Tree
from tests.model import reference

X = np.random.default_rng(0).normal(size=(300, 3))
X[::7, 1] = np.nan
SCHEMA = Schema(None, (NUMBER,) * 3)
SUMS = Combinations([0, 1], [0.1, 0.0], [1.0, 2.0], np.float32([[9, -7], [400, 300]]))
ESTIMATORS = [getattr(skstump, name) for name in skstump.__all__ if name[0].isupper()]


class Probit(LogLoss):
    softmax = False

    def inverse_link(self, score):
        return special.ndtr(score)


def make_steps(rng, width, shape):
    def function():
        return StepFunction([-0.5, 1], rng.uniform(size=(3, *shape)), rng.uniform(size=shape))

    return StepModel(rng.normal(size=shape), [0, width - 1], (function(), function()), width)


def make_forest(rng, width, shape):
    trees = [
        Tree(
            [1, 2],
            [4, 3],
            rng.integers(width, size=2),
            rng.normal(size=2),
            rng.uniform(size=(3, *shape)),
            missing_left=rng.random(2) < 0.5,
        )
        for _ in range(8)
    ]
    return Forest(trees, DenseExtractor().fit(np.zeros((1, width))))


def make_model(terms, link=None, **others):
    return Model(SCHEMA, DenseExtractor().fit(X), None, 3, tuple(terms), link or Link(), **others)


def list_models(shape):
    rng = np.random.default_rng(1)
    terms = [
        Term(make_steps(rng, 3, shape)),
        Term(make_forest(rng, 3, shape)),
        Term(make_steps(rng, 5, shape), -2.0, SUMS),
        Term(make_forest(rng, 5, shape), 0.3, SUMS),
        Term(make_forest(rng, 5, shape), 0.7, SUMS, smoothing=0.01),
        Term(make_forest(rng, 3, shape), smoothing=0.1),
    ]
    scale = {"offset": rng.normal(size=shape or 1), "origin": 5.0, "unit": 3.0}
    return [*(make_model([t]) for t in terms), make_model(terms, **scale), make_model([], **scale)]


@pytest.mark.parametrize("shape", [(), (3,)])
@pytest.mark.parametrize("number", range(8))
def test_scores_and_contributions(number, shape):
    model = list_models(shape)[number]
    scores = model.scores(model.read(X), 1)
    assert scores.shape == (len(X), *shape)
    assert_allclose(scores, [reference.raw_score(model, row) for row in X], atol=1e-12)
    parts = model.contributions(X, 1)
    assert parts.shape == (*X.shape, *shape) and np.shape(model.intercept) == shape
    assert_allclose(model.intercept + parts.sum(axis=1), scores, atol=1e-6)

    assert_array_equal(model.scores(X[7:8], 1), scores[7:8])
    assert_array_equal(model.scores(X, 2), scores)
    assert_array_equal(model.scores(model.read(sparse.csr_array(X)), 1), scores)
    assert_array_equal(pickle.loads(pickle.dumps(model)).scores(X, 1), scores)


def test_only_a_term_as_it_stands_is_a_forest_or_a_booster():
    kinds = [(model.steps is not None, model.forest is not None) for model in list_models(())]
    assert kinds == [(True, False), (False, True), *[(False, False)] * 6]


@pytest.mark.parametrize("n_classes", [1, 2, 4])
@pytest.mark.parametrize(
    ("loss", "gap"),
    [(None, None), (LogLoss(), None), (LogLoss(), 2.0), (Exponential(), None), (Probit(), None)],
)
def test_probabilities_and_labels(loss, gap, n_classes):
    link, rng = Link(loss, np.arange(n_classes), widest_gap=gap), np.random.default_rng(0)
    scores = rng.dirichlet(np.ones(4), 200) if loss is None else rng.normal(0, 1.5, (200, 4))
    scores = scores if n_classes > 2 else scores[:, 0] * (n_classes - 1)
    expected = np.array([reference.probabilities(link, score) for score in scores])
    assert_allclose(link.probabilities(scores.copy()), expected, rtol=1e-9)
    assert_array_equal(link.choose(scores), expected.argmax(axis=1))


def test_the_widest_gap_keeps_probabilities_from_0_and_1():
    for scores in ([-1e9, 1e9], [[1e9, 0.0, -1e9]]):
        link = Link(LogLoss(), np.arange(1 + np.ndim(scores)), widest_gap=35.0)
        probabilities = link.probabilities(np.array(scores))
        assert ((probabilities > 1e-16) & (probabilities < 1)).all()


def test_threads_do_not_change_a_softmax():
    link, scores = Link(LogLoss(), np.arange(3)), np.random.default_rng(0).normal(size=(10**5, 3))
    assert_array_equal(link.probabilities(scores.copy(), 2), link.probabilities(scores, 1))


def test_a_regressor_undoes_its_link_and_then_clips():
    scores, bounds = np.array([-3.0, 0.0, 3.0]), np.array([0.5, 2.0])
    assert_array_equal(Link().predict(scores), scores)
    assert_array_equal(Link(SquaredError(), bounds=bounds).predict(scores), [0.5, 0.5, 2])
    assert_array_equal(Link(Poisson()).predict(scores), np.exp(scores))
    assert_array_equal(Link(Poisson(), bounds=bounds).predict(scores), [0.5, 1, 2])


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"n_columns": 4}, "number of columns"),
        ({"names": ("a", "b", "c")}, "names"),
        ({"schema": None}, "schema"),
        ({"schema": Schema(None, (Column("category", ("a",)), NUMBER, NUMBER))}, "levels"),
        ({"terms": list_models((3,))[0].terms}, "output"),
        ({"terms": (Term(make_steps(np.random.default_rng(0), 5, ())),)}, "number of features"),
        ({"terms": (), "offset": None}, "terms"),
        ({"offset": np.zeros(2)}, "output"),
        ({"unit": np.nan}, "offset"),
        ({"link": Link(classes=np.arange(3))}, "number of classes"),
        ({"link": Link(classes=np.arange(1))}, "number of classes"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(changes, fault):
    with pytest.raises(ValueError, match=fault):
        replace(list_models(())[6], **changes)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_estimator_predicts_with_its_model(kind):
    y = (X[:, 0] + X[:, 2] > 0).astype(int)
    estimator = kind(10).fit(X, {"event": y, "time": 2 - y} if "Survival" in kind.__name__ else y)
    model = estimator.fitted_
    scores = np.array([reference.raw_score(model, row) for row in X[:20]])
    if model.link.n_classes:
        expected = [reference.probabilities(model.link, score) for score in scores]
        assert_allclose(estimator.predict_proba(X[:20]), expected, atol=1e-12)
    else:
        assert_allclose(estimator.predict(X[:20]), model.link.predict(scores), atol=1e-12)
    with pytest.raises(NotFittedError, match=kind.__name__):
        _ = clone(estimator).intercept_
    with pytest.raises(AttributeError):
        estimator.schema_ = SCHEMA


def test_a_boosters_step_functions_cannot_be_replaced():
    booster = skstump.StumpBoostRegressor(3).fit(X, X[:, 0])
    with pytest.raises(AttributeError):
        booster.model_ = booster.model_
