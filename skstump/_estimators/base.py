"""The parent of every estimator: reads the input, and adopts the result of a fit."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from skstump._core.holdout.copies import find_copies, join_groups
from skstump._input import Schema, TrainingSet, samples, targets
from skstump._input.levels import pool_single_levels
from skstump._input.names import read_constraints
from skstump._input.schema import learn_schema
from skstump._input.tables import open_table, take_rows
from skstump._input.training import read_outcomes
from skstump.extractors import DenseExtractor
from skstump.extractors.source import FeatureSource, fit_extractor


class Estimator(BaseEstimator):
    """A `fit` calls `_read_training` first, and changes the estimator only by `_adopt`, last.

    y may have several columns if the subclass sets the tag `target_tags.multi_output`.
    """

    categorical_features: Any = "from_dtype"
    class_weight: Any = None
    feature_extractor: Any = None
    monotonic_cst: Any = None

    n_features_in_: int
    feature_names_in_: np.ndarray
    classes_: np.ndarray
    feature_extractor_: Any
    schema_: Schema | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = _reads_columns(self.feature_extractor)
        tags.target_tags.required = True
        return tags

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> TrainingSet:
        """Check the arguments of `fit`, and return the rows of non-zero weight."""
        tags = self.__sklearn_tags__()
        if _reads_columns(self.feature_extractor):
            table = open_table(X)
            n_given = table.shape[0]
        else:
            X, n_given = samples.open_samples(X)
        outcomes = read_outcomes(y, sample_weight, self.class_weight, n_given, tags)
        y, classes, kept = outcomes.y, outcomes.classes, outcomes.kept
        groups = targets.read_groups(groups, n_given, kept)

        schema = constraints = None
        n_columns: int | None
        if _reads_columns(self.feature_extractor):
            table = table if kept is None else table.take(kept)
            schema, X = learn_schema(table, self.categorical_features)
            copies = find_copies(X, y) if self._holds_rows_out() or schema.n_levels.any() else None
            schema, X = pool_single_levels(schema, X, copies)
            names, n_columns = schema.names, table.shape[1]
            constraints = read_constraints(self.monotonic_cst, names, schema.n_levels)
            if constraints is not None and classes is not None and len(classes) > 2:
                raise ValueError(f"monotonic_cst needs two classes, but y has {len(classes)}.")
            extractor: Any = DenseExtractor().fit(X)
        else:
            self._refuse_column_parameters()
            names, n_columns = samples.describe_samples(X)
            X = X if kept is None else take_rows(X, kept)
            labels = y.copy() if classes is None else classes[y]
            extractor = fit_extractor(self.feature_extractor, X, labels)
            copies = find_copies(samples.as_matrix(X), y) if self._holds_rows_out() else None
            X = FeatureSource(extractor, X)
        return TrainingSet(
            X=X,
            groups=join_groups(groups, copies),
            given_groups=groups,
            n_given=n_given,
            schema=schema,
            constraints=constraints,
            extractor=extractor,
            names=names,
            n_columns=n_columns,
            **outcomes._asdict(),
        )

    def _holds_rows_out(self) -> bool:
        """Say whether a fit has bags or folds, in which copies of a row must stay together."""
        return True

    def _read_validation(
        self, training: TrainingSet, X_val: Any, y_val: Any
    ) -> tuple[Any, np.ndarray] | None:
        """Return held-out rows in the form of `training.X` and `training.y`, if there are any."""
        if X_val is None and y_val is None:
            return None
        if X_val is None or y_val is None:
            raise ValueError("X_val and y_val must be given together.")
        owner = type(self).__name__
        try:
            if training.schema is not None:
                X: Any = training.schema.read(X_val, owner)
                n_rows = X.shape[0]
            else:
                X_val = samples.check_samples(X_val, training.names, training.n_columns, owner)
                X = FeatureSource(training.extractor, X_val)
                n_rows = X.n_rows
        except (TypeError, ValueError) as error:
            error.add_note("This is about X_val.")
            raise
        return X, training.read_target(y_val, n_rows, "y_val")

    def _adopt(self, training: TrainingSet, **fitted: Any) -> None:
        """Replace the attributes of any earlier fit, in one step that cannot be interrupted."""
        state = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        state.update(schema_=training.schema, feature_extractor_=training.extractor)
        if training.n_columns is not None:
            state["n_features_in_"] = training.n_columns
        if training.names is not None:
            state["feature_names_in_"] = np.array(training.names, dtype=object)
        if training.classes is not None:
            state["classes_"] = training.classes
        self.__dict__ = state | fitted

    def _snapshot(self) -> Self:
        """Return this estimator as it is now, untouched by any later fit.

        A method that reads several fitted attributes reads them from a snapshot. Otherwise a refit
        on another thread could hand it one model's levels and another model's trees.
        """
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = self.__dict__  # `_adopt` replaces this dict and never edits it
        return snapshot

    def _read(self, X: Any) -> Any:
        """Return rows to predict as a Matrix, or as a FeatureSource if there is an extractor."""
        owner = type(self).__name__
        try:
            schema = self.schema_
        except AttributeError:
            raise NotFittedError(f"This {owner} is not fitted yet. Call fit first.") from None
        if schema is not None:
            return schema.read(X, owner)
        names = tuple(vars(self).get("feature_names_in_", ())) or None
        X = samples.check_samples(X, names, vars(self).get("n_features_in_"), owner)
        return FeatureSource(self.feature_extractor_, X)

    def _refuse_column_parameters(self) -> None:
        if self.monotonic_cst is not None:
            raise ValueError("monotonic_cst must be None when there is a feature_extractor.")
        listed = self.categorical_features
        if not (listed is None or (isinstance(listed, str) and listed == "from_dtype")):
            raise ValueError(
                "categorical_features must be 'from_dtype' when there is a feature_extractor."
            )


def _reads_columns(extractor: Any) -> bool:
    return extractor is None or type(extractor) is DenseExtractor
