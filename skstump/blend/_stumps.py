"""The member "stumps": the additive booster, on the blend's folds."""

from dataclasses import replace

import numpy as np

from skstump.blend._candidate import Candidate, Task
from skstump.blend._rows import thinning
from skstump.boosting import StumpBoostClassifier, StumpBoostRegressor
from skstump.boosting._stumps import fit_stumps

_ROUNDS_A_TREE = 8


def boost_stumps(task: Task, folds: list[np.ndarray]) -> Candidate:
    kind = StumpBoostClassifier if task.loss.classify else StumpBoostRegressor
    booster = kind(cv=2, n_jobs=task.n_jobs, random_state=int(task.rng.integers(2**31)))
    most = round(_ROUNDS_A_TREE * task.n_estimators * thinning(len(folds[0])) ** 0.5)
    problem = replace(booster._pose(task.training, None), folds=folds, max_rounds=most)
    fit = fit_stumps(booster, problem)
    fitted, scores = fit.attributes(), fit.out_of_fold_scores().reshape(len(folds[0]), -1)
    held_out = scores - task.constant
    gain = max(task.loss.total(scores - held_out) - task.loss.total(scores), 0.0)
    gains = gain * fitted["feature_importances_"]
    return Candidate(fitted["model_"], held_out, gains, offset=-task.constant)
