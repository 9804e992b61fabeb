"""From the kernel's records to a table of stumps, and from that to step functions."""

from collections.abc import Iterator, Mapping
from dataclasses import fields

import numpy as np

from skstump._input import Schema
from skstump._kernels.boosting.state import Record, RoundRules
from skstump.boosting._features import ColumnReader
from skstump.steps import StepFunction, StepModel
from skstump.stumps import StumpTable
from skstump.stumps._buckets import Buckets

#: The fields of a StumpTable, not yet checked.
Stumps = dict[str, np.ndarray]
#: By feature, its special values in increasing order, and whether training saw each.
SpecialValues = Mapping[int, dict[float, bool]]
_NONE: SpecialValues = {}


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
    left, right = table.left_value - means, table.right_value - means
    missing = table._missing_values - means
    shape = (n_outputs,) if n_outputs > 1 else ()
    order = table.feature.argsort(kind="stable")
    features, firsts = np.unique(table.feature[order], return_index=True)
    functions = []
    for feature, stumps in zip(features, np.split(order, firsts[1:]), strict=False):
        levels = (schema.columns[feature].levels or None) if schema is not None else None
        output, thresholds = table.output[stumps], table.threshold[stumps]
        unseen = None
        if np.isnan(thresholds[0]):
            assert levels is not None
            scores = np.zeros((len(levels) + 1, n_outputs))
            for i in stumps:
                scores[:, table.output[i]] += table._level_values(i, len(scores)) - means[i]
            scores, unseen = scores[:-1], scores[-1].reshape(shape)
        else:
            thresholds, scores = _add_up(thresholds, output, left[stumps], right[stumps], n_outputs)
            if levels is not None:
                scores = scores[thresholds.searchsorted(np.arange(len(levels)), "right")]
        codes = special.get(feature, {})
        by_code = np.zeros((len(codes), n_outputs))
        for i in stumps if any(codes.values()) else ():
            by_code[:, table.output[i]] += table._special_values(i, codes) - means[i]
        functions.append(
            StepFunction(
                thresholds if levels is None else np.empty(0),
                scores.reshape(-1, *shape),
                np.bincount(output, missing[stumps], n_outputs).reshape(shape),
                levels,
                unseen,
                dict(zip(codes, by_code.reshape(-1, *shape), strict=True)),
            )
        )
    intercept = start + np.bincount(table.output, means, n_outputs)
    return StepModel(intercept.reshape(shape), features, tuple(functions), n_features)


def _add_up(
    thresholds: np.ndarray, output: np.ndarray, left: np.ndarray, right: np.ndarray, n_outputs: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return distinct thresholds, and the scores of the intervals around them."""
    edges = np.unique(np.append(thresholds, -np.inf))
    places, size = edges.searchsorted(thresholds), len(edges) * n_outputs
    jumps = np.bincount(places * n_outputs + output, right - left, size).reshape(-1, n_outputs)
    # Sums run outwards from the smallest score, so that a huge one at an end blurs no other.
    rough = np.bincount(output, left, n_outputs) + jumps.cumsum(axis=0)
    anchor = np.abs(rough).max(axis=1).argmin()
    jumps[:anchor] = -jumps[1 : anchor + 1]
    jumps[anchor] = np.bincount(output, np.where(places <= anchor, right, left), n_outputs)
    downwards, upwards = jumps[anchor::-1].cumsum(axis=0), jumps[anchor:].cumsum(axis=0)
    return edges[1:], np.concatenate([downwards[:0:-1], upwards])
