"""A history and a model that are each sound, but that no fit would have put together."""

import io
from dataclasses import replace

import numpy as np
import pytest

import skstump
from skstump._model import Link
from skstump._model.terms import forest_with_schema
from skstump._persistence import checks
from skstump.trees import Forest

X = np.random.default_rng(0).normal(size=(200, 3))
y = X[:, 0] * X[:, 1] + X[:, 2]


def drop_range(estimator):
    estimator.fitted_ = replace(estimator.fitted_, link=Link())


def drop_stages(estimator):
    estimator.history_ = replace(estimator.history_, step_sizes=None)


def add_stages(estimator):
    estimator.history_ = replace(estimator.history_, step_sizes=np.ones(2))


def drop_schemas(estimator):
    terms = tuple(
        replace(term, function=forest_with_schema(term.function, None))
        if isinstance(term.function, Forest)
        else term
        for term in estimator.fitted_.terms
    )
    estimator.fitted_ = replace(estimator.fitted_, terms=terms)


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        (skstump.DebiasedForestRegressor, drop_range),
        (skstump.DebiasedForestRegressor, drop_stages),
        (skstump.BreimanForestRegressor, add_stages),
        (skstump.BlendedForestRegressor, drop_range),
        (skstump.BlendedForestRegressor, drop_schemas),
    ],
)
def test_load_refuses_a_part_of_another_kind_of_estimator(kind, damage, monkeypatch):
    estimator, file = kind(10).fit(X, y), io.BytesIO()
    damage(estimator)
    with monkeypatch.context() as patch:
        patch.setattr(checks, "check_part", lambda part: None)
        skstump.save(estimator, file)
    file.seek(0)
    with pytest.raises(ValueError, match=r"damaged.*(range|schema)"):
        skstump.load(file)
