"""A model as an ONNX graph: columns in, a `TreeEnsemble` of doubles, and predictions out."""

from typing import Any

import numpy as np

from skstump._model import Link
from skstump.export._ensemble import open_model
from skstump.export._onnx_graph import Graph
from skstump.export._onnx_pipeline import add_steps, split_pipeline
from skstump.export._onnx_scores import add_scores


def to_onnx(model: Any, X: Any = None) -> Any:
    """Convert a model to ONNX. It needs `ai.onnx.ml` opset 5, which onnxruntime has from 1.21.

    The input is `X`, doubles of shape (n, n_features), with NaN for missing values and dates as
    seconds since 1970. If a column's levels are strings, or integers too long for a double, each
    column is instead an input of its own, of shape (n, 1), under its name. Levels go in by value,
    with `""` for a missing string and -2**63 for a missing integer.

    A regressor's output is `prediction`. A classifier's are `label` and `probabilities`. An
    exposure or an offset that is not valid gives NaN, and a label that means nothing.

    Parameters
    ----------
    model : fitted estimator, Forest or Pipeline
        Without a feature extractor, a score of words, or a loss with a link of its own. skl2onnx
        converts the steps of a `Pipeline` that come before one of our estimators.
    X : table, default=None
        Some rows of a `Pipeline`'s input. They show which columns are text, and the converted steps
        are checked on them. Without X, all columns are taken for numbers.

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
    steps, estimator = split_pipeline(model)
    fitted, schema = open_model(estimator, "to_onnx")
    graph = Graph(schema.names)
    scores = add_scores(graph, fitted, schema, add_steps(graph, steps, X) if steps else None)
    if fitted.link.classes is None:
        _regress(graph, fitted.link, scores, fitted.shape)
    else:
        _classify(graph, fitted.link, fitted.link.classes, scores)
    return graph.model


def _name_link(link: Link, *known: str) -> str:
    """Return the name of the link, which must be one of these."""
    if (name := "identity" if link.loss is None else link.loss.link) in known:
        return str(name)
    loss = type(link.loss).__name__
    raise ValueError(f"to_onnx cannot export {loss}.inverse_link, because that is Python code.")


def _regress(graph: Graph, link: Link, scores: str, shape: tuple[int, ...]) -> None:
    name, means = _name_link(link, "identity", "log", "logit"), scores
    if name == "log":
        means = graph.add("Exp", graph.add("Min", scores, np.log(np.finfo(float).max)))
    elif name == "logit":
        means = graph.add("Exp", _log_sigmoid(graph, scores))
    if link.bounds is not None:
        means = graph.clip(means, *link.bounds)
    means = graph.add("Reshape", _keep_gaps(graph, scores, means), [-1, *shape])
    graph.output("prediction", means, np.float64, *shape)


def _classify(graph: Graph, link: Link, classes: np.ndarray, scores: str) -> None:
    n_classes = len(classes)
    if classes.dtype.kind not in "biuf":
        classes = np.array([str(label) for label in classes], object)
    if n_classes == 1:
        scores = shares = graph.add("Add", graph.add("Mul", scores, 0.0), 1.0)
    elif link.loss is None:  # shares of votes
        if n_classes == 2:
            scores = graph.add("Concat", graph.add("Sub", 1.0, scores), scores, axis=1)
        shares = scores
    else:
        _name_link(link, "identity", "logit")
        logits = scores = graph.add("Mul", scores, [0.0, 1.0]) if n_classes == 2 else scores
        if n_classes > 2 and not link.loss.softmax:  # each class against the rest
            logits = _log_sigmoid(graph, scores)
        if link.widest_gap is not None:
            floor = graph.add("Sub", graph.add("ReduceMax", logits, [1]), float(link.widest_gap))
            logits = graph.add("Max", logits, floor)
        shares = _keep_gaps(graph, scores, graph.add("Softmax", logits, axis=1))
    best = graph.add("ArgMax", scores, axis=1, keepdims=0)
    graph.output("label", graph.add("Gather", classes, best), classes.dtype)
    graph.output("probabilities", shares, np.float64, n_classes)


def _keep_gaps(graph: Graph, scores: str, results: str) -> str:
    """A score is NaN for a bad exposure or offset, and a runtime's Min and Max may drop that."""
    return graph.add("Where", graph.add("IsNaN", scores), np.nan, results)


def _log_sigmoid(graph: Graph, scores: str) -> str:
    odds = graph.add("Exp", graph.add("Neg", graph.add("Abs", scores)))
    excess = graph.add("Log", graph.add("Add", odds, 1.0))
    return graph.add("Sub", graph.add("Min", scores, 0.0), excess)
