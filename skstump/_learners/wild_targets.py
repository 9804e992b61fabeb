"""Keep a target that is far from all others, and that nothing explains, from deciding a fit.

Under squared error, one price typed in cents outweighs the rest of the table. Every step that fits
it harms its neighbours, so the held-out rows would ask for a constant. A rare flag can make targets
just as large, but then they predict each other, and they are left alone.
"""

import warnings
from dataclasses import replace

import numpy as np

from skstump._core.holdout import Validation
from skstump._input import TrainingSet
from skstump._learners.forest import Bagging, ForestSettings, rank_data, vote_out_of_bag
from skstump._rules import CORE

_N_TREES, _OTHER_ROWS = 40, 2000


def tame_wild_targets(training: TrainingSet, seed: int) -> TrainingSet:
    """Return the rows with any such target moved to the nearest of the others, and say so."""
    if training.starts:  # what an offset explains is not wild
        offsets = training.starts.total(training.X, training.names)
        rest = replace(training, y=training.y - offsets, starts=None)
        tame = tame_wild_targets(rest, seed)
        return training if tame is rest else replace(training, y=tame.y + offsets)
    y = training.y
    centre = np.quantile(y, 0.5, method="lower")
    real = far = _beyond_a_gap(np.abs(y / 2 - centre / 2), training.groups)
    if not len(far):
        return training
    others, tame = np.delete(y, far), replace(training, y=y.copy())
    while len(real):  # a target may have been foreseen only thanks to one that is then moved
        foreseen = _predict_out_of_bag(tame, real, seed) / 2 - centre / 2
        is_real = foreseen / (y[real] / 2 - centre / 2) > CORE.foreseen_share
        if is_real.all():
            break
        tame.y[real[~is_real]] = y[real[~is_real]].clip(others.min(), others.max())
        real = real[is_real]
    if not len(wild := np.flatnonzero(tame.y != y)):
        return training
    row = wild[0] if training.kept is None else training.kept[wild[0]]
    warnings.warn(
        f"y has {len(wild)} value(s) far from all others, which X does not explain, such as "
        f"{y[wild[0]]:g} in row {row}. They are fitted as if they lay within {others.min():g} to "
        f"{others.max():g}. Correct them if they are typing errors.",
        stacklevel=3,
    )
    return tame


def tame_validation(validation: Validation, training: TrainingSet) -> Validation:
    """Move in the few validation targets that lie far beyond all others, and say so.

    No model could predict them, since training has nothing like them.
    """
    y, centre = validation.y, np.quantile(training.y, 0.5, method="lower")
    reach = np.abs(training.y / 2 - centre / 2).max()
    wild = _beyond_a_gap(np.maximum(np.abs(y / 2 - centre / 2), reach), None)
    if not len(wild) or training.starts:  # an offset can predict any size
        return validation
    others = np.append(training.y, np.delete(y, wild))
    warnings.warn(
        f"y_val has {len(wild)} value(s) far from all others, such as {y[wild[0]]:g} in row "
        f"{wild[0]}. They count as if they lay within {others.min():g} to {others.max():g}. "
        "Correct them if they are typing errors.",
        stacklevel=3,
    )
    return validation._replace(y=y.clip(others.min(), others.max()))


def clip_at_a_gap(y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Move every target that is far from the others, whether or not X explains it."""
    others = np.delete(y, _beyond_a_gap(np.abs(y - np.quantile(y, 0.5, method="lower")), groups))
    return y.clip(others.min(), others.max())


def _beyond_a_gap(distances: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return the few rows that are several times further out than all the others."""
    own = distances
    if groups is not None:  # copies of a wild row count once
        own = distances[np.unique(groups + 1j * distances, return_index=True)[1]]
    own = own[own > 0]
    if len(own) < CORE.fewest_tame_targets:
        return np.empty(0, np.int64)
    n_most = int(np.ceil(CORE.wild_a_root * len(own) ** 0.5))
    furthest = np.sort(np.partition(own, -n_most - 1)[-n_most - 1 :])
    limits = furthest[:-1][furthest[1:] / CORE.wild_gap > furthest[:-1]]
    return np.flatnonzero(distances > limits.min(initial=np.inf))


def _predict_out_of_bag(training: TrainingSet, rows: np.ndarray, seed: int) -> np.ndarray:
    """Predict some rows by a small forest that gives each row a leaf, on them and a sample."""
    if training.schema is None:  # an extractor's samples are no table, so nothing is predicted
        return np.full(len(rows), np.nan)
    others = np.random.default_rng(seed).permutation(len(training.y))[:_OTHER_ROWS]
    chosen = np.union1d(rows, others)
    sample = replace(training, weights=None, constraints=None).take(chosen)
    settings = ForestSettings(_N_TREES, seed, 1, bootstrap=True)
    bagging = Bagging.of(sample, rank_data(sample, settings), settings)
    return vote_out_of_bag(bagging, bagging.grow()).mean[chosen.searchsorted(rows)]
