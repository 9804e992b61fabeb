"""Quantiles of a regression forest's target, calibrated on its out-of-bag errors.

A row's scale is the spread of the trees' votes times its loudness: what a small second forest,
fitted to the out-of-bag errors, expects of an error there in such spreads. Rows are sorted into
cells of a few hundred, alike in their mean, skew and scale. A new row's quantile is its prediction
plus its scale times that quantile of its cell's scaled errors: conformal prediction within each
cell.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from joblib import parallel_config

from skstump._record import CheckedRecord
from skstump.forest._bagging import Bagging
from skstump.forest._out_of_bag import Poll, Votes, add_votes, scale_votes, vote_out_of_bag
from skstump.forest._parameters import Parameters
from skstump.trees import Forest
from skstump.trees._walker import count_rows

_CELL_ROWS = 200
_MAX_DEPTH = 8
_LEAK = 0.08  # measured: the excess error for each share of it that later stages remove
_QUIETEST = 0.02  # added to every loudness
_LOUDEST = 10.0  # so that a few wild errors do not decide the noise forest's splits


def check_levels(quantiles: Any) -> np.ndarray:
    levels = np.asarray(quantiles)
    is_numbers = levels.dtype.kind == "f" and levels.ndim <= 1 and levels.size > 0
    if not (is_numbers and ((levels > 0) & (levels < 1)).all()):
        raise ValueError(f"quantiles must be numbers strictly between 0 and 1; got {quantiles!r}.")
    return levels.astype(np.float64)


class _Sample:
    """Weighted errors. A new error is as likely to fall in each gap between them, or outside."""

    def __init__(self, errors: np.ndarray, weights: np.ndarray) -> None:
        order = np.argsort(errors, kind="stable")
        self.errors, weights = errors[order], weights[order].astype(np.float64)
        total = weights.sum()
        typical = weights @ weights / total if total else 1.0
        self.size = total / typical
        self.levels = (weights.cumsum() + (typical - weights) / 2) / (total + typical)

    def reaches(self, levels: np.ndarray) -> np.ndarray:
        return np.minimum(levels, 1 - levels) * (self.size + 1) >= 1 - 1e-9

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return np.interp(levels, self.levels, self.errors)


@dataclass(frozen=True)
class Calibration(CheckedRecord):
    """Out-of-bag errors, with what the trees said of their rows."""

    n_stages: int
    centre: float
    unit: float
    floor: float  # added to every spread
    lowest: float  # quantiles are clipped to these two
    highest: float
    noise: Forest  # predicts a row's loudness
    traits: np.ndarray  # (3, rows): mean, skew and scale
    errors: np.ndarray  # divided by the scale
    weights: np.ndarray

    def __post_init__(self) -> None:
        traits = self._keep_array("traits", np.float32, 2)
        errors, weights = (self._keep_array(name, np.float32, 1) for name in ("errors", "weights"))
        sound: Any = traits.shape == (3, len(errors)) == (3, len(weights)) and (weights > 0).all()
        sound = sound and all(np.isfinite(part).all() for part in (traits, errors, weights))
        if not (sound and self.n_stages > 0 and self.unit > 0 and self.floor > 0):
            raise ValueError("The stored calibration of the intervals is damaged.")

    def predict(
        self,
        forest: Forest,
        X: Any,
        levels: np.ndarray,
        n_jobs: int | None,
        prediction: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return each row's quantiles, as (rows, levels). See `calibrate` for `prediction`."""
        table, walker = self._tabulate(levels), forest._walker
        n_trees, stages = walker.n_trees // self.n_stages, []
        for first in range(0, walker.n_trees, n_trees):
            poll = Poll(walker, count_rows(X), self.unit)
            poll.add(X, range(first, first + n_trees), n_jobs)
            stages.append(scale_votes(poll.close(n_trees), 1 / self.n_stages))
        votes = add_votes(stages)
        if prediction is not None:
            votes = votes._replace(mean=prediction)
        traits = _describe(votes, self.centre, self.floor, self.noise._walker.mean(X, n_jobs))
        cells = np.zeros(count_rows(X), np.int64)
        for depth, cuts in enumerate(self._cells[0]):
            cells = 2 * cells + (traits[depth % 3] > cuts[cells])
        offsets = table[cells] * (traits[2].astype(np.float64) * self.unit)[:, None]
        return np.clip(votes.mean[:, None] + offsets, self.lowest, self.highest)

    @cached_property
    def _cells(self) -> tuple[list[np.ndarray], list[_Sample], _Sample]:
        """Halve the rows by each trait in turn. Returns the cuts by depth, the cells, and all."""
        everything = _Sample(self.errors, self.weights)
        cuts, cells = [], [np.arange(len(self.errors))]
        for depth in range(min(int(everything.size / _CELL_ROWS).bit_length() - 1, _MAX_DEPTH)):
            halves = [_halve(rows, self.traits[depth % 3][rows]) for rows in cells]
            cuts.append(np.array([cut for cut, _, _ in halves]))
            cells = [rows for _, low, high in halves for rows in (low, high)]
        return cuts, [_Sample(self.errors[rows], self.weights[rows]) for rows in cells], everything

    def _tabulate(self, levels: np.ndarray) -> np.ndarray:
        """Return each cell's quantiles. The last table is kept, since calls tend to repeat."""
        key, table = vars(self).get("_last_table", (None, None))
        if key == levels.tobytes():
            return table
        _, cells, everything = self._cells
        if not everything.reaches(levels).all():
            tail = max(np.minimum(levels, 1 - levels).min(), 1e-300)
            raise ValueError(
                f"Too few out-of-bag rows for the {tail:.3g} and {1 - tail:.4g} quantiles (a "
                f"coverage of {1 - 2 * tail:.4g}): they need "
                f"{np.ceil(1 / tail - 1 - 1e-9):.10g}, and there are {everything.size:.0f}, "
                "allowing for weights. Ask for less coverage, or fit on more rows or trees."
            )
        # Where a cell is too small for a level, it is at least as wide as all rows together.
        overall = everything.quantiles(levels)
        table = np.array([cell.quantiles(levels) for cell in cells])
        wider = np.where(levels < 0.5, np.minimum(table, overall), np.maximum(table, overall))
        table = np.where([cell.reaches(levels) for cell in cells], table, wider)
        vars(self)["_last_table"] = levels.tobytes(), table
        return table


