"""A two-class booster as a table of points."""

import copy
import math
from itertools import pairwise
from typing import Any, Self

import numpy as np

from skstump._input.parameters import check_integer, check_real
from skstump._optional import import_optional
from skstump.inspection._boosters import Term, find_class, list_terms, write_value
from skstump.steps import StepFunction, StepModel

_COLUMNS = "feature", "value", "points", "lower", "upper", "level"
_MOST_POINTS = 10**12


class Scorecard:
    """Points that a person can look up and add. Make one with `from_estimator`.

    Printing a scorecard shows its table. Fit the model with `max_bins` to keep that short.

    Examples
    --------
    >>> from skstump import StumpBoostClassifier
    >>> from skstump.inspection import Scorecard
    >>> X, y = [[1]] * 50 + [[9]] * 25, ["repaid"] * 40 + ["lost"] * 30 + ["repaid"] * 5
    >>> model = StumpBoostClassifier(300, learning_rate=0.5, subsample=1.0).fit(X, y)
    >>> card = Scorecard.from_estimator(model, good_class="repaid")
    >>> print(card)
    feature  value    points
    (base)               500
    x0       < 5          27
             >= 5        -53
             missing      27
    >>> card.points([[2], [7]])
    array([527., 447.])
    """

    def __init__(self, model: Any, base: float, terms: list[Term], decimals: int | None) -> None:
        # Points are held in units of the last decimal, so that every sum of them is exact.
        self._model, self._terms, self._decimals = model, terms, decimals
        self._units_a_point = 10 ** (decimals or 0)
        functions = tuple(term.function for term in terms)
        self._steps = StepModel(base, model.model_.features, functions, model.model_.n_features)

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        good_class: Any,
        base_points: float = 600,
        base_odds: float = 50,
        points_to_double: float = 20,
        decimals: int | None = 0,
    ) -> Self:
        """Scale a model's log-odds to points.

        Parameters
        ----------
        model : StumpBoostClassifier
            Fitted on two classes. Fitting it again later does not change the scorecard.
        good_class : label
            The class that higher points favour.
        base_points : float, default=600
            The total at which the odds of `good_class` are `base_odds` to 1.
        base_odds : float, default=50
        points_to_double : float, default=20
            The points that double those odds.
        decimals : int or None, default=0
            Each entry of the table is rounded to this many decimals, and neighbouring intervals
            with equal points are merged. None does not round.

        Returns
        -------
        Scorecard
        """
        terms = list_terms(model, "Scorecard")
        if len(getattr(model, "classes_", ())) != 2:
            raise ValueError("A Scorecard needs a classifier that was fitted on two classes.")
        if model.model_.pairs:
            raise ValueError(
                "A Scorecard gives points to one feature at a time, so it cannot hold pairs. "
                "Fit with interactions=0."
            )
        probe = np.array([-2.0, 0.5, 3.0])
        if not np.allclose(model._decide(probe), probe):
            raise ValueError("A Scorecard needs a loss whose scores are log-odds.")
        sign = 1 if find_class(model, good_class, "good_class") else -1
        base_points = check_real("base_points", base_points, -_MOST_POINTS, _MOST_POINTS)
        base_odds = check_real("base_odds", base_odds, 0, closed="neither")
        points_to_double = check_real(
            "points_to_double", points_to_double, 0, _MOST_POINTS, closed="right"
        )
        decimals = check_integer("decimals", decimals, 0, 9, also=[None])
        factor = points_to_double / math.log(2)

        def in_units(points: Any) -> Any:
            return points if decimals is None else np.round(points * 10**decimals) + 0.0  # no -0

        def rescale(function: StepFunction) -> StepFunction:
            scores, thresholds = in_units(sign * factor * function.scores), function.thresholds
            if function.levels is None:
                changes = scores[1:] != scores[:-1]
                scores, thresholds = scores[np.r_[True, changes]], thresholds[changes]
            missing = in_units(sign * factor * function.missing)
            unseen = in_units(sign * factor * function.unseen)
            return StepFunction(thresholds, scores, missing, function.levels, unseen)

        base = base_points + factor * (sign * model.model_.intercept - math.log(base_odds))
        terms = [term._replace(function=rescale(term.function)) for term in terms]
        return cls(copy.copy(model), in_units(base), terms, decimals)

    def points(self, X: Any) -> np.ndarray:
        """Add up the table for each row of X.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._steps.predict(self._model._read_columns(X)) / self._units_a_point

    def reasons(self, X: Any, top: int = 3) -> np.ndarray:
        """Name the features that are furthest below their best points, the furthest first.

        A feature at its best is no reason, so a row with fewer than `top` reasons ends in None.
        Ties go to the feature that comes first in the table.

        Returns
        -------
        ndarray of str or None, of shape (n_samples, top)
        """
        top = check_integer("top", top, 1)
        rows, functions = self._model._read_columns(X), self._steps.functions
        used = StepModel(0.0, np.arange(len(functions)), functions, len(functions))
        best = [max(function.scores.max(), function.missing) for function in functions]
        shortfall = best - used.contributions(rows[:, self._steps.features])
        order = np.argsort(-shortfall, axis=1, kind="stable")[:, :top]
        names = np.array([term.name for term in self._terms], object)[order]
        names[np.take_along_axis(shortfall, order, axis=1) == 0] = None
        return np.hstack([names, np.full((len(names), top - names.shape[1]), None)])

    def to_frame(self) -> Any:
        """Return the table: the base points, then each feature's rows and its missing row.

        Returns
        -------
        pandas.DataFrame
            `feature`, `value` (as text) and `points`. For programs, an interval also has `lower`
            and `upper`, meaning `lower <= x < upper` (dates and durations in seconds; an `upper` of
            inf on a feature's last interval includes inf), and a category has `level`.
        """
        pandas = import_optional("pandas", "Scorecard.to_frame")
        frame = pandas.DataFrame(self._rows(), columns=_COLUMNS, dtype=object)
        return frame.astype(dict(zip(_COLUMNS, [str, str, float, float, float], strict=False)))

    def __repr__(self) -> str:
        form = "g" if self._decimals is None else f".{self._decimals}f"
        lines, previous = [_COLUMNS[:3]], None
        for feature, value, points, *_ in self._rows():
            lines.append((feature if feature != previous else "", value, format(points, form)))
            previous = feature
        left, middle, right = (max(map(len, column)) for column in zip(*lines, strict=True))
        return "\n".join(f"{a:<{left}}  {b:<{middle}}  {c:>{right}}" for a, b, c in lines)

    def _rows(self) -> list[tuple]:
        unit, nan = self._units_a_point, math.nan
        rows: list[tuple] = [("(base)", "", self._steps.intercept / unit, nan, nan, None)]
        for _, name, kind, function in self._terms:
            points = (function.scores / unit).tolist()
            if function.levels is None:
                thresholds = function.thresholds.tolist()
                edges = [-math.inf, *thresholds, math.inf]
                for i, text in enumerate(_write_intervals(thresholds, kind)):
                    rows.append((name, text, points[i], edges[i], edges[i + 1], None))
            else:
                for level, score in zip(function.levels, points, strict=True):
                    rows.append((name, f"is {level}", score, nan, nan, level))
            rows.append((name, "missing", function.missing / unit, nan, nan, None))
        return rows


def _write_intervals(thresholds: list[float], kind: str) -> list[str]:
    edges = [write_value(threshold, kind) for threshold in thresholds]
    if not edges:
        return ["any"]
    between = [f"[{lower}, {upper})" for lower, upper in pairwise(edges)]
    return [f"< {edges[0]}", *between, f">= {edges[-1]}"]
