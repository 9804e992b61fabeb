"""One tree of a forest as indented text."""

from dataclasses import replace
from typing import Any

import numpy as np

from skstump._estimators.wrappers import find_model, unwrap
from skstump._input.columns import NUMBER, Column
from skstump._input.parameters import check_integer
from skstump.inspection._text import TEXT_LENGTH, shorten, write_sides
from skstump.trees import Forest, Tree

_MOST_CLASSES = 5  # named in one line


def tree_to_text(forest: Any, tree: int = 0, max_depth: int | None = 3) -> str:
    """Write out one tree, with the names of its columns, its levels and its dates.

    Each branch ends in its mean prediction and its training weight. Thresholds are not rounded.

    Parameters
    ----------
    forest : fitted forest estimator, or Forest
    tree : int, default=0
        Its position in `forest_.trees`.
    max_depth : int or None, default=3
        The most splits to follow from the root. None follows all.

    Returns
    -------
    str

    Examples
    --------
    >>> from skstump import BreimanForestRegressor
    >>> from skstump.inspection import tree_to_text
    >>> forest = BreimanForestRegressor(1, bootstrap=False).fit([[0], [1]] * 10, [2, 8] * 10)
    >>> print(tree_to_text(forest))
    |-- x0 < 0.5 or missing: 2 (weight 10)
    |-- x0 >= 0.5: 8 (weight 10)
    """
    given = unwrap(forest)
    if (model := find_model(given)) is None or (forest := model.forest) is None:
        raise TypeError(f"tree_to_text takes a fitted skstump forest; got {type(given).__name__}.")
    chosen = forest.trees[check_integer("tree", tree, 0, len(forest.trees) - 1)]
    max_depth = check_integer("max_depth", max_depth, 0, also=[None])
    names = () if forest.schema is None else forest.schema.feature_names
    n_splits, classes = len(chosen.left), model.link.classes
    means, weights, n_leaves = _summarise_nodes(chosen)

    lines, pending = [], [(0, 0, "all rows")]
    while pending:
        node, depth, condition = pending.pop()
        line = "|   " * (depth - 1) + f"|-- {condition}"
        if node >= n_splits or depth == max_depth:
            more = f", {n_leaves[node]} leaves" if node < n_splits else ""
            mean = _write_mean(means[node], classes)
            lines.append(f"{line}: {mean} (weight {weights[node]:.6g}{more})")
            continue
        if depth:
            lines.append(line)
        left, right = _write_conditions(forest, names, chosen, node)
        pending += [(chosen.right[node], depth + 1, right), (chosen.left[node], depth + 1, left)]
    return "\n".join(lines)


def _summarise_nodes(tree: Tree) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean leaf, the weight and the number of leaves under each split and leaf."""
    n = len(tree.left)
    means = np.concatenate([tree.leaves[1:], tree.leaves])
    weights, n_leaves = np.append(np.zeros(n), tree.leaf_weights), np.ones(2 * n + 1, np.int64)
    for split in tree.top_down()[::-1]:
        left, right = tree.left[split], tree.right[split]
        weights[split] = weights[left] + weights[right]
        n_leaves[split] = n_leaves[left] + n_leaves[right]
        share = weights[left] / weights[split] if weights[split] else 0.5
        means[split] = share * means[left] + (1 - share) * means[right]
    return means, weights, n_leaves


def _write_mean(mean: np.ndarray, classes: np.ndarray | None) -> str:
    if classes is None:
        return ", ".join(f"{value:.6g}" for value in np.ravel(mean))
    shares, labels = mean if mean.ndim else np.array([1 - mean, mean]), classes.tolist()
    likely = [k for k in np.argsort(-shares, kind="stable") if shares[k] > 0]
    parts = [f"P({labels[k]!r}) = {shares[k]:.3g}" for k in likely[:_MOST_CLASSES]]
    return ", ".join(parts + ["..."] * (len(likely) > _MOST_CLASSES))


def _write_conditions(forest: Forest, names: tuple, tree: Tree, split: int) -> tuple[str, str]:
    """Return what sends a row left at a split, and what sends it right."""
    feature, schema = tree.feature[split], forest.schema
    if schema is None:
        name, column = forest.feature_extractor.describe(feature), NUMBER
    else:
        j = int(feature.item())
        name, column = names[j], schema.features[j]
        if any(j == each.column for each in schema.derived):  # the levels of free text
            column = replace(column, levels=tuple(shorten(x, TEXT_LENGTH) for x in column.levels))
    name = name if name.isprintable() else repr(name)  # a line break would forge a branch
    missing_left, threshold = bool(tree.missing_left[split]), float(tree.threshold[split])
    if split in tree.levels:
        listed, rest = _write_levels(column, tree.levels[split].tolist())
        left, right = (rest, listed) if missing_left else (listed, rest)
    elif threshold == -np.inf and missing_left:
        return f"{name} is missing", f"{name} is not missing"
    elif column.kind == "ordered":
        is_left = np.arange(len(column.levels)) < threshold
        levels = np.array(column.levels, object)
        left, right = _write_set("in", levels[is_left]), _write_set("in", levels[~is_left])
    else:
        left, right = write_sides(threshold, column.kind if np.isfinite(threshold) else "number")
    if missing_left:
        return f"{name} {left} or missing", f"{name} {right}"
    return f"{name} {left}", f"{name} {right} or missing"


def _write_levels(column: Column, codes: list[int]) -> tuple[str, str]:
    """Describe the listed codes of a category, and the rest."""
    levels = column.levels
    if not levels:  # a tree built by hand
        return _write_set("in", codes), _write_set("not in", codes)
    if len(levels) not in codes:
        named = [levels[code] for code in codes]
        return _write_set("in", named), _write_set("not in", named)
    # Levels that have no name are listed, so name those that are not.
    named = [levels[code] for code in sorted(set(range(len(levels))) - set(codes))]
    return _write_set("not in", named), _write_set("in", named)


def _write_set(relation: str, levels: Any) -> str:
    return f"{relation} {{{', '.join(map(repr, levels))}}}"
