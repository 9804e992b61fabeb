"""The parent of every estimator: reads the input, and adopts the result of a fit."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from skstump._core.holdout import form_units
from skstump._input import Schema, TrainingSet, samples, targets
from skstump._input.names import mark_categorical, read_constraints
from skstump._input.parameters import check_flag
from skstump._input.schema import learn_schema
from skstump._input.starts import Starts
from skstump._input.tables import open_table, take_rows
from skstump._input.training import read_outcomes
from skstump._learners.derived import add_derived, residuals_after_starts
from skstump._model import Model
from skstump._model.model import read_rows
from skstump.extractors import DenseExtractor
from skstump.extractors.source import FeatureSource, fit_extractor
from skstump.losses import Loss
from skstump.trees.walker import count_rows


def view(path: str) -> Any:
    """Return a documented attribute that lies inside `fitted_` or `history_`."""
    return property(attrgetter(path))


class _UntilFitted:
    """Stands in for an attribute until `fit` sets it, so that predicting needs no other check."""

    def __get__(self, estimator: Any, owner: type) -> Any:
        if estimator is None:
            return self
        raise NotFittedError(f"This {owner.__name__} is not fitted yet. Call fit first.")


class Estimator(BaseEstimator):
    """A `fit` calls `_read_training` first, and changes the estimator only by `_adopt`, last.

    y may have several columns if the subclass sets the tag `target_tags.multi_output`.
    """

    categorical_features: Any = "from_dtype"
    class_weight: Any = None
    derive_features: bool = True
    exposure: Any = None
    feature_extractor: Any = None
    monotonic_cst: Any = None
    offset: Any = None
    n_jobs: int | None = None
    verbose: int

    fitted_: Model = _UntilFitted()  # type: ignore[assignment]
    #: A record of the family's own, with a method `check(model)` for files.
    history_: Any = _UntilFitted()

    schema_ = view("fitted_.schema")
    feature_extractor_ = view("fitted_.extractor")

    def contributions(self, X: Any) -> np.ndarray:
        """Return what each feature adds to `intercept_` to make the raw score.

        That score is a regressor's prediction before any link or clipping, and a classifier's
        `decision_function`. For a forest it is the probability of each class, or of the second of
        two.

        Trees give exact Shapley values in TreeSHAP's path-dependent sense: where a feature is left
        out, a tree goes both ways in proportion to its training weight. A step function gives its
        score, and each feature of a pair gets half of the pair's.

        Parameters
        ----------
        X : table or sequence of samples

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            With a last axis for several outputs, or more than two classes. With an extractor the
            features are `used_features_`, except that in a forest each of `LinearCombinations`
            shares its credit equally among its columns.

        Examples
        --------
        >>> from skstump import BreimanForestRegressor
        >>> X, y = [[0, 5], [1, 5]] * 10, [2, 8] * 10
        >>> forest = BreimanForestRegressor(3, bootstrap=False).fit(X, y)
        >>> forest.intercept_, forest.contributions([[1, 5]])
        (5.0, array([[3., 0.]]))
        """
        model = self.fitted_
        return model.contributions(model.read(X, type(self).__name__), self.n_jobs, self.verbose)

    @property
    def intercept_(self) -> Any:
        """The raw score that `contributions` start from: a float, or one for each output or class.

        It is a booster's mean over the training rows, and a forest's mean leaf by training weight.
        """
        return self.fitted_.intercept

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = _reads_columns(self.feature_extractor)
        tags.target_tags.required = True
        return tags

    def _read_training(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        after_starts: Callable[[TrainingSet], TrainingSet] | None = None,
    ) -> TrainingSet:
        """Check the arguments of `fit`, and return the rows of non-zero weight.

        `after_starts` finds what an offset leaves unexplained, where no loss on y can say that.
        """
        tags, derives = self.__sklearn_tags__(), check_flag("derive_features", self.derive_features)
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
            schema, X = learn_schema(table, self.categorical_features, derives)
            numbers = X if self._holds_rows_out() else None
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
            numbers = samples.as_matrix(X) if self._holds_rows_out() else None
            X = FeatureSource(extractor, X)
        training = TrainingSet(
            starts=Starts.of(self.exposure, self.offset, schema),
            X=X,
            groups=groups,
            given_groups=groups,
            n_given=n_given,
            schema=schema,
            constraints=constraints,
            extractor=extractor,
            names=names,
            n_columns=n_columns,
            **outcomes._asdict(),
        )
        training = form_units(training, numbers)
        if schema is None:
            return training
        may_derive = ~mark_categorical(self.categorical_features, names, len(schema.columns))
        may_derive &= derives and (constraints is None or constraints == 0)
        may_derive[self._columns_as_they_are(schema)] = False
        after_starts = after_starts or (
            lambda rows: residuals_after_starts(rows, self._make_loss())
        )
        asked = self._features_named()
        return add_derived(training, table, may_derive, asked, after_starts, self.n_jobs)

    def _make_loss(self) -> Loss:
        """Return the loss on y. It says what an exposure or an offset means."""
        raise NotImplementedError

    def _features_named(self) -> list[str]:
        """List the names that parameters give, among which may be those of derived features."""
        return []

    def _columns_as_they_are(self, schema: Schema) -> list[int]:
        """List the columns that a parameter of the family's own forbids to derive anything."""
        return []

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
        try:
            X = read_rows(training, X_val, type(self).__name__)
        except (TypeError, ValueError) as error:
            error.add_note("This is about X_val.")
            raise
        return X, training.read_target(y_val, count_rows(X), "y_val")

    def _adopt(self, model: Model, history: Any) -> None:
        """Replace the attributes of any earlier fit, in one step that cannot be interrupted."""
        state = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = state | describe_input(model) | {"fitted_": model, "history_": history}

    def _snapshot(self) -> Self:
        """Return this estimator as it is now, untouched by any later fit.

        A method that reads both `fitted_` and `history_` reads them from a snapshot. Otherwise a
        refit on another thread could hand it one fit's model and another's calibration.
        """
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = self.__dict__  # `_adopt` replaces this dict and never edits it
        return snapshot

    def _refuse_column_parameters(self) -> None:
        if self.monotonic_cst is not None:
            raise ValueError("monotonic_cst must be None when there is a feature_extractor.")
        listed = self.categorical_features
        if not (listed is None or (isinstance(listed, str) and listed == "from_dtype")):
            raise ValueError(
                "categorical_features must be 'from_dtype' when there is a feature_extractor."
            )


def describe_input(model: Any) -> dict[str, Any]:
    """Return scikit-learn's attributes for a table. They are plain, as its tools may set them."""
    attributes: dict[str, Any] = {}
    if model.n_columns is not None:
        attributes["n_features_in_"] = model.n_columns
    if model.names is not None:
        attributes["feature_names_in_"] = np.array(model.names, dtype=object)
    return attributes


def used_features_of(model: Model) -> np.ndarray:
    if model.used_features is None:
        raise AttributeError("used_features_ exists only with a feature_extractor.")
    return model.used_features


def _reads_columns(extractor: Any) -> bool:
    return extractor is None or type(extractor) is DenseExtractor
