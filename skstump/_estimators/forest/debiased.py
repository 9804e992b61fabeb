"""Iterated bagging: each further forest is fitted to the out-of-bag residuals of those before."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from skstump._core.holdout.bags import Sampling
from skstump._estimators.base import view
from skstump._estimators.forest.base import FittedForest, without_unused_levels
from skstump._estimators.forest.history import ForestHistory, fingerprint_data
from skstump._estimators.heads import QuantileMixin
from skstump._estimators.out_of_bag import OutOfBag
from skstump._input.parameters import check_integer
from skstump._learners.forest.bagging import Bagging
from skstump._learners.forest.calibration import calibrate
from skstump._learners.forest.importance import measure_importances
from skstump._learners.forest.out_of_bag import vote_out_of_bag
from skstump._learners.forest.ranked_data import rank_data
from skstump._learners.forest.settings import Parameters
from skstump._model import Link, Model, Term
from skstump._model.votes import Votes, add_votes, scale_votes, unit_of
from skstump._parallel import progress
from skstump.trees import Forest
from skstump.trees.packed import Batch, Joiner, scale_leaves

_STANDARD_ERRORS = 1.0  # how clearly a stage must help to be kept
_WORTH_ANOTHER = 0.1  # the share of the error that it must remove for one more to be tried
_LARGEST_TARGET = 1e300


class _Stage(NamedTuple):
    batch: Batch
    votes: Votes
    step: float
    gain: float  # the decrease in out-of-bag squared error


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
        self.monotonic_cst = monotonic_cst
        self.feature_extractor = feature_extractor
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the stages. The parameters are those of `BreimanForestRegressor.fit`."""
        parameters = Parameters.of(self)
        max_stages = check_integer("max_stages", self.max_stages, 1)
        training = self._read_training(X, y, sample_weight, groups)
        sampling = Sampling.of(training, parameters)
        if sampling.draws_all and sampling.n_rows > 1:
            raise ValueError(
                "DebiasedForestRegressor needs out-of-bag rows: use bootstrap=True, or max_samples "
                "below the number of rows. With groups it counts groups, and needs at least two."
            )
        if np.abs(training.y).max() > _LARGEST_TARGET:
            raise ValueError(
                f"y must lie within ±{_LARGEST_TARGET:g}, so that the sum of the stages stays "
                "finite. Rescale it."
            )
        bagging = Bagging(training, rank_data(training, parameters), parameters, sampling)
        stages = _grow_stages(bagging, max_stages)
        steps = np.array([stage.step for stage in stages])
        votes = [stage.votes for stage in stages]
        link = Link(bounds=np.array([training.y.min(), training.y.max()]))
        forest = Forest.from_packed(_join(stages), training.extractor, training.schema)
        bagging, model = without_unused_levels(bagging, Model.of(training, [Term(forest)], link))
        training, total = bagging.training, add_votes(votes)
        held_out = link.predict(total.mean)
        history = ForestHistory(
            (replace(sampling, n_trees=len(forest.trees)),),
            fingerprint_data(training.X, training.y, forest.used_features),
            OutOfBag.of(training, held_out, total.counts, calibrate(bagging, votes, held_out)),
            step_sizes=steps,
        )
        self._adopt(model, history)
        return self


def _grow_stages(bagging: Bagging, max_stages: int) -> list[_Stage]:
    training, parameters = bagging.training, bagging.parameters
    n_trees, y, unit = parameters.n_estimators, training.y, unit_of(training.y)
    weights = np.ones(len(y)) if training.weights is None else training.weights
    residuals, stages = y, list[_Stage]()
    with progress(n_trees, parameters.verbose, "tree") as report:
        for first in range(0, max_stages * n_trees, n_trees):
            report(0, first + n_trees)
            # A row that was never out of bag has no residual.
            stage = replace(bagging, training=replace(training, y=np.nan_to_num(residuals)))
            forest = stage.grow(report, first)
            votes = vote_out_of_bag(stage, forest, unit, first)

            before = residuals / unit
            if not stages:
                before -= before[0]  # so that a constant target has no error, even by rounding
                before -= np.average(before, weights=weights)
            before[votes.counts == 0] = np.nan
            step = _step_size(before, votes.mean / unit, weights) if stages else 1.0
            if not step:
                break
            residuals = residuals - step * votes.mean
            error, remaining = (np.nansum(weights * r * r) for r in (before, residuals / unit))
            forest = measure_importances(stage, forest, first)
            stages.append(_Stage(forest.packed, scale_votes(votes, step), step, error - remaining))
            if error - remaining <= (_WORTH_ANOTHER * error if first else 0.0):
                break
    return stages


def _step_size(residuals: np.ndarray, correction: np.ndarray, weights: np.ndarray) -> float:
    """Return the step of least squared error, or 0 unless it is clearly positive.

    A row's own target lowers its neighbours' residuals, so a negative step would only undo a leak.
    """
    products = weights * residuals * correction
    seen = ~np.isnan(products)
    products, correction = products[seen], correction[seen]
    if products.sum() <= _STANDARD_ERRORS * np.linalg.norm(products):
        return 0.0
    return float(products.sum() / (weights[seen] * correction * correction).sum())


def _join(stages: list[_Stage]) -> Batch:
    """Make one forest whose mean is the sum of the stages. Empties the list, to free them."""
    n_stages = len(stages)
    joiner = Joiner(n_stages * (len(stages[0].batch.trees.roots) - 1))
    total_gain = sum(stage.gain for stage in stages)
    while stages:
        batch, _, step, gain = stages.pop(0)
        scale_leaves(batch.trees, step * n_stages)
        share = gain / total_gain if n_stages > 1 else 1.0
        joiner.add(batch._replace(gains=np.rint(batch.gains * share).astype(np.int64)))
    return joiner.finish()
