"""The member "stumps": boosted stumps and pairs, on the blend's folds."""

import math

import numpy as np

from skstump._core.holdout import TRAINING
from skstump._core.problem import Problem
from skstump._learners.bins import BinSettings
from skstump._learners.member import Member, variance_of_folds
from skstump._learners.pairs import PairFit, PairSettings, fit_pairs
from skstump._learners.stumps import StumpFit, StumpSettings, fit_stumps
from skstump._model import Term
from skstump._rules import BLEND


def boost_stumps(problem: Problem, size: int, rival: Member) -> Member:
    """Fit a short trial. Go on to many rounds only if its loss comes near the rival's."""
    objective, n_rows = problem.judges(), len(problem.training.y)

    def judged(fit: StumpFit | PairFit) -> np.ndarray:
        parts = enumerate(problem.held_out_rows)
        return np.hstack([fit.changes(fold)[:, rows] for fold, rows in parts])

    reach = BLEND.within_reach * objective.mean_loss(objective.start + rival.judged)
    for rounds in (BLEND.trial_rounds, BLEND.most_rounds * BLEND.thinning(n_rows) ** 0.5):
        budget = round(rounds * size)
        stumps = fit_stumps(problem, StumpSettings(most_rounds=budget))
        changes = judged(stumps)
        if objective.mean_loss(objective.start + changes) > reach or stumps.n_rounds < budget / 2:
            break
    whole: StumpFit | PairFit = stumps
    if n_rows >= BLEND.rows_for_pairs and not objective.classify and stumps.n_features > 1:
        rounds = BLEND.pair_rounds * size * BLEND.thinning(n_rows)
        settings = StumpSettings(most_rounds=math.ceil(rounds))
        whole = fit_pairs(problem, stumps, settings, PairSettings(), BinSettings({}, {}, {}))
        changes = judged(whole)
    boosted, gain = (
        whole.finish(),
        objective.level() - objective.mean_loss(objective.start + changes),
    )
    gains = max(gain, 0.0) * boosted.importances
    left_out, firsts = [], []
    for fold, roles in list(enumerate(problem.folds))[problem.averaged]:
        own = whole.changes(fold)
        left_out.append(own[:, roles != TRAINING])
        firsts.append(own[0].copy())
    held_out, variance = problem.by_row(left_out), variance_of_folds(problem, firsts)
    return Member(Term(boosted.model), held_out, changes, gains, -objective.constant, variance)
