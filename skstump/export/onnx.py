"""A model as an ONNX graph: columns in, a `TreeEnsemble` of doubles, and predictions out."""

import itertools
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from skstump._input import Column, Schema
from skstump._input.names import label
from skstump._optional import import_optional
from skstump.boosting._booster import StumpBooster
from skstump.export._ensemble import open_ensemble
from skstump.export._onnx_trees import BRANCH_MEMBER, CODE_OFFSET, list_attributes
from skstump.forest import DebiasedForestRegressor

_ML = "ai.onnx.ml"
_OPSETS = {"": 21, _ML: 5}
_IR_VERSION = 10
#: A missing value is passed as the first of these that is not itself a level.
_MISSING_TEXTS, _MISSING_INTEGERS = ("", "<missing>"), (-(2**63), 2**63 - 1)
_TENSOR_ATTRIBUTES = ("nodes_modes", "nodes_splits", "membership_values", "leaf_weights")


def to_onnx(model: Any) -> Any:
    """Convert a model to ONNX, for a runtime that has `ai.onnx.ml` opset 5.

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
    ensemble = open_ensemble(model, "to_onnx")
    graph = _Graph(ensemble.schema)
    # A power of two, so that the sum neither overflows nor rounds differently from the model's.
    scale = 0.5 ** (ensemble.divisor - 1).bit_length()
    attributes = list_attributes(ensemble.trees, scale)
    X = _offset_codes(graph, _read_columns(graph, ensemble.schema), attributes, ensemble.schema)
    sums = graph.add("TreeEnsemble", X, domain=_ML, **attributes)
    scores = graph.add("Div", sums, ensemble.divisor * scale)
    if isinstance(model, ClassifierMixin):
        _classify(graph, model, scores)
        return graph.model
    if isinstance(model, StumpBooster) and _link(model, "identity", "log") == "log":
        scores = graph.add("Exp", graph.add("Min", scores, np.log(np.finfo(float).max)))
    if isinstance(model, DebiasedForestRegressor):
        lowest, highest = model.target_range_
        scores = graph.add("Min", graph.add("Max", scores, lowest), highest)
    shape = ensemble.trees[0].leaves.shape[1:]
    graph.output("prediction", graph.add("Reshape", scores, [-1, *shape]), np.float64, *shape)
    return graph.model


class _Graph:
    """A model under construction. Values are named by strings; anything else is a constant."""

    def __init__(self, schema: Schema) -> None:
        self.onnx = import_optional("onnx", "to_onnx")
        opsets = [self.onnx.helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        self.model = self.onnx.ModelProto(
            ir_version=_IR_VERSION, opset_import=opsets, producer_name="skstump"
        )
        self.model.graph.name = "skstump"
        self.taken = set(schema.names or ()) if _needs_own_inputs(schema) else set()

    def input(self, name: str, dtype: Any, width: int) -> str:
        self.model.graph.input.append(self._describe(name, dtype, width))
        return name

    def output(self, name: str, value: str, dtype: Any, *shape: int) -> None:
        name = self._unused(name)
        self.model.graph.node.add(op_type="Identity", input=[value], output=[name])
        self.model.graph.output.append(self._describe(name, dtype, *shape))

    def add(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Add an operator, and return the name of its result."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = self._unused(f"{operator}_{len(self.taken)}")
        node = self.model.graph.node.add(
            op_type=operator, domain=domain, input=names, output=[result]
        )
        for name, value in attributes.items():
            if name in _TENSOR_ATTRIBUTES or name.endswith("_tensor"):
                value = self.onnx.numpy_helper.from_array(value)
            if isinstance(value, np.ndarray):  # the helper would inspect each item
                kind = self.onnx.AttributeProto.INTS
                node.attribute.add(name=name, type=kind).ints.extend(value.tolist())
            else:
                node.attribute.append(self.onnx.helper.make_attribute(name, value))
        return result

    def _constant(self, value: Any) -> str:
        name = self._unused(f"constant_{len(self.taken)}")
        tensor = self.onnx.numpy_helper.from_array(np.asarray(value), name)
        self.model.graph.initializer.append(tensor)
        return name

    def _describe(self, name: str, dtype: Any, *shape: int) -> Any:
        kind = self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.onnx.helper.make_tensor_value_info(name, kind, [None, *shape])

    def _unused(self, name: str) -> str:
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name


def _input_type(column: Column) -> type:
    return object if column.has_text_levels else np.int64 if column.has_long_integers else float


def _needs_own_inputs(schema: Schema) -> bool:
    return any(_input_type(column) is not float for column in schema.columns)


def _read_columns(graph: _Graph, schema: Schema) -> str:
    """Declare the inputs, and return them as one matrix, with levels as their positions."""
    columns = schema.columns
    if _needs_own_inputs(schema):
        names = schema.names or [f"x{j}" for j in range(len(columns))]
        if "" in names:
            raise ValueError("An ONNX input needs a name, and one column's is empty.")
        parts = [graph.input(n, _input_type(c), 1) for n, c in zip(names, columns, strict=True)]
        starts = list(range(len(columns)))
    else:
        X = graph.input("X", float, len(columns))
        coded = [j for j, column in enumerate(columns) if column.levels]
        if not coded:
            return X
        *starts, _ = bounds = sorted({0, len(columns), *coded, *(j + 1 for j in coded)})
        parts = [graph.add("Slice", X, [a], [b], [1]) for a, b in itertools.pairwise(bounds)]
    for i, j in enumerate(starts):
        if columns[j].levels:
            parts[i] = _look_up(graph, parts[i], columns[j], label(schema.names, j))
    return graph.add("Concat", *parts, axis=1)


def _look_up(graph: _Graph, values: str, column: Column, name: str) -> str:
    levels = np.array(column.levels, object)
    if column.has_long_integers and not all(
        level % 1 == 0 and -(2**63) <= level < 2**63 for level in levels
    ):
        raise ValueError(f"The levels of column {name} fit neither a double nor an int64.")
    kind = _input_type(column)
    if kind is not float:  # these types have no NaN
        marks = _MISSING_TEXTS if kind is object else _MISSING_INTEGERS
        levels = np.array(
            [*levels, *[mark for mark in marks if mark not in column.codes][:1]], object
        )
    positions = graph.add(
        "LabelEncoder",
        values,
        domain=_ML,
        keys_tensor=levels.astype(kind),
        values_tensor=np.arange(len(levels)),
        default_tensor=np.array([-1]),
    )
    codes = np.append(np.arange(len(column.levels)), [np.nan, column.other_code])
    codes = graph.add("Gather", codes, positions)
    return graph.add("Where", graph.add("IsNaN", values), values, codes) if kind is float else codes


def _offset_codes(graph: _Graph, X: str, attributes: dict[str, Any], schema: Schema) -> str:
    if "membership_values" not in attributes:
        return X
    is_tested = np.zeros(len(schema.columns), bool)
    is_tested[attributes["nodes_featureids"][attributes["nodes_modes"] == BRANCH_MEMBER]] = True
    codes = graph.add("Add", graph.add("Floor", X), float(CODE_OFFSET))
    return graph.add("Where", is_tested, codes, X)


def _link(model: StumpBooster, *known: str) -> str:
    """Return the link of the model's loss, which must be one of these."""
    if (link := model.loss_.link) in known:
        return link
    name = type(model.loss_).__name__
    raise ValueError(f"to_onnx cannot export {name}.inverse_link, because that is Python code.")


