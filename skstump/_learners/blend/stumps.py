"""The member "stumps": boosted stumps and pairs, on the blend's folds."""

import math
from dataclasses import replace

import numpy as np

from skstump._estimators.booster import StumpBoostClassifier, StumpBoostRegressor
from skstump._learners.bins import read_bins
from skstump._learners.blend.candidate import Candidate, Task
from skstump._learners.blend.rows import thinning
from skstump._learners.pairs import PairFit, fit_pairs, read_interactions
from skstump._learners.stumps.fit import StumpFit, fit_stumps
from skstump._model import Term

_TRIAL_ROUNDS, _MOST_ROUNDS = 1.25, 8  # for each of n_estimators
_WITHIN_REACH = 1.25  # times the rival's loss
_PAIR_ROUNDS = 6  # for each of n_estimators
#: The held-out rows choose the pairs. With fewer, that flatters the scores that set the weights.
_ROWS_FOR_PAIRS = 1000


def boost_stumps(task: Task, folds: list[np.ndarray], rival: Candidate) -> Candidate:
    """Fit a short trial. Go on to many rounds only if its loss comes near the rival's."""
    kind = StumpBoostClassifier if task.loss.classify else StumpBoostRegressor
    booster = kind(cv=2, n_jobs=task.n_jobs, random_state=int(task.rng.integers(2**31)))
    problem = replace(booster._pose(task.training, None), folds=folds)
    reach = _WITHIN_REACH * task.loss.total(task.constant + rival.held_out)
    for rounds in (_TRIAL_ROUNDS, _MOST_ROUNDS * thinning(len(folds[0])) ** 0.5):
        budget = round(rounds * task.n_estimators)
        fit = fit_stumps(booster, replace(problem, max_rounds=budget))
        scores = fit.out_of_fold_scores().reshape(rival.held_out.shape)
        if task.loss.total(scores) > reach or len(fit.rounds.training_loss) < budget / 2:
            break
    whole: StumpFit | PairFit = fit
    if len(scores) >= _ROWS_FOR_PAIRS and not task.loss.classify:
        budget = math.ceil(_PAIR_ROUNDS * task.n_estimators * thinning(len(scores)))
        request = read_interactions("auto", task.training)
        assert request is not None
        stumps = replace(fit, problem=replace(problem, max_rounds=budget))
        whole = fit_pairs(booster, stumps, request, read_bins(booster, task.training.schema))
    fitted = whole.attributes()
    held_out = whole.out_of_fold_scores().reshape(scores.shape) - task.constant
    gains = max(task.gain(held_out), 0.0) * fitted["feature_importances_"]
    return Candidate(Term(fitted["model_"]), held_out, gains, offset=-task.constant)
