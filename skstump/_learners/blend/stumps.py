"""The member "stumps": boosted stumps and pairs, on the blend's folds."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skstump._core.holdout import TRAINING
from skstump._core.problem import Problem
from skstump._core.scaling import make_objective
from skstump._learners.bins import BinSettings
from skstump._learners.member import Member, variance_of_folds
from skstump._learners.pairs import PairSettings, fit_pairs
from skstump._learners.stumps import StumpFit, StumpSettings, fit_stumps
from skstump._model import Term
from skstump._rules import BLEND
from skstump.losses import Poisson, SquaredError
from skstump.losses.base import capped_exp


def boost_stumps(problem: Problem, size: int, rival: Member) -> Member:
    """Fit a short trial, and give more rounds only while the loss stays near the rival's."""
    judges, thinning = problem.judges(), BLEND.thinning(len(problem.training.y))
    theirs = judges.mean_loss(judges.start + rival.judged)

    def loss_of(fit: _Fit) -> float:
        return judges.mean_loss(judges.start + fit.judged)

    def budget(rounds: float) -> StumpSettings:
        return StumpSettings(most_rounds=math.ceil(rounds * size))

    def stumps(posed: Problem, rounds: float) -> _Fit:
        return _Fit(problem, fit_stumps(posed, budget(rounds)))

    def pairs(additive: StumpFit, rounds: float) -> _Fit:
        search = PairSettings(), BinSettings({}, {}, {})
        return _Fit(problem, fit_pairs(additive.problem, additive, budget(rounds), *search))

    bar = BLEND.identity_bar if judges.loss.link == "identity" else BLEND.link_bar
    rounds, longer = BLEND.trial_rounds, BLEND.most_rounds * thinning**0.5
    best = min((stumps(posed, rounds) for posed in _pose(problem)), key=loss_of)
    for more, reach in (longer, BLEND.within_reach), (BLEND.extension * longer, bar):
        if best.fit.n_rounds < rounds * size / 2 or loss_of(best) > reach * theirs:
            break
        best, rounds = stumps(best.fit.problem, more), more

    additive, rounds = best.fit, BLEND.pair_rounds * thinning
    has_pairs = len(problem.training.y) >= BLEND.rows_for_pairs and additive.n_features > 1
    if has_pairs and (not judges.classify or loss_of(best) < bar * theirs):
        best = pairs(additive, rounds)
        if best.fit.is_cut_short and loss_of(best) < min(bar, 1) * theirs:
            best = pairs(additive, BLEND.extension * rounds)
    return best.as_member(max(judges.level() - loss_of(best), 0.0))


def _pose(problem: Problem) -> list[Problem]:
    """The effects on prices and counts often multiply, and then add up only under a log link."""
    training, objective = problem.training, problem.objective
    is_plain = objective.loss._acts_as(SquaredError) and not problem.has_starts
    if not (is_plain and BLEND.tries_products and training.y.min() >= 0):
        return [problem]
    poisson = replace(make_objective(Poisson(), training), origin=0.0)
    return [problem, replace(problem, objective=poisson)]


@dataclass(frozen=True)
class _Fit:
    """Stumps or pairs, as changes to the scores of the blend's own problem."""

    problem: Problem
    fit: Any  # a StumpFit or a PairFit

    @cached_property
    def scale(self) -> tuple[float, Any]:
        """The factor and the offset that turn what the fit predicts into such a change."""
        blend, own = self.problem.objective, self.fit.problem.objective
        shift = (own.target_origin - blend.target_origin) / blend.target_unit
        return own.target_unit / blend.target_unit, shift - blend.constant

    @property
    def is_product(self) -> bool:
        return self.fit.problem.objective is not self.problem.objective

    def changes(self, fold: int) -> np.ndarray:
        changes, (factor, offset) = self.fit.changes(fold), self.scale
        if not self.is_product:
            return changes
        return factor * capped_exp(self.fit.problem.objective.start + changes) + offset

    @cached_property
    def judged(self) -> np.ndarray:
        parts = enumerate(self.problem.held_out_rows)
        return np.hstack([self.changes(fold)[:, rows] for fold, rows in parts])

    def as_member(self, gain: float) -> Member:
        problem, boosted, (factor, offset) = self.problem, self.fit.finish(), self.scale
        left_out, firsts = [], []
        for fold, roles in list(enumerate(problem.folds))[problem.averaged]:
            own = self.changes(fold)
            left_out.append(own[:, roles != TRAINING])
            firsts.append(own[0].copy())
        held_out, variance = problem.by_row(left_out), variance_of_folds(problem, firsts)
        term = Term(boosted.model, factor, is_logarithm=self.is_product)
        return Member(term, held_out, self.judged, gain * boosted.importances, offset, variance)
