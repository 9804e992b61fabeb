"""The regression forest that corrects its own bias."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from skstump._core.holdout import find_timeline
from skstump._core.scaling import check_size
from skstump._estimators.base import view
from skstump._estimators.forest.base import FittedForest, without_unused_levels
from skstump._estimators.forest.history import ForestHistory, fingerprint_data, word_scores_of
from skstump._estimators.forest.parameters import read_settings, shrink_settings
from skstump._estimators.forward import look_forward
from skstump._estimators.heads import QuantileMixin
from skstump._estimators.out_of_bag import OutOfBag
from skstump._input import TrainingSet
from skstump._input.parameters import check_integer
from skstump._learners.forest import Bagging, calibrate, rank_data
from skstump._learners.iterated_bagging import fit_debiased
from skstump._model import Link, Model, Term
from skstump._model.votes import Votes, add_votes
from skstump._parallel import progress
from skstump.trees import Forest


class DebiasedForestRegressor(QuantileMixin, FittedForest):
    """A random forest that corrects its own bias. It is the most accurate single forest here.

    Averaging removes a forest's variance but leaves its bias, and out-of-bag residuals show that
    bias. So a further forest is fitted to them and added, with the step size of least out-of-bag
    error, for as long as that clearly helps (Breiman's iterated bagging).

    It has the methods, parameters and attributes of `BreimanForestRegressor`, apart from
    `oob_score`, `warm_start` and several outputs, and those below.

    Parameters
    ----------
    n_estimators : int, default=300
        The number of trees in each stage.
    max_stages : int, default=5
    max_features : int, float, "sqrt", "log2" or None, default=0.4
    min_samples_leaf : int or float, default=2
    bootstrap : bool, default=False
    max_samples : int or float, default=0.5
        Half of the rows, without replacement, is as accurate here as a bootstrap. It is faster, and
        leaves each row out of more trees.

    Attributes
    ----------
    n_stages_ : int
    step_sizes_ : ndarray of shape (n_stages_,)
        What each stage is multiplied by; 1 for the first.
    forest_ : skstump.trees.Forest
        The trees of all stages, with leaves scaled so that their mean is the sum of the stages.
    target_range_ : ndarray of shape (2,)
        The lowest and the highest training target. Predictions are clipped to them.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skstump import BreimanForestRegressor, DebiasedForestRegressor
    >>> X, y = make_friedman1(1000, noise=1, random_state=0)
    >>> plain, debiased = BreimanForestRegressor().fit(X, y), DebiasedForestRegressor().fit(X, y)
    >>> debiased.oob_score_ > plain.oob_score_
    True
    """

    n_stages_ = view("history_.n_stages")
    step_sizes_ = view("history_.step_sizes")
    target_range_ = view("fitted_.link.bounds")

    def __init__(
        self,
        n_estimators: int = 300,
        *,
        max_stages: int = 5,
        max_features: float | str | None = 0.4,
        min_samples_leaf: float = 2,
        min_samples_split: float = 2,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = None,
        bootstrap: bool = False,
        max_samples: float | None = 0.5,
        quantiles: Any = None,
        categorical_features: Any = "from_dtype",
        derive_features: bool = True,
        time_feature: str | int | None = "auto",
        monotonic_cst: Any = None,
        feature_extractor: Any = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_stages = max_stages
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.min_samples_split = min_samples_split
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_depth = max_depth
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.quantiles = quantiles
        self.categorical_features = categorical_features
        self.derive_features = derive_features
        self.time_feature = time_feature
        self.monotonic_cst = monotonic_cst
        self.feature_extractor = feature_extractor
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the stages. The parameters are those of `BreimanForestRegressor.fit`."""
        settings = read_settings(self)
        max_stages = check_integer("max_stages", self.max_stages, 1)
        training = self._read_training(X, y, sample_weight, groups)
        sampling = settings.sample(training)
        if sampling.draws_all and sampling.n_rows > 1:
            raise ValueError(
                "DebiasedForestRegressor needs out-of-bag rows: use bootstrap=True, or max_samples "
                "below the number of rows. With groups it counts groups, and needs at least two."
            )
        check_size(training.y)
        timeline = find_timeline(self.time_feature, training)
        bagging = Bagging(training, rank_data(training, settings), settings, sampling)
        with progress(settings.n_estimators, settings.verbose, "tree") as report:
            forest, steps, votes = fit_debiased(bagging, max_stages, report)
        bagging, model = without_unused_levels(bagging, _make_model(training, forest))
        training, fit_small = bagging.training, partial(_fit_small, bagging, len(steps))
        out_of_bag = _add_up_out_of_bag(bagging, model, votes)
        forward = look_forward(training, timeline, out_of_bag, fit_small, self.n_jobs)
        history = ForestHistory(
            (replace(sampling, n_trees=len(forest.trees)),),
            fingerprint_data(training.X, training.y, forest.used_features),
            replace(out_of_bag, forward=forward),
            step_sizes=steps,
            word_scores=word_scores_of(training),
        )
        self._adopt(model, history)
        return self


def _make_model(training: TrainingSet, forest: Forest) -> Model:
    link = Link(bounds=np.array([training.y.min(), training.y.max()]))
    return Model.of(training, [Term(forest)], link)


def _add_up_out_of_bag(bagging: Bagging, model: Model, votes: list[Votes]) -> OutOfBag:
    total = add_votes(votes)
    held_out = model.link.predict(total.mean)
    intervals = calibrate(bagging, votes, held_out)
    return OutOfBag.of(bagging.training, held_out, total.counts, intervals)


def _fit_small(whole: Bagging, n_stages: int, past: TrainingSet) -> tuple[Model, OutOfBag]:
    settings = shrink_settings(whole)
    bagging = Bagging.of(past, rank_data(past, settings), settings)
    forest, _, votes = fit_debiased(bagging, n_stages, lambda *_: None)
    model = _make_model(past, forest)
    return model, _add_up_out_of_bag(bagging, model, votes)