def _halve(rows: np.ndarray, trait: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Cut at the median. If ties would leave one side small, both sides keep every row."""
    cut = np.partition(trait, len(trait) // 2)[len(trait) // 2]
    high = trait > cut
    return (cut, rows, rows) if high.sum() < _CELL_ROWS / 2 else (cut, rows[~high], rows[high])


def _describe(votes: Votes, centre: float, floor: float, loudness: np.ndarray) -> np.ndarray:
    """Return the rows' traits."""
    spread = np.sqrt(votes.variance) + floor
    mean = (votes.mean / 2 - centre / 2) / votes.unit
    skew = votes.third_moment / spread / spread / spread
    return np.array([mean, skew, spread * (loudness + _QUIETEST)], np.float32)


def calibrate(
    bagging: Bagging, stages: list[Votes], prediction: np.ndarray | None = None
) -> Calibration:
    """Calibrate on the out-of-bag votes of the forests whose sum predicts the target.

    If another model makes the prediction, give its held-out `prediction` of the training rows. The
    votes then say only how hard a row is.
    """
    y, weights = bagging.training.y, bagging.training.weights
    votes, chance = _as_if_all_voted(stages, bagging.parameters.n_estimators)
    if prediction is not None:
        votes = votes._replace(mean=prediction)
    seen, spreads = votes.counts > 0, np.sqrt(votes.variance)
    errors, centre = (y / 2 - votes.mean / 2) / votes.unit * 2, float(y[len(y) // 2])
    floor = 1.0
    if typical := _typical(spreads):
        # The fewer the trees, the less their spread says.
        floor = max(float(typical * (0.1 + 8 / stages[0].counts[seen].mean())), 1e-20)
    noise, loudness, wobble = _learn_noise(bagging, np.abs(errors) / (spreads + floor))
    traits = _describe(votes, centre, floor, loudness)

    rows = np.flatnonzero(~np.isnan(traits[2]))
    if len(rows) > (most := _CELL_ROWS << _MAX_DEPTH):
        rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    traits, errors = traits[:, rows], errors[rows] / traits[2, rows]
    if square := (errors * errors).sum():
        errors *= math.sqrt(max(1 - (chance[rows] / traits[2] / traits[2]).sum() / square, 0.6))
    # Likewise its scale is less steady than a prediction's, which fattens the tails.
    errors /= 1 + 1.35 * min(wobble, 0.1)
    if len(stages) > 1:
        # A row's own target lowers its neighbours' residuals, so later stages err more out of bag.
        first = (y[rows] / 2 - stages[0].mean[rows] / 2) / votes.unit * 2 / traits[2]
        errors /= 1 + _LEAK * max(1 - square / max((first * first).sum(), 1e-300), 0.0)
    # Only many targets show where their range ends.
    ends = (float(y.min()), float(y.max())) if len(y) >= _CELL_ROWS else (-math.inf, math.inf)
    weights = np.ones(len(rows)) if weights is None else np.maximum(weights[rows], 1e-30)
    arrays = traits, errors.astype(np.float32), weights.astype(np.float32)
    return Calibration(len(stages), centre, votes.unit, floor, *ends, noise, *arrays)


def _typical(sizes: np.ndarray) -> float:
    """Return the mean of the known sizes, but do not let a few wild targets decide it."""
    sizes = sizes[~np.isnan(sizes)]
    if not sizes.any():
        return 0.0
    return float(np.minimum(sizes, _LOUDEST * np.quantile(sizes[sizes > 0], 0.75)).mean())


def _as_if_all_voted(stages: list[Votes], n_trees: int) -> tuple[Votes, Any]:
    """Allow for the few trees behind an out-of-bag mean.

    Returns the votes with the variance that all trees would show, and the squared error that comes
    of polling fewer than a prediction does.
    """
    chance, adjusted = 0.0, []
    for votes in stages:
        counts = np.maximum(votes.counts, 1)
        variance = votes.variance * (counts / np.maximum(counts - 1, 1) * (1 - 1 / n_trees))
        adjusted.append(votes._replace(variance=variance))
        chance = chance + variance * (1 / counts - 1 / n_trees)
    return add_votes(adjusted), chance


def _learn_noise(bagging: Bagging, sizes: np.ndarray) -> tuple[Forest, np.ndarray, float]:
    """Fit a forest to the errors' relative sizes.

    Returns it, its out-of-bag predictions, and their relative variance about those of all trees.
    """
    mean = _typical(sizes) or 1.0
    targets = np.minimum(np.nan_to_num(sizes / mean, nan=1.0), _LOUDEST)
    sampling, parameters = bagging.sampling, bagging.parameters
    share = min(0.5, 10_000 / sampling.n_rows)
    small_and_smooth = Parameters(
        n_estimators=min(max(parameters.n_estimators // 20, 6), 50),
        seed=sampling.seed ^ 1,
        n_jobs=parameters.n_jobs,
        max_features=parameters.max_features,
        min_samples_leaf=max(40, int(share * sampling.n_rows / 100)),
        max_samples=max(int(share * sampling.bag.n_units), 1),
    )
    training = replace(bagging.training, y=targets, constraints=None)
    bagging = Bagging.of(training, bagging.ranked, small_and_smooth)
    with parallel_config(backend="threading"):  # too small to be worth sending to a cluster
        noise = bagging.grow()
    if len(noise._batch.leaf_weights) > len(noise.trees):
        votes = vote_out_of_bag(bagging, noise, unit=1.0)
        chance = _as_if_all_voted([votes], len(noise.trees))[1] / (votes.mean + _QUIETEST) ** 2
        return noise, votes.mean, np.nansum(chance) / max(np.sum(votes.counts > 1), 1)
    # No tree has a split, so no row needs to be left out.
    return noise, noise._walker.mean(bagging.training.X, parameters.n_jobs), 0.0
