"""A model's raw scores in ONNX: one tree ensemble for each term, and arithmetic around them."""

from typing import Any

import numpy as np

from skstump._input import Schema
from skstump._input.starts import Starts
from skstump._kernels.boosting.losses import MAX_EXPONENT
from skstump._model import Model, Term
from skstump._model.sums import FARTHEST, LARGEST_SUM, Combinations
from skstump.export._ensemble import as_trees
from skstump.export._onnx_calendar import add_derived
from skstump.export._onnx_graph import Graph
from skstump.export._onnx_inputs import read_columns
from skstump.export._onnx_trees import add_trees, list_attributes, mark_tested_levels
from skstump.steps import StepModel


def add_scores(graph: Graph, model: Model, schema: Schema, given: str | None) -> str:
    """Declare the inputs unless they are `given`, and return the raw scores, as (n, outputs)."""
    terms = list(model.terms)
    if model.offset is not None:  # as a term, so that the result has a row for each input row
        offset, nothing = model.offset.reshape(model.shape), np.zeros(0, np.int64)
        terms.insert(0, Term(StepModel(offset, nothing, (), len(schema.features))))
    ensembles = [as_trees(term.function) for term in terms]
    attributes = [list_attributes(*ensemble) for ensemble in ensembles]
    marks = [_mark_levels(*term, schema) for term in zip(terms, attributes, strict=True)]
    X = read_columns(
        graph, schema, {j: np.any([own[j] for own in marks], 0) for j in marks[0]}, given
    )
    X = add_derived(graph, X, schema, (j for term in terms for j in term.tested_columns()))
    parts = [
        _add_term(graph, X, term, trees, divisor)
        for term, trees, (_, divisor) in zip(terms, attributes, ensembles, strict=True)
    ]
    if model.forest or model.steps:
        scores = parts[0]
    else:
        parts = [graph.add("Mul", p, float(t.factor)) for p, t in zip(parts, terms, strict=True)]
        total = graph.add("Mul", graph.add("Sum", *parts), float(model.unit))
        scores = graph.add("Add", total, float(model.origin))
    return _add_starts(graph, X, model.starts, scores) if model.starts else scores


def _add_starts(graph: Graph, X: str, starts: Starts, scores: str) -> str:
    """A graph cannot raise an error, so a value that Python refuses gives NaN."""
    for j in starts.columns:
        values = graph.add("Gather", X, [j], axis=1)
        values = graph.add("Log", values) if j == starts.exposure else values
        is_valid = graph.add("Less", graph.add("Abs", values), np.inf)
        scores = graph.add("Add", scores, graph.add("Where", is_valid, values, np.nan))
    return scores


def _mark_levels(term: Term, trees: dict[str, Any], schema: Schema) -> dict[int, np.ndarray]:
    """Mark, in each column of levels, those that the term may tell from a level that is new."""
    tested, steps = mark_tested_levels(trees, schema), term.function
    if isinstance(steps, StepModel):  # it tests every level, but some may score as a new one does
        for j, function in steps.functions_by_column().items():
            if (
                j in tested
                and schema.columns[j].kind == "category"
                and j not in steps.pair_features
            ):
                differs = function.scores != function.unseen
                tested[j] &= differs.reshape(len(differs), -1).any(axis=1)
    summed = [j for sums in (term.derived, term.slopes) if sums for j in sums.columns]
    return {j: marks | (j in summed) for j, marks in tested.items()}


def _add_term(graph: Graph, X: str, term: Term, trees: dict[str, Any], divisor: int) -> str:
    if term.derived:
        sums = graph.add("Round", _add_sums(graph, X, term.derived))
        X = graph.add("Concat", X, graph.clip(sums, -LARGEST_SUM, LARGEST_SUM), axis=1)
    means = add_trees(graph, X, term.n_columns + len(term.derived or ()), trees, divisor)
    if term.slopes:
        means = graph.add("Add", means, _add_sums(graph, X, term.slopes))
    if term.is_logarithm:
        return graph.add("Exp", graph.add("Min", means, float(MAX_EXPONENT)))
    if not term.smoothing:
        return means
    logs = graph.add("Log", graph.add("Add", means, term.smoothing))
    if term.shape:
        return logs
    return graph.add("Sub", logs, graph.add("Log", graph.add("Sub", 1 + term.smoothing, means)))


def _add_sums(graph: Graph, X: str, sums: Combinations) -> str:
    values = graph.add("Gather", X, sums.columns, axis=1)
    values = graph.add("Div", graph.add("Sub", values, sums.centres), sums.scales)
    values = graph.add("Where", graph.add("IsNaN", values), 0.0, values)
    coefficients = sums.coefficients.T.astype(np.float64)
    return graph.add("MatMul", graph.clip(values, -FARTHEST, FARTHEST), coefficients)
