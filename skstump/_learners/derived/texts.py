"""Score the words of free text by ridge regression, out of fold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import sklearn
from scipy import sparse

from skstump._input import Column, TrainingSet
from skstump._input.words import Words, split_words
from skstump._learners.derived.residuals import Residuals
from skstump._parallel import one_blas_thread
from skstump._rules import CORE

#: A model keeps no word that fewer different rows hold, since it could name somebody.
FEWEST_ROWS = 5
#: The most weights that a column keeps. Beyond that, the rarest words go.
_MOST_WEIGHTS = 2**19
_SAMPLE = 1000


def is_free_text(column: Column, counts: np.ndarray) -> bool:
    """Tell whether new rows will often bring a new value, and one of several words."""
    singles = np.flatnonzero(counts == 1)
    if not column.has_text_levels or len(singles) <= CORE.new_text_share * counts.sum():
        return False
    sample = singles[:: len(singles) // _SAMPLE + 1]
    return sum(len(column.levels[code].split(None, 1)) > 1 for code in sample) > len(sample) / 3


@dataclass(frozen=True)
class Corpus:
    """The words of one column that enough rows hold."""

    words: np.ndarray
    #: For each word, how many different rows hold it.
    counts: np.ndarray
    #: 1 where a level has a word, as (levels, words). One more level stands for a missing text.
    presence: sparse.csr_array
    #: Each training row's level.
    codes: np.ndarray
    has_only_common_words: np.ndarray

    @classmethod
    def of(cls, levels: tuple[str, ...], codes: np.ndarray, level_counts: np.ndarray) -> Self:
        vectoriser = sklearn.feature_extraction.text.CountVectorizer(
            analyzer=split_words, binary=True, dtype=np.float64
        )
        # The last text counts for no row. It is there since the vectoriser needs some word.
        presence = sparse.csr_array(vectoriser.fit_transform([*levels, "", "0"]))[:-1]
        counts = np.append(level_counts, 0) @ presence
        is_common = counts >= FEWEST_ROWS
        words = vectoriser.get_feature_names_out()[is_common]
        codes = np.nan_to_num(codes, nan=len(levels)).astype(np.intp)
        is_safe = (presence @ ~is_common)[:-1] == 0
        return cls(words, counts[is_common], presence[:, is_common], codes, is_safe)


def fit_words(
    column: int, corpus: Corpus, is_pooled: np.ndarray, residuals: Residuals, is_asked: bool
) -> tuple[Words, np.ndarray] | None:
    """Return the words, and each row's scores by the folds that did not hold it, as (parts, rows).

    The words must beat chance in the rows whose level `is_pooled`. Others need no words.
    """
    if not len(corpus.words) or len(residuals.folds) < 2:
        return None
    targets, weights = residuals.tame, residuals.weights
    targets = targets / (targets.std() or 1.0)
    kept = np.sort(np.argsort(-corpus.counts, kind="stable")[: _MOST_WEIGHTS // targets.shape[1]])
    # As in TF-IDF, a rarer word may have a larger weight.
    rarity = 1 + np.log(len(targets) / corpus.counts[kept])
    X = corpus.presence[:, kept][corpus.codes]
    lengths = np.diff(X.indptr)
    rarity /= np.sqrt(np.mean(rarity[X.indices] ** 2))
    X.data = rarity[X.indices] / np.sqrt(lengths.repeat(lengths))

    def solve(rows: np.ndarray | slice) -> np.ndarray:
        options = {"sample_weight": weights[rows], "solver": "sparse_cg", "tol": 1e-2}
        found = sklearn.linear_model.ridge_regression(
            X[rows], targets[rows], CORE.word_penalty, **options
        )
        return found.reshape(-1, X.shape[1])

    with one_blas_thread():
        scores = np.empty(targets.shape)
        for held_out in residuals.folds:
            scores[held_out] = X[held_out] @ solve(~held_out).T
        judges = np.flatnonzero(np.append(is_pooled, False)[corpus.codes])
        if not (is_asked or residuals.beats_chance(targets, scores, judges)):
            return None
        coefficients = (solve(slice(None)) * rarity).astype(np.float32)
    parts = _name_scores(residuals.training, targets.shape[1])
    return Words(column, parts, tuple(corpus.words[kept].tolist()), coefficients), scores.T


def _name_scores(training: TrainingSet, n_outputs: int) -> tuple[str, ...]:
    outputs = range(n_outputs) if training.classes is None else training.classes.tolist()
    return ("words",) if n_outputs == 1 else tuple(f"words for {output}" for output in outputs)
