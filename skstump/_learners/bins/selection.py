"""Decide which features help the held-out rows.

Each fold's step functions were fitted without that fold's rows, so on those rows a function of
noise helps only by chance.
"""

import math

import numpy as np

from skstump._core.chance import evidence, slope
from skstump._learners.stumps import StumpFit
from skstump._rules import BOOSTER, CORE


def helpful_features(fit: StumpFit) -> set[int]:
    """Return the features that lower the held-out loss by more than chance would.

    The bar rises with the number of features that plainly do not help, since that tells how much
    noise the table holds. Likewise, a doubtful feature stays only in a table that has several,
    and whose features clearly help together.
    """
    features, gains, evidences, together = _measure(fit)
    helps = gains > 0
    n_useless = fit.n_features - helps.sum()
    n_unlucky = min(BOOSTER.unlucky_share * fit.n_features, BOOSTER.most_unlucky)
    # Noise fails to help half of the time, so the second is about the best that any of it scores.
    bar = min(n_useless - n_unlucky, math.sqrt(2 * math.log(1 + 2 * n_useless)))
    schema = fit.problem.training.schema
    has_few_levels = schema is None or schema.n_levels[features] <= BOOSTER.few_levels
    is_large = gains > BOOSTER.least_feature_share * gains[helps].sum()
    functions = fit.model_of(fit.average()).functions_by_column()
    is_flag = [j in functions and len(functions[j].scores) <= 2 for j in features.tolist()]
    passes = helps & (evidences > bar)
    is_clear = evidences > np.where(is_flag, CORE.clear_evidence, BOOSTER.clear_shape_evidence)
    is_doubtful = passes & ~is_clear & has_few_levels & is_large
    is_doubtful &= is_doubtful.sum() >= BOOSTER.fewest_doubtful
    is_doubtful &= together > BOOSTER.clear_shape_evidence
    return set(features[(passes & is_clear) | is_doubtful].tolist())


def _measure(fit: StumpFit) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Return the used features, what each gains beside the others, its evidence, and that of all.

    A weak feature may count on what it says alone, because the features that it is correlated with
    take some of its credit.
    """
    judges, parts = fit.problem.judges(), fit.problem.held_out_rows
    read, n_outputs = fit.problem.reader(fit.features.reader), len(judges.constant)
    models = list(map(fit.model_of, fit.stumps[fit.problem.judged]))
    functions = [model.functions_by_column() for model in models]
    features = np.unique(np.concatenate([model.features for model in models]))

    def contribution(feature: int) -> np.ndarray:
        values = read(feature)
        scores = [
            used[feature](values[part]) if feature in used else np.zeros(len(part) * n_outputs)
            for used, part in zip(functions, parts, strict=True)
        ]
        return np.concatenate([each.reshape(-1, n_outputs) for each in scores]).T

    means = np.repeat([np.ravel(model.intercept) for model in models], list(map(len, parts)), 0)
    start = judges.start + means.T
    scores = sum(map(contribution, features.tolist()), start)
    gains, evidences = np.zeros((2, len(features)))
    for i, step in enumerate(map(contribution, features.tolist())):
        gains[i] = slope(judges, scores - step, step)
        evidences[i] = max(evidence(judges, base, step) for base in (scores - step, judges.start))
    return features, gains, evidences, evidence(judges, start, scores - start)
