"""A two-class booster as a table of points."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from skstump._estimators.booster import StumpBoostClassifier
from skstump._estimators.wrappers import find_steps, unwrap
from skstump._input.matrices import column_reader
from skstump._input.parameters import check_integer, check_real
from skstump._input.targets import read_weights
from skstump._input.training import read_known_target
from skstump._model.names import NamedFunction, name_functions, name_sources
from skstump._optional import import_optional
from skstump._record import CheckedRecord
from skstump.inspection._card_metrics import compare_shares, count_in_deciles
from skstump.inspection._card_rows import (
    Row,
    align_with_calendar,
    join_rows,
    list_bins,
    list_rows,
    merge_equal_intervals,
    shorten_thresholds,
    wrap_value,
)
from skstump.inspection._text import escape
from skstump.steps import StepModel

_MOST_POINTS = 10**12


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard(CheckedRecord):
    """Points that a person can look up and add. Make one with `from_estimator`.

    Printing a scorecard shows a row for each bin. Fit the model with `max_bins` to keep that short.

    Attributes
    ----------
    estimator : StumpBoostClassifier
        The model as it was when the card was made.
    table : skstump.steps.StepModel
        The points, in units of the last decimal, so that every sum of them is exact.
    good_position : int
        Where the good class is in the estimator's `classes_`.
    decimals : int or None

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
             missing       0
    >>> card.points([[2], [7]])
    array([527., 447.])
    """

    estimator: StumpBoostClassifier
    table: StepModel
    good_position: int
    decimals: int | None

    def __post_init__(self) -> None:
        check_integer("good_position", self.good_position, 0, 1)
        check_integer("decimals", self.decimals, 0, 9, also=[None])
        has_same_columns = _layout(self.table) == _layout(_check_model(self.estimator))
        is_plain = np.ndim(self.table.intercept) == 0 and not self.table.pairs
        if not (has_same_columns and is_plain):
            raise ValueError("A Scorecard's table must match its estimator.")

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
            Fitted on two classes, without pairs or an offset. Fitting it again later does not
            change the card.
        good_class : label
            The class that higher points favour.
        base_points : float, default=600
            The total at which the odds of `good_class` are `base_odds` to 1. These are the odds
            in the training rows with their `sample_weight`, whatever `class_weight` was.
        base_odds : float, default=50
        points_to_double : float, default=20
            The points that double those odds.
        decimals : int or None, default=0
            Each entry of the table is rounded to this many decimals, and neighbouring intervals
            with equal points are merged. A threshold within float32's precision of a short
            decimal becomes that decimal. None does not round.

        Returns
        -------
        Scorecard
        """
        model = unwrap(model)
        steps = _check_model(model)
        sign = 1 if model.fitted_.link.find_class(good_class, "good_class") else -1
        base_points = check_real("base_points", base_points, -_MOST_POINTS, _MOST_POINTS)
        base_odds = check_real("base_odds", base_odds, 0, closed="neither")
        points_to_double = check_real(
            "points_to_double", points_to_double, 0, _MOST_POINTS, closed="right"
        )
        decimals = check_integer("decimals", decimals, 0, 9, also=[None])
        factor = points_to_double / math.log(2)

        def in_units(points: Any) -> Any:
            return points if decimals is None else np.round(points * 10**decimals) + 0.0  # no -0

        log_odds, all_shares = _describe_population(model)
        functions = []
        for term, shares in zip(name_functions(model.fitted_, steps), all_shares, strict=True):
            scores = term.function.all_scores
            mean = scores @ shares
            is_unseen = (shares == 0) & (scores == 0)  # and so is to stay at the average
            points = in_units(sign * factor * np.where(is_unseen, 0, scores - mean))
            aligned = align_with_calendar(term.function.with_scores(points), term.kind)
            merged = merge_equal_intervals(aligned)
            functions.append(merged if decimals is None else shorten_thresholds(merged))
            log_odds += mean
        base = in_units(base_points + factor * (sign * log_odds - math.log(base_odds)))
        table = replace(steps, intercept=base, functions=tuple(functions))
        return cls(model, table, int(sign > 0), decimals)

    def points(self, X: Any) -> np.ndarray:
        """Add up the table for each row of X.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.table.predict(self._read(X)) / self._units_a_point

    def feature_points(self, X: Any) -> np.ndarray:
        """Look up each feature's points. With the base points, they add up to `points`.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            One for each column of X, with the points of the features derived from it. 0 for a
            column that is not on the card.
        """
        units = self.table.contributions(self._read(X))
        return self.estimator.fitted_.credit(units, axis=1) / self._units_a_point

    def reasons(self, X: Any, top: int = 3) -> np.ndarray:
        """Name the features that are furthest below their average over the training rows.

        That average is 0 points, as it was before rounding, so only negative points are a reason.
        The furthest comes first, and ties go to the earlier feature. A row with fewer than `top`
        reasons ends in None. A derived feature counts towards its column, which is the one named.

        Returns
        -------
        ndarray of str or None, of shape (n_samples, top)
        """
        top = check_integer("top", top, 1)
        rows, reasons = self._read(X), name_sources(self.estimator.fitted_, self._terms)
        read, shortfall = column_reader(rows), np.zeros((rows.shape[0], len(reasons)))
        for k, (_, terms) in enumerate(reasons):
            shortfall[:, k] -= sum(term.function(read(term.column)) for term in terms)
        order = np.argsort(-shortfall, axis=1, kind="stable")[:, :top]
        names = np.array([name for name, _ in reasons], object)[order]
        names[np.take_along_axis(shortfall, order, axis=1) <= 0] = None
        return np.hstack([names, np.full((len(names), top - names.shape[1]), None)])

    def to_frame(self) -> Any:
        """Return the table to look values up in: the base points, and then each feature's rows.

        Those are its intervals and special values, or its levels and "other", and then "missing".
        Every level and special value has a row, even if it shares a bin with others.

        Returns
        -------
        pandas.DataFrame
            `feature`, `value` (as text) and `points`. For programs, an interval also has `lower`
            and `upper`, meaning `lower <= x < upper` (dates and durations in seconds; an `upper` of
            inf on a feature's last interval includes inf). A level or a special value has `level`.
            A day of the year is `32 * month + day`, and a time of day is in seconds.
        """
        return _as_frame(self._rows(self._single_rows), "Scorecard.to_frame")

    def report(self, X: Any, y: Any, sample_weight: Any = None, *, by_bin: bool = False) -> Any:
        """Return `to_frame()`, with what each of its rows holds of this sample.

        Parameters
        ----------
        X, y
            Any rows, and their classes. Both classes must occur.
        sample_weight : array-like of shape (n_samples,), default=None
            Counts each row so many times.
        by_bin : bool, default=False
            Give the rows of the printed card instead. A bin that joins several levels or special
            values has a tuple as its `level`.

        Returns
        -------
        pandas.DataFrame
            It adds `count`, `share`, `bad_rate`, `woe` (the log of the share of the good rows over
            the share of the bad) and `iv` (their difference times `woe`; a feature's information
            value is the sum). A class that is absent from a row counts there as half a row.
        """
        rows = self._read(X)
        n_rows, classes = rows.shape[0], self.estimator.classes_
        is_good = read_known_target(y, n_rows, classes, several=False) == self.good_position
        read_weights(sample_weight, n_rows)  # to check them
        weights = np.full(n_rows, 1.0 if sample_weight is None else sample_weight, float)
        good, bad = weights * is_good, weights * ~is_good
        if not (good.any() and bad.any()):
            raise ValueError(f"y must hold both of the classes {classes.tolist()}.")
        # The base points' row holds the whole sample.
        bins = self._bins if by_bin else self._single_rows
        goods, bads = ([w.sum(keepdims=True), *self._count(rows, bins, w)] for w in (good, bad))
        unit = weights.mean()
        woe, iv = np.hstack(
            [compare_shares(g / unit, b / unit) for g, b in zip(goods, bads, strict=True)]
        )
        counts = np.concatenate(goods) + np.concatenate(bads)
        return _as_frame(self._rows(bins), "Scorecard.report").assign(
            count=counts.astype(np.int64) if sample_weight is None else counts,
            share=counts / counts[0],
            bad_rate=np.concatenate(bads) / np.where(counts, counts, np.nan),
            woe=woe,
            iv=iv,
        )

    def stability(self, X_before: Any, X_now: Any) -> Any:
        """Measure how far the rows have moved, by the population stability index.

        Returns
        -------
        pandas.Series
            The index of each feature on the card, over its bins, and of `"points"`, over the
            deciles of `X_before`. A bin that one sample leaves empty counts as half a row.
        """
        pandas = import_optional("pandas", "Scorecard.stability")
        samples = [self._read(X) for X in (X_before, X_now)]
        counts = [*zip(*(self._count(rows, self._bins) for rows in samples), strict=True)]
        counts.append(tuple(count_in_deciles(*map(self.table.predict, samples))))
        names = [term.name for term in self._terms] + ["points"]
        return pandas.Series([compare_shares(*pair)[1].sum() for pair in counts], names, name="psi")

    def __repr__(self) -> str:
        form = "g" if self.decimals is None else f".{self.decimals}f"
        lines, previous = [Row._fields[:3]], None
        for row in self._rows(self._bins):
            name = escape(row.feature) if row.feature != previous else ""
            value, *more = wrap_value(row)
            lines += [(name, value, format(row.points, form)), *(("", text, "") for text in more)]
            previous = row.feature
        left, middle, right = (max(map(len, column)) for column in zip(*lines, strict=True))
        return "\n".join(f"{a:<{left}}  {b:<{middle}}  {c:>{right}}".rstrip() for a, b, c in lines)

    def _read(self, X: Any) -> Any:
        model = self.estimator.fitted_
        return model.as_columns(model.read(X, type(self.estimator).__name__))

    @property
    def _units_a_point(self) -> int:
        return int(10 ** (self.decimals or 0))

    @cached_property
    def _terms(self) -> list[NamedFunction]:
        return name_functions(self.estimator.fitted_, self.table)

    @cached_property
    def _bins(self) -> list[list[list[int]]]:
        """For each feature, the positions in `all_scores` that each of its bins joins."""
        return list(map(list_bins, self._terms, self.estimator.model_.functions, strict=True))

    @property
    def _single_rows(self) -> list[list[list[int]]]:
        """The same, with each level and special value on its own."""
        return [[[i] for i in sorted(chain(*bins))] for bins in self._bins]

    def _rows(self, all_bins: list[list[list[int]]]) -> list[Row]:
        rows = [Row("(base)", "", self.table.intercept)]
        for singles, bins in zip(map(list_rows, self._terms), all_bins, strict=True):
            rows += [join_rows([singles[i] for i in members]) for members in bins]
        return [row._replace(points=row.points / self._units_a_point) for row in rows]

    def _count(
        self, rows: Any, all_bins: list[list[list[int]]], weights: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        """Yield for each feature what falls in each of its bins."""
        read = column_reader(rows)
        for term, bins in zip(self._terms, all_bins, strict=True):
            counts = term.function.count(read(term.column), weights)
            yield np.array([counts[members].sum() for members in bins])


def _as_frame(rows: list[Row], purpose: str) -> Any:
    frame = import_optional("pandas", purpose).DataFrame(rows, columns=Row._fields, dtype=object)
    return frame.astype(dict(zip(Row._fields, [str, str, float, float, float], strict=False)))


def _layout(steps: StepModel) -> tuple:
    names = [(each.levels, list(each.special)) for each in steps.functions]
    return steps.n_features, steps.features.tolist(), names


def _check_model(model: Any) -> StepModel:
    """Return the step functions of a model that can be a scorecard, or say why it cannot."""
    fitted, steps = find_steps(model, "Scorecard")
    if fitted.link.n_classes != 2:
        raise ValueError("A Scorecard needs a classifier that was fitted on two classes.")
    if steps.pairs:
        raise ValueError(
            "A Scorecard gives points to one feature at a time, so it cannot hold pairs. "
            "Fit with interactions=0."
        )
    if fitted.starts:
        raise ValueError(
            "A Scorecard's points stand for odds, so it cannot leave out an offset. Fit with "
            "offset=None, or use rating_table and to_sql on the model itself."
        )
    probe = np.array([-2.0, 0.5, 3.0])
    if not np.allclose(fitted.link.decide(probe), probe):
        raise ValueError("A Scorecard needs a loss whose scores are log-odds.")
    return steps


def _describe_population(model: Any) -> tuple[float, Any]:
    """Return the intercept without `class_weight`, and the training rows' shares of the steps."""
    steps = model.model_
    if population := model.history_.population:
        return steps.intercept - population.log_odds_shift, population.shares
    if model.class_weight is not None:
        raise ValueError("The model has no record of its class_weight's effect. Fit it again.")
    # Each function's mean is 0 already, which shares of 0 also give.
    return steps.intercept, [np.zeros(len(function.all_scores)) for function in steps.functions]
