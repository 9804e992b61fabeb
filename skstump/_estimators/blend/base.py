"""What the blended regressor and classifier share: the stages of a fit."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Self

from skstump._core.holdout import check_cv, find_timeline
from skstump._estimators.base import view
from skstump._estimators.blend.history import BlendHistory
from skstump._estimators.forward import look_forward
from skstump._estimators.heads import OutOfBagMixin
from skstump._estimators.levels import forget_levels
from skstump._estimators.out_of_bag import OutOfBag
from skstump._input import TrainingSet
from skstump._input.parameters import check_integer, check_verbose
from skstump._learners.blend import Blended, BlendSettings, fit_blend
from skstump._learners.wild_targets import tame_wild_targets
from skstump._model import Link, Model
from skstump._parallel import count_threads
from skstump._random import draw_seed
from skstump._rules import CORE
from skstump.losses import Loss, SquaredError


class BlendedForest(OutOfBagMixin):
    """The parent of both blends, which supply the meaning of a score."""

    n_estimators: int
    cv: Any
    random_state: Any

    history_: BlendHistory
    members_ = view("history_.members")
    feature_importances_ = view("history_.feature_importances")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the members, and weigh them by their predictions for rows that they left out.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, a sparse matrix, or a pandas, Polars or Arrow table, with missing values,
            strings and dates as they are.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            Multiplies each row's loss.
        groups : array-like of shape (n_samples,), optional
            Rows with the same label are left out together.

        Returns
        -------
        self
        """
        settings = self._read_settings()
        training = self._read_training(X, y, sample_weight, groups)
        timeline = find_timeline(self.time_feature, training)
        is_squared = settings.loss and settings.loss._acts_as(SquaredError)
        tame = tame_wild_targets(training, settings.seed) if is_squared else training
        blended = fit_blend(tame, settings)
        model, out_of_bag = self._finish(tame, settings, blended)
        if tame is not training:  # the score is that of the targets as they were given
            out_of_bag = replace(
                out_of_bag, score=OutOfBag.of(training, out_of_bag.prediction).score
            )
        fit_small = partial(self._fit_small, settings)
        forward = look_forward(tame, timeline, out_of_bag, fit_small, self.n_jobs, by_period=True)
        # Intervals are predictions too, so the columns that their forests test are in use.
        _, model = forget_levels(training, model, out_of_bag.forests)
        assert model.schema is not None
        out_of_bag = replace(out_of_bag.with_schema(model.schema), forward=forward)
        importances = model.credit(blended.importances)
        self._adopt(model, BlendHistory(blended.weights, importances, out_of_bag))
        return self

    def _finish(
        self, training: TrainingSet, settings: BlendSettings, blended: Blended
    ) -> tuple[Model, OutOfBag]:
        model = blended.as_model(training, self._make_link(training, settings.loss))
        return model, self._calibrate(training, model, settings, blended)

    def _fit_small(self, whole: BlendSettings, past: TrainingSet) -> tuple[Model, OutOfBag]:
        size = math.ceil(CORE.forward_size * whole.n_estimators)
        settings = replace(whole, n_estimators=size, verbose=0, cv=3)
        return self._finish(past, settings, fit_blend(past, settings))

    def _read_settings(self) -> BlendSettings:
        count_threads(self.n_jobs)
        size = check_integer("n_estimators", self.n_estimators, 1, 2**20)
        check_cv(self.cv)
        seed, verbose = draw_seed(self.random_state), check_verbose(self.verbose)
        return BlendSettings(size, seed, self.n_jobs, verbose, self.cv, self._make_loss())

    def _make_loss(self) -> Loss:
        raise NotImplementedError

    def _make_link(self, training: TrainingSet, loss: Loss | None) -> Link:
        raise NotImplementedError

    def _calibrate(
        self, training: TrainingSet, model: Model, settings: BlendSettings, blended: Blended
    ) -> OutOfBag:
        raise NotImplementedError
