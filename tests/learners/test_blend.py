import numpy as np
import pytest
from scipy import optimize, special

from skstump._learners.blend import BlendSettings, fit_blend
from skstump._learners.blend.weights import choose_mixture, fit_mixture
from skstump._learners.forest import Job
from skstump._rules import BLEND
from tests.problems import pose, read, table


def random_members(n_outputs, classify, rng):
    truth, weights = rng.normal(size=(n_outputs, 500)), rng.uniform(0.5, 1.5, 500)
    if n_outputs > 1:
        y = (truth + rng.gumbel(size=truth.shape)).argmax(axis=0)
    else:
        noisy = truth[0] + rng.logistic(size=500)
        y = noisy > 0 if classify else noisy
    members = np.array([truth, truth, -truth]) + rng.normal(0, 0.7, (3, *truth.shape))
    return pose(truth.T, y, weights).objective, members


@pytest.mark.parametrize(("n_outputs", "classify"), [(1, False), (1, True), (4, True)])
def test_the_weights_minimise_the_loss_as_it_is_written_out(n_outputs, classify):
    objective, members = random_members(n_outputs, classify, np.random.default_rng(0))
    y = objective.targets

    def total(point):
        scores = objective.start + np.tensordot(point[:3], members, 1) + point[3:, None]
        if not classify:
            return objective.weights @ (scores[0] - y) ** 2
        if n_outputs == 1:
            return -objective.weights @ special.log_expit((2 * y - 1) * scores[0])
        own = special.log_softmax(scores, axis=0)[y.astype(int), np.arange(500)]
        return -objective.weights @ own

    bounds = [(0, None)] * 3 + [(None, None)] * n_outputs
    expected = optimize.minimize(total, np.zeros(len(bounds)), bounds=bounds).x
    np.testing.assert_allclose(np.append(*fit_mixture(objective, members)), expected, atol=3e-3)
    assert (choose_mixture(objective, members).weights > 0).tolist() == [True, True, False]


def test_members_of_noise_get_no_weight():
    rng = np.random.default_rng(0)
    objective, members = random_members(1, False, rng)
    assert not np.append(*choose_mixture(objective, rng.permuted(members, axis=2))).any()


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_long_table_gets_fewer_folds_and_deeper_trees_that_draw_less(n_classes, monkeypatch):
    jobs, make = [], Job.of
    monkeypatch.setattr(Job, "of", lambda *given: jobs.append(make(*given)) or jobs[-1])

    def fit(n_rows):
        """Return the folds, depth and drawn share of the boosted trees, and the held-out error."""
        jobs.clear()
        X, y = table(n_rows, n_classes)
        scores = fit_blend(read(X, y), BlendSettings(20, 0, 1)).held_out
        boosted = [job for job in jobs if job.limits.max_depth < 100]
        share = boosted[0].bag.n_draws / boosted[0].bag.n_units
        error = np.mean((scores > 0) != y) if n_classes else np.std(scores - y)
        return len(boosted), boosted[0].limits.max_depth, share, error

    short, long = fit(2000), fit(50_000)
    assert short[:3] == (5, BLEND.depth, pytest.approx(BLEND.share_of_rows))
    assert long[:2] == (3, BLEND.depth + 1)
    assert 1 < long[2] * 50_000 / (short[2] * 2000) < 25 / 2
    assert long[3] < short[3]


@pytest.mark.parametrize("n_rows", [30, 400])
def test_classes_that_can_be_separated_do_not_swell_the_weights(n_rows):
    X = table(n_rows)[0]
    assert 0.5 < sum(fit_blend(read(X, X[:, 0] > 0), BlendSettings(40, 0, 1)).weights.values()) < 2


@pytest.mark.parametrize("n_classes", [2, 3])
def test_held_out_probabilities_average_to_the_rates(n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    y = np.digitize(X[:, 0] + rng.logistic(size=1500), [2.5, 3.5][: n_classes - 1])
    scores = fit_blend(read(X, y), BlendSettings(30, 0, 1)).held_out
    scores = np.column_stack([0 * scores, scores]) if n_classes == 2 else scores
    means = special.softmax(scores, axis=1).mean(axis=0)
    np.testing.assert_allclose(means, np.bincount(y) / 1500, rtol=0.01)
