"""A forest: trees packed for prediction, and the extractor whose features they test."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self, overload

import numpy as np

from skstump._input import Schema, samples
from skstump._input.arrays import check_width
from skstump._input.columns import NUMBER
from skstump._input.tables import open_table
from skstump._kernels.forest.nodes import COLUMN_MASK
from skstump.extractors import DenseExtractor, FeatureExtractor, LinearCombinations
from skstump.extractors.source import FeatureSource
from skstump.trees import _arrays
from skstump.trees._arrays import narrow, require, widen
from skstump.trees._shapley import Explainer
from skstump.trees.packed import Batch, Joiner
from skstump.trees.tree import Tree
from skstump.trees.walker import Walker

#: `Batch.gains` counts in fixed point: this much is all of one tree's gain.
_GAIN_UNIT = 2.0**36


class Forest:
    """The mean of some trees. It never changes, so many threads may predict at once.

    Parameters
    ----------
    trees : iterable of Tree
        At least one, all with leaves of the same width. Trees taken from a fitted forest bring its
        column names and levels with them.
    feature_extractor : FeatureExtractor
        Fitted. For plain columns, a `DenseExtractor`.

    Attributes
    ----------
    trees : sequence of Tree
        A fitted forest stores its trees packed, and builds each `Tree` when it is asked for.
    feature_extractor : FeatureExtractor
    used_features : ndarray of shape (n_used, width), or None
        The distinct features of an extractor that the trees test. None for plain columns.
    schema : Schema or None
        The names, kinds and levels of the columns. None with an extractor.

    Examples
    --------
    >>> from skstump.extractors import DenseExtractor
    >>> from skstump.trees import Forest, Tree
    >>> tree = Tree(left=[1], right=[2], feature=[0], threshold=[0.5], leaves=[10.0, 20.0])
    >>> Forest([tree], DenseExtractor().fit([[0.0]])).predict([[0.4], [0.5]])
    array([10., 20.])
    """

    def __init__(self, trees: Iterable[Tree], feature_extractor: FeatureExtractor) -> None:
        trees = tuple(trees)
        if not trees or not all(isinstance(tree, Tree) for tree in trees):
            raise ValueError("trees must hold at least one skstump.trees.Tree, and nothing else.")
        if len({tree.leaves.shape[1:] for tree in trees}) > 1:
            raise ValueError("The leaves of all trees must have the same number of outputs.")
        _check_extractor(feature_extractor)
        plain = type(feature_extractor) is DenseExtractor
        features = _stack_features(trees)
        if len(features):
            feature_extractor.check_features(features)
        joiner, first = Joiner(len(trees)), 0
        for tree in trees:
            own = features[first : first + len(tree.left)]
            first += len(own)
            packed = _arrays.pack(tree, own[:, 0] if plain else np.arange(len(own)))
            weights = tree.leaf_weights[_arrays.leaf_order(tree)].astype(np.float32)
            gains = np.zeros(0 if plain else len(own), np.int64)
            joiner.add(Batch(packed, weights, gains, None if plain else own))
        schema = _common_schema(trees, feature_extractor.n_features_) if plain else None
        categories = _find_categories(trees, features, plain, schema)
        self._set(joiner.finish(), feature_extractor, schema, categories)
        self.trees: Sequence[Tree] = trees

    @classmethod
    def from_packed(cls, batch: Batch, extractor: FeatureExtractor, schema: Schema | None) -> Self:
        """Wrap trees as the grower packs them. They are trusted, and not copied."""
        forest = cls.__new__(cls)
        categories = np.zeros(0, np.int64) if schema is None else np.flatnonzero(schema.n_levels)
        forest._set(batch, extractor, schema, categories)
        return forest

    def _set(
        self,
        batch: Batch,
        extractor: FeatureExtractor,
        schema: Schema | None,
        categories: np.ndarray,
    ) -> None:
        self.feature_extractor, self.used_features = extractor, batch.features
        self.trees, self.packed = _PackedTrees(batch, schema), batch
        self.fitted_schema, self._categories = schema, categories

    # Lazy, because a stored forest may claim any number of columns: only a real X justifies them.
    @cached_property
    def schema(self) -> Schema | None:
        """The names, kinds and levels of the columns; None with an extractor."""
        if self.fitted_schema is None and self.used_features is None:
            return Schema(None, (NUMBER,) * self.feature_extractor.n_features_)
        return self.fitted_schema

    @cached_property
    def walker(self) -> Walker:
        """What walks rows down the trees, once they have been read as numbers."""
        is_category = np.zeros(0 if self.schema is None else len(self.schema.features), bool)
        is_category[self._categories] = True
        return Walker(self.packed.trees, self.used_features, is_category)

    @property
    def n_outputs(self) -> int:
        """How many values a leaf holds; 0 if it is a plain number."""
        return self.packed.trees.n_outputs

    def tested_columns(self) -> np.ndarray:
        """Return the columns, or positions in `used_features`, that some tree splits on."""
        return np.flatnonzero(np.bincount(self.packed.trees.nodes[1::2] & COLUMN_MASK)[1:])

    def with_importances(self, importances: np.ndarray) -> Self:
        """Return the same trees with other importances, which must not be negative."""
        gains = importances / importances.sum() * (len(self.trees) * _GAIN_UNIT)
        batch = self.packed._replace(gains=gains.astype(np.int64))
        return self.from_packed(batch, self.feature_extractor, self.fitted_schema)

    @property
    def importances(self) -> np.ndarray:
        """Each feature's share of the gain. Trees that were put together by hand have none."""
        shares = self.packed.gains / max(self.packed.gains.sum(), 1)
        return self.fitted_schema.credit(shares) if self.fitted_schema and len(shares) else shares

    @cached_property
    def explainer(self) -> Explainer:
        """What finds the Shapley values of rows that have been read as numbers."""
        features, extractor = self.used_features, self.feature_extractor
        if features is not None and isinstance(extractor, LinearCombinations):
            inputs = features[:, : max(features.shape[1] // 2, 1)].astype(np.int64)
            n_columns = len(extractor.names_)
        else:
            n_columns = extractor.n_features_ if features is None else len(features)
            inputs = np.arange(n_columns)[:, None]
        return Explainer(self.walker, self.packed.leaf_weights, inputs, n_columns)

    def __repr__(self) -> str:
        return f"Forest({len(self.trees)} trees, {self.feature_extractor!r})"

    def predict(self, X: Any, n_jobs: int | None = -1) -> np.ndarray:
        """Return the mean of the trees, of shape (n_samples,) or (n_samples, n_outputs).

        For a classifier of two classes that is the probability of the second.
        """
        X = self._read(X)
        return self.walker.mean(X, n_jobs)

    def apply(self, X: Any, n_jobs: int | None = -1) -> np.ndarray:
        """Return each sample's index in each tree's `leaves`, of shape (n_samples, n_trees)."""
        return self.leaves(self._read(X), n_jobs)

    @property
    def intercept(self) -> Any:
        """The mean leaf by `leaf_weights`: a float, or one for each output."""
        return self.explainer.intercept

    def contributions(self, X: Any, n_jobs: int | None = -1) -> np.ndarray:
        """Return the Shapley values that add up to `predict(X) - intercept`.

        They are those of `BreimanForestRegressor.contributions`.
        """
        X = self._read(X)
        parts = self.explainer.contributions(X, n_jobs)
        return self.schema.credit(parts, axis=1) if self.schema else parts

    def _read(self, X: Any) -> Any:
        if "schema" not in vars(self) and self.fitted_schema is None and self.used_features is None:
            check_width(open_table(X).shape[1], self.feature_extractor.n_features_, "Forest")
        if self.schema is not None:
            return self.schema.read(X, "Forest")
        return FeatureSource(self.feature_extractor, samples.open_samples(X)[0])

    def leaves(self, X: Any, n_jobs: int | None, trees: range | None = None) -> np.ndarray:
        """Do what `apply` does, for rows that `schema` has already read."""
        nodes = self.walker.find_leaves(X, trees or range(len(self.trees)), n_jobs)
        return self._leaf_numbers.take(nodes, mode="clip").T

    @cached_property
    def _leaf_numbers(self) -> np.ndarray:
        """For each node that is a leaf, its index in its tree's `leaves`."""
        packed = self.packed.trees
        leaves = np.flatnonzero(packed.nodes[1::2] == 0)
        numbers = np.zeros(packed.roots[-1], np.int32)
        if isinstance(self.trees, _PackedTrees):
            sizes = (np.diff(packed.roots) + 1) // 2
            numbers[leaves] = np.arange(len(leaves)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        else:
            numbers[leaves] = np.concatenate([_arrays.leaf_order(tree) for tree in self.trees])
        return numbers

    def __getstate__(self) -> dict[str, Any]:
        """Return plain arrays, the extractor and the schema: all that `__setstate__` needs."""
        batch = self.packed
        arrays = _arrays.to_arrays(batch.trees)._asdict() | {"leaf_weights": batch.leaf_weights}
        return {name: narrow(array) for name, array in arrays.items()} | {
            "n_outputs": batch.trees.n_outputs,
            "importances": batch.gains / _GAIN_UNIT,
            "features": batch.features,
            "categories": self._categories,
            "feature_extractor": self.feature_extractor,
            "schema": self.fitted_schema,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        extractor, features, schema = map(state.get, ["feature_extractor", "features", "schema"])
        extractor = _check_extractor(extractor)
        if type(extractor) is DenseExtractor:
            n_columns = extractor.n_features_
            require(features is None and n_columns < COLUMN_MASK, "list of features")
            require(schema is None or isinstance(schema, Schema), "schema")
            require(schema is None or len(schema.features) == n_columns, "schema")
        else:
            require(isinstance(features, np.ndarray) and features.ndim == 2, "list of features")
            features = np.array(features, order="C")
            require(features.dtype in (np.int64, np.float64) and schema is None, "list of features")
            if n_columns := len(features):
                extractor.check_features(features)
        trees = _arrays.from_arrays(state, state.get("n_outputs"), int(n_columns))
        weights = widen(state, "leaf_weights", np.float32)
        require(len(weights) == len(state["is_split"]) - len(state["feature"]), "leaf weight")
        require(((weights >= 0) & (weights < np.inf)).all(), "leaf weight")
        importances = widen(state, "importances", np.float64)
        require(len(importances) in (0, n_columns), "importance")
        require(((importances >= 0) & (importances < 2**27)).all(), "importance")
        gains = (importances * _GAIN_UNIT).astype(np.int64)
        categories = widen(state, "categories", np.int64)
        limit = n_columns if features is None else 0
        require(((categories >= 0) & (categories < limit)).all(), "list of categories")
        on_levels = np.isnan(state["threshold"])
        require((np.isin(state["feature"], categories) == on_levels).all(), "list of categories")
        require(schema is not None or state["levels"].all(), "level")
        if schema is not None:
            require(np.array_equal(categories, np.flatnonzero(schema.n_levels)), "schema")
        self._set(Batch(trees, weights, gains, features), extractor, schema, categories)


class _PackedTrees(Sequence[Tree]):
    def __init__(self, batch: Batch, schema: Schema | None) -> None:
        self.packed, self._schema = batch, schema

    def __len__(self) -> int:
        return len(self.packed.trees.roots) - 1

    @overload
    def __getitem__(self, index: int) -> Tree: ...
    @overload
    def __getitem__(self, index: slice) -> list[Tree]: ...
    def __getitem__(self, index: int | slice) -> Tree | list[Tree]:
        chosen, batch = range(len(self))[index], self.packed
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        n_levels = np.zeros(0, np.int64) if self._schema is None else self._schema.n_levels
        tree = _arrays.unpack(batch, chosen, n_levels)
        tree._schema = self._schema
        return tree


def _check_extractor(extractor: Any) -> FeatureExtractor:
    size = getattr(extractor, "n_features_", None)
    if (
        not isinstance(extractor, FeatureExtractor)
        or not isinstance(size, int | np.integer)
        or size < 1
    ):
        raise ValueError(
            "feature_extractor must be a fitted FeatureExtractor, such as DenseExtractor().fit(X); "
            f"got {extractor!r}."
        )
    return extractor


def _stack_features(trees: Sequence[Tree]) -> np.ndarray:
    rows = [tree.feature.reshape(len(tree.left), -1) for tree in trees if len(tree.left)]
    if len({part.shape[1] for part in rows}) > 1:
        raise ValueError("The features of all trees must have the same width.")
    return np.concatenate(rows) if rows else np.zeros((0, 1), np.int64)


def _common_schema(trees: Sequence[Tree], n_columns: int) -> Schema | None:
    """Return how the fitted forests that these trees come from read a table, if they agree."""
    schemas = list({id(tree._schema): tree._schema for tree in trees if tree._schema}.values())
    if schemas and len(schemas[0].features) == n_columns and len(set(schemas)) == 1:
        return schemas[0]
    if any(column.levels for schema in schemas for column in schema.features):
        raise ValueError(
            "trees that were fitted on categories must all have seen the same columns and levels, "
            "and feature_extractor as many columns."
        )
    return None


def _find_categories(
    trees: Sequence[Tree], features: np.ndarray, plain: bool, schema: Schema | None
) -> np.ndarray:
    on_levels = np.concatenate([np.isnan(tree.threshold) for tree in trees])
    if schema is not None:
        categories = np.flatnonzero(schema.n_levels)
    elif on_levels.any():
        categories = np.unique(features[on_levels])
    else:
        return np.zeros(0, np.int64)
    if not plain or not np.array_equal(np.isin(features[:, 0], categories), on_levels):
        raise ValueError(
            "levels need a plain column that no other split compares with a threshold, and that "
            "is a category in the forest that any of the trees come from."
        )
    return categories
