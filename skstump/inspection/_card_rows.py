"""The lines of a scorecard's table: which there are, and how each is written."""

import math
import textwrap
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from skstump._input.columns import PLACEHOLDERS
from skstump._model.names import NamedFunction
from skstump._model.times import GRIDS, count_before
from skstump.inspection._text import escape, group_steps, write_between, write_sides, write_value
from skstump.steps import StepFunction

#: Where a printed list of levels is broken.
_WIDTH = 48


class Row(NamedTuple):
    """One line of a card."""

    feature: str
    value: str
    points: float
    lower: float = math.nan
    upper: float = math.nan
    level: Any = None


def align_with_calendar(function: StepFunction, kind: str) -> StepFunction:
    """Move each threshold up to a day or a second that exists. No row changes its interval."""
    if kind not in GRIDS:
        return function
    thresholds = np.unique(GRIDS[kind][-1][count_before(function.thresholds, kind)])
    scores = function(np.append(-np.inf, thresholds))
    return replace(function, thresholds=thresholds, scores=scores)


def merge_equal_intervals(function: StepFunction) -> StepFunction:
    if function.levels is not None:
        return function
    changes = function.scores[1:] != function.scores[:-1]
    scores = function.scores[np.r_[True, changes]]
    return replace(function, thresholds=function.thresholds[changes], scores=scores)


def shorten_thresholds(function: StepFunction) -> StepFunction:
    """Make 6.15 of 6.149999856948853, where a model cuts so that a float32 6.15 goes right."""
    thresholds = function.thresholds.tolist()
    for i, (threshold, following) in enumerate(pairwise([*thresholds, math.inf])):
        short, is_long = float(f"{threshold:.6g}"), float(f"{threshold:.12g}") != threshold
        if is_long and threshold < short < min(following, threshold + abs(threshold) * 2**-23):
            thresholds[i] = short
    return replace(function, thresholds=np.array(thresholds))


def list_rows(term: NamedFunction) -> list[Row]:
    """Return a row for each of the function's `all_scores`, though only a category has "other"."""
    _, name, kind, function = term
    rows = []
    if function.levels is None:
        edges = [-math.inf, *function.thresholds.tolist(), math.inf]
        for i, text in enumerate(_write_intervals(edges[1:-1], kind)):
            rows.append(Row(name, text, function.scores[i], edges[i], edges[i + 1]))
    for level, points in zip(function.levels or (), function.scores, strict=False):
        rows.append(Row(name, f"is {escape(str(level))}", points, level=level))
    for code, points in function.special.items():
        rows.append(Row(name, f"is {write_value(code, kind)}", points, level=code))
    return [*rows, Row(name, "other", function.unseen), Row(name, "missing", function.missing)]


def list_bins(term: NamedFunction, fitted: StepFunction) -> list[list[int]]:
    """Return each bin's positions in `list_rows`. `fitted` is the model's own function.

    Levels of equal points are one bin. So are the special values that training never saw, with
    missing if it never saw that either. The model scores those exactly 0.
    """
    first, points = len(term.function.scores), term.function.all_scores
    *codes, other, missing = range(first, len(points))
    scores = fitted.all_scores[len(fitted.scores) :]
    unseen = [i for i in (*codes, missing) if points[i] == scores[i - first] == 0]
    shown = [*codes, other, missing] if term.kind == "category" else [*codes, missing]
    alone = [[i] for i in shown if i not in unseen]
    has_placeholder = any(level in PLACEHOLDERS for level in term.function.levels or ())
    steps = [] if has_placeholder else group_steps(term)  # no row has that level
    return [*steps, *alone, *filter(None, [unseen])]


def join_rows(rows: list[Row]) -> Row:
    """Write a bin's levels, or its special values and perhaps missing, as one row."""
    if len(rows) == 1:
        return rows[0]
    named = [row for row in rows if row.level is not None]
    texts = [row.value.removeprefix("is ") for row in named]
    value = "is " + ", ".join(f'"{text}"' if "," in text else text for text in texts)
    value += " or missing" * (len(named) < len(rows))
    return rows[0]._replace(value=value, level=tuple(row.level for row in named))


def wrap_value(row: Row) -> list[str]:
    """Break a long level, or a long list of them, into lines."""
    if row.level is None or len(row.value) <= _WIDTH:
        return [row.value]
    return textwrap.wrap(
        row.value, _WIDTH, subsequent_indent="   ", break_long_words=False, break_on_hyphens=False
    )


def _write_intervals(thresholds: list[float], kind: str) -> list[str]:
    if not thresholds:
        return ["any"]
    between = [write_between(lower, upper, kind) for lower, upper in pairwise(thresholds)]
    return [write_sides(thresholds[0], kind)[0], *between, write_sides(thresholds[-1], kind)[1]]
