import numpy as np
import pytest

from skstump import BreimanForestClassifier, BreimanForestRegressor, DebiasedForestRegressor
from tests.forest.reference import goes_left, rows_by_node


@pytest.mark.parametrize("weighted", [False, True])
def test_the_gain_is_the_training_step_times_the_out_of_bag_step(weighted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    y = X @ [3, 2, 1, 0.5] + rng.normal(size=400)
    weights = rng.uniform(0.2, 2, 400) if weighted else np.ones(400)
    model, gains = BreimanForestRegressor(6).fit(X, y, weights), np.zeros(4)
    for tree, drawn in zip(model.forest_.trees, model.estimators_samples_, strict=True):
        counts = np.bincount(drawn, minlength=400)
        masses = counts * weights, (counts == 0) * weights
        for node, rows in rows_by_node(tree, X, np.arange(400)):
            if node < len(tree.left):
                left = goes_left(tree, node, X[rows, tree.feature[node]])
                a, b = rows[left], rows[~left]
                if masses[1][a].any() and masses[1][b].any():
                    steps = [np.average(y[a], 0, m[a]) - np.average(y[b], 0, m[b]) for m in masses]
                    size = masses[1][a].sum() * masses[1][b].sum() / masses[1][rows].sum()
                    gains[tree.feature[node]] += size * steps[0] * steps[1]
    assert model.feature_importances_ == pytest.approx(gains / gains.sum(), rel=1e-4)


@pytest.mark.parametrize("task", ["number", "debiased", "outputs", "two classes", "five classes"])
def test_a_weak_flag_outranks_noise_of_many_values(task):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(2, size=3000), rng.normal(size=(3000, 4))])
    y = 0.6 * X[:, 0] + rng.normal(size=3000)
    estimator, y = {
        "number": (BreimanForestRegressor, y),
        "debiased": (DebiasedForestRegressor, y),
        "outputs": (BreimanForestRegressor, np.column_stack([y, 1e6 * rng.normal(size=3000)])),
        "two classes": (BreimanForestClassifier, y > 0.3),
        "five classes": (BreimanForestClassifier, np.digitize(y, [-0.6, 0, 0.6, 1.2])),
    }[task]
    importances = estimator(100).fit(X, y).feature_importances_
    assert importances[0] > 2 * importances[1:].max()
    assert importances.sum() == pytest.approx(1)


def test_each_class_counts():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    model = BreimanForestClassifier(200).fit(X, 2 * (X[:, 0] > 0) + (X[:, 1] > 0))
    assert model.feature_importances_ == pytest.approx([0.5, 0.5, 0], abs=0.08)
