"""The steps of a `Pipeline` before its estimator, converted by skl2onnx into our graph."""

from typing import Any
from unittest import mock

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from skstump._estimators.wrappers import unwrap
from skstump._input.tables import open_table, take_rows
from skstump._optional import import_optional
from skstump.export._onnx_graph import OPSETS, Graph
from skstump.export._onnx_imputer import convert_imputer, shape_imputer

Steps = list[tuple[str, Any]]

#: skl2onnx 1.20 imports these, which scikit-learn 1.10 no longer has. It needs only their names.
_RETIRED = ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor")
_ROWS_TO_CHECK = 100


def split_pipeline(model: Any) -> tuple[Steps, Any]:
    """Return the steps that transform, of nested pipelines too, and the estimator after them."""
    model = unwrap(model, for_labels=True)
    if not isinstance(model, Pipeline):
        return [], model
    later, estimator = split_pipeline(model[-1])
    return [
        step for step in model.steps[:-1] if step[1] not in (None, "passthrough")
    ] + later, estimator


def add_steps(graph: Graph, steps: Steps, X: Any) -> str:
    """Declare the pipeline's inputs, and return the matrix of doubles that its estimator reads."""
    first = steps[0][1]
    names = [*getattr(first, "feature_names_in_", (f"x{j}" for j in range(first.n_features_in_)))]
    sample = None if X is None else take_rows(X, np.arange(min(X.shape[0], _ROWS_TO_CHECK)))
    columns = [np.zeros((0, 1))] * len(names) if X is None else _read_columns(sample, names)
    has_text = any(column.dtype == object for column in columns)
    by_column = has_text or isinstance(first, ColumnTransformer)
    feed = dict(zip(names, columns, strict=True)) if by_column else {"X": np.hstack(columns)}

    for last, (name, step) in enumerate(steps, 1):
        try:
            converted = _convert(Pipeline(steps[:last]), feed, sample)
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


def _read_columns(X: Any, names: list[str]) -> list[np.ndarray]:
    """Return each column as the graph takes it: doubles, or strings with "" for a missing one."""
    table, columns = open_table(X), []
    if table.shape[1] != len(names):
        raise ValueError(f"X has {table.shape[1]} columns, but the pipeline takes {len(names)}.")
    for cells in map(table.cells, range(len(names))):
        levels = cells.levels or ()
        if any(isinstance(level, str) for level in levels):
            columns.append(np.array([*levels, ""], object)[cells.values, None])
        else:
            columns.append((cells.spread(levels) if levels else 1.0 * cells.values)[:, None])
    return columns


def _convert(pipeline: Pipeline, feed: dict[str, np.ndarray], sample: Any) -> Any:
    """Convert the steps. skl2onnx ignores some settings without a word, so try the result."""
    stand_ins: dict[str, Any] = {name: type(name, (), {}) for name in _RETIRED}
    with mock.patch.multiple(linear_model, create=True, **stand_ins):
        skl2onnx = import_optional("skl2onnx", "to_onnx of a Pipeline")
    import onnx.reference

    kinds = skl2onnx.common.data_types
    types = {"O": kinds.StringTensorType, "f": kinds.DoubleTensorType}
    converted = skl2onnx.convert_sklearn(
        pipeline,
        initial_types=[(name, types[x.dtype.kind]([None, x.shape[1]])) for name, x in feed.items()],
        target_opset=OPSETS,
        custom_conversion_functions={SimpleImputer: convert_imputer},
        custom_shape_calculators={SimpleImputer: shape_imputer},
    )
    onnx.checker.check_model(converted, full_check=True)
    if sample is not None:
        inputs = dict(
            zip((each.name for each in converted.graph.input), feed.values(), strict=True)
        )
        (result,) = map(np.asarray, onnx.reference.ReferenceEvaluator(converted).run(None, inputs))
        expected = pipeline.transform(sample)
        expected = expected.toarray() if sparse.issparse(expected) else np.asarray(expected)
        if result.dtype.kind not in "OU" and not _agree(result, expected.astype(float)):
            raise ValueError("skl2onnx's version of it gives other values on X.")
    return converted


def _agree(result: np.ndarray, expected: np.ndarray) -> bool:
    """Some operators keep their constants as float32."""
    return result.shape == expected.shape and np.allclose(result, expected, 1e-6, 1e-9, True)
