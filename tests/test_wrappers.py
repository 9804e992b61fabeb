import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)

from skstump import BreimanForestRegressor, StumpBoostClassifier, export, inspection
from skstump._estimators.wrappers import unwrap

X = np.random.default_rng(0).normal(size=(60, 2))
y = X[:, 0]


def make_search(**options):
    return GridSearchCV(BreimanForestRegressor(3), {"max_depth": [1, 4]}, cv=2, **options)


def test_wrappers_may_be_nested():
    search = make_search().fit(X, y)
    assert unwrap(FrozenEstimator(search)).forest_ is search.best_estimator_.forest_


def test_a_refit_does_not_reach_the_result():
    forest = BreimanForestRegressor(3).fit(X, y)
    before, fitted = forest.predict(X), unwrap(forest)
    forest.fit(X, -y)
    np.testing.assert_array_equal(fitted.predict(X), before)


def test_a_wrapper_without_a_fitted_estimator_is_refused():
    for model in [make_search(), FrozenEstimator(BreimanForestRegressor())]:
        with pytest.raises(NotFittedError):
            unwrap(model)
    with pytest.raises(ValueError, match="refit=True"):
        unwrap(make_search(refit=False).fit(X, y))


def test_a_threshold_keeps_the_scores_but_not_the_labels():
    booster = StumpBoostClassifier(3).fit(X, y > 0)
    for wrapper in (
        TunedThresholdClassifierCV(booster, cv=2).fit(X, y > 0),
        TunedThresholdClassifierCV(booster, cv="prefit", refit=False).fit(X, y > 0),
        FixedThresholdClassifier(booster, threshold=0.9).fit(X, y > 0),
        FixedThresholdClassifier(FrozenEstimator(booster), threshold=0.9),
    ):
        assert export.to_sql(wrapper) == export.to_sql(booster)
        np.testing.assert_equal(inspection.explain(wrapper, X).values, booster.contributions(X))
        with pytest.raises(ValueError, match="threshold"):
            export.to_onnx(FrozenEstimator(wrapper))
    with pytest.raises(NotFittedError):
        unwrap(TunedThresholdClassifierCV(booster))


def write_dlib(model, folder):
    export.to_dlib(model, folder / "forest")
    return (folder / "forest").read_bytes()


def draw(display):
    plt.close(display.figure_)
    return display.figure_.axes[0].lines[-1].get_ydata()


ON_FORESTS = {
    "EffectDisplay": lambda m, _: draw(inspection.EffectDisplay.from_estimator(m, X, [0])),
    "OOBCurveDisplay": lambda m, _: draw(inspection.OOBCurveDisplay.from_estimator(m, X, y)),
    "explain": lambda m, _: inspection.explain(m, X).values,
    "oob_curve": lambda m, _: inspection.oob_curve(m, X, y),
    "oob_drop_importance": lambda m, _: dict(inspection.oob_drop_importance(m, X, y)),
    "oob_permutation_importance": lambda m, _: dict(inspection.oob_permutation_importance(m, X, y)),
    "outlier_scores": lambda m, _: inspection.outlier_scores(m, X),
    "proximity": lambda m, _: inspection.proximity(m, X).toarray(),
    "tree_to_text": lambda m, _: inspection.tree_to_text(m),
    "to_dlib": write_dlib,
    "to_onnx": lambda m, _: export.to_onnx(m).SerializeToString(),
    "to_shap": lambda m, _: export.to_shap(m)["trees"][0]["values"],
}
ON_BOOSTERS = {
    "Scorecard": lambda m, _: str(inspection.Scorecard.from_estimator(m, good_class=True)),
    "StepFunctionDisplay": lambda m, _: draw(inspection.StepFunctionDisplay.from_estimator(m)),
    "rating_table": lambda m, _: inspection.rating_table(m, X, y > 0).to_csv(),
    "to_sql": lambda m, _: export.to_sql(m),
}


@pytest.mark.parametrize("name", sorted({*inspection.__all__, *export.__all__} - {"from_dlib"}))
def test_every_inspection_and_export_takes_a_wrapper(name, tmp_path):
    if name in ON_FORESTS:
        call, search = ON_FORESTS[name], make_search().fit(X, y)
    elif name == "word_scores":
        texts = [[f"row {i} is {'high' if value > 0 else 'low'}"] for i, value in enumerate(y)]
        call, search = lambda m, _: dict(inspection.word_scores(m, 0)), make_search().fit(texts, y)
    else:
        search = GridSearchCV(StumpBoostClassifier(3), {"learning_rate": [0.5]}, cv=2)
        call, search = ON_BOOSTERS[name], search.fit(X, y > 0)
    expected = call(search.best_estimator_, tmp_path)
    for wrapper in (search, FrozenEstimator(search.best_estimator_)):
        np.testing.assert_equal(call(wrapper, tmp_path), expected)
