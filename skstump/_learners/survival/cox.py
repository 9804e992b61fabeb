"""Cox's model by the Poisson booster, with Breslow's baseline hazard as each row's exposure.

The two have the same best risks. But the baseline depends on the risks, so they are fitted in turn.
"""

from dataclasses import replace

import numpy as np
import scipy

from skstump._core.problem import Problem
from skstump._core.scaling import make_objective
from skstump._input import TrainingSet
from skstump._input.follow_up import FollowUp
from skstump._learners.booster import BoosterSettings, fit_booster
from skstump._learners.stumps import Boosted
from skstump._learners.survival.risk_sets import RiskSets
from skstump._model.survival import Baseline
from skstump._rules import SURVIVAL
from skstump.extractors.source import extract
from skstump.losses import Poisson


def fit_cox(
    training: TrainingSet, sets: RiskSets, settings: BoosterSettings, seed: int, n_jobs: int | None
) -> tuple[Boosted, Baseline]:
    """Return a booster whose mean risk is 0, and the baseline that goes with it."""
    problem = Problem.of(replace(training, y=sets.event), Poisson(), seed, n_jobs)
    given = problem.objective.offsets
    intercept = 0.0 if given is None else -np.average(given[0], weights=sets.weights)
    start = np.zeros(len(sets.event)) if given is None else given[0] + intercept
    exposures = sets.log_exposures(start)
    for n_done in range(SURVIVAL.most_fits):
        objective = make_objective(Poisson(), problem.training, start + exposures)
        same_folds = np.random.default_rng(seed)
        boosted = fit_booster(replace(problem, objective=objective, rng=same_folds), settings)
        X, used = problem.training.X, boosted.used_features
        learnt = boosted.model.predict(X if used is None else extract(X, used), n_jobs)
        learnt = learnt - boosted.model.intercept
        before, exposures = exposures, sets.log_exposures(_stretch(sets, start, learnt))
        moves = np.cov(exposures - before, aweights=sets.weights * sets.event, ddof=0)
        if not learnt.any() or (n_done and moves < SURVIVAL.settled_baseline**2):
            break
    centred = replace(boosted, model=replace(boosted.model, intercept=intercept))
    return centred, sets.baseline(start + learnt)


def residuals_after_offset(given: FollowUp, training: TrainingSet) -> TrainingSet:
    """Return the rows as a regression on their events less those that the offset expects."""
    assert training.starts is not None
    sets = RiskSets(given.take(training.kept), training.weights)
    risk = training.starts.total(training.X, training.names)
    risk = risk - np.average(risk, weights=sets.weights)
    y = sets.event - sets.expected(risk)
    return replace(training, X=training.starts.hide(training.X), y=y, starts=None)


def _stretch(sets: RiskSets, start: np.ndarray, learnt: np.ndarray) -> np.ndarray:
    """Return the risks with what was learnt times its best factor.

    A baseline from weaker risks has already explained a part of them, so a fit falls short. This
    makes up for most of that at once; for one yes/no column, for all of it.
    """
    best = scipy.optimize.minimize_scalar(
        lambda factor: sets.partial_loss(start + factor * learnt),
        bounds=(0, SURVIVAL.most_stretch),
        options={"xatol": 1e-7},
    )
    return start + best.x * learnt
