"""A model as the dictionary of trees that `shap.TreeExplainer` takes."""

import importlib.util
from typing import Any

import numpy as np

from skstump._estimators.wrappers import unwrap
from skstump._model import Link
from skstump.export._ensemble import open_ensemble, sum_below
from skstump.losses import SquaredError
from skstump.trees import Tree


def to_shap(model: Any) -> dict[str, Any]:
    """Describe a model to `shap.TreeExplainer`.

    What is explained is a forest's `predict` or `predict_proba`, or a booster's raw score.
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
        If the installed shap, tried on a small tree, misplaces a value at a threshold, as those
        before 0.55 do.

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
    weights = sum_below(tree, np.maximum(tree.leaf_weights, 1e-100))
    weights.flags.writeable = False  # or an explainer with background data would overwrite them
    thresholds = np.where(turned, np.inf, np.nextafter(tree.threshold, -np.inf))
    return {
        **{name: np.append(array, none).astype(np.int32) for name, array in splits.items()},
        "thresholds": np.append(thresholds, none),
        "values": np.concatenate([np.zeros_like(leaves[1:]), leaves]),
        "node_sample_weight": weights,
    }


def _check_rounding() -> None:
    """Before 0.55, shap rounded thresholds to float32 if it had background data."""
    import shap

    tree = Tree([1], [2], [0], [2.0], [0.0, 1.0])
    model = {"trees": [_describe_tree(tree, tree.leaves[:, None])], "tree_output": "raw_value"}
    rows = np.array([[np.nextafter(2.0, 0.0)], [2.0]])
    values = shap.TreeExplainer(model, rows).shap_values(rows, check_additivity=False)
    if not np.allclose(values.ravel(), [-0.5, 0.5]):
        raise RuntimeError(
            f"shap {shap.__version__} would send values at a threshold the wrong way. Install "
            "shap 0.55 or newer, or use skstump.inspection.explain."
        )
