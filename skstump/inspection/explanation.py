"""A model's contributions as a `shap.Explanation`, with the names and values that plots show."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from skstump._estimators.base import Estimator
from skstump._estimators.forest.base import FittedForest
from skstump._estimators.wrappers import unwrap
from skstump._input import Schema
from skstump._optional import import_optional
from skstump.extractors import LinearCombinations
from skstump.extractors._numbers import read_columns
from skstump.inspection._text import column_names, write_value

_SECONDS_A_DAY = 86_400
_DAYS_A_YEAR = 365.2425


def explain(model: Any, X: Any) -> Any:
    """Explain rows in the form that shap's plots take.

    Parameters
    ----------
    model : fitted estimator
        Any of skstump's, or a search or `FrozenEstimator` around one.
    X : table or sequence of samples

    Returns
    -------
    shap.Explanation
        Its `values` are `model.contributions(X)`, and its `base_values` are `model.intercept_`. Its
        `display_data` has levels and dates as a reader knows them. Its `data`, which places and
        colours the points, is all numbers: a level's position, a date in years and a duration in
        days. For more than two classes, choose one to plot with `explanation[:, :, k]`.

    Examples
    --------
    >>> from skstump import BreimanForestRegressor
    >>> from skstump.inspection import explain
    >>> X, y = [["owned"], ["rented"]] * 10, [2, 8] * 10
    >>> explanation = explain(BreimanForestRegressor(3, bootstrap=False).fit(X, y), [["rented"]])
    >>> explanation.display_data[0, 0], explanation.values[0], explanation.base_values
    ('rented', array([3.]), array([5.]))
    """
    shap = import_optional("shap", "explain")
    model = unwrap(model)
    if not isinstance(model, Estimator):
        raise TypeError(f"explain takes a fitted skstump estimator; got {type(model).__name__}.")
    values = model.contributions(X)
    if model.schema_ is None:
        names, data = _read_features(model, X)
        shown = None
    else:
        names = list(column_names(model.schema_))
        data, shown = _read_table(model.schema_, X, type(model).__name__)
    outputs = None
    if values.ndim == 3:
        outputs = [str(label) for label in getattr(model, "classes_", range(values.shape[2]))]
    return shap.Explanation(
        values,
        base_values=np.full((len(values), *values.shape[2:]), model.intercept_),
        data=data,
        display_data=shown,
        # A lone dollar sign is drawn as it is, so such a name still finds its column.
        feature_names=[_as_text(name) if name.count("$") > 1 else name for name in names],
        output_names=outputs,
    )


def _read_features(model: Any, X: Any) -> tuple[list[str], np.ndarray]:
    """Return the names and values of what a model with an extractor gives credit to."""
    extractor = model.feature_extractor_
    if isinstance(model, FittedForest) and isinstance(extractor, LinearCombinations):
        return extractor.names_.tolist(), read_columns(X, "explain")[0].T
    source, features = model._read(X), model.used_features_
    values = source.columns(features, np.arange(source.n_rows))
    return [extractor.describe(feature) for feature in features], values.T


def _read_table(schema: Schema, X: Any, owner: str) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the `data`, and the `display_data` unless all columns are numbers."""
    matrix: Any = schema.read(X, owner)
    matrix = matrix.toarray() if sparse.issparse(matrix) else np.array(matrix)
    if all(column.kind in ("number", "empty") for column in schema.columns):
        return matrix, None
    table, shown = schema.open(X, owner), matrix.astype(object)
    for j, column in enumerate(schema.columns):
        if column.levels:
            # From the table, because the model need not know a rare or new level by name.
            cells = table.cells(j).coded()
            levels = cells.levels or []
            labels = [*(_as_text(str(level)) for level in levels), "missing"]
            shown[:, j] = np.array(labels, object)[cells.values]
            if column.kind == "category":
                matrix[:, j] = cells.spread(np.argsort(np.argsort(np.array(levels, object))))
        elif column.kind in ("date", "duration"):
            times = [_Time(seconds, column.kind) for seconds in matrix[:, j].tolist()]
            shown[:, j], matrix[:, j] = np.fromiter(times, object), times
    return matrix, shown


class _Time(float):
    """A date in years, or a duration in days, that prints as a reader knows it.

    shap takes only numbers and strings, and gives each string a tick of its own.
    """

    seconds: float
    kind: str

    def __new__(cls, seconds: float, kind: str) -> Self:
        days = seconds / _SECONDS_A_DAY
        time = super().__new__(cls, 1970 + days / _DAYS_A_YEAR if kind == "date" else days)
        time.seconds, time.kind = seconds, kind
        return time

    def __reduce__(self) -> tuple:
        return _Time, (self.seconds, self.kind)

    def __repr__(self) -> str:
        return "missing" if np.isnan(self.seconds) else write_value(self.seconds, self.kind)


def _as_text(text: str) -> str:
    """Keep matplotlib from reading what lies between two dollar signs as a formula."""
    return text.replace("$", r"\$")
