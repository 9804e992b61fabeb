"""Pool rare levels, and add the features that are derived from dates and free text."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from skstump._input import TrainingSet
from skstump._input.levels import FEW_ROWS, count_levels, pool_levels
from skstump._input.tables import Table
from skstump._input.zones import find_zone
from skstump._learners.derived.dates import fit_calendar
from skstump._learners.derived.residuals import Residuals
from skstump._learners.derived.texts import Corpus, fit_words, is_free_text
from skstump.extractors import DenseExtractor


def add_derived(
    training: TrainingSet,
    table: Table,
    may_derive: np.ndarray,
    asked: list[str],
    after_starts: Callable[[TrainingSet], TrainingSet],
    n_jobs: int | None,
) -> TrainingSet:
    """`table` has the rows as they were given, and `may_derive` marks columns. A dense X is reused.

    A column that the user has `asked` a feature of, by name, need not beat chance.
    With an exposure or an offset, features are judged by the target of `after_starts`.
    The random draws here are fixed, so that every seed fits the same features.
    """
    assert training.schema is not None
    columns, counts = training.schema.columns, count_levels(training)
    dates = [j for j in np.flatnonzero(may_derive).tolist() if columns[j].kind == "date"]
    corpora = {
        j: Corpus.of(columns[j].levels, training.X[:, j], counts[j])
        for j in counts
        if may_derive[j] and is_free_text(columns[j], counts[j])
    }
    keep = {j: counts[j] > 1 for j in counts}
    keep |= {j: keep[j] & corpus.has_only_common_words for j, corpus in corpora.items()}
    training = pool_levels(training, keep)

    names = training.names or ()
    wanted = {j for key in asked for j, name in enumerate(names) if key.startswith(f"{name}: ")}
    rest = after_starts(training) if training.starts and (dates or corpora) else training
    residuals, found = Residuals(rest, [*dates, *corpora], n_jobs), list[Any]()
    for j in dates:
        zone = find_zone(table.cells(j), columns[j])
        found.append(fit_calendar(j, training.X[:, j], zone, residuals, j in wanted))
    found += [fit_words(j, corpora[j], ~keep[j], residuals, j in wanted) for j in corpora]
    training = _widen(training, [each for each in found if each])

    is_blank = len(keep) == training.X.shape[1] and not any(map(np.any, keep.values()))
    if is_blank and len(training.y) >= FEW_ROWS:
        warnings.warn(
            "No value of X occurs in two different rows, so as categories they teach nothing. "
            "Check the separator if X came from a file.",
            stacklevel=4,
        )
    return training


def _widen(training: TrainingSet, found: list[tuple[Any, np.ndarray]]) -> TrainingSet:
    """Append derived features, each given with its values for the training rows."""
    assert training.schema is not None
    schema, constraints = training.schema, training.constraints

    def is_new(derived: Any) -> bool:
        """A user who has a column of that name has derived it already."""
        names = replace(schema, derived=(derived,)).feature_names
        return len(set(names)) == len(names)

    if not (found := [each for each in found if is_new(each[0])]):
        return training
    derived, values = zip(*found, strict=True)
    X = np.concatenate([training.X.T, *values]).T
    if constraints is not None:
        constraints = np.pad(constraints, (0, X.shape[1] - len(constraints)))
    schema, extractor = replace(schema, derived=derived), DenseExtractor().fit(X)
    return replace(training, X=X, schema=schema, constraints=constraints, extractor=extractor)
