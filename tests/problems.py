"""Small training sets and problems, for testing the core and the learners without an estimator."""

from dataclasses import replace

import numpy as np

from skstump import StumpBoostClassifier, StumpBoostRegressor
from skstump._core.holdout import deal_folds
from skstump._core.problem import Problem
from skstump.losses import LogLoss, SquaredError


def read(X, y, weights=None, groups=None):
    """Whole numbers in `y` are classes."""
    reader = StumpBoostClassifier if np.asarray(y).dtype.kind in "bi" else StumpBoostRegressor
    return reader()._read_training(X, y, weights, groups)


def pose(X, y, weights=None, groups=None, *, loss=None, n_folds=3, validation=None, seed=0):
    training = read(X, y, weights, groups)
    loss = loss or (SquaredError() if training.classes is None else LogLoss())
    problem = Problem.of(training, loss, seed, 1, validation)
    if n_folds and validation is None:
        problem = replace(problem, folds=deal_folds(n_folds, training, problem.rng))
    return problem


def table(n_rows=600, n_classes=0, seed=0):
    """Return four columns, and a target with a slope, a step and a product."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    y = X[:, 0] + (X[:, 1] > 0) + X[:, 0] * X[:, 2] + 0.3 * rng.normal(size=n_rows)
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    return X, y


def ignore(*_):
    """Stands in for a progress bar."""
