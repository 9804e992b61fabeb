"""A model as an ONNX graph: columns in, a `TreeEnsemble` of doubles, and predictions out."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from skstump._estimators.blend.base import BlendedForest
from skstump._estimators.blend.classifier import WIDEST_GAP
from skstump._estimators.booster.base import StumpBooster
from skstump._estimators.wrappers import unwrap
from skstump._input import Schema
from skstump.export._ensemble import Ensemble, open_ensemble, refuse_quantiles
from skstump.export._onnx_blend import add_blend
from skstump.export._onnx_graph import Graph
from skstump.export._onnx_inputs import read_columns
from skstump.export._onnx_trees import add_trees, list_attributes, mark_tested_levels
from skstump.steps import StepModel


def to_onnx(model: Any) -> Any:
    """Convert a model to ONNX. It needs `ai.onnx.ml` opset 5, which onnxruntime has from 1.21.

    The input is `X`, doubles of shape (n, n_features), with NaN for missing values and dates as
    seconds since 1970. If a column's levels are strings, or integers too long for a double, each
    column is instead an input of its own, of shape (n, 1), under its name. Levels go in by value,
    with `""` for a missing string and -2**63 for a missing integer.

    A regressor's output is `prediction`. A classifier's are `label` and `probabilities`.

    Parameters
    ----------
    model : fitted estimator or Forest
        Without a feature extractor, or a loss with a link of its own.

    Returns
    -------
    onnx.ModelProto

    Examples
    --------
    >>> from skstump import BreimanForestClassifier
    >>> from skstump.export import to_onnx
    >>> exported = to_onnx(BreimanForestClassifier(3).fit([[0], [1]], ["no", "yes"]))
    >>> [output.name for output in exported.graph.output]
    ['label', 'probabilities']
    """
    model = unwrap(model)
    shape: tuple[int, ...] = ()
    if isinstance(model, BlendedForest):
        refuse_quantiles(model, "to_onnx")
        assert model.schema_ is not None
        graph = Graph(model.schema_.names)
        scores = add_blend(graph, model.blend_, model.schema_)
    else:
        ensemble = open_ensemble(model, "to_onnx")
        graph, shape = Graph(ensemble.schema.names), ensemble.trees[0].leaves.shape[1:]
        scores = _add_ensemble(graph, model, ensemble)
    if isinstance(model, ClassifierMixin):
        _classify(graph, model, scores)
    else:
        _regress(graph, model, scores, shape)
    return graph.model


def _add_ensemble(graph: Graph, model: Any, ensemble: Ensemble) -> str:
    """Declare the inputs, and return a forest's mean or a booster's raw scores."""
    trees = list_attributes(ensemble.trees, ensemble.divisor)
    tested = mark_tested_levels(trees, ensemble.schema)
    if isinstance(model, StumpBooster):
        _unmark_plain_levels(tested, model.model_, ensemble.schema)
    X = read_columns(graph, ensemble.schema, tested)
    return add_trees(graph, X, len(ensemble.schema.columns), trees, ensemble.divisor)


def _unmark_plain_levels(tested: dict[int, np.ndarray], steps: StepModel, schema: Schema) -> None:
    """A step function tests every level, but some may score as an unseen one does."""
    for j, function in steps.functions_by_column().items():
        if schema.columns[j].kind == "category" and j not in steps.pair_features:
            differs = function.scores != function.unseen
            tested[j] &= differs.reshape(len(differs), -1).any(axis=1)


def _link(model: StumpBooster, *known: str) -> str:
    """Return the link of the model's loss, which must be one of these."""
    if (link := model.loss_.link) in known:
        return link
    name = type(model.loss_).__name__
    raise ValueError(f"to_onnx cannot export {name}.inverse_link, because that is Python code.")


def _regress(graph: Graph, model: Any, scores: str, shape: tuple[int, ...]) -> None:
    if isinstance(model, StumpBooster) and _link(model, "identity", "log") == "log":
        scores = graph.add("Exp", graph.add("Min", scores, np.log(np.finfo(float).max)))
    if hasattr(model, "target_range_"):
        scores = graph.clip(scores, *model.target_range_)
    graph.output("prediction", graph.add("Reshape", scores, [-1, *shape]), np.float64, *shape)


def _classify(graph: Graph, model: Any, scores: str) -> None:
    classes, n_classes = model.classes_, len(model.classes_)
    if classes.dtype.kind not in "biuf":
        classes = np.array([str(label) for label in classes], object)
    if n_classes == 1:
        scores = shares = graph.add("Add", graph.add("Mul", scores, 0.0), 1.0)
    elif isinstance(model, BlendedForest):
        scores = graph.add("Mul", scores, [0.0, 1.0]) if n_classes == 2 else scores
        floor = graph.add("Sub", graph.add("ReduceMax", scores, [1]), WIDEST_GAP)
        shares = graph.add("Softmax", graph.add("Max", scores, floor), axis=1)
    elif not isinstance(model, StumpBooster):  # a forest
        if n_classes == 2:
            scores = graph.add("Concat", graph.add("Sub", 1.0, scores), scores, axis=1)
        shares = scores
    else:
        _link(model, "identity", "logit")
        logits = scores = graph.add("Mul", scores, [0.0, 1.0]) if n_classes == 2 else scores
        if n_classes > 2 and not model.loss_.softmax:  # each class against the rest
            logits = _log_sigmoid(graph, scores)
        shares = graph.add("Softmax", logits, axis=1)
    best = graph.add("ArgMax", scores, axis=1, keepdims=0)
    graph.output("label", graph.add("Gather", classes, best), classes.dtype)
    graph.output("probabilities", shares, np.float64, n_classes)


def _log_sigmoid(graph: Graph, scores: str) -> str:
    odds = graph.add("Exp", graph.add("Neg", graph.add("Abs", scores)))
    excess = graph.add("Log", graph.add("Add", odds, 1.0))
    return graph.add("Sub", graph.add("Min", scores, 0.0), excess)
