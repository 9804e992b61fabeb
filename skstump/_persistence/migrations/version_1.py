"""From version 1 to version 2."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from skstump._model.intervals import make_cells
from skstump._persistence.state import Fields

#: Version 1 stored a model's attributes side by side, under their own names.
_STATE_NAMES = {
    "schema_": "schema",
    "feature_extractor_": "feature_extractor",
    "n_features_in_": "n_features",
    "feature_names_in_": "feature_names",
    "classes_": "classes",
}
_FOREST_NAMES = _STATE_NAMES | {
    "forest_": "forest",
    "sampling_": "sampling",
    "out_of_bag_": "out_of_bag",
    "fingerprint_": "data_hash",
    "constraints_": "constraints",
    "n_stages_": "n_stages",
    "step_sizes_": "step_sizes",
}
_BOOSTER_NAMES = _STATE_NAMES | {
    "model_": "model",
    "stumps_": "stumps",
    "loss_": "loss",
    "n_iter_": "n_rounds",
    "train_score_": "training_loss",
    "validation_score_": "held_out_loss",
    "feature_importances_": "importances",
    "used_features_": "used_features",
}


def _separate_state(fields: Fields, names: dict[str, str]) -> Fields:
    parameters = {key: value for key, value in fields.items() if key not in names}
    return {"parameters": parameters, "state": {names[k]: fields[k] for k in fields if k in names}}


def _extractor(*names: str) -> Any:
    return lambda fields: _separate_state(fields, {f"{n}_": n for n in ("n_features", *names)})


def _forest_estimator(fields: Fields) -> Fields:
    return _separate_state(fields, _FOREST_NAMES)


def _debiased_forest(fields: Fields) -> Fields:
    """Version 1 did not clip its predictions."""
    fields = _forest_estimator(fields)
    if fields["state"]:
        fields["state"]["target_range"] = np.array([-np.inf, np.inf])
    return fields


def _sampling(fields: Fields) -> Fields:
    return fields | {"by_class": False, "attempts": None}


def _calibration(fields: Fields) -> Fields:
    """Version 1 stored each row's traits and error, and sorted them into cells on first use."""
    fields = dict(fields)
    traits, errors, weights = (fields.pop(name) for name in ("traits", "errors", "weights"))
    if not (traits.shape == (3, len(errors)) == (3, len(weights)) and (weights > 0).all()):
        raise ValueError("the calibration of the intervals does not fit together.")
    cuts, cells, overall = make_cells(traits, errors, weights, most_points=len(errors))
    new = {"spread_floor": fields.pop("floor"), "noise_floor": 0.02}
    new |= {"cuts": cuts, "cells": cells, "overall": overall}
    return fields | new | {"grades": np.zeros(0), "outer_tail": 0.0, "dates": np.zeros((0, 3))}


def _booster(fields: Fields) -> Fields:
    fields = _separate_state(fields, _BOOSTER_NAMES)
    if (state := fields["state"]) and state["schema"] is not None:
        state["stumps"] = _send_other_levels_with_missing(state["stumps"], state["schema"])
    return fields


def _send_other_levels_with_missing(stumps: Any, schema: Any) -> Any:
    is_listed = np.isnan(stumps.threshold) & stumps.missing_left
    other_codes = schema.n_levels[stumps.feature[is_listed]] - 1
    levels = np.insert(stumps.left_levels, stumps.n_left_levels.cumsum()[is_listed], other_codes)
    return replace(stumps, n_left_levels=stumps.n_left_levels + is_listed, left_levels=levels)


def _stump_table(fields: Fields) -> Fields:
    """Every value went to one side or the other."""
    count = len(fields["round"])
    return fields | {"missing_seen": np.ones(count, bool), "unseen_level": np.full(count, -1)}


def _step_model(fields: Fields) -> Fields:
    return fields | {"pair_features": np.empty((0, 2), np.int64), "pairs": ()}


def _step_function(fields: Fields) -> Fields:
    return fields | {"unseen": fields["missing"], "special": {}}


