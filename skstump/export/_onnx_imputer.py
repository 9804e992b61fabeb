"""`SimpleImputer` for skl2onnx, whose own version uses an operator that takes no doubles."""

from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer


def convert_imputer(scope: Any, operator: Any, container: Any) -> None:
    from skl2onnx.algebra import onnx_ops

    def add(name: str, *inputs: Any, **attributes: Any) -> Any:
        make = getattr(onnx_ops, f"Onnx{name}")
        return make(*inputs, op_version=container.target_opset, **attributes)

    imputer, X = operator.raw_operator, add("Concat", *operator.inputs, axis=1)
    mark, fills = imputer.missing_values, imputer.statistics_
    if is_text := any(isinstance(fill, str) for fill in fills):
        is_missing = add("Equal", X, np.array([mark if isinstance(mark, str) else ""]))
    else:
        is_missing = add("IsNaN", X) if mark != mark else add("Equal", X, np.array([float(mark)]))
    filled = add("Where", is_missing, fills.astype(str if is_text else float), X)
    parts = [add("Gather", filled, _kept_columns(imputer), axis=1)]
    if imputer.add_indicator:
        flags = add("Gather", is_missing, imputer.indicator_.features_, axis=1)
        parts.append(add("CastLike", flags, X))
    add("Concat", *parts, axis=1, output_names=operator.outputs[:1]).add_to(scope, container)


def shape_imputer(operator: Any) -> None:
    width = len(operator.raw_operator.get_feature_names_out())
    operator.outputs[0].type = type(operator.inputs[0].type)([None, width])


def _kept_columns(imputer: SimpleImputer) -> np.ndarray:
    """A column that was empty in `fit` is dropped."""
    return np.flatnonzero(imputer.statistics_ == imputer.statistics_)
