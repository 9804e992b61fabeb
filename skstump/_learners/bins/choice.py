"""Choose each feature's bins from the step function that it has in a fit without any."""

from dataclasses import replace

import numpy as np

from skstump._kernels.ranks import thresholds_between
from skstump._learners.bins.merging import merge_intervals, merge_levels
from skstump._learners.bins.recoding import Ordinary
from skstump._learners.bins.settings import BinSettings
from skstump._learners.stumps import StumpFit
from skstump._model.times import GRIDS, roundest_between
from skstump._rules import BOOSTER
from skstump.steps import StepFunction


class BinChooser:
    """Holds the pilot fit's step functions, and its scores and derivatives on the training rows."""

    def __init__(self, pilot: StumpFit, request: BinSettings, min_rows: int) -> None:
        self.training, self.request, self.min_rows = pilot.problem.training, request, min_rows
        model, n_rows = pilot.model_of(pilot.average()), len(self.training.y)
        self.objective = pilot.problem.objective.take(slice(n_rows))
        self.functions = model.functions_by_column()
        self.read = pilot.features.reader(self.training.X)
        changes = sum((f(self.read(j)) for j, f in self.functions.items()), model.intercept)
        self.scores = self.objective.start + changes.T
        self.gradients, self.hessians = self.objective.derivatives(self.scores)

    def choose(self, j: int) -> Ordinary:
        """Return the bins of a feature that the pilot fit uses."""
        values, special = self.read(j), self.request.special.get(j, np.empty(0))
        rows = np.flatnonzero(~(np.isnan(values) | np.isin(values, special)))
        if not len(rows):
            return Ordinary(j, special, np.empty(0))
        function, values = replace(self.functions[j], special={}), values[rows]
        own = function(values).reshape(len(rows), -1).T
        kind = self.training.schema.features[j].kind if self.training.schema else "number"
        max_bins = self.request.most_bins(j) or 0
        plain, hessians = self.objective.weights[rows], self.hessians[:, rows]
        gradients = self.gradients[:, rows]
        if kind == "category":
            function = shrink_levels(function, values, gradients, hessians)

        def merge(weights: np.ndarray) -> tuple[float, Ordinary]:
            if kind == "category":
                groups = merge_levels(function, values, weights, max_bins, self.min_rows)
                bins = Ordinary(j, groups=groups)
            else:
                thresholds = merge_intervals(function, values, weights, max_bins, self.min_rows)
                bins = Ordinary(j, special, thresholds)
            return self._loss_in_bins(bins.recode(values), rows, own, weights), bins

        # The hessians measure a small change of score rightly, but they overlook rows that the fit
        # is sure of, which a large change would cost dearly. So plain weights are tried too.
        curved = hessians.sum(axis=0) + 1e-9 * plain
        _, bins = min(merge(curved), merge(plain), key=lambda result: result[0])
        if bins.thresholds is None or j in self.request.cuts:
            return bins
        _, steps = function.as_intervals()
        residuals = hessians * own - gradients
        cuts = refine_thresholds(bins.thresholds, steps, values, residuals, hessians, self.min_rows)
        if kind in GRIDS:
            gaps = [(values[values < x].max(), values[values >= x].min(), x) for x in cuts]
            cuts = np.array([roundest_between(*gap, kind) for gap in gaps])
        return Ordinary(j, special, round_thresholds(cuts, values) if kind == "number" else cuts)

    def _loss_in_bins(
        self, bins: np.ndarray, rows: np.ndarray, own: np.ndarray, weights: np.ndarray
    ) -> float:
        """Return the loss of some rows if a feature's `own` scores became their bins' means."""
        bins = (bins - bins.min()).astype(np.intp)
        sums = np.array([np.bincount(bins, weights * output) for output in own])
        means = sums / np.bincount(bins, weights)
        change, objective = means[:, bins] - own, self.objective.take(rows)
        # The first-order part of the change in loss is only the targets' own noise.
        first_order = (self.gradients[:, rows] * change).sum()
        return objective.row_losses(self.scores[:, rows] + change) @ objective.weights - first_order


def shrink_levels(
    function: StepFunction, values: np.ndarray, gradients: np.ndarray, hessians: np.ndarray
) -> StepFunction:
    """Shrink each level's score towards 0 by its evidence, so that luck cannot make it extreme.

    This is empirical Bayes: a score keeps the share of its variance that is not chance. Levels
    vary by `spread`, and chance adds `noise / evidence`. The derivatives are (outputs, rows).
    """
    levels, scores = values.astype(np.intp), function.all_scores
    evidence = np.bincount(levels, hessians.mean(axis=0), len(scores))
    noise = (gradients**2).sum() / (hessians.sum() + 1e-300)
    spread = np.mean(scores[np.unique(levels)] ** 2)
    kept = spread * evidence / (spread * evidence + noise + 1e-300)
    return function.with_scores((kept * scores.T).T)


def refine_thresholds(
    thresholds: np.ndarray,
    steps: np.ndarray,
    values: np.ndarray,
    residuals: np.ndarray,
    hessians: np.ndarray,
    min_rows: int,
) -> np.ndarray:
    """Move each threshold to where it gains most, short of the `steps` on either side of it.

    This matters after few rounds, which leave few steps to choose among. `residuals` are the
    negative gradients without this feature. They and `hessians` are (outputs, rows).
    """
    distinct, places = np.unique(values, return_inverse=True)

    def running_sums(amounts: np.ndarray) -> np.ndarray:
        return np.array([np.append(0, np.bincount(places, row).cumsum()) for row in amounts])

    residual, hessian = running_sums(residuals), running_sums(hessians)
    (count,) = running_sums(np.ones((1, len(values))))

    def gain(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        curvature = hessian[:, stop] - hessian[:, start] + 1e-12 * hessian[:, -1:] + 1e-300
        return ((residual[:, stop] - residual[:, start]) ** 2 / curvature).sum(axis=0)

    edges = np.r_[0, distinct.searchsorted(thresholds), len(distinct)]
    limits = np.union1d(edges, distinct.searchsorted(steps))
    windows = [
        np.arange(limits[i - 1] + 1, limits[i + 1]) for i in limits.searchsorted(edges[1:-1])
    ]
    for _ in range(BOOSTER.refining_sweeps):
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
        below = float(values[values < threshold].max())
        above = float(values[values >= threshold].min())
        # Stay clear of float32's rounding too: its 0.9 is 0.89999998, but is typed as 0.9.
        below, above = below + abs(below) * 2.0**-23, above - abs(above) * 2.0**-23
        shortened = (float(f"{threshold:.{digits}e}") for digits in range(17))
        rounded.append(next((x for x in shortened if below < x < above), threshold))
    return np.array(rounded)
