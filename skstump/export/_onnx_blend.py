"""A blend's raw scores in ONNX: one tree ensemble for each member, and arithmetic around them."""

from typing import Any

import numpy as np

from skstump._input import Schema
from skstump._model.model import Blend, ObliqueForest
from skstump._model.sums import FARTHEST, LARGEST_SUM, Combinations
from skstump.export._onnx_graph import Graph
from skstump.export._onnx_inputs import read_columns
from skstump.export._onnx_trees import add_trees, list_attributes, mark_tested_levels
from skstump.export._step_trees import list_trees
from skstump.steps import StepModel


def add_blend(graph: Graph, blend: Blend, schema: Schema) -> str:
    """Declare the inputs, and return the raw scores, of shape (n, n_outputs)."""
    # The constant is a model too, so that the result has a row for each input row.
    offset = blend.offset if len(blend.offset) > 1 else blend.offset[0]
    models = [StepModel(offset, np.zeros(0, np.int64), (), len(schema.columns)), *blend.models]
    ensembles = [_list_ensemble(model) for model in models]
    tested = mark_tested_levels(ensembles[0][0], schema)
    for model, (trees, _) in zip(models, ensembles, strict=True):
        summed = model.combinations.columns if isinstance(model, ObliqueForest) else ()
        for j, marks in mark_tested_levels(trees, schema).items():
            tested[j] |= marks | (j in summed)  # a sum may read an ordered column
    X, terms = read_columns(graph, schema, tested), []
    for factor, model, ensemble in zip([1.0, *blend.factors], models, ensembles, strict=True):
        terms.append(graph.add("Mul", _add_model(graph, X, model, *ensemble), factor))
    return graph.add("Add", graph.add("Mul", graph.add("Sum", *terms), blend.unit), blend.origin)


def _list_ensemble(model: StepModel | ObliqueForest) -> tuple[dict[str, Any], int]:
    """Return the attributes of the model's trees, and what their sum is divided by."""
    if isinstance(model, StepModel):
        return list_attributes(list_trees(model), 1), 1
    trees = model.forest.trees
    return list_attributes(trees, len(trees)), len(trees)


def _add_model(
    graph: Graph, X: str, model: StepModel | ObliqueForest, trees: dict[str, Any], divisor: int
) -> str:
    if isinstance(model, StepModel):
        return add_trees(graph, X, model.n_features, trees, divisor)
    if sums := model.combinations:
        X = graph.add("Concat", X, _add_sums(graph, X, sums), axis=1)
    means = add_trees(graph, X, model.n_features + len(sums), trees, divisor)
    if not model.smoothing:
        return means
    logs = graph.add("Log", graph.add("Add", means, model.smoothing))
    if model.forest.n_outputs:
        return logs
    return graph.add("Sub", logs, graph.add("Log", graph.add("Sub", 1 + model.smoothing, means)))


def _add_sums(graph: Graph, X: str, sums: Combinations) -> str:
    values = graph.add("Gather", X, sums.columns, axis=1)
    values = graph.add("Div", graph.add("Sub", values, sums.centres), sums.scales)
    values = graph.add("Where", graph.add("IsNaN", values), 0.0, values)
    coefficients = sums.coefficients.T.astype(np.float64)
    totals = graph.add("MatMul", graph.clip(values, -FARTHEST, FARTHEST), coefficients)
    return graph.clip(graph.add("Round", totals), -LARGEST_SUM, LARGEST_SUM)
