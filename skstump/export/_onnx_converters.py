"""Converters for the common steps that skl2onnx gets wrong.

Its imputer takes no doubles. Its encoders lose missing values, and cut numbers to integers.
"""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from skstump._input.cells import read_scalar

Add = Callable[..., Any]


def list_converters() -> dict[str, dict[type, Callable]]:
    """Return them as arguments of `convert_sklearn`."""
    encoders = OneHotEncoder, OrdinalEncoder, TargetEncoder
    writers: dict[type, Callable] = dict.fromkeys(encoders, _encode)
    writers[SimpleImputer] = _impute
    return {
        "custom_conversion_functions": {kind: _as_converter(own) for kind, own in writers.items()},
        "custom_parsers": dict.fromkeys(encoders, _declare_doubles),
        "custom_shape_calculators": dict.fromkeys(writers, _set_shape),
    }


def _as_converter(write: Callable[[Add, Any, list], Iterator]) -> Callable:
    """`write(add, step, inputs)` yields the step's output, some columns at a time."""
    from skl2onnx.algebra import onnx_ops

    def convert(scope: Any, operator: Any, container: Any) -> None:
        def add(name: str, *inputs: Any, **attributes: Any) -> Any:
            attributes.setdefault("op_version", container.target_opset)
            return getattr(onnx_ops, f"Onnx{name}")(*inputs, **attributes)

        parts = write(add, operator.raw_operator, operator.inputs)
        add("Concat", *parts, axis=1, output_names=operator.outputs[:1]).add_to(scope, container)

    return convert


def _declare_doubles(scope: Any, encoder: Any, inputs: list, custom_parsers: Any = None) -> list:
    """Otherwise the steps after an encoder of text would work in float32."""
    import skl2onnx

    operator = scope.declare_local_operator(skl2onnx.get_model_alias(type(encoder)), encoder)
    operator.inputs = inputs
    doubles = skl2onnx.common.data_types.DoubleTensorType()
    operator.outputs.append(scope.declare_local_variable("encoded", doubles))
    return operator.outputs


def _set_shape(operator: Any) -> None:
    operator.outputs[0].type.shape = [None, len(operator.raw_operator.get_feature_names_out())]


def _impute(add: Add, imputer: Any, inputs: list) -> Iterator:
    X, mark, fills = add("Concat", *inputs, axis=1), imputer.missing_values, imputer.statistics_
    if is_text := any(isinstance(fill, str) for fill in fills):
        _require_text(fills)
        is_missing = add("Equal", X, np.array([mark if isinstance(mark, str) else ""]))
    else:
        is_missing = add("IsNaN", X) if _is_gap(mark) else add("Equal", X, np.array([float(mark)]))
    filled = add("Where", is_missing, fills.astype(str if is_text else float), X)
    yield add("Gather", filled, np.flatnonzero(fills == fills), axis=1)  # without empty columns
    if imputer.add_indicator:
        yield add("CastLike", add("Gather", is_missing, imputer.indicator_.features_, axis=1), X)


def _encode(add: Add, encoder: Any, inputs: list) -> Iterator:
    """Look up what the encoder itself makes of each level, so that all its settings count."""
    from onnx import TensorProto

    columns = [(each, j) for each in inputs for j in range(each.type.shape[1])]
    for number, (matrix, j) in enumerate(columns):
        values, levels = add("Gather", matrix, np.array(j), axis=1), encoder.categories_[number]
        places = (_find_text if _is_text(matrix) else _find_numbers)(add, values, levels)
        results = _try_levels(encoder, number)
        if isinstance(encoder, OneHotEncoder):
            own = np.arange(*_bound_flags(encoder)[number : number + 2])
            hot = (results[:, own] @ (own + 1) - 1).astype(np.int64)  # -1 for none
            is_hot = add("Equal", add("Gather", hot[:, None], places), own)
            yield add("Cast", is_hot, to=TensorProto.DOUBLE)
        else:
            yield add("Gather", np.hsplit(results.astype(float), len(columns))[number], places)


def _bound_flags(encoder: OneHotEncoder) -> np.ndarray:
    """Return where each column's flags start in the output, and where the last end."""
    widths = np.array([len(levels) for levels in encoder.categories_])
    for column, rare in enumerate(getattr(encoder, "infrequent_categories_", ())):
        widths[column] -= 0 if rare is None else len(rare) - 1
    if encoder.drop_idx_ is not None:
        widths -= [place is not None for place in encoder.drop_idx_]
    return np.append(0, widths.cumsum())


def _find_text(add: Add, values: Any, levels: np.ndarray) -> Any:
    """Return each string's place among the levels. A new level comes after them."""
    _require_text(levels)
    places = {"" if _is_gap(level) else level: place for place, level in enumerate(levels)}
    table = {"keys_strings": list(places), "values_int64s": list(places.values())}
    return add("LabelEncoder", values, **table, default_int64=len(levels), op_version=2)


def _find_numbers(add: Add, values: Any, levels: np.ndarray) -> Any:
    """Do the same for doubles, which no LabelEncoder that skl2onnx knows can take."""
    from onnx import TensorProto

    keys, values = np.array([*levels, np.nan], float), add("Unsqueeze", values, np.array([1]))
    is_same = add("Or", add("Equal", values, keys), add("And", add("IsNaN", values), keys != keys))
    is_same = add("Or", is_same, np.arange(len(keys)) == len(levels))
    return add("ArgMax", add("Cast", is_same, to=TensorProto.UINT8), axis=1, keepdims=0)


def _try_levels(encoder: Any, column: int) -> Any:
    """Return the output for each level of a column, and then for a new level.

    If the encoder refuses new levels, that row is left out, and so the runtime refuses them too.
    """
    takes_new = getattr(encoder, "handle_unknown", None) != "error"
    levels = [*encoder.categories_[column], *["\0 a new level"] * takes_new]
    rows = np.array([[own[0] for own in encoder.categories_]] * len(levels), object)
    rows[:, column] = levels
    with warnings.catch_warnings(action="ignore"):  # of the new level, and of unnamed columns
        results = encoder.transform(rows)
    return results if sparse.issparse(results) else np.asarray(results)


def _require_text(values: np.ndarray) -> None:
    if not all(isinstance(value, str) or _is_gap(value) for value in values):
        raise ValueError("It is given both text and numbers. Give each kind its own transformer.")


def _is_text(variable: Any) -> bool:
    from skl2onnx.common.data_types import StringTensorType

    return isinstance(variable.type, StringTensorType)


def _is_gap(value: Any) -> bool:
    return read_scalar(value)[0] == "missing"
