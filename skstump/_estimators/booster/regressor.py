"""Boosted stumps for regression."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from skstump._estimators.booster.base import StumpBooster
from skstump._estimators.heads import Regressor
from skstump._estimators.losses import choose_loss
from skstump.losses import Gamma, Huber, LogLoss, Loss, Poisson, Quantile, SquaredError, Tweedie


class StumpBoostRegressor(Regressor, StumpBooster):
    """Boosted decision stumps for regression: one step function for each feature.

    The other parameters, and the attributes, are those of `StumpBoostClassifier`, without
    `class_weight` and `classes_`.

    Parameters
    ----------
    loss : str or skstump.losses.Loss, default="squared_error"
        "squared_error" for the mean, "huber" to resist outliers, "quantile" for a quantile.
        "poisson" is for counts, "gamma" for positive amounts and "tweedie" for amounts that are
        often zero; their step functions add up to the logarithm of the predicted mean.
        "log_loss" is for shares between 0 and 1; its step functions add up to their log-odds.
    quantile : float, default=0.5
        The level of `loss="quantile"`, between 0 and 1.
    power : float, default=1.5
        The power of `loss="tweedie"`, between 1 and 2.
    exposure : str or int, default=None
        A column of X that multiplies the mean, such as the years that a policy ran. It must be
        positive, is no feature, and needs a loss with a log link.
    monotonic_cst : array-like, dict or None, default=None
        +1 for a feature that may only raise the prediction, -1 only lower it.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skstump import StumpBoostRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = StumpBoostRegressor().fit(X[:300], y[:300])
    >>> model.score(X[300:], y[300:]) > 0.4
    True
    """

    def __init__(
        self,
        n_estimators: int | str = "auto",
        *,
        learning_rate: float | str = "auto",
        loss: str | Loss = "squared_error",
        quantile: float = 0.5,
        power: float = 1.5,
        algorithm: str = "real",
        min_samples_leaf: int | float | str = "auto",
        l2_regularization: float | str = "auto",
        subsample: float | str = "auto",
        max_features: int | float | str | None = "auto",
        max_bins: int | dict | None = None,
        cuts: dict | None = None,
        special_values: Any = None,
        interactions: Any = 0,
        categorical_features: Any = "from_dtype",
        derive_features: bool = True,
        exposure: str | int | None = None,
        offset: str | int | None = None,
        monotonic_cst: Any = None,
        feature_extractor: Any = None,
        cv: Any = "auto",
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.loss = loss
        self.quantile = quantile
        self.power = power
        self.algorithm = algorithm
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.subsample = subsample
        self.max_features = max_features
        self.max_bins = max_bins
        self.cuts = cuts
        self.special_values = special_values
        self.interactions = interactions
        self.categorical_features = categorical_features
        self.derive_features = derive_features
        self.exposure = exposure
        self.offset = offset
        self.monotonic_cst = monotonic_cst
        self.feature_extractor = feature_extractor
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict` after each round."""
        fitted = self._snapshot()
        yield from map(fitted.fitted_.link.predict, fitted._staged_scores(X))

    def _make_loss(self) -> Loss:
        named = {
            "squared_error": SquaredError(),
            "huber": Huber(),
            "quantile": Quantile(self.quantile),
            "poisson": Poisson(),
            "gamma": Gamma(),
            "tweedie": Tweedie(self.power),
            "log_loss": LogLoss(),
        }
        return choose_loss(self.loss, named)
