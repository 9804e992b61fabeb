"""Fit every member, and weigh them by their scores for rows that they left out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from skstump._core.holdout import HELD_OUT, TRAINING, deal_folds, follow_splitter
from skstump._core.problem import Problem
from skstump._input import TrainingSet
from skstump._learners.blend.forests import fit_forests
from skstump._learners.blend.linear import fit_linear
from skstump._learners.blend.stumps import boost_stumps
from skstump._learners.blend.weights import weigh_members
from skstump._learners.boosted_trees import boost_trees
from skstump._learners.forest import ForestSettings, RankedData, rank_data
from skstump._learners.member import Member
from skstump._model import Link, Model, Term
from skstump._parallel import progress
from skstump._rules import BLEND
from skstump.losses import Gamma, LogLoss, Loss, Poisson, SquaredError, Tweedie


@dataclass(frozen=True)
class BlendSettings:
    #: The most trees in each fold of the boosted trees. The other members grow in proportion.
    n_estimators: int
    seed: int
    n_jobs: int | None
    verbose: int = 0
    #: "auto", a number of folds, a splitter or a collection of splits.
    cv: Any = "auto"
    #: By default, squared error or log loss.
    loss: Loss | None = None


@dataclass(frozen=True)
class Blended:
    """The raw score is `origin + unit * (offset + the sum of the terms)`."""

    terms: tuple[Term, ...]
    offset: np.ndarray
    origin: float
    unit: float
    #: The weight of each term's member, by its name.
    weights: dict[str, float]
    importances: np.ndarray
    #: Each training row's raw score when it is held out.
    held_out: np.ndarray
    #: As `Member.variance`, in squares of `unit`.
    variance: np.ndarray | float
    #: Of the table as the members saw it.
    ranked: RankedData

    def as_model(self, training: TrainingSet, link: Link) -> Model:
        scale = {"offset": self.offset, "origin": self.origin, "unit": self.unit}
        return Model.of(training, self.terms, link, **scale)


def fit_blend(training: TrainingSet, settings: BlendSettings) -> Blended:
    loss = settings.loss or (SquaredError() if training.classes is None else LogLoss())
    problem = Problem.of(training, loss, settings.seed, settings.n_jobs)
    # The members stay on the objective's scale, where no sum of them can overflow.
    origin, unit = problem.objective.origin, problem.objective.unit
    objective = replace(problem.objective, origin=0.0, unit=1.0)
    ranked = rank_data(problem.training, ForestSettings(1, settings.seed, settings.n_jobs))
    with progress(None, settings.verbose, "tree") as report:
        problem, members = replace(problem, objective=objective), {}
        if _can_learn(problem):
            problem = replace(problem, folds=_choose_folds(settings.cv, training, problem.rng))
            members = fit_members(problem, ranked, settings.n_estimators, report)

    changes = np.reshape([m.held_out for m in members.values()], (-1, *objective.start.shape))
    mixture = weigh_members(problem, list(members.values()))
    weights = {name: float(w) for name, w in zip(members, mixture.weights, strict=True) if w}
    kept = [(weight, members[name]) for name, weight in weights.items()]
    gains = sum((weight * member.gains for weight, member in kept), np.zeros(ranked.n_features))
    with np.errstate(over="ignore"):
        held_out = origin + unit * (objective.constant[:, None] + mixture.add_up(changes))
    held_out += training.starts.total(training.X, training.names) if training.starts else 0.0
    blended = Blended(
        tuple(replace(m.term, factor=weight * m.term.factor) for weight, m in kept),
        objective.constant + mixture.shift + sum(weight * member.offset for weight, member in kept),
        origin,
        unit,
        weights,
        gains / (gains.sum() or 1.0),
        np.ascontiguousarray(held_out.T if len(held_out) > 1 else held_out[0]),
        sum(weight**2 * member.variance for weight, member in kept),
        ranked,
    )
    if not loss._acts_as(Poisson, Gamma, Tweedie):
        return blended
    scores = blended.as_model(training, Link()).scores(training.X, settings.n_jobs)
    shift = replace(objective, origin=origin).shift_to_total(scores)
    return replace(blended, offset=blended.offset + shift, held_out=blended.held_out + shift)


def fit_members(
    problem: Problem, ranked: RankedData, size: int, report: Callable[[int], object]
) -> dict[str, Member]:
    """Return every member by its name."""
    trees = boost_trees(problem, ranked, size, report)
    members = {"stumps": boost_stumps(problem, size, rival=trees), "boosted trees": trees}
    useful = members["stumps"].term.tested_columns()
    if not problem.objective.classify and (linear := fit_linear(problem, useful)):
        members["linear"] = linear
    return members | fit_forests(problem, ranked, size, report, trees)


def _can_learn(problem: Problem) -> bool:
    training = problem.training
    if training.given_groups is not None and not training.given_groups.any():
        raise ValueError("groups must have at least two values, so that some can be left out.")
    is_one_unit = training.groups is not None and not training.groups.any()
    return not (is_one_unit or problem.is_constant)


def _choose_folds(cv: Any, training: TrainingSet, rng: np.random.Generator) -> list[np.ndarray]:
    """A user's splits only judge. They need not leave out every row, nor keep copies together.

    So the model and the out-of-bag results always come from folds that are dealt here.
    """
    n_folds = BLEND.n_folds if len(training.y) < BLEND.few_rows else 3
    dealt = deal_folds(int(cv) if isinstance(cv, Integral) else n_folds, training, rng)
    if isinstance(cv, str | Integral):
        return dealt
    judged = [roles for roles in follow_splitter(cv, training) if HELD_OUT in roles]
    return judged + [np.where(roles == TRAINING, roles, 0) for roles in dealt]
