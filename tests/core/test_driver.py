import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skstump._core.driver import Goal, Stopping, drive


class Scripted:
    """Follows a given curve, in batches of at most `batch` steps."""

    def __init__(self, curve, batch=10**9):
        self.level, self.changes, self.batch, self.n_done = curve[0], np.diff(curve), batch, 0

    def advance(self, n_steps):
        changes = self.changes[self.n_done :][: min(n_steps, self.batch)]
        self.n_done += len(changes)
        return changes

    def rewind(self, n_steps):
        self.n_kept = n_steps


def n_kept(curve, stopping):
    drive(learner := Scripted(curve), stopping)
    return learner.n_kept


VALLEY = 1 + (np.arange(1000) / 100 - 1) ** 2


def test_it_stops_soon_after_the_best_step_and_goes_back_to_it():
    learner = Scripted(VALLEY)
    outcome = drive(learner, Stopping(999, patience=20))
    assert learner.n_kept == 100
    assert 120 <= learner.n_done <= 160
    assert not outcome.is_cut_short


def test_without_patience_every_step_is_done_and_kept():
    outcome = drive(learner := Scripted(VALLEY, batch=7), Stopping(300))
    assert (learner.n_kept, outcome.is_cut_short) == (300, False)
    np.testing.assert_allclose(outcome.curve, VALLEY[:301])


def test_a_loss_that_still_falls_at_the_limit_is_reported():
    assert drive(Scripted(VALLEY), Stopping(50, patience=20)).is_cut_short


def test_a_learner_with_no_step_left_ends_it():
    outcome = drive(learner := Scripted(VALLEY[:31]), Stopping(999, patience=20))
    assert (learner.n_kept, outcome.is_cut_short) == (30, False)


def test_gains_under_the_tolerance_do_not_count():
    curve = np.append([1.0, 0.5], 0.5 - 1e-4 * np.arange(1, 500))
    assert n_kept(curve, Stopping(500, patience=1, tolerance=0.01)) == 2


def test_a_loss_that_an_outlier_has_swollen_stops_no_sooner():
    assert n_kept(VALLEY + 1e6, Stopping(999, 20, tolerance=2e-4)) == 100


@pytest.mark.parametrize(("goal", "expected"), [(Goal(1.1, 500), 100), (Goal(-9.0, 500), 16)])
def test_a_rival_goes_on_only_while_its_goal_is_in_reach(goal, expected):
    assert n_kept(VALLEY, Stopping(999, patience=300, goal=goal)) == expected


@given(st.integers(0, 1000), st.integers(1, 50), st.integers(1, 60))
def test_the_size_of_the_batches_changes_nothing(seed, batch, patience):
    curve = VALLEY[:400] + np.random.default_rng(seed).normal(0, 0.02, 400)
    whole, parts = (drive(Scripted(curve, size), Stopping(399, patience)) for size in (999, batch))
    assert whole.curve.tolist() == parts.curve.tolist()
