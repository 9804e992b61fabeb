"""Whether a forest needs a column, found by growing it again without."""

from typing import Any

import numpy as np
import scipy
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Bunch

from skstump._estimators.forest.base import FittedForest
from skstump._input import Schema
from skstump._input.names import find_columns
from skstump._input.parameters import count_features
from skstump._model.votes import unit_of
from skstump.inspection.out_of_bag import _SHARED_ERROR, _read_again


def oob_drop_importance(forest: FittedForest, X: Any, y: Any, *, features: Any = None) -> Bunch:
    """Measure how much worse a forest is when it is grown again without a column.

    Unlike a permutation, this asks whether a column is needed: one that only repeats what others
    say scores about zero. So do both of two copies, unless they are dropped together. The error is
    the out-of-bag mean squared error, or for classes the Brier score. Every forest draws the same
    rows, so each row's errors are compared in pairs.

    On a noisy target even a column of noise lowers the error a little, since the trees differ more.
    So a p-value is the larger of two: against the forest without the column, and against one that
    is grown with the column shuffled. That makes one or two fits for each entry, and one more.

    Parameters
    ----------
    forest : one of skstump's forests
        Fitted, with rows left out of its trees, and without a feature extractor. A survival
        forest is tested as a regression forest of each row's events less those expected.
    X, y
        The training data. Any other is refused.
    features : list, optional
        Names or indices of columns, or lists of them to drop together. By default, each column of
        X. What is derived from a date or a text goes with it.

    Returns
    -------
    Bunch
        For each entry of `features`: `importances_mean`, the rise in error; `importances_std`, its
        standard error, for which the rows of a group count as one; and `p_values`, the chance of
        such a rise if the column does not help. They are not corrected for testing many columns.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skstump import BreimanForestRegressor
    >>> from skstump.inspection import oob_drop_importance
    >>> X, y = make_friedman1(500, random_state=0)
    >>> forest = BreimanForestRegressor(100).fit(X, y)
    >>> oob_drop_importance(forest, X, y, features=[3, [0, 1], 9]).p_values < 0.05
    array([ True,  True, False])
    """
    forest, rows, y, weights = _read_again(forest, X, y)
    schema, groups = forest.fitted_.schema, forest.history_.runs[0].groups
    if schema is None:
        raise ValueError("A forest with a feature_extractor has no columns to drop.")
    dropped = _read_features(features, schema)
    groups = np.arange(len(y)) if groups is None else groups
    classes = forest.fitted_.link.classes
    # Errors are measured in this unit, so that no square overflows.
    unit = unit_of(y) if classes is None else 1.0

    def errors_of(table: Any, places: np.ndarray) -> np.ndarray:
        again = _copy_for(forest, schema, places)
        again.fit(table, y if classes is None else classes[y], weights, groups)
        if classes is None:
            return (((again.oob_prediction_ - y) / unit).reshape(len(y), -1) ** 2).mean(axis=1)
        is_true = again.classes_ == classes[y][:, None]
        return ((again.oob_decision_function_ - is_true) ** 2).sum(axis=1) / 2

    def test(columns: list[int]) -> tuple[float, float, float]:
        is_dropped = np.isin(schema.sources, columns)
        kept, gone = np.flatnonzero(~is_dropped), np.flatnonzero(is_dropped)
        table = rows[:, kept] if len(kept) else np.zeros((len(y), 1))
        mean, error, p_value = _test_rise(errors_of(table, kept) - usual, weights, groups)
        if mean > 0:  # even noise may help, by making the trees differ: so it must beat noise too
            join = sparse.hstack if sparse.issparse(rows) else np.hstack
            table = join([rows[:, kept], rows[:, gone][shuffle]])
            rises = errors_of(table, np.append(kept, gone)) - usual
            p_value = max(p_value, _test_rise(rises, weights, groups)[2])
        return mean, error, p_value

    shuffle = np.random.default_rng(forest.history_.runs[0].seed).permutation(len(y))
    usual = errors_of(rows, np.arange(len(schema.features)))
    mean, error, p_values = np.array(list(map(test, dropped))).T
    return Bunch(
        importances_mean=mean * unit**2, importances_std=error * unit**2, p_values=p_values
    )


def _read_features(features: Any, schema: Schema) -> list[list[int]]:
    def listed(value: Any) -> list:
        return list(value) if np.iterable(value) and not isinstance(value, str) else [value]

    n_columns = len(schema.columns)
    entries = list(map(listed, listed(range(n_columns) if features is None else features)))
    if not entries or not all(entries):
        raise ValueError("features, and each list in it, must name at least one column.")
    return [find_columns("features", entry, schema.names, n_columns) for entry in entries]


def _copy_for(forest: Any, schema: Schema, kept: np.ndarray) -> Any:
    """Return a forest with the same settings, for some features of rows that have been read."""
    constraints = forest.history_.constraints
    settings = {
        # As a share it could round down, and the forest would miss a candidate, not the column.
        "max_features": count_features(forest.max_features, len(schema.features)),
        "categorical_features": np.flatnonzero(schema.n_levels[kept]).tolist(),
        "monotonic_cst": constraints[kept] if constraints is not None and len(kept) else None,
        "random_state": forest.history_.runs[0].seed,
        "oob_score": True,
        "time_feature": None,
    }
    known = forest.get_params().keys()
    return clone(forest).set_params(**{key: settings[key] for key in settings.keys() & known})


def _test_rise(
    rises: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> tuple[float, float, float]:
    """Return the mean rise, its standard error and its p-value. A row never left out has NaN."""
    is_seen = ~np.isnan(rises)
    rises, shares, groups = rises[is_seen], weights[is_seen], groups[is_seen]
    if (n_groups := len(np.unique(groups))) < 2:
        raise ValueError("Fewer than two rows, or groups, were ever out of bag.")
    shares = shares / shares.sum()
    mean = float(shares @ rises)
    variance = (np.bincount(groups, shares * (rises - mean)) ** 2).sum() * n_groups / (n_groups - 1)
    error = _SHARED_ERROR * float(np.sqrt(variance))
    return mean, error, scipy.stats.t.sf(mean / error, n_groups - 1) if error else float(mean <= 0)
