"""Choose each feature's bins from the step function that it has in a fit without any."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from skstump._kernels.ranks import thresholds_between
from skstump.boosting._bins.merging import merge_intervals, merge_levels
from skstump.boosting._bins.recoding import Ordinary
from skstump.boosting._bins.request import BinRequest
from skstump.boosting._stumps import StumpFit
from skstump.boosting._to_model import join

_MOST_SWEEPS = 10


def choose_bins(
    pilot: StumpFit, features: set[int], request: BinRequest, min_rows: int
) -> Iterator[Ordinary]:
    """Yield the bins of each of these features that the pilot fit uses."""
    training, objective = pilot.problem.training, pilot.problem.objective
    stumps = join(pilot.rounds.stumps, len(pilot.rounds.training_loss))
    for side in ("left_value", "right_value"):
        stumps[side] = stumps[side] / len(pilot.rounds.stumps)
    model, read = pilot.model_of(stumps), pilot.features.reader(training.X)
    functions, n_rows = model.functions_by_column(), len(training.y)
    weights = np.ones(n_rows) if training.weights is None else training.weights
    constant = np.full((n_rows, *np.shape(model.intercept)), model.intercept)
    scores = sum((f(read(j)) for j, f in functions.items()), constant).reshape(n_rows, -1).T
    gradients, hessians = objective.derivatives(objective.targets, scores, weights)

    for j in sorted(features & functions.keys()):
        values, special = read(j), request.special.get(j, np.empty(0))
        rows = np.flatnonzero(~(np.isnan(values) | np.isin(values, special)))
        if not len(rows):
            yield Ordinary(j, special, np.empty(0))
            continue
        function, values = replace(functions[j], special={}), values[rows]
        kind = training.schema.columns[j].kind if training.schema else "number"
        task = function, values, weights[rows], request.most_bins(j) or 0, min_rows
        if kind == "category":
            yield Ordinary(j, groups=merge_levels(*task))
            continue
        thresholds = merge_intervals(*task)
        if j not in request.cuts:
            curvatures = hessians[:, rows]
            pulls = curvatures * function(values).reshape(len(rows), -1).T - gradients[:, rows]
            steps = function.as_intervals()[1]
            thresholds = refine_thresholds(thresholds, steps, values, pulls, curvatures, min_rows)
            thresholds = round_thresholds(thresholds, values) if kind == "number" else thresholds
        yield Ordinary(j, special, thresholds)


def refine_thresholds(
    thresholds: np.ndarray,
    steps: np.ndarray,
    values: np.ndarray,
    pulls: np.ndarray,
    hessians: np.ndarray,
    min_rows: int,
) -> np.ndarray:
    """Move each threshold to where it gains most, short of the `steps` on either side of it.

    This matters after few rounds, which leave few steps to choose among. `pulls` are the negative
    gradients without this feature. They and `hessians` are (outputs, rows).
    """
    distinct, places = np.unique(values, return_inverse=True)

    def running_sums(amounts: np.ndarray) -> np.ndarray:
        return np.array([np.append(0, np.bincount(places, row).cumsum()) for row in amounts])

    pull, hessian, (count,) = map(running_sums, (pulls, hessians, np.ones((1, len(values)))))

    def gain(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        curvature = hessian[:, stop] - hessian[:, start] + 1e-12 * hessian[:, -1:] + 1e-300
        return ((pull[:, stop] - pull[:, start]) ** 2 / curvature).sum(axis=0)

    edges = np.r_[0, distinct.searchsorted(thresholds), len(distinct)]
    limits = np.union1d(edges, distinct.searchsorted(steps))
    windows = [
        np.arange(limits[i - 1] + 1, limits[i + 1]) for i in limits.searchsorted(edges[1:-1])
    ]
    for _ in range(_MOST_SWEEPS):
        before = edges.copy()
        for i, window in enumerate(windows, 1):
            start, stop = edges[[i - 1]], edges[[i + 1]]
            sizes = np.minimum(count[window] - count[start], count[stop] - count[window])
            cuts = window[sizes >= min_rows]
            edges[i] = cuts[(gain(start, cuts) + gain(cuts, stop)).argmax()]
        if np.array_equal(edges, before):
            break
    refined = np.empty(len(thresholds))
    thresholds_between(distinct[edges[1:-1] - 1], distinct[edges[1:-1]], refined)
    return refined


def round_thresholds(thresholds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Shorten each threshold to the fewest digits that stay between the same training values."""
    rounded = []
    for threshold in thresholds.tolist():
        below, above = values[values < threshold].max(), values[values >= threshold].min()
        shortened = (float(f"{threshold:.{digits}e}") for digits in range(17))
        rounded.append(next((x for x in shortened if below < x < above), threshold))
    return np.array(rounded)
