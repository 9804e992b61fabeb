import numpy as np
import pandas as pd
import pytest

from skstump import BreimanForestRegressor
from skstump._core.holdout import find_timeline


def timeline(X, time_feature=0, **given):
    X = X[:, None] if isinstance(X, np.ndarray) else X
    y = np.random.default_rng(0).normal(size=len(X))
    return find_timeline(time_feature, BreimanForestRegressor()._read_training(X, y, **given))


def test_each_past_is_tested_on_the_rows_that_follow_it():
    times = np.random.default_rng(0).permutation(200)
    found = [(sorted(times[past]), sorted(times[rows])) for past, rows in timeline(times).splits]
    assert found == [(list(range(n)), list(range(n, n + 30))) for n in (110, 140, 170)]


def test_rows_of_one_time_stay_on_one_side():
    ((past, rows),) = timeline(np.repeat([2020, 2021], [50, 150])).splits
    assert (past.tolist(), rows.tolist()) == (list(range(50)), list(range(50, 200)))


@pytest.mark.parametrize("n_times", [4, 10, 200])
def test_sentinels_and_gaps_are_no_times(n_times):
    times = np.r_[2000 + np.arange(200) * n_times // 200, [9999, 1, np.nan] * 100]
    found = timeline(times)
    assert (found.last, found.never) == (1999 + n_times, 9999)
    assert max(np.r_[past, rows].max() for past, rows in found.splits) == 199


@pytest.mark.parametrize("groups", [np.arange(600) % 12, np.arange(600) // 7])
def test_no_group_is_on_both_sides(groups):
    splits = timeline(np.arange(600), groups=groups).splits
    assert len(splits) == 3
    assert not any(np.intersect1d(groups[past], groups[rows]).size for past, rows in splits)


def test_auto_takes_the_date_that_really_runs_latest():
    days = pd.date_range("2020-01-01", periods=200)
    born, ends = days - pd.Timedelta(days=9000), (days - pd.Timedelta(days=5)).strftime("%Y-%m-%d")
    X = pd.DataFrame({"born": born, "ends": ["9999-12-31", *ends[1:]], "day": days})
    assert timeline(X.assign(exported=pd.Timestamp("2022-01-01")), "auto").column == 2
