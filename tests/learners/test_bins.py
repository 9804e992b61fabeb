import numpy as np
import pytest

from skstump._core.holdout import Validation
from skstump._learners.bins import BinSettings, fit_in_bins
from skstump._learners.stumps import StumpSettings, fit_stumps
from tests.problems import pose, table


@pytest.mark.parametrize("has_validation", [False, True])
def test_helpful_features_get_few_bins_and_noise_gets_none(has_validation):
    validation = Validation(*table(1000, seed=1), np.ones(1000))
    problem = pose(*table(2000), validation=validation if has_validation else None)
    fit = fit_in_bins(problem, StumpSettings(), BinSettings(4, {}, {}))
    functions = fit.finish().model.functions_by_column()
    assert {0, 1} <= functions.keys() <= {0, 1, 2}
    assert len(functions[0].scores) == 4
    assert np.abs(functions[1].thresholds).min() < 0.05


def test_given_cuts_act_as_a_column_of_their_bins_would():
    X, y = table()
    cuts, binned = np.array([-1.0, 0.25, 1.0]), X.copy()
    binned[:, 0] = cuts.searchsorted(X[:, 0], "right")
    ours = fit_in_bins(pose(X, y, n_folds=0), StumpSettings(20), BinSettings({}, {0: cuts}, {}))
    plain = fit_stumps(pose(binned, y, n_folds=0), StumpSettings(20))
    np.testing.assert_allclose(ours.changes(0), plain.changes(0), atol=1e-12)
