"""From the kernel's records to a table of stumps, and from that to step functions."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import fields
from itertools import pairwise

import numpy as np

from skstump._input import Schema
from skstump._input.matrices import ColumnReader
from skstump._kernels.boosting.stages import add_up_intervals
from skstump._kernels.boosting.state import Record, RoundRules
from skstump.steps import StepFunction, StepModel
from skstump.stumps import StumpTable
from skstump.stumps.buckets import Buckets

#: The fields of a StumpTable, not yet checked.
Stumps = dict[str, np.ndarray]
#: By feature, its special values in increasing order, and whether training saw each.
SpecialValues = Mapping[int, dict[float, bool]]
_NONE: SpecialValues = {}
_CELLS_AT_ONCE = 2**20


def read_record(
    record: Record, buckets: Buckets, rules: RoundRules, first_round: int, total_weight: float
) -> Stumps:
    """Turn a batch's entries and buckets back into thresholds and levels."""
    at = np.flatnonzero(record.column >= 0)
    column = record.column[at]
    is_number = buckets.n_levels[column] == 0
    threshold = np.full(len(at), np.nan)
    threshold[is_number] = buckets.thresholds(column[is_number], record.cut[at][is_number])
    marked_share = record.marked_weight[at] / total_weight
    left_share = np.where(record.marked_left[at], marked_share, 1 - marked_share)

    goes_left = record.goes_left.reshape(-1, record.most_levels)[at].view(bool)
    by_level, unseen_level = np.zeros(goes_left.shape, bool), np.full(len(at), -1)
    for category in np.unique(column[~is_number]):
        stumps, levels = np.flatnonzero(column == category), buckets.levels(category)
        by_level[stumps[:, None], levels] = goes_left[stumps, 1 : len(levels) + 1]
        if (other := buckets.n_levels[category] - 1) not in levels:
            unseen_level[stumps] = other
    return {
        "round": first_round + at // (rules.n_stumps * rules.n_outputs),
        "output": at % rules.n_outputs,
        "feature": column,
        "threshold": threshold,
        "missing_left": record.missing_left[at].astype(bool),
        "left_value": record.left_value[at],
        "right_value": record.right_value[at],
        "left_share": left_share,
        "gain": record.gain[at],
        "n_left_levels": by_level.sum(axis=1),
        "left_levels": by_level.nonzero()[1],
        "missing_seen": buckets.has_missing[column],
        "unseen_level": unseen_level,
    }


def join(batches: list[Stumps], n_rounds: int) -> Stumps:
    """Return the stumps of the first `n_rounds` rounds, in order of round."""
    names = [field.name for field in fields(StumpTable)]
    if not batches:
        return dict.fromkeys(names, np.empty(0, np.int64))
    every = {name: np.concatenate([batch[name] for batch in batches]) for name in names}
    order = every["round"].argsort(kind="stable")[: np.count_nonzero(every["round"] < n_rounds)]
    counts, levels = every["n_left_levels"], every.pop("left_levels")
    joined = {name: column[order] for name, column in every.items()}
    moves = counts.cumsum()[order] - counts[order].cumsum()
    joined["left_levels"] = levels[np.repeat(moves, counts[order]) + np.arange(counts[order].sum())]
    return joined


def stages(
    table: StumpTable,
    read: ColumnReader,
    scores: np.ndarray,
    rounds: range,
    special: SpecialValues = _NONE,
) -> Iterator[np.ndarray]:
    """Add each round's stumps to `scores`, (outputs, rows), in place, and yield it."""
    ends, index = table.round.searchsorted(rounds, "right").tolist(), 0
    features, outputs = table.feature.tolist(), table.output.tolist()
    for end in ends:
        for i in range(index, end):
            table._add(i, read(features[i]), scores[outputs[i]], special.get(features[i]))
        index = end
        yield scores


def collapse(
    table: StumpTable,
    start: np.ndarray,
    n_features: int,
    schema: Schema | None,
    special: SpecialValues = _NONE,
) -> StepModel:
    """Add up each feature's stumps, centred on the training rows."""
    n_outputs, means = len(start), table._means
    shape = (n_outputs,) if n_outputs > 1 else ()
    order = np.lexsort((table.threshold, table.feature))
    features, firsts, numbers = np.unique(
        table.feature[order], return_index=True, return_inverse=True
    )
    thresholds, outputs = table.threshold[order], table.output[order]
    left, right = (table.left_value - means)[order], (table.right_value - means)[order]
    missing = np.zeros((len(features), n_outputs))
    np.add.at(missing, (numbers, outputs), (table._missing_values - means)[order])

    functions = []
    spans = pairwise([*firsts.tolist(), len(order)])
    for feature, (first, end), if_missing in zip(
        features.tolist(), spans, missing.reshape(-1, *shape), strict=True
    ):
        levels = (schema.features[feature].levels or None) if schema is not None else None
        stumps, codes = slice(first, end), special.get(feature, {})
        edges, unseen = np.empty(0), None
        if math.isnan(thresholds[first]):
            assert levels is not None
            scores = np.zeros((len(levels) + 1, n_outputs))
            for some in np.array_split(
                order[stumps], 1 + (end - first) * len(levels) // _CELLS_AT_ONCE
            ):
                scores += table._sum_by_level(some, len(scores), n_outputs)
            scores, unseen = scores[:-1], scores[-1].reshape(shape)
        else:
            edges, scores = np.empty(end - first), np.zeros((end - first + 1, n_outputs))
            own = thresholds[stumps], outputs[stumps], left[stumps], right[stumps]
            n_edges = add_up_intervals(*own, edges, scores.ravel())
            edges, scores = edges[:n_edges], scores[: n_edges + 1]
            if levels is not None:
                edges, scores = edges[:0], scores[edges.searchsorted(range(len(levels)), "right")]
        by_code = np.zeros((len(codes), n_outputs))
        for i in order[stumps] if any(codes.values()) else ():
            by_code[:, table.output[i]] += table._special_values(i, codes) - means[i]
        own_special = dict(zip(codes, by_code.reshape(-1, *shape), strict=True)) if codes else {}
        functions.append(
            StepFunction(edges, scores.reshape(-1, *shape), if_missing, levels, unseen, own_special)
        )
    intercept = start + np.bincount(table.output, means, n_outputs)
    return StepModel(intercept.reshape(shape), features, tuple(functions), n_features)
