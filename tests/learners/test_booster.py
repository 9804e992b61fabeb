import numpy as np
import pytest

from skstump._learners import booster
from skstump._learners.bins import BinSettings
from skstump._learners.booster import BoosterSettings, fit_booster
from skstump._learners.pairs import PairSettings
from skstump._learners.stumps import StumpSettings
from tests.problems import pose, read, table


@pytest.mark.parametrize("n_rounds", [None, 10])
def test_pairs_get_folds_whether_or_not_the_stumps_had_any(n_rounds):
    settings = BoosterSettings(StumpSettings(n_rounds), BinSettings({}, {}, {}), PairSettings(), 3)
    boosted = fit_booster(pose(*table(1500), n_folds=0), settings)
    assert boosted.model.pairs
    assert len(boosted.held_out_loss) == (0 if n_rounds else len(boosted.training_loss))


@pytest.mark.parametrize(
    ("n_rows", "n_rare", "n_folds"),
    [(500, 250, 15), (5000, 2500, 5), (80_000, 40_000, 2), (80_000, 100, 5)],
)
def test_the_default_folds_suit_the_table(n_rows, n_rare, n_folds):
    training = read(table(n_rows)[0], np.arange(n_rows) < n_rare)
    assert len(booster._choose_folds("auto", training, np.random.default_rng(0))) == n_folds


def test_a_rare_class_among_several_gets_five_folds():
    training = read(table(80_000)[0], np.repeat([0, 1, 2], [40_000, 39_990, 10]))
    assert len(booster._choose_folds("auto", training, np.random.default_rng(0))) == 5
