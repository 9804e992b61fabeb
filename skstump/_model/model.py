"""A fitted model: how it reads rows, the terms that it adds up, and its link."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skstump._input import Schema, TrainingSet, samples
from skstump._input.names import Names
from skstump._input.starts import Starts
from skstump._input.tables import take_rows
from skstump._model.links import Link
from skstump._model.terms import Term, list_levels
from skstump._record import CheckedRecord, require
from skstump.extractors import DenseExtractor, FeatureExtractor
from skstump.extractors.source import FeatureSource, extract
from skstump.steps import StepModel
from skstump.trees import Forest

_EXTRACTED_AT_ONCE = 2**22


def read_rows(like: Model | TrainingSet, X: Any, owner: str = "the model") -> Any:
    """Return a user's rows as a Matrix, or as a FeatureSource if there is no schema."""
    if like.schema is not None:
        return like.schema.read(X, owner)
    X = samples.check_samples(X, like.names, like.n_columns, owner)
    return FeatureSource(like.extractor, X)


@dataclass(frozen=True, eq=False)
class Model(CheckedRecord):
    """The raw score is `origin + unit * (offset + the sum of each term times its factor)`.

    Any `starts` come on top. A forest or a booster is one term as it stands, and a blend several.
    A model never changes, so many threads may predict at once.
    """

    #: How a table is read. None if the extractor reads the samples.
    schema: Schema | None
    extractor: FeatureExtractor
    #: Of the training input, if it was a table.
    names: Names
    n_columns: int | None
    terms: tuple[Term, ...]
    link: Link
    #: The extractor's features that step functions read as their columns. A forest has its own.
    features: np.ndarray | None = None
    #: (outputs,)
    offset: np.ndarray | None = None
    origin: float = 0.0
    unit: float = 1.0
    #: Columns that are added to the raw score as they are, or by their logarithm.
    starts: Starts | None = None

    @classmethod
    def of(cls, training: TrainingSet, terms: Iterable[Term], link: Link, **others: Any) -> Self:
        """Return a model that reads rows as these training rows were read."""
        reading = training.schema, training.extractor, training.names, training.n_columns
        return cls(*reading, tuple(terms), link, starts=training.starts, **others)

    @classmethod
    def of_forest(cls, forest: Forest) -> Self:
        """Return the model that predicts the mean of these trees."""
        schema, extractor = forest.schema, forest.feature_extractor
        names, width = (None, None) if schema is None else (schema.names, len(schema.columns))
        return cls(schema, extractor, names, width, (Term(forest),), Link())

    def __post_init__(self) -> None:
        offset = () if self.offset is None else self._keep_array("offset", np.float64, 1)
        require(np.isfinite([*offset, self.origin, self.unit]).all(), "offset")
        require(self.terms or len(offset), "list of terms")
        require(self.offset is None or len(offset) == math.prod(self.shape), "offset")
        require(all(term.shape == self.shape for term in self.terms), "output")
        self._check_columns()
        if self.starts:
            self.starts.check(None if self.shape or self.forest else self.schema)
        if n_classes := self.link.n_classes:
            require(self.shape == ((n_classes,) if n_classes > 2 else ()), "number of classes")
            require(n_classes > 1 or self._is_blank(), "number of classes")

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row's score."""
        if self.offset is None:
            return self.terms[0].shape
        return self.offset.shape if len(self.offset) > 1 else ()

    @property
    def forest(self) -> Forest | None:
        """The forest whose mean is the raw score, if there is one."""
        function = self._sole_term and self._sole_term.function
        return function if isinstance(function, Forest) else None

    @property
    def steps(self) -> StepModel | None:
        """The step functions whose sum is the raw score, if there are such."""
        function = self._sole_term and self._sole_term.function
        return function if isinstance(function, StepModel) else None

    @property
    def used_features(self) -> np.ndarray | None:
        """With an extractor, the features that are tested."""
        return self.forest.used_features if self.forest else self.features

    read = read_rows

    def read_kept(self, X: Any, kept: np.ndarray | None, owner: str) -> Any:
        """Read training rows again, without those of zero weight."""
        if kept is None:
            return self.read(X, owner)
        if self.schema is None:
            return self.read(take_rows(samples.open_samples(X)[0], kept), owner)
        return self.read(X, owner)[kept]

    def as_columns(self, rows: Any) -> Any:
        """Return rows that are read as the terms take them, with any `features` extracted."""
        return rows if self.features is None else extract(rows, self.features)

    def scores(self, rows: Any, n_jobs: int | None) -> np.ndarray:
        """Return the raw scores of rows that are read, as (rows, *shape)."""
        if (shortcut := self._shortcut) is not None:
            scores = shortcut(rows, n_jobs)
            return scores + self.start_of(rows) if self.starts else scores
        if self.features is None:
            parts = [term.scores(rows, n_jobs) for term in self.terms]
            return self._add_up(rows.shape[:1], parts) + self.start_of(rows)
        size = 1 + _EXTRACTED_AT_ONCE // (len(self.features) + 1)
        batches = (slice(start, start + size) for start in range(0, rows.n_rows, size))
        evaluate = self.terms[0].evaluate
        return np.concatenate([evaluate(extract(rows, self.features, part), 1) for part in batches])

    def start_of(self, rows: Any) -> np.ndarray | float:
        """Return what an exposure and an offset add to the raw scores of rows that are read."""
        return self.starts.total(rows, self.names) if self.starts else 0.0

    def rebase(self, values: np.ndarray, rows: Any, sign: int) -> np.ndarray:
        """Take `start_of` off predictions, with a sign of -1, or put it back."""
        return self.link.shift(values, sign * self.start_of(rows)) if self.starts else values

    @property
    def intercept(self) -> Any:
        """The raw score that contributions start from: a float, or one for each output."""
        if self._sole_term:
            return self._sole_term.function.intercept
        intercept = self._add_up((), [term.intercept for term in self.terms])
        return intercept if self.shape else float(intercept)

    def contributions(self, rows: Any, n_jobs: int | None, verbose: int = 0) -> np.ndarray:
        """Return what each column adds to `intercept`, as (rows, columns, *shape)."""
        if self._sole_term:
            total = self._sole_term.contributions(self.as_columns(rows), n_jobs, verbose)
        else:
            total = np.zeros(rows.shape + self.shape)
            for term in self.terms:
                total += term.factor * term.contributions(rows, n_jobs)
            total *= self.unit
        if self.starts:
            total[:, self.starts.columns] = np.transpose(self.starts.parts(rows, self.names))
        return self.credit(total, axis=1)

    def credit(self, amounts: np.ndarray, axis: int = 0) -> np.ndarray:
        """Hand each derived feature's amount to the column that it came from."""
        return amounts if self.schema is None else self.schema.credit(amounts, axis)

    def with_schema(self, schema: Schema) -> Self:
        """Return this model for a schema that differs only in columns that it does not test."""
        return replace(self, schema=schema, terms=tuple(t.with_schema(schema) for t in self.terms))

    @cached_property
    def _sole_term(self) -> Term | None:
        if self.offset is not None or (len(self.terms), self.origin, self.unit) != (1, 0, 1):
            return None
        (term,) = self.terms
        extras = term.factor, term.derived, term.smoothing, term.slopes, term.is_logarithm
        return term if extras == (1, None, 0, None, False) else None

    @cached_property
    def _shortcut(self) -> Callable[[Any, int | None], np.ndarray] | None:
        """One row's time is nearly all Python's calls, so a sole term is called directly."""
        return self._sole_term.evaluate if self._sole_term and self.features is None else None

    def _add_up(self, rows: tuple[int, ...], parts: list[np.ndarray]) -> np.ndarray:
        total = np.full(rows + self.shape, 0.0 if self.offset is None else self.offset)
        for term, part in zip(self.terms, parts, strict=True):
            total += term.factor * part
        with np.errstate(over="ignore"):  # a regressor clips its scores
            return self.origin + self.unit * total

    def _check_columns(self) -> None:
        schema, features, steps = self.schema, self.features, self.steps
        require(hasattr(self.extractor, "n_features_"), "extractor")
        require((schema is not None) == (type(self.extractor) is DenseExtractor), "schema")
        require(self.names is None or len(self.names) == self.n_columns, "list of names")
        if schema is not None:
            widths = len(schema.columns), len(schema.features)
            require((self.n_columns, self.extractor.n_features_) == widths, "number of columns")
            require(self.names == schema.names and features is None, "list of names")
            for term in self.terms:
                term.check(schema)
        elif steps and features is not None:
            require(features.ndim == 2 and features.dtype in (np.int64, np.float64), "feature")
            require(len(features) == steps.n_features, "number of features")
            require(all(levels is None for _, levels in list_levels(steps)), "list of levels")
        else:
            require(self.forest and self.used_features is not None and features is None, "feature")

    def _is_blank(self) -> bool:
        """Tell whether a classifier can never point to a second class."""
        if self.forest:
            return not self.forest.packed.trees.nodes.any()
        if self.steps:
            return not list_levels(self.steps) and self.steps.intercept <= 0
        return not self.terms and self.intercept <= 0
