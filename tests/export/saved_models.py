"""Small models that between them use every part of the file format.

`python -m tests.export.saved_models` writes them, and what they predict, to the present version's
folder. The files stand for what users have saved: once a version is released, they are never
written again.
"""

import functools
import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

import skstump
from skstump._persistence.container import VERSION
from skstump.extractors import FeatureExtractor, HaarFeatures, LinearCombinations, PixelDifferences
from skstump.impute import ForestImputer
from skstump.inspection import Scorecard
from skstump.losses import Huber, Loss


def folder_of(version):
    return Path(__file__).with_name(f"version_{version}")


#: Every file that has been kept, of any version.
KEPT = sorted(Path(__file__).parent.glob("version_*/*.skstump"))


class Letters(FeatureExtractor):
    def __init__(self, skip=""):
        self.skip = skip

    def fit(self, X, y=None):
        self.letters_ = sorted(set("".join(X)) - set(self.skip))
        self.n_features_ = len(self.letters_)
        return self

    def sample_features(self, rng, count):
        return rng.permutation(self.n_features_)[:count, None]

    def extract(self, data, rows, feature):
        return np.array([word.count(self.letters_[feature[0]]) for word in data[rows]], float)


class Scaled(Loss):
    def __init__(self, factor):
        self.factor = factor

    def loss(self, y, score):
        return (self.factor * score - y) ** 2 / 2

    def gradient(self, y, score):
        return self.factor * (self.factor * score - y)

    def inverse_link(self, score):
        return self.factor * score


CLASSES = [Letters, Scaled]

# No random numbers, whose streams may change from one NumPy to the next.
ROW = np.arange(140)
NUMBERS = (ROW[:, None] * [37, 59, 71, 13, 89, 23] % [101, 103, 11, 7, 97, 5]).astype(float)
TARGET = NUMBERS[:, 0] / 20 + NUMBERS[:, 2] % 3 + ROW % 70 % 2 + (ROW % 4 == 1)
GRADE = np.array(["low", "mid", "high"])[np.digitize(TARGET, [3, 5])]
WORDS = ["ab"[i % 2] * (i % 5) + "c" * (i % 3) + "é" for i in ROW]
TABLE = pd.DataFrame(
    {
        "number": np.where(ROW % 9 == 0, np.nan, NUMBERS[:, 0]),
        "few": np.array(["a", "名前", 'b"', None], object)[ROW % 4],
        "many": [f"v{i % 70}" for i in ROW],
        "size": pd.Categorical.from_codes(ROW * 71 % 11 % 3, ["s", "m", "l"], ordered=True),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(ROW * 59 % 103, "D"),
        "empty": np.nan,
    }
)

NOTES = pd.DataFrame(
    {
        "note": [f"{grade} marks for no{i}" for i, grade in enumerate(GRADE)],
        "at": pd.date_range("2021-03-20", periods=140, freq="7h", tz="Europe/Berlin"),
    }
)

FOLLOW_UP = {"event": ROW % 3 > 0, "time": TARGET}


