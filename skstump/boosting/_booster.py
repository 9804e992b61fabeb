"""What the classifier and the regressor share: checking parameters, fitting, and raw scores."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skstump._base import Estimator
from skstump._input import TrainingSet
from skstump._input.parameters import check_choice, check_integer, check_real
from skstump._kernels.boosting.state import GIVEN, TRAINING, Rules
from skstump._parallel import count_threads, progress
from skstump._random import draw_seed
from skstump.boosting._features import ExtractedFeatures, TableFeatures, column_reader, extract
from skstump.boosting._fitting import ValidationRows, boost
from skstump.boosting._folds import assign_roles, check_folds
from skstump.boosting._numpy_run import NumpyRun
from skstump.boosting._objective import Objective
from skstump.boosting._recipes import Recipe, best_recipe, choose_recipes
from skstump.boosting._run import Run
from skstump.boosting._table import collapse, mean_scores, stages
from skstump.extractors._source import FeatureSource
from skstump.losses import Loss
from skstump.steps import StepFunction, StepModel
from skstump.stumps import StumpTable

#: A gain below this share of the squared gradients is rounding error.
_LEAST_GAIN = 1e-14
_EXTRACTED_AT_ONCE = 2**22


class StumpBooster(Estimator):
    """The parent of both boosters, which supply the loss and the meaning of a score."""

    n_estimators: int | str
    learning_rate: float | str
    loss: str | Loss
    algorithm: str
    min_samples_leaf: int
    l2_regularization: float | str
    subsample: float | str
    max_features: Any
    max_bins: int | None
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

        Returns
        -------
        self
        """
        self._check_parameters()
        loss, n_threads = self._make_loss(), count_threads(self.n_jobs)
        rng = np.random.default_rng(draw_seed(self.random_state))
        training = self._read_training(X, y, sample_weight, groups)
        held_out = self._read_validation(training, X_val, y_val)
        weights = np.ones(len(training.y)) if training.weights is None else training.weights
        objective = self._make_objective(loss, training, weights)

        n_rounds = None if self.n_estimators == "auto" else int(self.n_estimators)
        if training.y.min() == training.y.max():
            n_rounds = 0
        is_cheap = training.schema is not None and self._runs_in_kernel(objective)
        folds = [np.full(len(training.y), TRAINING, np.int8)]
        if n_rounds is None and held_out is None:
            folds = assign_roles(self.cv, training, is_cheap, rng)
        recipes = choose_recipes(self, training, is_cheap)
        features = self._make_features(training, recipes[0].n_drawn, rng, n_threads)
        fits = []
        with progress(n_rounds, self.verbose, "round") as report:
            for recipe in recipes:
                runs = self._start_runs(objective, recipe, training.weights, folds, rng)
                validation = held_out and self._follow(objective, features, training, *held_out)
                fits.append(boost(runs, features, validation, n_rounds, n_threads, report))
        fit = fits[best_recipe([fit.lowest_loss for fit in fits])]

        stumps, fitted = fit.stumps, {}
        for side in ("left_value", "right_value"):
            stumps[side] = stumps[side] * (objective.unit / len(folds))
        if isinstance(features, ExtractedFeatures):
            numbers, stumps["feature"] = np.unique(stumps["feature"], return_inverse=True)
            fitted["used_features_"], n_features = features.describe(numbers), len(numbers)
        else:
            n_features = training.X.shape[1]
        table = StumpTable(**stumps)
        start = objective.origin + objective.unit * objective.start
        gains = np.bincount(table.feature, table.gain, n_features)
        has_held_out = n_rounds is None or held_out is not None
        self._adopt(
            training,
            model_=collapse(table, start, n_features, training.schema),
            stumps_=table,
            loss_=loss,
            train_score_=objective.restore(fit.training_loss),
            validation_score_=objective.restore(fit.held_out_loss[: None if has_held_out else 0]),
            n_iter_=len(fit.training_loss),
            feature_importances_=gains / (gains.sum() or 1.0),
            **fitted,
        )
        return self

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
        names = self.schema_ and self.schema_.names
        keys = [names[j] if names else j for j in self.model_.features.tolist()]
        return dict(zip(keys, self.model_.functions, strict=True))

    def contributions(self, X: Any) -> np.ndarray:
        """Return what each feature adds to `intercept_` to make the raw score.

        Returns
        -------
        ndarray of shape (n, n_features), or (n, n_features, n_classes) for more than two classes
            With an extractor, the features are `used_features_`.
        """
        X = self._read_columns(X)
        return self.model_.contributions(X)

    def _raw_scores(self, X: Any) -> np.ndarray:
        X = self._read(X)
        if self.schema_ is not None:
            return self.model_.predict(X, self.n_jobs)
        size = 1 + _EXTRACTED_AT_ONCE // (len(self.used_features_) + 1)
        batches = (slice(start, start + size) for start in range(0, X.n_rows, size))
        return np.concatenate(
            [self.model_.predict(extract(X, self.used_features_, rows)) for rows in batches]
        )

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the scores after each round; if there was none, the constant's."""
        X, table, model = self._read_columns(X), self.stumps_, self.model_
        n_outputs = np.size(model.intercept)
        start = model.intercept - np.bincount(table.output, mean_scores(table), n_outputs)
        scores = np.repeat(start[:, None], X.shape[0], axis=1)
        for stage in stages(table, column_reader(X), scores, range(self.n_iter_ - 1)):
            yield (stage[0] if n_outputs == 1 else stage.T).copy()
        yield model.predict(X)

    def _read_columns(self, X: Any) -> Any:
        X = self._read(X)
        return extract(X, self.used_features_) if isinstance(X, FeatureSource) else X

    def _check_parameters(self) -> None:
        check_integer("n_estimators", self.n_estimators, 1, also=["auto"])
        check_real("learning_rate", self.learning_rate, 0, also=["auto"], closed="neither")
        check_choice("algorithm", self.algorithm, ["real", "discrete"])
        check_integer("min_samples_leaf", self.min_samples_leaf, 1)
        check_real("l2_regularization", self.l2_regularization, 0, also=["auto"])
        check_real("subsample", self.subsample, 0, 1, also=["auto"], closed="right")
        check_integer("max_bins", self.max_bins, 2, also=[None])
        check_folds(self.cv)
        if not isinstance(self.verbose, bool):
            check_integer("verbose", self.verbose, 0)

    def _choose_loss(self, named: dict[str, Callable[[], Loss]]) -> Loss:
        if isinstance(self.loss, Loss):
            return copy.deepcopy(self.loss)
        if isinstance(self.loss, str) and self.loss in named:
            return named[self.loss]()
        raise ValueError(
            f"loss must be {', '.join(map(repr, named))} or an instance of skstump.losses.Loss; "
            f"got {self.loss!r}."
        )

    def _runs_in_kernel(self, objective: Objective) -> bool:
        return self.algorithm == "real" and objective.code != GIVEN

    def _start_runs(
        self,
        objective: Objective,
        recipe: Recipe,
        weights: np.ndarray | None,
        folds: list[np.ndarray],
        rng: np.random.Generator,
    ) -> list[Run]:
        rules = Rules(
            loss=objective.code,
            n_outputs=len(objective.start),
            discrete=self.algorithm == "discrete",
            learning_rate=recipe.learning_rate,
            max_step=objective.max_step,
            l2=recipe.l2,
            l2_rows=recipe.l2_rows,
            min_leaf=float(min(self.min_samples_leaf, len(objective.targets))),
            least_gain=_LEAST_GAIN,
            subsample=recipe.subsample,
            growth=recipe.growth,
            shares_cuts=self.n_estimators == "auto" and recipe.subsample < 1,
            n_drawn=recipe.n_drawn,
            columns_per_task=1,
        )
        run = Run if self._runs_in_kernel(objective) else NumpyRun
        return [run(objective, rules, weights, roles, rng, recipe.first_share) for roles in folds]

    def _follow(
        self,
        objective: Objective,
        features: TableFeatures | ExtractedFeatures,
        training: TrainingSet,
        X_val: Any,
        y_val: np.ndarray,
    ) -> ValidationRows:
        weights = np.ones(len(y_val))
        if self.class_weight is not None:  # or the rows would judge another loss than is minimised
            weights = (np.bincount(training.y, training.weights) / np.bincount(training.y))[y_val]
        return ValidationRows(objective, features.reader(X_val), y_val, weights)

    def _make_features(
        self, training: TrainingSet, n_drawn: int, rng: np.random.Generator, n_threads: int
    ) -> TableFeatures | ExtractedFeatures:
        if training.schema is not None:
            return TableFeatures(training, self.max_bins, n_threads)
        return ExtractedFeatures(training.X, n_drawn, self.max_bins, rng, n_threads)

    def _make_loss(self) -> Loss:
        raise NotImplementedError

    def _make_objective(self, loss: Loss, training: TrainingSet, weights: np.ndarray) -> Objective:
        raise NotImplementedError
