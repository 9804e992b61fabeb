"""Weigh the members by their scores for held-out rows."""

from typing import NamedTuple

import numpy as np
import scipy

from skstump._core.chance import evidence
from skstump._core.objective import Objective
from skstump._core.problem import Problem
from skstump._learners.member import Member
from skstump._rules import BLEND, CORE


class Mixture(NamedTuple):
    """A weight for each member, and a shift for each output."""

    weights: np.ndarray
    shift: np.ndarray

    def add_up(self, members: np.ndarray) -> np.ndarray:
        # BLAS would round by its number of threads.
        return np.einsum("m,mkr->kr", self.weights, members) + self.shift[:, None]


def weigh_members(problem: Problem, members: list[Member]) -> Mixture:
    """Choose the weights on the rows that judge."""
    if not members:
        return Mixture(np.zeros(0), np.zeros_like(problem.objective.constant))
    mixture = choose_mixture(problem.judges(), np.array([member.judged for member in members]))
    if not (problem.has_final_fold and mixture.weights.any()):
        return mixture
    # A user's folds may all err to one side, as under a trend. The model has seen their rows, so
    # it must not inherit that shift.
    change = mixture.add_up(np.array([member.held_out for member in members]))
    rest = fit_mixture(problem.judge.after(change), np.zeros((1, *change.shape)))
    return mixture._replace(shift=mixture.shift + rest.shift)


def choose_mixture(objective: Objective, members: np.ndarray) -> Mixture:
    """Weigh `members`, (members, outputs, rows). One that adds nothing gets 0."""
    weights, shift = np.zeros(len(members)), np.zeros(members.shape[1])
    is_kept, pull = members.any(axis=(1, 2)), BLEND.pull * objective.classify
    while is_kept.any():
        weights[is_kept], shift = fit_mixture(objective, members[is_kept], pull)
        is_slight = is_kept & (weights < BLEND.least_weight)
        if not is_slight.any():
            break
        weights[is_slight], is_kept = 0.0, is_kept & ~is_slight
    # The blend is a constant unless it beats chance, and soon has its full size once it does.
    # The shift is left out of that test, since it shows nothing about X.
    change = Mixture(weights, np.zeros_like(shift)).add_up(members)
    size = 1 - max(evidence(objective, objective.start, change) / CORE.clear_evidence, 1.0) ** -4
    return Mixture(size * weights, size * shift)


def fit_mixture(objective: Objective, members: np.ndarray, pull: float = 0.0) -> Mixture:
    """Minimise the loss plus a pull to equal weights, with none of them negative.

    The shift makes the mean prediction the mean target. Members that are weighed lack that.
    """
    n_members, n_outputs, _ = members.shape
    equal, start = np.full(n_members, 1 / n_members), objective.start
    at_start, (gradients, _) = objective.differentiate(start)
    unit = np.abs(np.einsum("mkr,kr->m", members, gradients)).max() or 1.0  # the cost is about 1

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        mixture = Mixture(*np.split(point, [n_members]))
        total, (gradients, _) = objective.differentiate(start + mixture.add_up(members))
        total += pull / 2 * np.square(mixture.weights - equal).sum() - at_start
        slopes = np.einsum("mkr,kr->m", members, gradients) + pull * (mixture.weights - equal)
        return total / unit, np.append(slopes, gradients.sum(axis=1)) / unit

    bounds = [(0, None)] * n_members + [(None, None)] * n_outputs
    # The default method wakes BLAS's threads, which then spin beside ours for a tenth of a second.
    options = {"method": "TNC", "bounds": bounds, "options": {"gtol": 1e-8}}
    best = scipy.optimize.minimize(
        cost, np.append(equal, np.zeros(n_outputs)), jac=True, **options
    ).x
    return Mixture(*np.split(best, [n_members]))
