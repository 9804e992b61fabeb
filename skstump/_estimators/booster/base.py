"""What the classifier and the regressor share: checking parameters, fitting, and staged scores."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from skstump._core.holdout.folds import assign_roles, check_folds
from skstump._core.objective import Objective
from skstump._core.problem import Problem, Validation, weigh_validation
from skstump._estimators.base import Estimator, used_features_of, view
from skstump._estimators.booster.history import BoosterHistory, describe_population
from skstump._estimators.levels import forget_levels
from skstump._input import TrainingSet
from skstump._input.matrices import column_reader
from skstump._input.parameters import check_choice, check_integer, check_real, check_verbose
from skstump._kernels.boosting.state import TRAINING
from skstump._learners.bins import fit_in_bins, read_bins
from skstump._learners.pairs import PairFit, fit_pairs, read_interactions
from skstump._learners.stumps.fit import StumpFit
from skstump._learners.stumps.to_model import stages
from skstump._model import Link, Model, Term
from skstump._parallel import count_threads
from skstump._random import draw_seed
from skstump._record import ReadOnlyDict
from skstump.losses import Loss
from skstump.steps import PairFunction, StepFunction, StepModel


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
    random_state: Any

    history_: BoosterHistory
    loss_ = view("fitted_.link.loss")
    stumps_ = view("history_.stumps")
    n_iter_ = view("history_.n_iter")
    train_score_ = view("history_.train_score")
    validation_score_ = view("history_.validation_score")
    feature_importances_ = view("history_.feature_importances")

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
        link, features = Link(fitted["loss_"], training.classes), fitted.get("used_features_")
        model = Model.of(training, [Term(fitted["model_"])], link, features=features)
        is_card = link.n_classes == 2 and (
            bins.max_bins or bins.cuts or self.class_weight is not None
        )
        history = BoosterHistory(
            fitted["stumps_"],
            fitted["train_score_"],
            fitted["validation_score_"],
            fitted["feature_importances_"],
            fitted.get("pair_intercept_"),
            describe_population(training, model) if is_card else None,
        )
        self._adopt(forget_levels(training, model)[1], history)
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
    def model_(self) -> StepModel:
        """The intercept, the step functions and the pairs together; this is what predicts."""
        return self.fitted_.steps  # type: ignore[return-value]

    @model_.setter
    def model_(self, steps: StepModel) -> None:
        self.fitted_ = replace(self.fitted_, terms=(Term(steps),))

    @property
    def used_features_(self) -> np.ndarray:
        """With an extractor, the features that importances and step functions are about."""
        return used_features_of(self.fitted_)

    @property
    def pair_intercept_(self) -> Any:
        """With pairs, the part of `intercept_` that their round added."""
        if (shift := self.history_.pair_intercept) is None:
            raise AttributeError("pair_intercept_ exists only with pairs.")
        return shift

    @property
    def step_functions_(self) -> dict[Any, StepFunction]:
        """Each used feature's `StepFunction`, by its name, or its position if X had no names.

        With an extractor, the position is in `used_features_`.
        """
        fitted = self._snapshot()
        names = fitted.schema_ and fitted.schema_.names
        keys = [names[j] if names else j for j in fitted.model_.features.tolist()]
        return ReadOnlyDict(zip(keys, fitted.model_.functions, strict=True))

    @property
    def pair_functions_(self) -> dict[tuple, PairFunction]:
        """Each pair's `PairFunction`, by its two names, or positions if X had no names.

        Pairs that were searched for come strongest first.
        """
        fitted = self._snapshot()
        names = (fitted.schema_ and fitted.schema_.names) or range(fitted.model_.n_features)
        pairs = fitted.model_.pairs_by_columns().items()
        return ReadOnlyDict(
            ((names[first], names[second]), pair) for (first, second), pair in pairs
        )

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the scores after each round; if there was none, the constant's."""
        X = self.fitted_.as_columns(self.fitted_.read(X, type(self).__name__))
        table, model = self.stumps_, self.model_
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
