"""The first cases of `benchmarks/gauntlet.py`, without its long tables."""

import pytest

from benchmarks import gauntlet


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_default_loses_badly_to_plain_scikit_learn():
    cases = [case for case in map(gauntlet.make_case, range(14)) if case.traits["size"] != "long"]
    results = [result for case in cases for result in gauntlet.contest(case).items()]
    assert len(results) > 20
    assert not [(family, misses) for family, misses in results if gauntlet.loses(*misses)]
