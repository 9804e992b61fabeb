"""From version 2, in which each family had a state of its own, to a model and a history.

A state is passed as keyword arguments, so one with a missing or unknown name is refused.
"""

import functools
import inspect
from collections import namedtuple
from collections.abc import Callable
from typing import Any

import numpy as np

from skstump._estimators.blend.history import BlendHistory
from skstump._estimators.booster.history import BoosterHistory
from skstump._estimators.forest.history import ForestHistory
from skstump._estimators.out_of_bag import OutOfBag
from skstump._model import Link, Model, Term
from skstump._model.distribution import Distribution
from skstump._persistence.state import Fields, build_record
from skstump._record import is_array, require
from skstump.losses import LogLoss

_ObliqueForest = namedtuple("_ObliqueForest", "combinations forest smoothing")
_Blend = namedtuple("_Blend", "models factors offset origin unit")
_OutOfBag = namedtuple("_OutOfBag", "prediction counts score calibration")

#: Records that later versions lack, or hold in another form. Their estimator's step reads them.
RETIRED = {"ObliqueForest": _ObliqueForest, "Blend": _Blend, "OutOfBag": _OutOfBag}


def _build(cls: Any, *values: Any, **fields: Any) -> Any:
    """Call a record's constructor, after checking the types of its arguments as `load` does."""
    arguments = inspect.signature(cls).bind(*values, **fields)
    arguments.apply_defaults()
    return build_record(cls, **arguments.arguments)


def _model(
    terms: list[Term],
    link: Link,
    others: Fields,
    /,
    schema: Any,
    feature_extractor: Any,
    n_features: Any = None,
    feature_names: Any = None,
) -> Model:
    require(feature_names is None or is_array(feature_names, "O", (n_features,)), "list of names")
    names = None if feature_names is None else tuple(feature_names)
    return _build(Model, schema, feature_extractor, names, n_features, (*terms,), link, **others)


def _forest(
    target_range: Any,
    step_sizes: Any,
    constraints: Any,
    forest: Any,
    sampling: Any,
    out_of_bag: Any,
    data_hash: Any,
    classes: Any = None,
    **reading: Any,
) -> tuple[Model, ForestHistory]:
    reading |= {"schema": forest.fitted_schema, "feature_extractor": forest.feature_extractor}
    link = _build(Link, None, classes, target_range)
    model = _model([_build(Term, forest)], link, {}, **reading)
    if isinstance(out_of_bag, _OutOfBag):
        votes, counts, score, calibration = out_of_bag
        require(is_array(votes, "f", (sampling[0].n_rows, *model.shape)), "out-of-bag prediction")
        prediction = votes if classes is None else link.probabilities(votes)
        rows = sampling[0].kept, sampling[0].n_given
        out_of_bag = _build(OutOfBag, prediction, score, *rows, counts, calibration)
    return model, _build(ForestHistory, sampling, data_hash, out_of_bag, constraints, step_sizes)


def _debiased_forest(n_stages: Any, **state: Any) -> tuple[Model, ForestHistory]:
    require(n_stages == len(state["step_sizes"]), "stage")
    return _forest(constraints=None, **state)


def _booster(
    model: Any,
    stumps: Any,
    loss: Any,
    n_rounds: Any,
    training_loss: Any,
    held_out_loss: Any,
    importances: Any,
    classes: Any = None,
    population: Any = None,
    pair_intercept: Any = None,
    used_features: Any = None,
    **reading: Any,
) -> tuple[Model, BoosterHistory]:
    require(n_rounds == len(training_loss), "train_score_")
    link, losses = _build(Link, loss, classes), (training_loss, held_out_loss)
    history = _build(BoosterHistory, stumps, *losses, importances, pair_intercept, population)
    return _model([_build(Term, model)], link, {"features": used_features}, **reading), history


def _blend(
    blend: Any,
    members: Any,
    importances: Any,
    out_of_bag_score: Any,
    out_of_bag: Any,
    calibration: Any,
    classes: Any = None,
    target_range: Any = None,
    spread_forest: Any = None,
    **reading: Any,
) -> tuple[Model, BlendHistory]:
    terms = [
        _build(Term, member.forest, factor, member.combinations, member.smoothing)
        if isinstance(member, _ObliqueForest)
        else _build(Term, member, factor)
        for member, factor in zip(blend.models, blend.factors, strict=True)
    ]
    loss, widest_gap = (None, None) if classes is None else (LogLoss(), 35.0)
    link = _build(Link, loss, classes, target_range, widest_gap)
    scale = {"offset": np.asarray(blend.offset), "origin": blend.origin, "unit": blend.unit}
    results = out_of_bag, out_of_bag_score, None, len(out_of_bag), None, calibration, spread_forest
    history = _build(BlendHistory, members, importances, _build(OutOfBag, *results))
    return _model(terms, link, scale, **reading), history


def _estimator(family: Callable[..., tuple], fields: Fields) -> Fields:
    as_before = {"derive_features": False} | ({} if family is _booster else {"time_feature": None})
    fields = fields | {"parameters": fields["parameters"] | as_before}
    if not fields["state"]:
        return fields
    model, history = family(**fields["state"])
    return fields | {"state": {"fitted": model, "history": history}}


_FAMILIES: dict[str, Callable[..., tuple]] = {
    "BreimanForestRegressor": functools.partial(_forest, None, None),
    "BreimanForestClassifier": functools.partial(_forest, None, None),
    "DebiasedForestRegressor": _debiased_forest,
    "StumpBoostRegressor": _booster,
    "StumpBoostClassifier": _booster,
    "BlendedForestRegressor": _blend,
    "BlendedForestClassifier": _blend,
}
STEPS: dict[str, Callable[[Fields], Fields]] = {
    **{kind: functools.partial(_estimator, family) for kind, family in _FAMILIES.items()},
    "Column": lambda fields: fields | {"date_order": ""},
    "Schema": lambda fields: fields | {"derived": ()},
    "Sampling": lambda fields: fields | {"most_repeats": None},
    "SetCalibration": lambda fields: {"overall": _build(Distribution, **fields), "classes": ()},
}
