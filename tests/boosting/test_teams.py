"""Few-valued columns that share a pass over the rows must still give the best stump."""

import numpy as np
import pytest
from scipy import sparse

from skstump import StumpBoostClassifier, StumpBoostRegressor
from skstump.stumps.buckets import Buckets
from tests.boosting.reference import PLAIN, assert_greedy
from tests.boosting.tasks import booster_for


def few_valued_table(n_rows):
    """Eight few-valued columns, one with gaps, then a constant one and a continuous one."""
    rng = np.random.default_rng(0)
    X = rng.integers([3, 2, 5, 2, 4, 3, 6, 2, 1, 10**6], size=(n_rows, 10)) - 1.0
    signal = X[:, 0] - X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 9] / 1e6 + rng.normal(size=n_rows)
    X[rng.random(n_rows) < 0.2, 4] = np.nan
    return X, signal


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_each_bucket_is_made_of_its_cells(form):
    X, _ = few_valued_table(1200)
    buckets = Buckets(form(X))
    teams, columns = buckets.teams, buckets.columns
    # There is room for 75 cells: 2 * 2 * 2 * 3 * 3 in one team, and 5 * 5 in the next.
    assert teams.head.tolist() == [1, 1, 4, 1, 4, 1, 6, 1, 8, 9]
    for column in np.flatnonzero(teams.first_code >= 0):
        codes = teams.codes[teams.first_code[column] :][: len(X)]
        first_cell = teams.first_cell[columns.first_bucket[column] :]
        for bucket in range(columns.n_buckets[column]):
            cells = teams.cells[first_cell[bucket] : first_cell[bucket + 1]]
            values = X[:, column]
            wanted = values == bucket - 2 if bucket else np.isnan(values)
            np.testing.assert_array_equal(np.isin(codes, cells), wanted)


@pytest.mark.parametrize(
    "task", [("squared_error", 0), ("log_loss", 3), ("log_loss", 2, "discrete")]
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_every_stump_is_the_best(task, form):
    X, signal = few_valued_table(1200)
    X[:, 9] //= 10**4
    weights = np.random.default_rng(1).exponential(size=len(X))
    model, y = booster_for(task, signal, 15, learning_rate=0.5)
    assert_greedy(model.fit(form(X), y, weights), X, y, weights)


def test_categories_and_threads_change_nothing(monkeypatch):
    X, y = few_valued_table(20_000)
    X[:, 2] += 1
    model = StumpBoostRegressor(40, categorical_features=[2], **PLAIN)
    one, three = (model.set_params(n_jobs=n).fit(X, y).predict(X) for n in (1, 3))
    np.testing.assert_array_equal(one, three)
    monkeypatch.setattr("skstump.stumps.teams._MOST_CELLS", 0)
    np.testing.assert_allclose(model.fit(X, y).predict(X), one, atol=1e-10)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_teams_change_nothing_in_a_default_fit(monkeypatch, n_classes):
    """It holds rows out, and adds further stumps from the winning column's sums."""
    X, signal = few_valued_table(3000)
    y = np.digitize(signal, [0, 1][: n_classes - 1])
    model = StumpBoostClassifier(random_state=0)
    one, three = (model.set_params(n_jobs=n).fit(X, y).predict_proba(X) for n in (1, 3))
    np.testing.assert_array_equal(one, three)
    monkeypatch.setattr("skstump.stumps.teams._MOST_CELLS", 0)
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X), one, atol=1e-8)


def test_sorted_rows_form_no_team():
    X = few_valued_table(1200)[0][:, :4]
    assert len(Buckets(X).teams.codes)
    assert not len(Buckets(X[np.lexsort(X.T)][:, [0, 1, 3]]).teams.codes)
