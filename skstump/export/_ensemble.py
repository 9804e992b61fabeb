"""Any of our models as a list of trees, which is the form that other programs read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skstump._estimators.blend.base import BlendedForest
from skstump._estimators.booster.base import StumpBooster
from skstump._estimators.forest.base import FittedForest
from skstump._input import Schema
from skstump._input.names import label
from skstump.export._step_trees import list_trees
from skstump.trees import Forest, Tree


class Ensemble(NamedTuple):
    """A forest's prediction, or a booster's raw score, is the sum of `trees` over `divisor`."""

    trees: Sequence[Tree]
    divisor: int
    schema: Schema

    def refuse_kinds(self, kinds: Sequence[str], reason: str) -> None:
        """Raise ValueError if a column is of one of these kinds."""
        for j, column in enumerate(self.schema.columns):
            if column.kind in kinds:
                raise ValueError(
                    f"{reason}, as in column {label(self.schema.names, j)}. Encode it as numbers "
                    "before fitting, or use to_onnx."
                )


def open_ensemble(model: Any, purpose: str) -> Ensemble:
    """Return the trees of what `unwrap` gave, or say why `purpose` cannot."""
    if isinstance(model, BlendedForest):
        raise TypeError(
            f"{purpose} cannot export a blend, whose trees split on sums of columns. Use to_onnx, "
            "or skstump.inspection.explain."
        )
    if not isinstance(model, FittedForest | StumpBooster | Forest):
        raise TypeError(
            f"{purpose} takes a fitted skstump estimator or a Forest; got {type(model).__name__}."
        )
    refuse_quantiles(model, purpose)
    schema = model.schema if isinstance(model, Forest) else model.schema_
    if schema is None:
        raise ValueError(
            f"{purpose} cannot export a feature extractor, because that is Python code."
        )
    if not isinstance(model, StumpBooster):
        trees = (model if isinstance(model, Forest) else model.forest_).trees
        return Ensemble(trees, len(trees), schema)
    return Ensemble(list_trees(model.model_), 1, schema)


def refuse_quantiles(model: Any, purpose: str) -> None:
    if getattr(model, "quantiles", None) is not None:
        raise ValueError(f"{purpose} exports the mean, not quantiles. Set quantiles=None first.")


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
