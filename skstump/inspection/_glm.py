"""Confidence limits for a generalised linear model whose columns are flags, one for each bin.

Newton's method starts from a booster's scores, so the coefficients here are changes to those. Where
the rows cannot tell a coefficient from others, or hold none of its bin, it has no limits.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import scipy
from scipy import linalg, sparse

from skstump.losses import Loss, Poisson

#: Only classes that several bins separate between them take so many steps.
_MOST_STEPS = 30
#: The fit ends once a step is this many standard errors long, squared.
_SETTLED = 1e-4
#: On a scale of 1, less than this is rounding error.
_NOTHING = 1e-10
#: So many rows stay in the cache while their columns are multiplied.
_ROWS_AT_ONCE = 2**14


class Inverse(NamedTuple):
    """Of a matrix of information, which may be singular."""

    matrix: np.ndarray
    #: Its columns span the changes of the coefficients that change no row's score.
    blind: np.ndarray

    @classmethod
    def of(cls, information: np.ndarray) -> Self:
        sizes = np.sqrt(np.where(information.diagonal() > 0, information.diagonal(), 1))
        values, vectors = linalg.eigh(information / sizes / sizes[:, None])
        vectors, is_seen = vectors / sizes[:, None], values > _NOTHING
        seen = vectors[:, is_seen]
        return cls(seen / values[is_seen] @ seen.T, np.linalg.qr(vectors[:, ~is_seen])[0])

    def knows(self, sums: sparse.csr_array) -> np.ndarray:
        """Tell which sums of coefficients, one a row, the data decide."""
        squares = ((sums @ change) ** 2 for change in self.blind.T)
        return sum(squares, np.zeros(sums.shape[0])) < _NOTHING


@dataclass(frozen=True)
class LinearModel:
    """Some rows, and their present scores."""

    #: Half the family's deviance.
    loss: Loss
    #: (rows, coefficients) of 0 and 1. The first column is the intercept.
    design: sparse.csr_array
    #: The feature of each coefficient, as a number. The intercept's is its own.
    features: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    scores: np.ndarray
    groups: np.ndarray | None
    has_classes: bool
    #: Whether y was all whole numbers, before any change of its unit.
    has_counts: bool = field(default=False, kw_only=True)

    @property
    def means(self) -> np.ndarray:
        return self.loss.inverse_link(self.scores)

    def limits(self, coverage: float) -> np.ndarray:
        """Return the lowest and the highest change of each coefficient, as (2, coefficients)."""
        tail, link = (1 - coverage) / 2, self.loss.link
        if link == "logit":
            return self._limits(tail)
        unit = np.abs(self.y).max() or 1.0  # so that no power of a target overflows
        scores = self.scores - np.log(unit) if link == "log" else self.scores / unit
        scaled = replace(self, y=self.y / unit, scores=scores, has_counts=not (self.y % 1).any())
        return scaled._limits(tail) * (1.0 if link == "log" else unit)

    def _limits(self, tail: float) -> np.ndarray:
        lowest, highest = self.loss.target_range
        limits = np.repeat([[-np.inf], [np.inf]], self.design.shape[1], axis=1)
        # The best score of a bin with no claim, or one class, is infinite, and then its rows say
        # nothing about the other bins.
        is_low, is_high = (~self._holds(self.y != end) for end in (lowest, highest))
        is_pure = is_low ^ is_high
        is_fitted = self.design @ is_pure == 0
        rest = self._take(is_fitted) if is_pure.any() else self
        if not len(rest.y):
            return limits
        rest, changes, inverse = rest._fit()
        n_free = len(rest.y) - len(changes) + inverse.blind.shape[1]
        if n_free < 1:
            return limits
        dispersion = rest._dispersion(n_free)
        if self.groups is None:
            errors = np.sqrt(dispersion * inverse.matrix.diagonal())
            freedom = np.array(rest._freedom(n_free))
        else:
            errors, freedom = rest._clustered_errors(inverse, n_free)
        widths = errors * scipy.stats.t.isf(tail, np.maximum(freedom, 1))
        is_known = inverse.knows(sparse.eye_array(len(changes), format="csr")) & (freedom > 0)
        limits = np.where(is_known, [changes - widths, changes + widths], limits)

        fitted = self._at_best(changes, is_fitted)
        for j in np.flatnonzero(is_pure).tolist():
            is_own = np.arange(len(changes)) == j
            own = fitted._take(self.design @ is_own > 0)
            own = own._take(inverse.knows(own.design @ sparse.diags_array(1.0 * ~is_own)))
            shift = own._furthest_shift(1 if is_low[j] else -1, -np.log(tail) * dispersion)
            limits[int(is_low[j]), j] = changes[j] + shift
        return limits

    def _at_best(self, changes: np.ndarray, is_fitted: np.ndarray) -> LinearModel:
        """Return all rows with the changes that suit some of them, as rows that err separately."""
        return replace(self, scores=self.scores + self.design @ changes)

    def _holds(self, rows: np.ndarray) -> np.ndarray:
        return self.design.T @ rows > 0

    def _take(self, rows: np.ndarray) -> Self:
        arrays = {name: getattr(self, name)[rows] for name in ("design", "y", "weights", "scores")}
        return replace(self, groups=None if self.groups is None else self.groups[rows], **arrays)

    def _total_loss(self, change: np.ndarray | float) -> float:
        return float((self.weights * self.loss.loss(self.y, self.scores + change)).sum())

    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's weighted gradient, and the hessian that is expected of it."""
        hessians = self.loss.hessian(self.means, self.scores)
        assert hessians is not None
        return self.weights * self.loss.gradient(self.y, self.scores), self.weights * hessians

    def _fit(self) -> tuple[Self, np.ndarray, Inverse]:
        """Return the rows with their best scores, the coefficients, and the inverse information."""
        fit, design, changes = self, self.design, np.zeros(self.design.shape[1])
        for _ in range(_MOST_STEPS):
            gradients, hessians = fit._derivatives()
            inverse, slopes = Inverse.of(fit._information(hessians)), design.T @ gradients
            step, before = -inverse.matrix @ slopes, fit._total_loss(0.0)
            least_gain = _SETTLED * (gradients**2).sum() / hessians.sum()
            is_settled = -slopes @ step <= least_gain
            while -slopes @ step > least_gain and not fit._total_loss(design @ step) <= before:
                step /= 2
            fit, changes = replace(fit, scores=fit.scores + design @ step), changes + step
            if is_settled:
                break
        return fit, changes, inverse

    def _information(self, hessians: np.ndarray) -> np.ndarray:
        return _square(self.design, hessians)

    def _freedom(self, n_free: int) -> float:
        return n_free

    def _dispersion(self, n_free: int) -> float:
        """Return the variance of the targets over the family's own."""
        if self.has_classes:
            return 1.0
        gradients, hessians = self._derivatives()
        if not isinstance(self.loss, Poisson):
            return float((gradients**2 / hessians.clip(1e-300)).sum() / n_free)  # Pearson's
        # By Pearson's, one claim on a policy of a day would widen every interval. A weight repeats
        # a whole count, but is the exposure of a rate.
        repeats = self.weights if self.has_counts else 1.0
        return float((gradients**2 / repeats).sum() / hessians.sum() * len(self.y) / n_free)

    def _clustered_errors(self, inverse: Inverse, n_free: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the sandwich's standard errors, and the degrees of freedom of each.

        A bin fits the mean of its groups, so one that lies in a single group shows no error. The
        freedom therefore counts the groups in the bin, or in its feature's base if that has fewer.
        """
        n_rows = len(self.y)
        counts = self._by_group(np.ones(n_rows)).tocsc()
        n_groups, sizes = (counts > 0).sum(axis=0), counts[:, [0]].toarray().ravel()
        for feature in np.unique(self.features[1:]):
            is_own = self.features == feature
            n_groups[is_own] = n_groups[is_own].clip(max=(sizes > counts @ is_own).sum())
        variances = self._sandwich(inverse)
        variances *= n_groups[0] / max(n_groups[0] - 1, 1) * (n_rows - 1) / n_free
        return np.sqrt(variances.clip(0)), n_groups - 1

    def _sandwich(self, inverse: Inverse) -> np.ndarray:
        sums = self._by_group(self._derivatives()[0])
        return (inverse.matrix @ _square(sums, np.ones(sums.shape[0])) * inverse.matrix).sum(axis=1)

    def _by_group(self, amounts: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((amounts, (self.groups, np.arange(len(self.y))))) @ self.design

    def _furthest_shift(self, direction: int, most_loss: float) -> float:
        """Return how far the scores of a pure bin may go before it is too unlikely to be pure.

        The loss of such rows, over the dispersion, is minus the logarithm of that chance.
        """

        def excess(shift: float) -> float:
            return self._total_loss(direction * shift) - most_loss

        if not excess(-500) < 0 < excess(500):
            return direction * np.inf
        return direction * float(scipy.optimize.bisect(excess, -500, 500, xtol=1e-9))


def _square(matrix: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """Return the weighted sum, over the rows, of the product of each two columns."""
    total = np.zeros((matrix.shape[1],) * 2)
    for first in range(0, len(weights), _ROWS_AT_ONCE):
        part = matrix[(rows := slice(first, first + _ROWS_AT_ONCE))]
        total += (part.T @ (sparse.diags_array(weights[rows]) @ part)).toarray()
    return total
