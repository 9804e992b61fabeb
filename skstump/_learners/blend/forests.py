"""The members that are bagged: deep oblique trees, grown in runs that each draw fresh sums."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skstump._input import TrainingSet
from skstump._learners.blend.candidate import Candidate, Run, Task, join_runs
from skstump._learners.blend.rows import Rows, leaf_rows, thinning
from skstump._learners.blend.weights import fit_weights
from skstump._learners.forest.bagging import Bagging
from skstump._learners.forest.out_of_bag import vote_out_of_bag
from skstump._learners.forest.ranked_data import RankedData
from skstump._learners.forest.settings import Parameters
from skstump._model import Term
from skstump._model.votes import Votes, votes_to_scores
from skstump.trees.packed import Batch

_N_RUNS = 8
_RATE = 0.8
#: A run that removes a smaller share of the loss is dropped, and two in a row end the forest.
_LEAST_GAIN = 0.002
_SMOOTHINGS = (0.003, 0.01, 0.03, 0.1, 0.3)


class _Recipe(NamedTuple):
    trees: float  # for each of n_estimators
    sums_a_column: int
    drawn: float  # by a node, times the square root of the columns
    share_of_rows: float


_FOR_RESIDUALS = _Recipe(trees=2 / 3, sums_a_column=3, drawn=1.0, share_of_rows=0.5)
_FOR_VOTES = _Recipe(trees=5 / 3, sums_a_column=6, drawn=0.6, share_of_rows=0.7)


class Forests:
    """Grows the bagged members. Sums that helped one forest of residuals pass to the next."""

    def __init__(self, task: Task) -> None:
        is_held_out = np.zeros(len(task.loss.weights), bool)
        self.task, self.rows = task, Rows(task.training, task.ranked, is_held_out, task.rng)

    def fit_residuals(self, start: np.ndarray) -> Candidate:
        """Fit a regressor's runs, each to the out-of-bag residuals of `start` and those before."""
        rows, loss = self.rows, self.rows.loss
        scores, runs, n_idle = start[rows.origins], list[Run](), 0
        while len(runs) < _N_RUNS and n_idle < 2:
            combinations = rows.pool.draw(_FOR_RESIDUALS.sums_a_column)
            _, training, ranked = rows.widen(combinations)
            y, weights = (loss.targets - scores)[:, 0], loss.weights
            training = replace(training, y=y)
            batch, votes = self._grow(training, ranked, _FOR_RESIDUALS, leaf_rows(len(y)))
            rows.pool.breed_from(combinations, batch.gains)
            change = np.nan_to_num(votes.mean)

            best_step = (weights * change * y).sum() / ((weights * change**2).sum() or 1.0)
            step = _RATE * float(np.clip(best_step, 0, 1))
            gain = loss.fall(scores, step * change[:, None])
            n_idle = n_idle + 1 if gain < _LEAST_GAIN * loss.total(scores) else 0
            step = 0.0 if n_idle else step
            scores = scores + step * change[:, None]
            runs.append(Run(combinations, batch, step, gain if step else 0.0))
        model, gains = join_runs([run for run in runs if run.factor] or runs, rows.training.schema)
        return Candidate(model, self._in_given_order(scores) - start, gains)

    def fit_votes(self) -> Candidate:
        """Grow a classifier's forest to pure leaves, and score the logs of its votes."""
        rows, runs = self.rows, list[Run]()
        prior = np.average(rows.loss.targets, axis=0, weights=rows.loss.weights)
        totals, counts = np.zeros_like(rows.loss.targets), np.zeros((len(rows.origins), 1))
        for _ in range(_N_RUNS):
            combinations = rows.pool.draw(_FOR_VOTES.sums_a_column)
            _, training, ranked = rows.widen(combinations)
            batch, votes = self._grow(training, ranked, _FOR_VOTES, 1)
            totals += np.nan_to_num(votes.mean).reshape(totals.shape) * votes.counts[:, None]
            counts += votes.counts[:, None]
            column_gains = combinations.share_out(batch.gains[None].astype(np.float64))[0]
            rows.pool.breed_from(rows.pool.empty, column_gains)  # pairs suit votes best
            runs.append(Run(combinations, batch, 1 / _N_RUNS, 1.0))
        shares = self._in_given_order(np.where(counts, totals / np.maximum(counts, 1), prior))
        return self._calibrate_votes(*join_runs(runs, rows.training.schema), shares, prior)

    def _calibrate_votes(
        self, model: Term, gains: np.ndarray, shares: np.ndarray, prior: np.ndarray
    ) -> Candidate:
        """Choose the smoothing, and the factor on the logs, that suit the out-of-bag votes."""
        loss, constant, trials = self.task.loss, self.task.constant, []
        for smoothing in _SMOOTHINGS:
            centre = votes_to_scores(prior[None], smoothing)[0]
            scores = votes_to_scores(shares, smoothing) - centre
            factor = float(fit_weights(loss, constant, scores[None], pull=0.1)[0])
            trials.append((self.task.gain(factor * scores), smoothing, factor, centre))
        gain, smoothing, factor, centre = max(trials, key=lambda trial: trial[0])
        held_out = factor * (votes_to_scores(shares, smoothing) - centre)
        gains *= max(gain, 0.0) / _N_RUNS
        model = replace(model, smoothing=smoothing)
        return Candidate(model, held_out, gains, -factor * centre, factor)

    def _grow(
        self, training: TrainingSet, ranked: RankedData, recipe: _Recipe, min_leaf: int
    ) -> tuple[Batch, Votes]:
        """Grow one run, and poll it out of bag."""
        parameters = Parameters(
            math.ceil(recipe.trees * self.task.n_estimators / _N_RUNS),
            self.rows.draw_seed(),
            self.task.n_jobs,
            max_features=max(round(recipe.drawn * math.sqrt(ranked.n_features)), 2),
            min_samples_leaf=min_leaf,
            max_samples=recipe.share_of_rows * thinning(len(training.y)),
        )
        bagging = Bagging.of(training, ranked, parameters)
        forest = bagging.grow(self.task.report)
        return forest.packed, vote_out_of_bag(bagging, forest)

    def _in_given_order(self, values: np.ndarray) -> np.ndarray:
        ordered = np.empty_like(values)
        ordered[self.rows.origins] = values
        return ordered
