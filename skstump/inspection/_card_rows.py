"""The lines of a scorecard's table: which there are, and how each is written."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from skstump.inspection._terms import Term
from skstump.inspection._text import escape, write_value
from skstump.steps import StepFunction


class Row(NamedTuple):
    """One line of a card."""

    feature: str
    value: str
    points: float
    lower: float = math.nan
    upper: float = math.nan
    level: Any = None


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


def list_rows(term: Term) -> list[Row | None]:
    """Return a row for each of the function's `all_scores`; None for one that no value can get."""
    _, name, kind, function = term
    rows: list[Row | None] = []
    if function.levels is None:
        edges = [-math.inf, *function.thresholds.tolist(), math.inf]
        for i, text in enumerate(_write_intervals(edges[1:-1], kind)):
            rows.append(Row(name, text, function.scores[i], edges[i], edges[i + 1]))
    for level, points in zip(function.levels or (), function.scores, strict=False):
        rows.append(Row(name, f"is {escape(str(level))}", points, level=level))
    for code, points in function.special.items():
        rows.append(Row(name, f"is {write_value(code, kind)}", points, level=code))
    rows.append(Row(name, "other", function.unseen) if kind == "category" else None)
    return [*rows, Row(name, "missing", function.missing)]


def _write_intervals(thresholds: list[float], kind: str) -> list[str]:
    edges = [write_value(threshold, kind) for threshold in thresholds]
    if not edges:
        return ["any"]
    between = [f"[{lower}, {upper})" for lower, upper in pairwise(edges)]
    return [f"< {edges[0]}", *between, f">= {edges[-1]}"]
