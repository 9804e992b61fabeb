"""A model as the dictionary of trees that `shap.TreeExplainer` takes."""

import importlib.util
from typing import Any

import numpy as np

from skstump._estimators.wrappers import unwrap
from skstump._model import Link
from skstump.export._ensemble import open_ensemble, round_up_to_float32, sum_below
from skstump.losses import SquaredError
from skstump.trees import Tree


def to_shap(model: Any) -> dict[str, Any]:
    """Describe a model to `shap.TreeExplainer`.

    What is explained is a forest's `predict` or `predict_proba`, or a booster's raw score. With
    background data shap works in float32, so a value just below a threshold can count as above it.
    For Shapley values without background data, `skstump.inspection.explain` is faster and takes any
    column.

    Parameters
    ----------
    model : fitted estimator or Forest
        On numeric columns, without a feature extractor.

    Returns
    -------
    dict

    Raises
    ------
    RuntimeError
        If the installed shap, tried on a small tree, misplaces a value that equals a threshold.

    Examples
    --------
    >>> from skstump import BreimanForestRegressor
    >>> from skstump.export import to_shap
    >>> forest = BreimanForestRegressor(3).fit([[0], [1]] * 10, [0, 1] * 10)
    >>> len(to_shap(forest)["trees"])
    3
    """
    ensemble = open_ensemble(unwrap(model), "to_shap")
    ensemble.refuse_kinds(["category", "ordered"], "shap cannot read categories")
    ensemble.refuse_kinds(["date", "duration"], "shap cannot read dates or durations")
    link, trees = ensemble.link, []
    for tree in ensemble.trees:
        has_votes = link.n_classes and link.loss is None
        leaves = link.probabilities(tree.leaves) if has_votes else tree.leaves
        leaves = leaves.reshape(len(leaves), -1)
        trees.append(_describe_tree(tree, leaves / ensemble.divisor))
    if importlib.util.find_spec("shap"):
        _check_rounding()
    return {"trees": trees, **_describe_output(link)}


def _describe_output(link: Link) -> dict[str, str]:
    """Say what the sum of the trees means, which lets shap explain a probability or a loss."""
    loss = link.loss
    if link.n_classes and loss is None:
        return {"tree_output": "probability"}
    if link.n_classes == 2 and loss and loss.link == "logit":
        return {"tree_output": "log_odds", "objective": "binary_crossentropy"}
    is_squared = loss is None or (type(loss).loss, loss.link) == (SquaredError.loss, "identity")
    if is_squared and not link.n_classes:
        return {"tree_output": "raw_value", "objective": "squared_error"}
    return {"tree_output": "raw_value"}


def _describe_tree(tree: Tree, leaves: np.ndarray) -> dict[str, np.ndarray]:
    if tree.levels:
        raise ValueError("shap cannot read categories, and this forest splits on levels.")
    # shap sends `x <= threshold` left. Nothing is below -inf, so such a split is turned round.
    turned = tree.threshold == -np.inf
    splits = {
        "children_left": np.where(turned, tree.right, tree.left),
        "children_right": np.where(turned, tree.left, tree.right),
        "children_default": np.where(tree.missing_left, tree.left, tree.right),
        "features": tree.feature.ravel(),
    }
    none = np.full(len(leaves), -1)
    return _FreshCopies(
        {name: np.append(array, none).astype(np.int32) for name, array in splits.items()},
        thresholds=np.append(np.where(turned, np.inf, np.nextafter(tree.threshold, -np.inf)), none),
        values=np.concatenate([np.zeros_like(leaves[1:]), leaves]),
        node_sample_weight=sum_below(tree, np.maximum(tree.leaf_weights, 1e-100)),
    )


class _FreshCopies(dict):
    """Hands each explainer its own copies, because one with background data changes them."""

    thresholds: np.ndarray | None = None

    def __getitem__(self, name: str) -> np.ndarray:
        array = super().__getitem__(name).copy()
        if name == "thresholds":
            self.thresholds = array
        elif name == "node_sample_weight":
            array = array.view(_Weights)
            array.thresholds, self.thresholds = self.thresholds, None
        return array


class _Weights(np.ndarray):
    """Rounds a tree's thresholds down to float32 once shap turns out to have background data.

    shap would round them to nearest, which turns `x < 2` into `x <= 2`, and fail its own check on
    any column of integers. The only sign of background data is that shap clears these weights.
    """

    thresholds: np.ndarray | None = None

    def fill(self, value: Any) -> None:
        super().fill(value)
        if self.thresholds is not None:
            self.thresholds[:] = -round_up_to_float32(-self.thresholds)


def _check_rounding() -> None:
    """`_Weights` relies on the order of shap's internal calls, so try it on this version."""
    import shap

    tree = Tree([1], [2], [0], [2.0], [0.0, 1.0])
    model = {"trees": [_describe_tree(tree, tree.leaves[:, None])], "tree_output": "raw_value"}
    for below, has_background in [(1.0, True), (np.nextafter(2.0, 0.0), False)]:
        rows = np.array([[below], [2.0]])
        explainer = shap.TreeExplainer(model, rows if has_background else None)
        values = explainer.shap_values(rows, check_additivity=False)
        if not np.allclose(values.ravel(), [-0.5, 0.5]):
            raise RuntimeError(
                f"shap {shap.__version__} would send values at a threshold the wrong way. Use "
                "skstump.inspection.explain, or another version of shap."
            )