def _list_recipes():
    forest = functools.partial(skstump.BreimanForestRegressor, 3, max_depth=3, max_features=3)
    voters = functools.partial(skstump.BreimanForestClassifier, 3, max_depth=3, max_features=3)
    stumps = functools.partial(skstump.StumpBoostRegressor, 12, learning_rate=0.5)
    scores = functools.partial(skstump.StumpBoostClassifier, 6, learning_rate=0.5)
    bins = {
        "max_bins": {"day": 3},
        "cuts": {"number": [30, 60]},
        "special_values": {"number": [37]},
    }
    pairs = {"interactions": [("number", "few"), ("size", "day")], "cv": 2}
    weighted = {"sample_weight": ROW % 7, "groups": ROW // 2}
    return {
        "forest": (forest(monotonic_cst={"number": 1}), TABLE, TARGET, {}),
        "forest_weighted": (forest(max_samples=0.5), NUMBERS, TARGET, weighted),
        "forest_outputs": (forest(oob_score=False), NUMBERS, NUMBERS[:, :2], {}),
        "forest_classes": (voters(class_weight={"low": 2.0}), TABLE, GRADE, {}),
        "forest_oblique": (voters(feature_extractor=LinearCombinations()), NUMBERS, TARGET > 4, {}),
        "forest_pixels": (forest(feature_extractor=PixelDifferences((2, 3))), NUMBERS, TARGET, {}),
        "forest_letters": (forest(feature_extractor=Letters("é")), WORDS, ROW % 15, {}),
        "forest_derived": (forest(), NOTES, TARGET + NOTES["at"].dt.day_of_week, {}),
        "debiased": (skstump.DebiasedForestRegressor(8, max_depth=2), TABLE, TARGET, {}),
        "stumps": (stumps(loss=Huber(0.8), cv=KFold(3)), TABLE, TARGET, {}),
        "stumps_poisson": (stumps(loss="poisson"), NUMBERS, TARGET, weighted),
        "stumps_starts": (stumps(loss="poisson", exposure=3, offset=5), NUMBERS + 1, TARGET, {}),
        "stumps_own_loss": (stumps(loss=Scaled(2.0)), NUMBERS, TARGET, {}),
        "stumps_classes": (scores(), TABLE, GRADE, {}),
        "stumps_haar": (scores(feature_extractor=HaarFeatures((2, 3))), NUMBERS, TARGET > 4, {}),
        "stumps_gamma": (stumps(loss="gamma"), NUMBERS, TARGET + 1, {}),
        "stumps_tweedie": (stumps(loss="tweedie", power=1.3), NUMBERS, TARGET, {}),
        "stumps_quantile": (stumps(loss="quantile", quantile=0.8), NUMBERS, TARGET, {}),
        "stumps_exponential": (scores(loss="exponential"), NUMBERS, GRADE, {}),
        "stumps_pairs": (stumps(**pairs), TABLE, TARGET * (ROW % 4), {}),
        "stumps_bins": (scores(class_weight="balanced", **bins), TABLE, TARGET > 4, {}),
        "forest_survival": (skstump.BreimanForestSurvival(3), TABLE, FOLLOW_UP, {}),
        "stumps_survival": (skstump.StumpBoostSurvival(6), TABLE, FOLLOW_UP, weighted),
        "blend": (skstump.BlendedForestRegressor(2), TABLE, TARGET, {}),
        "blend_classes": (skstump.BlendedForestClassifier(2), NUMBERS, GRADE, weighted),
    }


_RECIPES = _list_recipes()
NAMES = [*_RECIPES, "bare_forest", "bare_extractor", "card", "imputer"]


def rows_for(name):
    if name == "imputer":
        return TABLE.drop(columns="empty").assign(day=TABLE["day"].mask(ROW % 8 == 1))
    return _RECIPES[name][1] if name in _RECIPES else NUMBERS if name == "bare_extractor" else TABLE


@functools.cache
def fitted(name):
    if name == "bare_forest":
        return fitted("forest_classes").forest_
    if name == "bare_extractor":
        return LinearCombinations(3).fit(NUMBERS)
    if name == "imputer":
        return ForestImputer(2, min_samples_leaf=20).fit(rows_for(name))
    if name == "card":
        return Scorecard.from_estimator(fitted("stumps_bins"), good_class=True)
    model, X, y, options = _RECIPES[name]
    return model.fit(X, y, **options)


def results(model, X):
    """What a model says of these rows and of itself, as plain lists."""
    if isinstance(model, FeatureExtractor):
        return {"prepare": model.prepare(X[:10]).tolist()}
    if isinstance(model, ForestImputer):
        return {"transform": model.transform(X[:30]).astype(str).to_numpy().tolist()}
    found = {}
    for name in ("predict", "predict_proba", "apply", "contributions", "points", "reasons"):
        if hasattr(model, name):
            found[name] = getattr(model, name)(X[:30])
    out_of_bag = getattr(getattr(model, "history_", None), "out_of_bag", None)
    is_calibrated = getattr(out_of_bag, "calibration", None)
    if is_calibrated and hasattr(model, "predict_interval"):
        found["interval"] = model.predict_interval(X[:30], 0.5)
    elif is_calibrated:
        found["set"] = model.predict_set(X[:30], 0.8)
    if hasattr(model, "predict_survival"):
        found["survival"] = model.predict_survival(X[:30], [1, 3, 5])
    if hasattr(model, "staged_predict"):
        found["first_stage"] = next(model.staged_predict(X[:30]))
    if hasattr(model, "estimators_samples_"):
        found["first_sample"] = model.estimators_samples_[0]
    for name in ("feature_importances_", "oob_score_", "oob_counts_", "classes_", "n_iter_"):
        if hasattr(model, name):
            found[name] = getattr(model, name)
    return {name: np.asarray(value).tolist() for name, value in found.items()}


if __name__ == "__main__":
    folder = folder_of(VERSION)
    folder.mkdir(exist_ok=True)
    for name in NAMES:
        skstump.save(fitted(name), folder / f"{name}.skstump")
        expected = results(fitted(name), rows_for(name))
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
