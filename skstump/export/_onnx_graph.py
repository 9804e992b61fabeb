"""An ONNX graph, built one operator at a time."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from skstump._optional import import_optional

ML = "ai.onnx.ml"
OPSETS = {"": 21, ML: 5}
_IR_VERSION = 10
_TENSOR_ATTRIBUTES = ("nodes_modes", "nodes_splits", "membership_values", "leaf_weights")
#: onnxruntime drops such an operator if its constant, rounded to float32, is this number.
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}


class Graph:
    """A model under construction. Values are named by strings; anything else is a constant."""

    def __init__(self, reserved: Iterable[str] | None) -> None:
        self.onnx = import_optional("onnx", "to_onnx")
        opsets = [self.onnx.helper.make_opsetid(*opset) for opset in OPSETS.items()]
        self.model = self.onnx.ModelProto(
            ir_version=_IR_VERSION, opset_import=opsets, producer_name="skstump"
        )
        self.model.graph.name = "skstump"
        self.taken = set(reserved or ())  # names that inputs may want

    def input(self, name: str, dtype: Any, width: int) -> str:
        self.model.graph.input.append(self._describe(name, dtype, width))
        return name

    def output(self, name: str, value: str, dtype: Any, *shape: int) -> None:
        name = self._unused(name)
        self.model.graph.node.add(op_type="Identity", input=[value], output=[name])
        self.model.graph.output.append(self._describe(name, dtype, *shape))

    def add(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Add an operator, and return the name of its result."""
        if operator in _NEUTRAL and _seems_to_be(inputs[1], _NEUTRAL[operator]):
            return self._add_in_disguise(operator, inputs[0], np.asarray(inputs[1]))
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

    def include(self, other: Any, inputs: list[str]) -> str:
        """Add all of another model, feed it these values, and return its first output."""
        other = self.onnx.compose.add_prefix(other, self._unused("skstump steps") + "/")
        for value, target in zip(inputs, other.graph.input, strict=True):
            self.model.graph.node.add(op_type="Identity", input=[value], output=[target.name])
        self.model.graph.node.extend(other.graph.node)
        self.model.graph.initializer.extend(other.graph.initializer)
        self.model.opset_import.extend(o for o in other.opset_import if o.domain not in OPSETS)
        return other.graph.output[0].name

    def clip(self, values: str, lowest: float, highest: float) -> str:
        return self.add("Min", self.add("Max", values, float(lowest)), float(highest))

    def _add_in_disguise(self, operator: str, values: str, constant: np.ndarray) -> str:
        """Give the very same result by operators that onnxruntime keeps."""
        if operator in ("Mul", "Div"):
            return self.add(operator, self.add("Neg", values), -constant)
        return self.add("Sum", values, constant if operator == "Add" else -constant)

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


def _seems_to_be(value: Any, number: int) -> bool:
    """Say whether this is one constant that equals `number` only as a float32."""
    if isinstance(value, str) or np.size(value) != 1:
        return False
    with np.errstate(over="ignore", under="ignore"):
        return bool(np.float32(value) == number and value != number)
