"""What the classifier and the regressor share: checking parameters, fitting, and raw scores."""

import copy
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skstump._core.holdout.folds import assign_roles, check_folds
from skstump._core.objective import Objective
from skstump._core.problem import Problem, Validation, weigh_validation
from skstump._estimators.base import Estimator
from skstump._estimators.booster.population import describe_population
from skstump._input import TrainingSet
from skstump._input.levels import forget_unused_levels
from skstump._input.matrices import column_reader
from skstump._input.parameters import check_choice, check_integer, check_real, check_verbose
from skstump._kernels.boosting.state import TRAINING
from skstump._learners.bins import fit_in_bins, read_bins
from skstump._learners.pairs import PairFit, fit_pairs, read_interactions
from skstump._learners.stumps.fit import StumpFit
from skstump._learners.stumps.to_model import stages
from skstump._parallel import count_threads
from skstump._random import draw_seed
from skstump._record import ReadOnlyDict
from skstump.extractors.source import FeatureSource, extract
from skstump.losses import Loss
from skstump.steps import PairFunction, StepFunction, StepModel
from skstump.stumps import StumpTable

_EXTRACTED_AT_ONCE = 2**22


class StumpBooster(Estimator):
    """The parent of both boosters, which supply the loss and the meaning of a score."""

    n_estimators: int | str
    learning_rate: float | str
    loss: str | Loss
    algorithm: str
    min_samples_leaf: int | float
    l2_regularization: float | str
    subsample: float | str
    max_features: Any
    max_bins: Any
    cuts: Any
    special_values: Any
    interactions: Any
    cv: Any
    n_jobs: int | None
    random_state: Any
    verbose: int

    model_: StepModel
    stumps_: StumpTable
    loss_: Loss
    n_iter_: int
    used_features_: np.ndarray

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit the stumps.

        Parameters
        ----------
        X : table, array or sparse matrix of shape (n, n_features)
            With a feature extractor, any n samples that it accepts.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), default=None
            Multiplies each row's loss.
        groups : array-like of shape (n,), default=None
            Rows of one group stay in one fold.
        X_val, y_val : default=None
            Held-out rows. `n_estimators="auto"` stops on them instead of cross-validating.
        sample_weight_val : array-like of shape (n_val,), default=None
            The weights of those rows. It is needed if `sample_weight` and `X_val` are both given.

        Returns
        -------
        self
        """
        self._check_parameters()
        training = self._read_training(X, y, sample_weight, groups)
        validation = self._read_validation(training, X_val, y_val)
        weighting = sample_weight, sample_weight_val, self.class_weight
        self._boost(training, weigh_validation(training, validation, *weighting))
        return self

    def _holds_rows_out(self) -> bool:
        has_pairs = not (isinstance(self.interactions, Integral) and self.interactions == 0)
        return self.n_estimators == "auto" or has_pairs

    def _boost(
        self, training: TrainingSet, validation: Validation | None = None
    ) -> StumpFit | PairFit:
        """Fit rows that are already read, one stage after another."""
        problem = self._pose(training, validation)
        pairs = read_interactions(self.interactions, training)
        bins = read_bins(self, training.schema)
        stumps = fit_in_bins(self, problem, bins)
        fit = stumps if pairs is None else fit_pairs(self, stumps, pairs, bins)
        fitted = fit.attributes()
        has_two_classes = training.classes is not None and len(training.classes) == 2
        if has_two_classes and (bins.max_bins or bins.cuts or self.class_weight is not None):
            fitted["population_"] = describe_population(training, fitted)
        model = fitted["model_"]
        used = np.r_[model.features, model.pair_features.ravel(), fitted["stumps_"].feature]
        self._adopt(forget_unused_levels(training, used), **fitted)
        return fit

    def _pose(self, training: TrainingSet, validation: Validation | None) -> Problem:
        """Scale the loss and its targets, and divide the rows into folds."""
        rng = np.random.default_rng(draw_seed(self.random_state))
        weights = np.ones(len(training.y)) if training.weights is None else training.weights
        objective = self._make_objective(self._make_loss(), training, weights)
        n_rounds = None if self.n_estimators == "auto" else int(self.n_estimators)
        if training.y.min() == training.y.max():
            n_rounds = 0
        folds = [np.full(len(training.y), TRAINING, np.int8)]
        if n_rounds is None and validation is None:
            folds = assign_roles(self.cv, training, rng)
        n_threads = count_threads(self.n_jobs)
        return Problem(training, validation, objective, folds, n_rounds, rng, n_threads)

    @property
    def intercept_(self) -> Any:
        """The mean raw score of the training rows: a float, or one for each class."""
        check_is_fitted(self)
        return self.model_.intercept

    @property
    def step_functions_(self) -> dict[Any, StepFunction]:
        """Each used feature's `StepFunction`, by its name, or its position if X had no names.

        With an extractor, the position is in `used_features_`.
        """
        check_is_fitted(self)
        fitted = self._snapshot()
        names = fitted.schema_ and fitted.schema_.names
        keys = [names[j] if names else j for j in fitted.model_.features.tolist()]
        return ReadOnlyDict(zip(keys, fitted.model_.functions, strict=True))

    @property
    def pair_functions_(self) -> dict[tuple, PairFunction]:
        """Each pair's `PairFunction`, by its two names, or positions if X had no names.

        Pairs that were searched for come strongest first.
        """
        check_is_fitted(self)
        fitted = self._snapshot()
        names = (fitted.schema_ and fitted.schema_.names) or range(fitted.model_.n_features)
        pairs = fitted.model_.pairs_by_columns().items()
        return ReadOnlyDict(
            ((names[first], names[second]), pair) for (first, second), pair in pairs
        )

    def contributions(self, X: Any) -> np.ndarray:
        """Return what each feature adds to `intercept_` to make the raw score.

        Each feature of a pair gets half of the pair's score.

        Returns
        -------
        ndarray of shape (n, n_features), or (n, n_features, n_classes) for more than two classes
            With an extractor, the features are `used_features_`.
        """
        fitted = self._snapshot()
        X = fitted._read_columns(X)
        return fitted.model_.contributions(X)

    def _raw_scores(self, X: Any) -> np.ndarray:
        X = self._read(X)
        if self.schema_ is not None:
            return self.model_._lookup(X, self.n_jobs)  # X needs no second check
        size = 1 + _EXTRACTED_AT_ONCE // (len(self.used_features_) + 1)
        batches = (slice(start, start + size) for start in range(0, X.n_rows, size))
        return np.concatenate(
            [self.model_.predict(extract(X, self.used_features_, rows)) for rows in batches]
        )

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the scores after each round; if there was none, the constant's."""
        X, table, model = self._read_columns(X), self.stumps_, self.model_
        n_outputs = np.size(model.intercept)
        start = model.intercept - np.bincount(table.output, table._means, n_outputs)
        start -= getattr(self, "pair_intercept_", 0.0)
        scores = np.repeat(start[:, None], X.shape[0], axis=1)
        special = {  # one that training never saw scores 0
            feature: {code: bool(np.any(score)) for code, score in function.special.items()}
            for feature, function in model.functions_by_column().items()
        }
        for stage in stages(table, column_reader(X), scores, range(self.n_iter_ - 1), special):
            yield (stage[0] if n_outputs == 1 else stage.T).copy()
        yield model.predict(X)

    def _read_columns(self, X: Any) -> Any:
        X = self._read(X)
        return extract(X, self.used_features_) if isinstance(X, FeatureSource) else X

    def _check_parameters(self) -> None:
        check_integer("n_estimators", self.n_estimators, 1, also=["auto"])
        check_real("learning_rate", self.learning_rate, 0, also=["auto"], closed="neither")
        check_choice("algorithm", self.algorithm, ["real", "discrete"])
        check_real("l2_regularization", self.l2_regularization, 0, also=["auto"])
        check_real("subsample", self.subsample, 0, 1, also=["auto"], closed="right")
        check_folds(self.cv)
        check_verbose(self.verbose)

    def _choose_loss(self, named: dict[str, Callable[[], Loss]]) -> Loss:
        if isinstance(self.loss, Loss):
            return copy.deepcopy(self.loss)
        if isinstance(self.loss, str) and self.loss in named:
            return named[self.loss]()
        raise ValueError(
            f"loss must be {', '.join(map(repr, named))} or an instance of skstump.losses.Loss; "
            f"got {self.loss!r}."
        )

    def _make_loss(self) -> Loss:
        raise NotImplementedError

    def _make_objective(self, loss: Loss, training: TrainingSet, weights: np.ndarray) -> Objective:
        raise NotImplementedError
