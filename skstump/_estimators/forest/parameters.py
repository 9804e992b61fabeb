"""Check a forest's parameters, and hand them on as settings."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any

from skstump._input.parameters import (
    check_flag,
    check_integer,
    check_real,
    check_verbose,
    count_features,
)
from skstump._learners.forest import Bagging, ForestSettings
from skstump._model.intervals import check_levels
from skstump._parallel import count_threads
from skstump._random import draw_seed
from skstump._rules import CORE

_FEWEST_TREES = 10  # or many rows would never be out of bag


def read_settings(forest: Any) -> ForestSettings:
    count_features(forest.max_features, 1)
    count_threads(forest.n_jobs)
    if getattr(forest, "quantiles", None) is not None:
        check_levels(forest.quantiles)
    max_samples = forest.max_samples
    return ForestSettings(
        check_integer("n_estimators", forest.n_estimators, 1, 2**26),
        draw_seed(forest.random_state),
        forest.n_jobs,
        forest.max_features,
        _check_size("min_samples_leaf", forest.min_samples_leaf, 1),
        _check_size("min_samples_split", forest.min_samples_split, 2),
        check_real("min_weight_fraction_leaf", forest.min_weight_fraction_leaf, 0, 0.5),
        check_integer("max_depth", forest.max_depth, 1, also=[None]),
        check_flag("bootstrap", forest.bootstrap),
        None if max_samples is None else _check_size("max_samples", max_samples, 1),
        check_verbose(forest.verbose),
    )


def shrink_settings(whole: Bagging) -> ForestSettings:
    """Return the settings of a small forest like this one, for some of its rows."""
    settings, sampling = whole.settings, whole.sampling
    n_trees = max(math.ceil(CORE.forward_size * settings.n_estimators), _FEWEST_TREES)
    share = sampling.n_draws / sampling.bag.n_units
    return replace(settings, n_estimators=n_trees, max_samples=share)


def _check_size(name: str, value: Any, least: int) -> int | float:
    """Accept a number of rows, or a fraction of them."""
    try:
        if isinstance(value, Integral):
            return check_integer(name, value, least)
        return check_real(name, value, 0, 1, closed="right")
    except ValueError:
        raise ValueError(
            f"{name} must be an integer of at least {least} or a fraction in (0, 1]; got {value!r}."
        ) from None
