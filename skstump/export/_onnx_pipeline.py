"""The steps of a `Pipeline` before its estimator, converted by skl2onnx into our graph."""

from typing import Any
from unittest import mock

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import check_is_fitted

from skstump._estimators.wrappers import unwrap
from skstump._input.cells import Cells
from skstump._input.tables import open_table, take_rows
from skstump._optional import import_optional
from skstump.export._onnx_converters import list_converters
from skstump.export._onnx_graph import OPSETS, Graph

Steps = list[tuple[str, Any]]

#: skl2onnx 1.20 imports these, which scikit-learn 1.10 no longer has. It needs only their names.
_RETIRED = ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor")
_ROWS_TO_CHECK = 100


def split_pipeline(model: Any) -> tuple[Steps, Any]:
    """Return the steps that transform, of nested pipelines too, and the estimator after them."""
    *steps, (_, estimator) = _flatten("", model)
    return [step for step in steps if step[1] not in (None, "passthrough")], estimator


def _flatten(name: str, model: Any) -> Steps:
    model = unwrap(model, for_labels=True)
    if not isinstance(model, Pipeline):
        return [(name, model)]
    return [inner for step in model.steps for inner in _flatten(*step)]


def add_steps(graph: Graph, steps: Steps, X: Any) -> str:
    """Declare the pipeline's inputs, and return the matrix of doubles that its estimator reads."""
    names = _name_inputs(*steps[0])
    sample, columns = (None, [np.zeros((0, 1))] * len(names)) if X is None else _sample(X, names)
    has_text = any(column.dtype == object for column in columns)
    by_column = has_text or isinstance(steps[0][1], ColumnTransformer)
    feed = dict(zip(names, columns, strict=True)) if by_column else {"X": np.hstack(columns)}

    for last, (name, step) in enumerate(steps, 1):
        try:
            converted = _convert([step for _, step in steps[:last]], feed, sample)
        except ImportError:
            raise
        except Exception as error:  # skl2onnx raises errors of every kind
            hint = " If the input is not all numbers, pass some rows as X." * (X is None)
            raise ValueError(
                f"to_onnx cannot convert the step {name!r} ({type(step).__name__}).{hint} The "
                f"reason: {error}"
            ) from error

    graph.taken.update(names)
    if has_text:
        inputs = [graph.input(name, column.dtype, 1) for name, column in feed.items()]
    else:
        inputs = [matrix := graph.input("X", float, len(names))]
        if by_column:
            inputs = [graph.add("Slice", matrix, [j], [j + 1], [1]) for j in range(len(names))]
    return graph.add("Cast", graph.include(converted, inputs), to=graph.onnx.TensorProto.DOUBLE)


def _name_inputs(name: str, first: Any) -> list[str]:
    if not hasattr(first, "n_features_in_"):
        check_is_fitted(first)
        raise ValueError(
            f"to_onnx cannot convert the step {name!r} ({type(first).__name__}), since it has no "
            "n_features_in_ to tell how many columns it takes."
        )
    return [*getattr(first, "feature_names_in_", (f"x{j}" for j in range(first.n_features_in_)))]


def _sample(X: Any, names: list[str]) -> tuple[Any, list[np.ndarray]]:
    """Return the rows to check the steps on, as they were given and as the graph's columns.

    They are spread over the table, and include the first gap of each column.
    """
    table = open_table(X)
    n_rows, n_columns = table.shape
    if n_columns != len(names):
        raise ValueError(f"X has {n_columns} columns, but the pipeline takes {len(names)}.")
    if table.labels is not None and table.labels != names and set(table.labels) == set(names):
        raise ValueError(f"The columns of X must be in the order that they had in fit: {names}.")
    rows = np.unique(np.linspace(0, n_rows - 1, _ROWS_TO_CHECK).astype(int))
    if not sparse.issparse(X):  # whose columns are slow to read
        whole = (_read_column(table.cells(j)) for j in range(n_columns))
        rows = np.union1d(rows, [((each != each) | (each == "")).argmax() for each in whole])
    few = table.take(rows)
    return take_rows(X, rows), [_read_column(few.cells(j))[:, None] for j in range(n_columns)]


def _read_column(cells: Cells) -> np.ndarray:
    """Return a column as the graph takes it: doubles, or strings with "" for a missing one."""
    levels = cells.levels or ()
    if any(isinstance(level, str) for level in levels):
        return np.array([*levels, ""], object)[cells.values]
    return cells.values.astype(float) if cells.levels is None else cells.spread(levels)


def _convert(steps: list, feed: dict[str, np.ndarray], sample: Any) -> Any:
    """Convert the steps. skl2onnx ignores some settings without a word, so try the result."""
    stand_ins: dict[str, Any] = {name: type(name, (), {}) for name in _RETIRED}
    with mock.patch.multiple(linear_model, create=True, **stand_ins):
        skl2onnx = import_optional("skl2onnx", "to_onnx of a Pipeline")
    import onnx.reference

    pipeline, kinds = make_pipeline(*steps), skl2onnx.common.data_types
    types = {"O": kinds.StringTensorType, "f": kinds.DoubleTensorType}
    converted = skl2onnx.convert_sklearn(
        pipeline,
        initial_types=[(name, types[x.dtype.kind]([None, x.shape[1]])) for name, x in feed.items()],
        target_opset=OPSETS,
        **list_converters(),
    )
    onnx.checker.check_model(converted, full_check=True)
    if sample is not None:
        expected = pipeline.transform(sample)
        inputs = dict(
            zip((each.name for each in converted.graph.input), feed.values(), strict=True)
        )
        (result,) = map(np.asarray, onnx.reference.ReferenceEvaluator(converted).run(None, inputs))
        expected = expected.toarray() if sparse.issparse(expected) else np.asarray(expected)
        if result.dtype.kind not in "OU" and not _agree(result, expected.astype(float)):
            raise ValueError("skl2onnx's version of it gives other values on X.")
    return converted


def _agree(result: np.ndarray, expected: np.ndarray) -> bool:
    """Allow for float32, in X or in an operator's constants, as a share of each column's size."""
    sizes = np.abs(expected).max(axis=0, initial=1e-5, where=np.isfinite(expected))
    return result.shape == expected.shape and np.allclose(result, expected, 0, 1e-4 * sizes, True)
