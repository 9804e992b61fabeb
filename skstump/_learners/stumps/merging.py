"""Merge a long table of stumps into a short one with the same sum.

The folds of an "auto" fit repeat the same few cuts, up to a million times. Rounds are put in spans,
and the stumps of a span that share a cut become one, in its last round. Divisions of levels seldom
repeat, so each is first taken apart: a stump for each level on the left, and one for the rest.
"""

from dataclasses import fields

import numpy as np

from skstump._input import TrainingSet
from skstump._input.matrices import column_reader
from skstump.steps import StepModel
from skstump.stumps import StumpTable

#: A table is kept to about a megabyte. A listed level takes a twelfth of a stump's room.
MOST_STUMPS, _LEVELS_A_STUMP = 10_000, 12
#: Where cuts are thinned, they leave room for so many spans, but a feature keeps so many of them.
_THIN_SPANS, _FEWEST_CUTS = 8, 16


def merge_stumps(table: StumpTable, model: StepModel, training: TrainingSet) -> StumpTable:
    """Return a table of about `MOST_STUMPS` at most, given the model that it is part of.

    If there are more different cuts than that, neighbours become one. If there are still too many,
    only those with the largest steps are listed.
    """
    if len(table) + len(table.left_levels) / _LEVELS_A_STUMP <= MOST_STUMPS:
        return table
    # The parts are each stump without its levels, and then each of those levels alone.
    n_stumps = len(table)
    owners = np.repeat(np.arange(n_stumps), table.n_left_levels)
    starts, shares = _share_levels(
        np.unique(table.feature[table.n_left_levels > 0]), model, training
    )
    levels = starts[table.feature[owners]] + table.left_levels
    rests = table.left_share - np.bincount(owners, shares[levels], n_stumps)
    sources, n_outputs = np.append(np.arange(n_stumps), owners), np.size(model.intercept)

    def number_kinds(places: np.ndarray) -> np.ndarray:
        """Give one number to the parts that can be added up, given where each stump cuts."""
        places, ranks = np.unique(places, return_inverse=True)
        cuts = (2 * table.feature + table.missing_left) * len(places) + ranks
        cuts = len(shares) + np.unique(cuts, return_inverse=True)[1]
        kinds = np.append(cuts, levels) * n_outputs + table.output[sources]
        return (np.bincount(kinds).astype(bool).cumsum() - 1)[kinds]

    kinds = number_kinds(table.threshold)
    if kinds.max() >= MOST_STUMPS:
        n_cuts = MOST_STUMPS // (_THIN_SPANS * len(model.features) * n_outputs)
        kinds = number_kinds(np.rint(rests * max(n_cuts, _FEWEST_CUTS)))
    n_kinds = kinds.max() + 1
    last_rounds, cells = _choose_spans(table.round[sources], kinds)
    left = np.bincount(
        cells, np.append(table.left_value, (table.left_value - table.right_value)[owners])
    )
    right, gain = (
        np.bincount(cells[:n_stumps], values, len(left))
        for values in (table.right_value, table.gain)
    )
    kept = np.flatnonzero(np.bincount(cells))
    kept = np.sort(kept[np.argsort(-np.abs(left - right)[kept], kind="stable")[:MOST_STUMPS]])

    first_parts = np.full(n_kinds, len(kinds))
    np.minimum.at(first_parts, kinds, np.arange(len(kinds)))
    parts = first_parts[kept % n_kinds]
    is_level, names = parts >= n_stumps, [field.name for field in fields(table)]
    like = {name: getattr(table, name)[sources[parts]] for name in names if name != "left_levels"}
    merged = {
        "round": last_rounds[kept // n_kinds],
        # Beside a special value no number goes left. A category's threshold stays NaN.
        "threshold": np.minimum(like["threshold"], np.where(is_level, -np.inf, np.inf)),
        "missing_left": like["missing_left"] & ~is_level,
        "left_value": left[kept],
        "right_value": right[kept],
        "left_share": np.append(rests, shares[levels])[parts],
        "gain": gain[kept],
        "n_left_levels": is_level,
        "left_levels": table.left_levels[parts[is_level] - n_stumps],
    }
    return StumpTable(**like | merged)


def _choose_spans(rounds: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the last round of each span, and each part's cell in a table of spans by kinds.

    There are as many spans as fit. They grow, since the early rounds change the model most.
    """
    n_kinds, n_rounds = kinds.max() + 1, rounds.max() + 1
    # The last span holds most kinds, but the early ones hold few.
    n_spans = 4 * (MOST_STUMPS // n_kinds) + 1
    while True:
        ends = np.geomspace(n_rounds, 1, min(n_spans, n_rounds))
        last_rounds = np.unique(ends.round().astype(np.int64)) - 1
        cells = last_rounds.searchsorted(np.arange(n_rounds))[rounds] * n_kinds + kinds
        if n_spans == 1 or np.count_nonzero(np.bincount(cells)) <= MOST_STUMPS:
            return last_rounds, cells
        n_spans = 2 * n_spans // 3


def _share_levels(
    features: np.ndarray, model: StepModel, training: TrainingSet
) -> tuple[np.ndarray, np.ndarray]:
    """Return where each feature's levels or special values start, and their shares of the rows."""
    sizes, shares = np.zeros(model.n_features, np.int64), [np.empty(0)]
    functions = model.functions_by_column()
    read = column_reader(training.X if len(features) else np.empty((0, 0)))
    for feature in features.tolist():
        function = functions[feature]
        counts = function.count(read(feature), training.weights)
        first = len(function.scores) if function.special else 0
        shares.append(counts[first:] / counts.sum())
        sizes[feature] = len(shares[-1])
    return sizes.cumsum() - sizes, np.concatenate(shares)
