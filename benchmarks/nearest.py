"""For each method that scikit-learn lacks, our call and its nearest peer's, fitted and ready."""

from collections.abc import Callable
from typing import Any

import pandas as pd

import skstump
from benchmarks.harness import OURS

Calls = dict[str, Callable[[Any], Any]]


def forest_contributions(library: str, X: Any, y: Any, threads: int) -> Calls:
    shape = {"n_estimators": 20, "max_depth": 8, "n_jobs": threads}
    if library == OURS:
        forest = skstump.BreimanForestRegressor(min_samples_leaf=1, **shape).fit(X, y)
        return {"contributions": forest.contributions}
    import xgboost

    trees = xgboost.XGBRFRegressor(subsample=0.63, colsample_bynode=1 / 3, **shape).fit(X, y)
    predict = trees.get_booster().predict
    return {"contributions": lambda rows: predict(xgboost.DMatrix(rows), pred_contribs=True)}


def prediction_sets(library: str, X: Any, y: Any, threads: int) -> Calls:
    y = pd.qcut(y, 4, labels=False)
    if library == OURS:
        forest = skstump.BreimanForestClassifier(100, n_jobs=threads).fit(X, y)
        return {"predict_set": forest.predict_set}
    from mapie.classification import SplitConformalClassifier
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(100, n_jobs=threads).fit(X[::2], y[::2])
    sets = SplitConformalClassifier(forest, prefit=True).conformalize(X[1::2], y[1::2])
    return {"predict_set": sets.predict_set}


def blend(library: str, X: Any, y: Any, threads: int) -> Calls:
    if library == OURS:
        return {"predict": skstump.BlendedForestRegressor(n_jobs=threads).fit(X, y).predict}
    from catboost import CatBoostRegressor

    model = CatBoostRegressor(thread_count=threads, verbose=0, allow_writing_files=False).fit(X, y)
    return {"predict": lambda rows: model.predict(rows, thread_count=threads)}


def pairs(library: str, X: Any, y: Any, threads: int) -> Calls:
    if library == OURS:
        model = skstump.StumpBoostRegressor(interactions=5, n_jobs=threads).fit(X, y)
        return {"predict": model.predict, "contributions": model.contributions}
    from interpret.glassbox import ExplainableBoostingRegressor

    # Bags and rounds are summed into the same tables, so fewer do not speed up its predictions.
    model = ExplainableBoostingRegressor(interactions=5, outer_bags=1, max_rounds=100, n_jobs=1)
    return {"predict": model.fit(X, y).predict, "contributions": model.eval_terms}


def scorecard(library: str, X: Any, y: Any, threads: int) -> Calls:
    is_bad = y > y.mean()
    if library == OURS:
        from skstump.inspection import Scorecard

        model = skstump.StumpBoostClassifier(max_bins=6, n_jobs=threads).fit(X, is_bad)
        card = Scorecard.from_estimator(model, good_class=False)
        return {"points": card.points, "feature_points": card.feature_points}
    import optbinning
    from sklearn.linear_model import LogisticRegression

    X = pd.DataFrame(X).rename(columns=str)
    binning = optbinning.BinningProcess(list(X), max_n_bins=6)
    card = optbinning.Scorecard(binning, LogisticRegression()).fit(X, is_bad.astype(int))

    def named(rows: Any) -> pd.DataFrame:
        return rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows, columns=X.columns)

    return {
        "points": lambda rows: card.score(named(rows)),
        "feature_points": lambda rows: card.transform(named(rows)),
    }


#: Each model's maker and its peer.
MODELS = {
    "forest": (forest_contributions, "xgboost"),
    "forest classifier": (prediction_sets, "mapie"),
    "blend": (blend, "catboost"),
    "pairs": (pairs, "ebm"),
    "scorecard": (scorecard, "optbinning"),
}
