"""A model's contributions as a `shap.Explanation`, with the names and values that plots show."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from skstump._estimators.base import Estimator
from skstump._estimators.wrappers import unwrap
from skstump._input import Schema
from skstump._input.schema import learn_schema
from skstump._input.tables import open_table
from skstump._input.words import Words
from skstump._model import Model
from skstump._model.names import column_names
from skstump._optional import import_optional
from skstump.extractors import LinearCombinations
from skstump.extractors.source import extract
from skstump.inspection._text import TEXT_LENGTH, escape, shorten, write_value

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
        days. Free text is shown shortened, and placed by the score of its words if it has one. For
        more than two classes, choose one to plot with `explanation[:, :, k]`.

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
    values, fitted, owner = model.contributions(X), model.fitted_, type(model).__name__
    if fitted.schema is None:
        names, data = _read_features(fitted, X, owner)
        shown = None
    else:
        names = list(column_names(fitted.schema))
        data, shown = _read_table(fitted.schema, X, owner)
    outputs, classes = None, fitted.link.classes
    if values.ndim == 3:
        outputs = [str(label) for label in (range(values.shape[2]) if classes is None else classes)]
    return shap.Explanation(
        values,
        base_values=np.full((len(values), *values.shape[2:]), fitted.intercept),
        data=data,
        display_data=shown,
        feature_names=[_Name(name) if name.count("$") > 1 else name for name in names],
        output_names=outputs,
    )


def _read_features(model: Model, X: Any, owner: str) -> tuple[list[str], np.ndarray]:
    """Return the names and values of what a model with an extractor gives credit to."""
    extractor, features = model.extractor, model.used_features
    if model.forest and isinstance(extractor, LinearCombinations):
        columns = learn_schema(open_table(X), "from_dtype")[1]
        return extractor.names_.tolist(), np.array(columns, np.float64)
    assert features is not None
    return list(map(extractor.describe, features)), extract(model.read(X, owner), features)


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
            labels = [*(_as_text(escape(shorten(str(x), TEXT_LENGTH))) for x in levels), "missing"]
            shown[:, j] = np.array(labels, object)[cells.values]
            if column.kind == "category":
                matrix[:, j] = cells.spread(np.argsort(np.argsort(np.array(levels, object))))
        elif column.kind in ("date", "duration"):
            times = [_Time(seconds, column.kind) for seconds in matrix[:, j].tolist()]
            shown[:, j], matrix[:, j] = np.fromiter(times, object), times
    for each in schema.derived:
        if isinstance(each, Words) and each.words and len(each.parts) == 1:
            matrix[:, each.column] = matrix[:, schema.places_of(each)[0]]
    return matrix[:, : len(schema.columns)], shown[:, : len(schema.columns)]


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


class _Name(str):
    """A name with dollar signs. It is escaped for matplotlib, yet equal to the column's own."""

    own: str

    def __new__(cls, own: str) -> Self:
        name = super().__new__(cls, _as_text(own))
        name.own = own
        return name

    def __reduce__(self) -> tuple:
        return _Name, (self.own,)

    def __eq__(self, other: object) -> bool:
        return self.own == other

    def __ne__(self, other: object) -> bool:
        return self.own != other

    def __hash__(self) -> int:
        return hash(self.own)


def _as_text(text: str) -> str:
    """Keep matplotlib from reading what lies between two dollar signs as a formula."""
    return text.replace("$", r"\$")
