"""Every loss and algorithm, with a target that suits it."""

from typing import NamedTuple

import numpy as np

from skstump import StumpBoostClassifier, StumpBoostRegressor
from tests.boosting.reference import PLAIN, classes_of


class Task(NamedTuple):
    loss: object
    n_classes: int
    algorithm: str = "real"

    def __str__(self):
        return "-".join(map(str, self))


EVERY_TASK = [
    Task(loss, n_classes, algorithm)
    for algorithm in ("real", "discrete")
    for loss, n_classes in [
        *[(loss, 0) for loss in ("squared_error", "huber", "quantile", "poisson")],
        *[(loss, n_classes) for loss in ("exponential", "log_loss") for n_classes in (2, 3)],
    ]
]


def booster_for(task, signal, n_rounds, **parameters):
    """Return a booster of plain greedy rounds, unless `parameters` say otherwise, and its y."""
    loss, n_classes, algorithm = Task(*task)
    estimator = StumpBoostClassifier if n_classes else StumpBoostRegressor
    y = classes_of(signal, n_classes) if n_classes else signal
    y = np.round(np.abs(y)) if loss == "poisson" else y
    return estimator(
        n_rounds, loss=loss, algorithm=algorithm, **PLAIN | {"learning_rate": 0.1} | parameters
    ), y


def output_of(model, X):
    return getattr(model, "decision_function", model.predict)(X)
