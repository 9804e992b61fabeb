"""The slow, obvious version of what a tree must be."""

import numpy as np
import pytest


def gain(targets, mass, left):
    """The decrease in weighted squared error."""
    means = [np.average(targets[side], 0, mass[side]) for side in (left, ~left)]
    return mass[left].sum() * mass[~left].sum() / mass.sum() * ((means[0] - means[1]) ** 2).sum()


def best_gain(x, targets, mass, counts, min_leaf, min_mass, direction):
    """The best gain over every cut and both sides for missing values; -1 if none is allowed."""
    missing, values = np.isnan(x), np.unique(x[~np.isnan(x)])
    below = x < values[1:, None]
    left = np.vstack([missing, below, below | missing])
    allowed = np.ones(len(left), bool)
    for side in (left, ~left):
        allowed &= (side @ counts >= min_leaf) & (side @ mass >= min_mass)
    with np.errstate(invalid="ignore"):
        means = [(side * mass) @ targets / (side @ mass)[:, None] for side in (left, ~left)]
    allowed[1:] &= (direction * (means[1] - means[0])[1:, 0]) >= 0
    gains = (left @ mass) * (~left @ mass) / mass.sum() * ((means[0] - means[1]) ** 2).sum(axis=1)
    return gains[allowed].max(initial=-1)


def goes_left(tree, split, x):
    if split in tree.levels:
        return np.isin(x, tree.levels[split]) != tree.missing_left[split]
    return np.where(np.isnan(x), tree.missing_left[split], x < tree.threshold[split])


def column_of(tree, split):
    return int(np.ravel(tree.feature[split])[0])


def rows_by_node(tree, X, rows):
    """Yield (node, its rows) for every split and leaf."""
    pending = [(0, rows)]
    while pending:
        node, rows = pending.pop()
        yield node, rows
        if node < len(tree.left):
            left = goes_left(tree, node, X[rows, column_of(tree, node)])
            pending += [(tree.left[node], rows[left]), (tree.right[node], rows[~left])]


def apply_tree(tree, X):
    leaves = np.empty(len(X), int)
    for node, rows in rows_by_node(tree, X, np.arange(len(X))):
        leaves[rows] = node - len(tree.left)  # a leaf comes after the splits above it
    return leaves


def predict_trees(forest, X):
    """Each tree's prediction, as (trees, rows, ...)."""
    return np.array([tree.leaves[apply_tree(tree, X)] for tree in forest.trees])


def as_targets(model, y):
    if not hasattr(model, "classes_"):
        return np.reshape(y, (len(y), -1)).astype(float)
    one_hot = (np.asarray(y)[:, None] == model.classes_).astype(float)
    return one_hot[:, 1:] if len(model.classes_) == 2 else one_hot


def output_scales(y, weights):
    return 1 / np.sqrt(np.cov(y.T, aweights=weights, ddof=0).diagonal()) if np.ndim(y) == 2 else 1


def check_exact(model, X, y, weights=None):
    """Check every node of a forest that was grown with max_features=None."""
    targets = as_targets(model, y)
    scales = output_scales(y, weights)
    directions = np.zeros(X.shape[1]) if model.monotonic_cst is None else model.monotonic_cst
    for tree, drawn in zip(model.forest_.trees, model.estimators_samples_, strict=True):
        counts = np.bincount(drawn, minlength=len(X))
        mass = counts * (1.0 if weights is None else weights)
        limits = model.min_samples_leaf, model.min_weight_fraction_leaf * mass.sum() * (1 - 1e-13)
        for node, rows in rows_by_node(tree, X, np.flatnonzero(counts)):
            centred = (targets[rows] - targets[rows[0]]) * scales
            best = max(
                best_gain(X[rows, j], centred, mass[rows], counts[rows], *limits, directions[j])
                for j in range(X.shape[1])
            )
            rounding = 1e-20 * (mass[rows] @ centred**2).sum()
            if node >= len(tree.left):
                assert best <= (rounding if np.any(directions) else -1) or not centred.any()
                assert counts[rows].sum() >= limits[0] or node == 0
                assert mass[rows].sum() >= limits[1]
                if not np.any(directions):
                    mean = np.average(targets[rows], 0, mass[rows])
                    leaf = np.ravel(tree.leaves[node - len(tree.left)])
                    assert leaf == pytest.approx(
                        mean, rel=1e-12, abs=1e-13 * np.abs(centred / scales).max()
                    )
                continue
            x = X[rows, column_of(tree, node)]
            left = goes_left(tree, node, x)
            assert gain(centred, mass[rows], left) == pytest.approx(best, rel=1e-6, abs=rounding)
            check_threshold(tree, node, x, left, mass[rows])


def threshold_between(a, b):
    """The midpoint, or the least number that is the same float32."""
    a, b = float(a), float(b)
    middle, quarter = a / 2 + b / 2, b / 4 - a / 4
    with np.errstate(all="ignore"):
        rounded = np.float32(middle)
        threshold = float(rounded) / 2 + float(np.nextafter(rounded, np.float32(-np.inf))) / 2
    if not (2.0**-126 < abs(rounded) < np.inf and abs(threshold - middle) < quarter):
        threshold = middle - quarter * 2.0**-30
    if abs(middle) < 2**53 and (64 * middle).is_integer():
        threshold = middle
    return threshold if a < threshold <= b else b


def check_threshold(tree, split, x, left, mass):
    present = ~np.isnan(x)
    if not (left & present).any():
        assert tree.threshold[split] == -np.inf
        return
    a, b = float(x[left & present].max()), float(x[~left & present].min())
    assert tree.threshold[split] == threshold_between(a, b)
    if present.all() and not np.isclose(mass[left].sum(), mass[~left].sum()):
        assert tree.missing_left[split] == (mass[left].sum() > mass[~left].sum())
