"""A model and its link, row by row and as their definitions say."""

import math

import numpy as np

from skstump._model.sums import FARTHEST, LARGEST_SUM
from skstump.steps import StepModel


def widen(sums, row):
    values = (row[sums.columns] - sums.centres) / sums.scales
    values = [
        0.0 if math.isnan(value) else min(max(value, -FARTHEST), FARTHEST) for value in values
    ]
    totals = [round(float(np.dot(weights, values))) for weights in sums.coefficients]
    return np.append(row, np.clip(totals, -LARGEST_SUM, LARGEST_SUM))


def walk(tree, row):
    node = 0
    while node < len(tree.left):
        value = row[tree.feature[node].item()]
        goes_left = tree.missing_left[node] if math.isnan(value) else value < tree.threshold[node]
        node = tree.left[node] if goes_left else tree.right[node]
    return tree.leaves[node - len(tree.left)]


def look_up(function, value):
    if math.isnan(value):
        return function.missing
    return function.scores[sum(value >= threshold for threshold in function.thresholds)]


def term_score(term, row):
    row, function = row if term.derived is None else widen(term.derived, row), term.function
    if isinstance(function, StepModel):
        steps = function.functions_by_column().items()
        value = function.intercept + sum(look_up(step, row[j]) for j, step in steps)
    else:
        value = np.mean([walk(tree, row) for tree in function.trees], axis=0)
    if not term.smoothing:
        return value
    against = 1 if np.ndim(value) else 1 - value + term.smoothing
    return np.log((value + term.smoothing) / against)


def raw_score(model, row):
    offset = 0.0 if model.offset is None else model.offset.squeeze()
    total = offset + sum(term.factor * term_score(term, row) for term in model.terms)
    return model.origin + model.unit * total


def probabilities(link, score):
    if link.n_classes == 1:
        return [1.0]
    if link.loss is None:
        return list(score) if np.ndim(score) else [1 - score, score]
    if np.ndim(score) and not link.loss.softmax:
        odds = link.loss.inverse_link(score)
    elif link.loss.link is None:
        (second,) = link.loss.inverse_link(np.array([score]))
        odds = [1 - second, second]
    else:
        scores, gap = score if np.ndim(score) else [0.0, score], link.widest_gap or math.inf
        odds = [math.exp(max(each - max(scores), -gap)) for each in scores]
    return [each / sum(odds) for each in odds]
