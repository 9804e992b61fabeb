"""Choose each feature's bins from a fit without any, and then fit again on those bins alone."""

from collections.abc import Container
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from skstump._core.problem import Problem
from skstump._input.matrices import column_reader
from skstump._kernels.boosting.losses import LOGISTIC
from skstump._learners.bins.choice import BinChooser
from skstump._learners.bins.recoding import Flag, Ordinary, Recoding
from skstump._learners.bins.selection import helpful_features
from skstump._learners.bins.settings import BinSettings, refuse_rounded_codes
from skstump._learners.stumps import Features, StumpFit, StumpSettings, fit_stumps


def fit_in_bins(problem: Problem, settings: StumpSettings, request: BinSettings) -> StumpFit:
    """Fit stumps that keep to the request. They are on the features' own values."""
    flags = _list_flags(problem.training.X, request.special) if request.special else {}
    special = {
        j: {code: any(flag.value == code for flag in flags.get(j, ())) for code in codes.tolist()}
        for j, codes in request.special.items()
    }
    recoded = {
        j: Ordinary(j, request.special.get(j, np.empty(0)), request.cuts.get(j))
        for j in sorted({*request.cuts, *flags})
    }
    if recoded:
        every = list(range(problem.training.X.shape[1]))
        pilot = _fit_recoded(problem, settings, None, every, recoded, flags, ())
    else:
        pilot = fit_stumps(problem, settings)
    pilot = replace(pilot, special=special)
    if not (request.max_bins and pilot.n_rounds):
        return pilot

    limited = {j for j in range(pilot.n_features) if request.most_bins(j)}
    helpful = limited & helpful_features(pilot) if problem.has_held_out else limited
    chooser = BinChooser(pilot, request, settings.min_leaf)
    binned = {j: chooser.choose(j) for j in chooser.functions if j in helpful}
    features = [j for j in range(pilot.n_features) if j in binned or j not in limited]
    if not features:
        return fit_stumps(problem, replace(settings, n_rounds=0))
    fit = _fit_recoded(problem, settings, pilot.features, features, recoded | binned, flags, binned)
    return replace(fit, special=special, is_cut_short=fit.is_cut_short or pilot.is_cut_short)


def _fit_recoded(
    problem: Problem,
    settings: StumpSettings,
    source: Features | None,
    features: list[int],
    recoded: dict[int, Ordinary],
    flags: dict[int, list[Flag]],
    binned: Container[int],
) -> StumpFit:
    """Run the rounds on these features, and give their stumps back in the problem's own terms."""
    columns = [c for j in features if j in recoded for c in (recoded[j], *flags.get(j, ()))]
    recoding = Recoding(np.array([j for j in features if j not in recoded], np.int64), columns)
    # Bins are large enough already, and a missing or special value has its score however rare.
    is_free = [False] * len(recoding.kept)
    is_free += [isinstance(column, Flag) or column.feature in binned for column in columns]
    min_leaf = np.where(is_free, 1, settings.min_leaf)
    posed = recoding.pose(problem, source)
    has_two_classes = problem.objective.classify and len(problem.objective.constant) == 1
    if binned and has_two_classes and problem.objective.formula.kind == LOGISTIC:
        posed = _smooth_pure_bins(posed, np.flatnonzero(is_free))
    fit = fit_stumps(posed, replace(settings, min_leaf=min_leaf))
    stumps = list(map(recoding.restore, fit.stumps))
    return replace(fit, problem=problem, features=source or fit.features, stumps=stumps)


def _smooth_pure_bins(problem: Problem, columns: np.ndarray) -> Problem:
    """Spread up to half a row of the other class over each bin that holds one class only.

    Without this label smoothing, such a bin's score would grow for as long as the rounds go on.
    """
    smoothed, read = problem.objective.targets.copy(), column_reader(problem.training.X)
    targets = smoothed[: len(problem.training.y)]
    other_share = np.where(targets, 1 - targets.mean(), targets.mean())
    smoothing = np.zeros(len(targets))
    for column in columns.tolist():
        bins = np.unique(read(column), return_inverse=True)[1]
        sizes, ones = np.bincount(bins)[bins], np.bincount(bins, targets)[bins]
        is_pure = (ones == 0) | (ones == sizes)
        # Less than half, where the bin is too small for the other class to be expected in it.
        smoothing = np.maximum(smoothing, is_pure * other_share / (2 + 2 * other_share * sizes))
    targets[:] = np.abs(targets - smoothing)
    return replace(problem, objective=replace(problem.objective, targets=smoothed))


def _list_flags(X: Any, special: dict[int, np.ndarray]) -> dict[int, list[Flag]]:
    """Return a flag for each special value that occurs, and then for NaN if it occurs there too."""
    occurs = {}
    for code in {code for codes in special.values() for code in codes.tolist()}:
        if sparse.issparse(X) and code == 0:
            occurs[code] = (X != 0).sum(axis=0) < X.shape[0]
        else:
            occurs[code] = (np.float64(code) == X).sum(axis=0) > 0  # never as float32
    flags, read = {}, column_reader(X)
    for j, codes in special.items():
        refuse_rounded_codes(codes, partial(read, j))
        if found := [code for code in codes.tolist() if occurs[code][j]]:
            found += [np.nan] if np.isnan(read(j)).any() else []
            flags[j] = [Flag(j, codes, code) for code in found]
    return flags
