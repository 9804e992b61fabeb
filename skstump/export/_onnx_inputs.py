"""The inputs of an ONNX graph, and their reading as the numbers that trees test."""

import itertools
from collections.abc import Mapping

import numpy as np

from skstump._input import Column, Schema
from skstump._input.names import label
from skstump._model.names import column_names
from skstump.export._onnx_graph import ML, Graph

#: A missing value is passed as the first of these that is not itself a level.
_MISSING_MARKS: dict[type, tuple] = {
    object: ("", "<missing>"),
    np.int64: (-(2**63), 2**63 - 1),
    float: (np.nan,),
}


def _input_type(column: Column) -> type:
    return object if column.has_text_levels else np.int64 if column.has_long_integers else float


def read_columns(
    graph: Graph, schema: Schema, tested: Mapping[int, np.ndarray], given: str | None
) -> str:
    """Declare the inputs, and return them as one matrix, with levels as their positions.

    Of each column's levels, the graph names only those that `tested` marks. A pipeline's steps
    have `given` a matrix of doubles in place of the inputs.
    """
    columns = schema.columns
    if any(_input_type(column) is not float for column in columns):
        names = column_names(schema)
        if given:
            raise ValueError(
                "to_onnx needs the steps of a Pipeline to hand its estimator only numbers. Encode "
                "the text in a step, or pass the estimator the table as it is."
            )
        if "" in names:
            raise ValueError("An ONNX input needs a name, and one column's is empty.")
        parts = [graph.input(n, _input_type(c), 1) for n, c in zip(names, columns, strict=True)]
        starts = list(range(len(columns)))
    else:
        X = given or graph.input("X", float, len(columns))
        coded = [j for j, column in enumerate(columns) if column.levels]
        if not coded:
            return X
        # Each column of levels is a slice of its own.
        bounds = sorted({0, len(columns), *coded, *(j + 1 for j in coded)})
        starts = bounds[:-1]
        parts = [graph.add("Slice", X, [a], [b], [1]) for a, b in itertools.pairwise(bounds)]
    for i, j in enumerate(starts):
        if columns[j].levels:
            parts[i] = _look_up(graph, parts[i], columns[j], tested[j], label(schema.names, j))
    return graph.add("Concat", *parts, axis=1)


def _look_up(graph: Graph, values: str, column: Column, tested: np.ndarray, name: str) -> str:
    kind = _input_type(column)
    codes = {level: code for level, code in column.codes.items() if tested[int(code)]}
    if kind is np.int64 and not all(
        level % 1 == 0 and -(2**63) <= level < 2**63 for level in codes
    ):
        raise ValueError(f"The levels of column {name} fit neither a double nor an int64.")
    for mark in _MISSING_MARKS[kind]:
        if mark not in column.codes:
            codes[mark] = np.nan
            break
    positions = graph.add(
        "LabelEncoder",
        values,
        domain=ML,
        keys_tensor=np.array(list(codes), object).astype(kind),
        values_tensor=np.arange(len(codes)),
        default_tensor=np.array([-1]),
    )
    found = graph.add("Gather", [*codes.values(), column.other_code], positions)
    return graph.add("Where", graph.add("IsNaN", values), values, found) if kind is float else found
