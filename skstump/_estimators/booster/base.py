"""What the classifier and the regressor share: checking parameters, fitting, and staged scores."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skstump._core.holdout import weigh_validation
from skstump._core.problem import Problem
from skstump._core.scaling import check_size
from skstump._estimators.base import Estimator, used_features_of, view
from skstump._estimators.booster.history import BoosterHistory, describe_population
from skstump._estimators.booster.parameters import read_settings
from skstump._estimators.levels import forget_levels
from skstump._input import Schema
from skstump._input.matrices import column_reader
from skstump._input.names import find_columns
from skstump._learners.booster import fit_booster
from skstump._learners.stumps import Boosted, stages
from skstump._learners.wild_targets import tame_validation, tame_wild_targets
from skstump._model import Link, Model, Term
from skstump._random import draw_seed
from skstump._record import ReadOnlyDict
from skstump.losses import Loss, SquaredError
from skstump.steps import PairFunction, StepFunction


class StumpBooster(Estimator):
    """The parent of both boosters, which supply the loss and the meaning of a score."""

    n_estimators: int | str
    loss: str | Loss
    interactions: Any
    random_state: Any

    history_: BoosterHistory
    model_ = view("fitted_.steps")
    loss_ = view("fitted_.link.loss")
    stumps_ = view("history_.stumps")
    n_iter_ = view("history_.n_iter")
    train_score_ = view("history_.train_score")
    validation_score_ = view("history_.validation_score")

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
        loss, seed = self._make_loss(), draw_seed(self.random_state)
        training = self._read_training(X, y, sample_weight, groups)
        check_size(training.y)
        settings = read_settings(self, training)
        rows = self._read_validation(training, X_val, y_val)
        validation = weigh_validation(training, rows, sample_weight, sample_weight_val)
        if settings.stumps.n_rounds is None and loss._acts_as(SquaredError):
            training = tame_wild_targets(training, seed)
            validation = validation and tame_validation(validation, training)
        boosted = fit_booster(Problem.of(training, loss, seed, self.n_jobs, validation), settings)
        warn_if_cut_short(boosted)
        link = Link(loss, training.classes)
        model = Model.of(training, [Term(boosted.model)], link, features=boosted.used_features)
        suits_a_card = settings.bins.max_bins or settings.bins.cuts or self.class_weight is not None
        history = BoosterHistory(
            boosted.stumps,
            boosted.training_loss,
            boosted.held_out_loss,
            boosted.importances,
            boosted.pair_intercept,
            describe_population(training, model) if suits_a_card and link.n_classes == 2 else None,
        )
        self._adopt(forget_levels(training, model)[1], history)
        return self

    def _holds_rows_out(self) -> bool:
        has_pairs = not (isinstance(self.interactions, Integral) and self.interactions == 0)
        return self.n_estimators == "auto" or has_pairs

    def _features_named(self) -> list[str]:
        pairs = self.interactions if np.iterable(self.interactions) else ()
        return [key for pair in pairs if np.iterable(pair) for key in pair if isinstance(key, str)]

    def _columns_as_they_are(self, schema: Schema) -> list[int]:
        return [
            column
            for name in ("cuts", "special_values")
            if isinstance(given := getattr(self, name), Mapping)
            for column in find_columns(name, list(given), schema.names, len(schema.columns))
        ]

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the gain, with that of the features derived from it."""
        fitted = self._snapshot()
        return fitted.fitted_.credit(fitted.history_.feature_importances)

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

        A derived feature has a name such as "when: weekday". With an extractor, the position is in
        `used_features_`.
        """
        fitted = self._snapshot()
        keys = map(fitted._list_keys().__getitem__, fitted.model_.features.tolist())
        return ReadOnlyDict(zip(keys, fitted.model_.functions, strict=True))

    @property
    def pair_functions_(self) -> dict[tuple, PairFunction]:
        """Each pair's `PairFunction`, by its two names, or positions if X had no names.

        Pairs that were searched for come strongest first.
        """
        fitted = self._snapshot()
        names = fitted._list_keys()
        pairs = fitted.model_.pairs_by_columns().items()
        return ReadOnlyDict(
            ((names[first], names[second]), pair) for (first, second), pair in pairs
        )

    def _list_keys(self) -> Sequence:
        if (schema := self.schema_) is None:
            return range(self.model_.n_features)
        n_columns = len(schema.columns)
        return [*(schema.names or range(n_columns)), *schema.feature_names[n_columns:]]

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the scores after each round; if there was none, the constant's."""
        X = self.fitted_.as_columns(self.fitted_.read(X, type(self).__name__))
        table, model = self.stumps_, self.model_
        n_outputs = np.size(model.intercept)
        start = model.intercept - np.bincount(table.output, table._means, n_outputs)
        start -= getattr(self, "pair_intercept_", 0.0)
        scores = np.repeat(start[:, None], X.shape[0], axis=1) + self.fitted_.start_of(X)
        special = {  # one that training never saw scores 0
            feature: {code: bool(np.any(score)) for code, score in function.special.items()}
            for feature, function in model.functions_by_column().items()
        }
        for stage in stages(table, column_reader(X), scores, range(self.n_iter_ - 1), special):
            yield (stage[0] if n_outputs == 1 else stage.T).copy()
        yield model.predict(X) + self.fitted_.start_of(X)


def warn_if_cut_short(boosted: Boosted) -> None:
    if boosted.is_cut_short:
        message = "The held-out loss was still falling at the limit on rounds. Raise learning_rate."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
