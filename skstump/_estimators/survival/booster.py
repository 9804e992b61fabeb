"""Cox's proportional hazards, with a step function for each feature."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from skstump._estimators.booster.base import StumpBooster, warn_if_cut_short
from skstump._estimators.booster.parameters import read_settings
from skstump._estimators.levels import forget_levels
from skstump._estimators.survival.base import Survival
from skstump._estimators.survival.history import CoxHistory
from skstump._learners.survival import fit_cox
from skstump._model import Link, Model, Term
from skstump._random import draw_seed


class StumpBoostSurvival(Survival, StumpBooster):
    """Boosted decision stumps for the time to an event: Cox's model, with step functions.

    A risk is the log of the hazard ratio to an average row, and the step functions add up to it.
    Tied times count as in Breslow's likelihood. The other parameters and attributes are those of
    `StumpBoostClassifier`, without a loss or classes.

    Parameters
    ----------
    offset : str or int, default=None
        A column of X that is added to the risk, such as an earlier model's. It is no feature.
    monotonic_cst : array-like, dict or None, default=None
        +1 for a feature that may only raise the risk, -1 only lower it.

    Attributes
    ----------
    train_score_, validation_score_ : ndarray of shape (n_iter_,)
        Half the Poisson deviance of the events after each round, given the baseline hazard.

    Examples
    --------
    >>> import numpy as np
    >>> from skstump import StumpBoostSurvival
    >>> rng = np.random.default_rng(0)
    >>> smokes = rng.integers(2, size=(5000, 1))
    >>> time = rng.exponential(1 / 2 ** smokes[:, 0])
    >>> model = StumpBoostSurvival().fit(smokes, {"time": time.clip(0, 1), "event": time < 1})
    >>> np.exp(np.diff(model.predict([[0], [1]]))).round()
    array([2.])
    """

    history_: CoxHistory

    def __init__(
        self,
        n_estimators: int | str = "auto",
        *,
        learning_rate: float | str = "auto",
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
        self.offset = offset
        self.monotonic_cst = monotonic_cst
        self.feature_extractor = feature_extractor
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Fit the stumps and the baseline hazard.

        Parameters
        ----------
        X : table of shape (n_samples, n_features), or sequence of samples
        y : table or structured array of shape (n_samples,)
            As for `BreimanForestSurvival`.
        sample_weight : array-like of shape (n_samples,), optional
        groups : array-like of shape (n_samples,), optional
            Rows of one group stay in one fold.

        Returns
        -------
        self
        """
        seed = draw_seed(self.random_state)
        training, _, sets = self._read_survival(X, y, sample_weight, groups)
        boosted, baseline = fit_cox(
            training, sets, read_settings(self, training), seed, self.n_jobs
        )
        warn_if_cut_short(boosted)
        model = Model.of(training, [Term(boosted.model)], Link(), features=boosted.used_features)
        history = CoxHistory(
            boosted.stumps,
            boosted.training_loss,
            boosted.held_out_loss,
            boosted.importances,
            boosted.pair_intercept,
            baseline=baseline,
        )
        self._adopt(forget_levels(training, model)[1], history)
        return self

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict` after each round."""
        yield from self._snapshot()._staged_scores(X)

    def _survival(self, rows: Any, times: np.ndarray) -> np.ndarray:
        return self.history_.baseline.survival(self.fitted_.scores(rows, self.n_jobs), times)
