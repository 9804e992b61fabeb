"""Decide which features help the held-out rows.

Each fold's step functions were fitted without that fold's rows, so on those rows a function of
noise is unrelated to the loss's gradient. A feature's evidence is the z-score of that relation.
"""

import math

import numpy as np

from skstump._kernels.boosting.state import HELD_OUT
from skstump._learners.stumps.fit import StumpFit

#: Up to this share of the features, and this many, fail to help by bad luck alone. Each further one
#: is a sign of noise in the table, and raises by 1 the z-score that the others need.
_UNLUCKY_SHARE, _MOST_UNLUCKY = 0.25, 5
#: Short of this z-score, a feature stays only if it brings this share of the whole gain.
_CLEAR, _LEAST_SHARE = 2.5, 0.002
#: And only with this many levels at most, since the second fit takes chance groupings for real.
_MANY_LEVELS = 12


def helpful_features(fit: StumpFit) -> set[int]:
    """Return the features that lower the held-out loss by more than chance would.

    The bar rises with the number of features that plainly do not help, since that tells how much
    noise the table holds. A weak feature may pass it on what it says alone, because the features
    that it is correlated with take some of its credit.
    """
    features, gains, beside_others, alone = _measure(fit)
    helps = gains > 0
    evidence = np.maximum(beside_others, alone)
    n_useless = fit.n_features - helps.sum()
    n_unlucky = min(_UNLUCKY_SHARE * fit.n_features, _MOST_UNLUCKY)
    # Noise fails to help half of the time, so the second is about the best that any of it scores.
    bar = min(n_useless - n_unlucky, math.sqrt(2 * math.log(1 + 2 * n_useless)))
    schema = fit.problem.training.schema
    has_few_levels = schema is None or schema.n_levels[features] <= _MANY_LEVELS
    matters = (evidence > _CLEAR) | (has_few_levels & (gains > _LEAST_SHARE * gains[helps].sum()))
    return set(features[helps & (evidence > bar) & matters].tolist())


def _measure(fit: StumpFit) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the used features, their gains, and their z-scores beside the others and alone."""
    problem, objective = fit.problem, fit.problem.objective
    if problem.validation is None:
        parts = [np.flatnonzero(roles == HELD_OUT) for roles in problem.folds]
        X, targets, weights = problem.training.X, objective.targets, problem.training.weights
        groups = problem.training.groups
    else:
        X, y, weights = problem.validation
        parts, targets, groups = [np.arange(len(y))], objective.rescale(y), None
    rows, read = np.concatenate(parts), fit.features.reader(X)
    targets, weights = targets[rows], np.ones(len(rows)) if weights is None else weights[rows]
    units = rows if groups is None else groups[rows]  # what is independent
    models = list(map(fit.model_of, fit.rounds.stumps))
    functions = [model.functions_by_column() for model in models]
    features = np.unique(np.concatenate([model.features for model in models]))
    n_outputs, sizes = len(objective.start), list(map(len, parts))

    def contribution(feature: int) -> np.ndarray:
        values = read(feature)
        scores = [
            used[feature](values[part]) if feature in used else np.zeros(len(part) * n_outputs)
            for used, part in zip(functions, parts, strict=True)
        ]
        return np.concatenate([each.reshape(-1, n_outputs) for each in scores]).T

    def descent(step: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        """By unit, how fast the loss falls along a step."""
        return -np.bincount(units, (step * gradients).sum(axis=0))

    def gradients_at(scores: np.ndarray) -> np.ndarray:
        return objective.derivatives(targets, scores, weights)[0]

    constant = np.repeat([np.ravel(model.intercept) for model in models], sizes, axis=0).T
    scores = sum(map(contribution, features.tolist()), constant)
    at_start = gradients_at(np.repeat(objective.start[:, None], len(rows), 1))
    at_end = gradients_at(scores)
    gains, beside_others, alone = np.zeros((3, len(features)))
    for i, feature in enumerate(features.tolist()):
        step = contribution(feature)
        gains[i] = descent(step, gradients_at(scores - step)).sum()
        beside_others[i] = _z_score(gains[i], descent(step, at_end))
        from_start = descent(step, at_start)
        alone[i] = _z_score(from_start.sum(), from_start)
    return features, gains, beside_others, alone


def _z_score(total: float, terms: np.ndarray) -> float:
    return total / max(float(np.linalg.norm(terms)), 1e-9 * abs(total), math.ulp(0.0))
