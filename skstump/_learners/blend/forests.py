"""The members that are bagged: deep oblique trees, grown in runs that each draw fresh sums."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skstump._core.driver import Stopping, drive
from skstump._core.holdout import TRAINING
from skstump._core.objective import Objective
from skstump._core.problem import Problem
from skstump._learners.blend.weights import fit_mixture
from skstump._learners.forest import Bagging, ForestSettings, RankedData, rank_data, vote_out_of_bag
from skstump._learners.iterated_bagging import IteratedBagging
from skstump._learners.member import Member
from skstump._learners.sums import TreeRows, TreeRun, join_runs
from skstump._model.votes import Votes, votes_to_scores
from skstump._rules import BLEND


def fit_forests(
    problem: Problem, ranked: RankedData, size: int, report: Callable[[int], object], trees: Member
) -> dict[str, Member]:
    """Return the bagged members by name.

    Out-of-bag rows are a fair match only for folds that were dealt at random. A user's folds may be
    harder, so there the forests are grown again on each fold's training rows, just to be judged.
    """
    members = Forests(problem, ranked, size, report).fit_all(trees.held_out)
    if not problem.has_final_fold:
        return members
    judged: dict[str, list[np.ndarray]] = {name: [] for name in members}
    for roles, tested in zip(problem.folds, problem.held_out_rows, strict=False):
        rows, X = np.flatnonzero(roles == TRAINING), problem.training.X[tested]
        training, objective = problem.training.take(rows), problem.objective.take(rows)
        part = replace(problem, training=training, objective=objective, folds=[roles[rows]])
        ranked = rank_data(training, ForestSettings(1, 0, problem.n_jobs))
        own = Forests(part, ranked, size, report).fit_all(trees.held_out[:, rows])
        for name, changes in judged.items():
            change = np.zeros((len(tested), len(objective.constant)))
            if member := own.get(name):
                scores = member.term.scores(X, problem.n_jobs).reshape(change.shape)
                change += member.offset + member.term.factor * scores
            changes.append(change.T)
    return {name: m._replace(judged=np.hstack(judged[name])) for name, m in members.items()}


class Forests:
    """Grows the bagged members. Sums that helped one forest of residuals pass to the next."""

    def __init__(
        self, problem: Problem, ranked: RankedData, size: int, report: Callable[[int], object]
    ) -> None:
        self.problem, self.size, self.report = problem, size, report
        self.n_runs = min(BLEND.n_runs, math.ceil(size / BLEND.n_runs))  # a run needs some trees
        none = np.zeros(len(problem.training.y), bool)
        self.rows = TreeRows(problem.training, problem.objective, ranked, none, problem.rng)
        self.given_order = np.argsort(self.rows.origins)
        self.judges = np.concatenate(problem.held_out_rows)

    def fit_all(self, boosted: np.ndarray) -> dict[str, Member]:
        """Return the members by name, given the boosted trees' held-out changes."""
        objective = self.problem.judge
        members: dict[str, Member | None] = {}
        if objective.classify:
            members["oblique forest"] = self.fit_votes()
        else:
            members["oblique forest"] = self.fit_residuals(objective)
            members["residual forest"] = self.fit_residuals(objective.after(boosted))
        return {name: member for name, member in members.items() if member is not None}

    def fit_residuals(self, objective: Objective) -> Member | None:
        """Fit a regressor's runs, each to the out-of-bag residuals of all before it."""
        rows = self.rows

        def grow(
            residuals: np.ndarray, weights: np.ndarray
        ) -> tuple[tuple[TreeRun, np.ndarray], np.ndarray]:
            shape = BLEND.residual_trees, BLEND.residual_sums, 1.0, BLEND.residual_rows
            run, votes = self._grow(residuals, weights, BLEND.leaf_rows(len(residuals)), *shape)
            rows.pool.breed_from(run.combinations, run.batch.gains)
            return (run, votes.sampling_variance(len(run.batch.trees.roots) - 1)), votes.mean

        learner = IteratedBagging(
            objective.take(rows.origins), grow, BLEND.run_evidence, BLEND.forest_rate
        )
        drive(learner, Stopping(self.n_runs, BLEND.patience, BLEND.least_forest_gain))
        if not learner.stages:
            return None
        runs = [run._replace(factor=step, gain=gain) for (run, _), step, gain in learner.stages]
        term, gains = join_runs(runs, rows.training.schema)
        variance = np.sum([step**2 * own for (_, own), step, _ in learner.stages], axis=0)
        held_out = learner.scores[:, self.given_order] - objective.start
        return Member(
            term, held_out, held_out[:, self.judges], gains, 0.0, variance[self.given_order]
        )

    def fit_votes(self) -> Member:
        """Grow a classifier's forest to pure leaves, and score the logs of its votes."""
        rows, runs, objective = self.rows, list[TreeRun](), self.rows.objective
        y, n_outputs = rows.training.y, len(objective.constant)
        prior = np.bincount(y, objective.weights, max(n_outputs, 2))[-n_outputs:] / len(y)
        totals, counts = np.zeros((len(y), n_outputs)), np.zeros((len(y), 1))
        for _ in range(self.n_runs):
            shape = BLEND.vote_trees, BLEND.vote_sums, BLEND.vote_drawn, BLEND.vote_rows
            run, votes = self._grow(y, objective.weights, 1, *shape)
            totals += np.nan_to_num(votes.mean).reshape(totals.shape) * votes.counts[:, None]
            counts += votes.counts[:, None]
            column_gains = run.combinations.share_out(run.batch.gains[None].astype(np.float64))[0]
            rows.pool.breed_from(rows.pool.empty, column_gains)  # sums of two suit votes best
            runs.append(run._replace(factor=1 / self.n_runs, gain=1 / self.n_runs))
        shares = np.where(counts, totals / np.maximum(counts, 1), prior)[self.given_order]
        term, gains = join_runs(runs, rows.training.schema)
        centre = votes_to_scores(prior[None], BLEND.smoothing)[0]
        change = np.ascontiguousarray((votes_to_scores(shares, BLEND.smoothing) - centre).T)
        # The logs of votes have no natural size, so they get the one that suits them alone.
        given = self.problem.judge
        factor = float(fit_mixture(given, change[None], pull=1.0).weights[0])
        gain = given.level() - given.mean_loss(given.start + factor * change)
        term = replace(term, factor=factor, smoothing=BLEND.smoothing)
        change = factor * change
        return Member(
            term, change, change[:, self.judges], max(gain, 0.0) * gains, -factor * centre
        )

    def _grow(
        self,
        y: np.ndarray,
        weights: np.ndarray,
        min_leaf: int,
        trees: float,
        sums: float,
        drawn: float,
        share: float,
    ) -> tuple[TreeRun, Votes]:
        """Grow one run on fresh sums, and poll it out of bag. `BlendRules` explains the numbers."""
        combinations = self.rows.pool.draw(sums)
        _, training, ranked = self.rows.widen(combinations)
        settings = ForestSettings(
            math.ceil(trees * self.size / self.n_runs),
            self.rows.draw_seed(),
            self.problem.n_jobs,
            max_features=max(round(drawn * math.sqrt(ranked.n_features)), 2),
            min_samples_leaf=min_leaf,
            max_samples=share * BLEND.thinning(len(y)),
        )
        bagging = Bagging.of(training.with_targets(y, weights), ranked, settings)
        forest = bagging.grow(self.report)
        votes = vote_out_of_bag(bagging, forest, unit=0.0 if self.rows.objective.classify else 1.0)
        return TreeRun(combinations, forest.packed, 1.0, 0.0), votes
