"""What the blended regressor and classifier share: the stages of a fit."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from skstump._core.holdout.folds import assign_roles
from skstump._estimators.base import view
from skstump._estimators.blend.history import BlendHistory
from skstump._estimators.heads import OutOfBagMixin
from skstump._estimators.levels import forget_levels
from skstump._estimators.out_of_bag import OutOfBag
from skstump._input import TrainingSet
from skstump._input.parameters import check_integer, check_verbose
from skstump._learners.blend.boosted_trees import boost_trees
from skstump._learners.blend.candidate import Candidate, Task
from skstump._learners.blend.forests import Forests
from skstump._learners.blend.loss import Loss
from skstump._learners.blend.stumps import boost_stumps
from skstump._learners.blend.weights import choose_weights
from skstump._learners.forest.ranked_data import RankedData, rank_data
from skstump._learners.forest.settings import Parameters
from skstump._model import Link, Model
from skstump._parallel import count_threads, progress
from skstump._random import draw_seed

#: A small table can afford more folds, and misses the rows that each holds out more.
_FOLDS, _FOLDS_IF_SMALL, _SMALL = 3, 5, 10_000


class Result(NamedTuple):
    """What a subclass needs to calibrate the blend."""

    #: Each training row's raw score when it is held out.
    held_out: np.ndarray
    #: Of the boosted trees: see `Candidate`.
    overfit: float
    ranked: RankedData
    seed: int


class BlendedForest(OutOfBagMixin):
    """The parent of both blends, which supply the meaning of a score."""

    n_estimators: int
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
        self._check_parameters()
        seed = draw_seed(self.random_state)
        given = self._read_training(X, y, sample_weight, groups)
        training, origin, unit = _standardise(given)
        ranked, loss = rank_data(training, Parameters(1, seed, self.n_jobs)), Loss.of(training)
        constant, rng = loss.best_constant(), np.random.default_rng(seed)
        with progress(None, self.verbose, "tree") as report:
            n_trees = int(self.n_estimators)
            task = Task(training, ranked, loss, constant, n_trees, self.n_jobs, rng, report)
            candidates = fit_members(task)
        members, importances, held_out = _weigh_members(task, candidates, origin, unit)
        kept = [(weight, candidates[name]) for name, weight in members.items()]
        terms = [replace(member.model, factor=weight * member.factor) for weight, member in kept]
        offset = constant + sum(weight * member.offset for weight, member in kept)
        link = self._make_link(given)
        model = Model.of(given, terms, link, offset=offset, origin=origin, unit=unit)
        overfit = max((member.overfit for member in candidates.values()), default=0.0)
        result = Result(held_out.reshape(-1, *model.shape), overfit, ranked, seed)
        out_of_bag = self._calibrate(given, link, result)
        # Intervals are predictions too, so the columns that their forests test are in use.
        _, model = forget_levels(given, model, out_of_bag.forests)
        assert model.schema is not None
        self._adopt(model, BlendHistory(members, importances, out_of_bag.with_schema(model.schema)))
        return self

    def _check_parameters(self) -> None:
        check_integer("n_estimators", self.n_estimators, 1, 2**20)
        count_threads(self.n_jobs)
        check_verbose(self.verbose)

    def _make_link(self, training: TrainingSet) -> Link:
        raise NotImplementedError

    def _calibrate(self, training: TrainingSet, link: Link, result: Result) -> OutOfBag:
        raise NotImplementedError


def fit_members(task: Task) -> dict[str, Candidate]:
    """Return every candidate by its name; none if there is nothing to learn from."""
    training = task.training
    if training.given_groups is not None and not training.given_groups.any():
        raise ValueError("groups must have at least two values, so that some can be left out.")
    n_groups = len(training.y) if training.groups is None else int(training.groups.max()) + 1
    if n_groups == 1 or training.y.min() == training.y.max():
        return {}
    n_folds = min(_FOLDS_IF_SMALL if len(training.y) < _SMALL else _FOLDS, n_groups)
    folds = assign_roles(n_folds, training, task.rng)[:n_folds]  # one division, without repeats
    trees = boost_trees(task, folds)
    members = {"stumps": boost_stumps(task, folds, rival=trees), "boosted trees": trees}

    forests, start = Forests(task), np.tile(task.constant, (len(training.y), 1))
    if task.loss.classify:
        members["oblique forest"] = forests.fit_votes()
    else:
        members["oblique forest"] = forests.fit_residuals(start)
        members["residual forest"] = forests.fit_residuals(start + trees.held_out)
    return members


def _weigh_members(
    task: Task, candidates: dict[str, Candidate], origin: float, unit: float
) -> tuple[dict[str, float], np.ndarray, np.ndarray]:
    """Return the weights, the importances, and the held-out scores in the target's own unit."""
    scores = np.reshape([c.held_out for c in candidates.values()], (-1, *task.loss.targets.shape))
    weights = choose_weights(task.loss, task.constant, scores)
    members = {name: float(w) for name, w in zip(candidates, weights, strict=True) if w}
    kept = [(weight, candidates[name]) for name, weight in members.items()]
    no_gains = np.zeros(task.ranked.n_features)
    gains = sum((weight * member.gains for weight, member in kept), no_gains)
    importances = gains / (gains.sum() or 1.0)
    with np.errstate(over="ignore"):
        held_out = origin + unit * (task.constant + np.einsum("m,mrk->rk", weights, scores))
    return members, importances, held_out


def _standardise(training: TrainingSet) -> tuple[TrainingSet, float, float]:
    """Give a regressor's target a mean of 0 and a variance of 1. Also returns origin and unit."""
    if training.classes is not None:
        return training, 0.0, 1.0
    y, weights = training.y, training.weights
    if y.min() == y.max():
        return replace(training, y=np.zeros(len(y))), float(y[0]), 1.0
    size = np.abs(y).max()  # the squares of y itself could overflow
    mean = np.average(y / size, weights=weights)
    deviation = np.sqrt(np.mean((y / size - mean) ** 2))
    scaled = (y / size - mean) / deviation
    return replace(training, y=scaled), float(mean * size), float(deviation * size)