def _classify(graph: _Graph, model: Any, scores: str) -> None:
    classes, n_classes = _plain_labels(model.classes_), len(model.classes_)
    if n_classes == 1:
        scores = shares = graph.add("Add", graph.add("Mul", scores, 0.0), 1.0)
    elif not isinstance(model, StumpBooster):
        if n_classes == 2:
            scores = graph.add("Concat", graph.add("Sub", 1.0, scores), scores, axis=1)
        shares = scores
    else:
        _link(model, "identity", "logit")
        logits = scores = graph.add("Mul", scores, [0.0, 1.0]) if n_classes == 2 else scores
        if n_classes > 2 and not model.loss_.softmax:  # each class against the rest
            odds = graph.add("Exp", graph.add("Neg", graph.add("Abs", scores)))
            excess = graph.add("Log", graph.add("Add", odds, 1.0))
            logits = graph.add("Sub", graph.add("Min", scores, 0.0), excess)
        shares = graph.add("Softmax", logits, axis=1)
    best = graph.add("ArgMax", scores, axis=1, keepdims=0)
    graph.output("label", graph.add("Gather", classes, best), classes.dtype)
    graph.output("probabilities", shares, np.float64, n_classes)


def _plain_labels(classes: np.ndarray) -> np.ndarray:
    """Return numbers and booleans as they are, and any other labels as text."""
    if classes.dtype.kind in "biuf":
        return classes
    return np.array([str(label) for label in classes], object)
