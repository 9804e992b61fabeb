"""Which rows are held out together."""

import warnings
from dataclasses import replace

import numpy as np

from skstump._core.holdout.copies import Repeats, find_copies
from skstump._core.holdout.counts import split_counts
from skstump._input import Matrix, TrainingSet


def form_units(training: TrainingSet, X: Matrix | None) -> TrainingSet:
    """Return the rows with their `groups` and `copies`.

    `X` holds numbers that are equal for equal rows. It is None if no row will be held out.
    """
    schema, groups, holds_out = training.schema, training.given_groups, X is not None
    categories = np.flatnonzero(schema.n_levels if schema else ())
    repeats = Repeats()
    if len(categories) or (holds_out and groups is None):
        repeats = find_copies(training.X if X is None else X, training.y, categories)
    copies = repeats.copies
    if groups is not None:  # they decide, so equal rows of two groups are no copies
        copies = None if copies is None else copies + len(copies) * groups
    elif holds_out and copies is None and schema:
        training = split_counts(training)
    elif holds_out:
        training = replace(training, groups=copies)
    if holds_out and groups is None and repeats.is_in_doubt:
        reading = "cases that new data will repeat" if copies is None else "copies"
        warnings.warn(
            "Nearly every row of this table is repeated. Such rows may be copies, as from a join, "
            f"or cases that new data will repeat. They are taken for {reading}. To decide, pass "
            "groups: one label for all copies of a row, or else groups=range(len(X)).",
            stacklevel=4,
        )
    return replace(training, copies=copies)