def _forest(fields: Fields) -> Fields:
    """Version 1 stored the walk's packed nodes, with a 64-bit word for each test or leaf."""
    fields = dict(fields)
    words, columns, jumps = (fields.pop(name) for name in ("tests", "columns", "jumps"))
    is_split = jumps != 0
    tests, jumps = words[is_split], jumps[is_split]
    # A threshold's word is one less than its key: the float's bits, arranged to sort as unsigned.
    keys = (tests + 1).view(np.uint64)
    threshold = np.where(keys >> 63, keys ^ np.uint64(2**63), ~keys).view(np.float64)
    on_levels = jumps & 6 != 0
    threshold[on_levels] = np.nan
    return {
        "n_nodes": np.diff(fields.pop("roots")),
        "is_split": is_split,
        "left_offset": jumps >> 3,
        "feature": columns[is_split].astype(np.int64) - 1,
        "threshold": threshold,
        "missing_left": jumps & 1 == 0,
        **_level_sets(tests[on_levels], jumps[on_levels] & 4 != 0, fields.pop("levels")),
        **_leaves(words[~is_split], fields.pop("leaf_outputs"), fields.pop("leaf_values"), fields),
        "importances": fields.pop("gains") / 2.0**36,
    } | fields


def _level_sets(words: np.ndarray, is_list: np.ndarray, listed: np.ndarray) -> Fields:
    """A word is a set of bits, or a span of `listed`. Both count the levels from 1."""
    bits = np.unpackbits(np.where(is_list, 0, words).view(np.uint8), bitorder="little")
    splits, keys = bits.reshape(-1, 64).nonzero()
    lengths, entries = _spans(words[is_list], len(listed))
    splits = np.append(splits, np.flatnonzero(is_list).repeat(lengths))
    keys = np.append(keys, listed[entries])[splits.argsort(kind="stable")]
    return {"n_levels": np.bincount(splits, minlength=len(words)), "levels": keys}


def _leaves(words: np.ndarray, outputs: np.ndarray, values: np.ndarray, forest: Fields) -> Fields:
    """A word is a float, or a span of outputs and values. An empty span at k is 1 for output k."""
    if not forest["n_outputs"]:
        return {"n_values": outputs[:0], "outputs": outputs[:0], "values": words.view(np.float64)}
    lengths, entries = _spans(words, len(values))
    n_values = np.maximum(lengths, 1)
    all_outputs, all_values = (words >> 24).repeat(n_values), np.ones(n_values.sum())
    is_listed = (lengths > 0).repeat(n_values)
    all_outputs[is_listed], all_values[is_listed] = outputs[entries], values[entries]
    return {"n_values": n_values, "outputs": all_outputs, "values": all_values}


def _spans(words: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the lengths of spans, `start << 24 | length`, and all the positions in them."""
    starts, lengths = words >> 24, words & 2**24 - 1
    if lengths.sum() > size:
        raise ValueError("the spans of a forest overlap.")
    return lengths, np.arange(lengths.sum()) + (starts + lengths - lengths.cumsum()).repeat(lengths)


STEPS: dict[str, Callable[[Fields], Fields]] = {
    "BreimanForestRegressor": _forest_estimator,
    "BreimanForestClassifier": _forest_estimator,
    "DebiasedForestRegressor": _debiased_forest,
    "Sampling": _sampling,
    "Calibration": _calibration,
    "StumpBoostRegressor": _booster,
    "StumpBoostClassifier": _booster,
    "DenseExtractor": _extractor(),
    "LinearCombinations": _extractor("center", "scale", "columns", "names"),
    "PixelDifferences": _extractor("height", "width"),
    "HaarFeatures": _extractor("height", "width"),
    "Schema": lambda fields: fields | {"had_missing": ()},  # unknown, so dicts need every key
    "Forest": _forest,
    "StumpTable": _stump_table,
    "StepModel": _step_model,
    "StepFunction": _step_function,
}
