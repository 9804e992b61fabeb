"""Shrink the score of a missing or special value that few rows have.

Such a value lies outside its feature's order, so every round may send it to whichever side suits
its rows. Four blanks that happen to be good then end with the best score of all.

So each keeps the share of its score that is most probable, given its rows and a prior around the
feature's mean. Near the mean the prior is worth a few rows, like that of a level. Its tails are
Cauchy's, so that a large and clear effect stays.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from skstump._core.objective import Objective
from skstump._learners.stumps.fit import StumpFit
from skstump._learners.stumps.to_model import Stumps, join
from skstump._rules import BOOSTER

#: Beside so many times its own rows the prior changes next to nothing, and is not worth the time.
_OUTWEIGHED = 10
#: The shares of a score that are tried. On a tie, the first wins.
_SHARES = np.linspace(1, 0, 21)


def shrink_rare_values(fit: StumpFit) -> StumpFit:
    """Return the fit with one more stump in its last round for each value that is shrunk."""
    rare = list(_find_rare_values(fit))
    if not rare:
        return fit
    training, stumps = fit.problem.training, fit.average()
    model, objective = fit.model_of(stumps), fit.problem.objective.take(slice(len(training.y)))
    functions = model.functions_by_column()
    scores = objective.start + model.predict(training.X).reshape(len(training.y), -1).T
    gradients, hessians = objective.derivatives(scores)
    noise = (gradients**2).sum() / (hessians.sum() + 1e-300) + 1e-300
    prior = BOOSTER.rare_value_rows * hessians.mean(axis=1) / noise

    corrections = []
    for feature, value, rows in rare:
        own = functions[feature]([value]).reshape(-1, 1)
        costs = _losses_by_share(objective.take(rows), scores[:, rows] - own, own)
        costs += noise * np.log1p(_SHARES**2 * (prior @ own**2))
        change = own * (_SHARES[costs.argmin()] - 1)
        scores[:, rows] += change
        share = objective.weights[rows].sum() / objective.weights.sum()
        corrections += [
            _stump_for(fit, stumps, feature, value, share, output, change[output, 0])
            for output in np.flatnonzero(change).tolist()
        ]
    folds, averaged = list(fit.stumps), fit.problem.averaged
    folds[averaged] = [join([fold, *corrections], fit.n_rounds) for fold in folds[averaged]]
    return replace(fit, stumps=folds)


def _find_rare_values(fit: StumpFit) -> Iterator[tuple[int, float, np.ndarray]]:
    """Yield each as (feature, value, rows)."""
    training, folds = fit.problem.training, fit.stumps[fit.problem.averaged]
    used = np.concatenate([fold["feature"] for fold in folds])
    has_missing = np.concatenate([fold["missing_seen"] for fold in folds]).astype(bool)
    features = np.unique(used[has_missing | np.isin(used, list(fit.special))]).tolist()
    if training.schema is None or not features:
        return
    read = fit.features.reader(training.X)
    for feature in features:
        values = read(feature)
        for value in (np.nan, *fit.special.get(feature, ())):
            rows = np.flatnonzero(np.isnan(values) if np.isnan(value) else values == value)
            if 0 < len(rows) < _OUTWEIGHED * BOOSTER.rare_value_rows:
                yield feature, value, rows


def _losses_by_share(objective: Objective, without: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Return the rows' summed loss when each of `_SHARES` of `own` is added to their scores."""
    n_rows = len(objective.targets)
    scores = np.tile(without, len(_SHARES)) + own * _SHARES.repeat(n_rows)
    losses = objective.take(np.tile(np.arange(n_rows), len(_SHARES))).row_losses(scores)
    return (losses.reshape(-1, n_rows) * objective.weights).sum(axis=1)


def _stump_for(
    fit: StumpFit,
    stumps: Stumps,
    feature: int,
    value: float,
    share: float,
    output: int,
    change: float,
) -> Stumps:
    """Return a stump that sends only this value left, and adds `change` to it."""
    other = (stumps["feature"] == feature).argmax()
    codes = np.flatnonzero(np.equal(list(fit.special.get(feature, ())), value))
    fields = {
        "round": fit.n_rounds - 1,
        "output": output,
        "feature": feature,
        "threshold": np.minimum(stumps["threshold"][other], -np.inf),  # a category's stays NaN
        "missing_left": np.isnan(value),
        "left_value": change,
        "right_value": 0.0,
        "left_share": share,
        "gain": 0.0,
        "n_left_levels": len(codes),
        "missing_seen": stumps["missing_seen"][other],
        "unseen_level": stumps["unseen_level"][other],
    }
    return {name: np.array([field]) for name, field in fields.items()} | {"left_levels": codes}
