"""Any of our models as a list of trees, which is the form that other programs read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skstump._estimators.wrappers import find_model
from skstump._input import Schema
from skstump._input.names import label
from skstump._model import Link, Model
from skstump.export._step_trees import list_trees
from skstump.steps import StepModel
from skstump.trees import Forest, Tree


class Ensemble(NamedTuple):
    """A forest's prediction, or a booster's raw score, is the sum of `trees` over `divisor`."""

    trees: Sequence[Tree]
    divisor: int
    schema: Schema
    link: Link

    def refuse_kinds(self, kinds: Sequence[str], reason: str) -> None:
        """Raise ValueError if a column is of one of these kinds."""
        for j, column in enumerate(self.schema.columns):
            if column.kind in kinds:
                raise ValueError(
                    f"{reason}, as in column {label(self.schema.names, j)}. Encode it as numbers "
                    "before fitting, or use to_onnx."
                )


def open_model(estimator: Any, purpose: str) -> tuple[Model, Schema]:
    """Return the model of what `unwrap` gave, and its schema, or say why `purpose` cannot."""
    if (model := find_model(estimator)) is None:
        name = type(estimator).__name__
        raise TypeError(f"{purpose} takes a fitted skstump estimator or a Forest; got {name}.")
    if getattr(estimator, "quantiles", None) is not None:
        raise ValueError(f"{purpose} exports the mean, not quantiles. Set quantiles=None first.")
    if model.schema is None:
        raise ValueError(
            f"{purpose} cannot export a feature extractor, because that is Python code."
        )
    return model, model.schema


def open_ensemble(estimator: Any, purpose: str) -> Ensemble:
    """Do the same for a program that only adds up trees."""
    model, schema = open_model(estimator, purpose)
    if (function := model.forest or model.steps) is None:
        raise TypeError(
            f"{purpose} cannot export a blend, whose trees split on sums of columns. Use to_onnx, "
            "or skstump.inspection.explain."
        )
    if model.starts:
        raise ValueError(
            f"{purpose} cannot export an exposure or an offset, because no tree can add a column "
            "to the score. Use to_onnx, or skstump.inspection.explain."
        )
    return Ensemble(*as_trees(function), schema, model.link)


def as_trees(function: StepModel | Forest) -> tuple[Sequence[Tree], int]:
    """Return trees, and what their sum is divided by."""
    if isinstance(function, StepModel):
        return list_trees(function), 1
    return function.trees, len(function.trees)


def sum_below(tree: Tree, amounts: np.ndarray) -> np.ndarray:
    """Return, for each split and then each leaf, the sum of the leaves' `amounts` under it."""
    n = len(tree.left)
    depths, splits = [], np.arange(min(n, 1))
    while len(splits):
        depths.append(splits)
        children = np.concatenate([tree.left[splits], tree.right[splits]])
        splits = children[children < n]
    sums = np.concatenate([np.zeros(n, amounts.dtype), amounts])
    for splits in reversed(depths):
        sums[splits] = sums[tree.left[splits]] + sums[tree.right[splits]]
    return sums


def round_up_to_float32(values: np.ndarray) -> np.ndarray:
    """Return the least float32 at or above each value: on float32 input, the same threshold."""
    with np.errstate(over="ignore"):
        nearest = values.astype(np.float32)
        return np.where(nearest < values, np.nextafter(nearest, np.float32(np.inf)), nearest)
