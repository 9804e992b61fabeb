"""What "auto" means for the parameters that shape the rounds.

With a number of rounds it means plain greedy boosting. With `n_estimators="auto"` it means many
noisy steps whose sum is smooth, and the held-out rows choose between up to two such recipes.
"""

from typing import Any, NamedTuple

from skstump._input import TrainingSet
from skstump._input.parameters import count_features


class Recipe(NamedTuple):
    learning_rate: float
    n_drawn: int
    l2: float = 0.0
    #: Adds this many rows of the current mean hessian to `l2`.
    l2_rows: float = 0.0
    subsample: float = 1.0
    #: The subsample starts at this share, and is multiplied by `growth` each round.
    first_share: float = 1.0
    growth: float = 1.0


#: With more columns than this and fewer rows for each, columns of noise would do harm, so the
#: choosy recipe is tried too.
_MANY_COLUMNS, _FEW_ROWS_EACH = 10, 250
#: The folds' losses overrate it, because averaging them helps the even recipe more.
_CHOOSY_HANDICAP = 0.03
#: The even recipe's first cuts are chosen by so few rows that they scatter, which draws the smooth
#: part of each step function. The subsample doubles each time every column has had this many turns.
_FIRST_ROWS, _TURNS_TO_DOUBLE = 40, 12
#: A classifier's share of the total weight, enough to keep a nearly weightless class from deciding.
_SLIGHT_L2 = 1e-6


def choose_recipes(booster: Any, training: TrainingSet, has_cheap_rounds: bool) -> list[Recipe]:
    """Return the recipes to try, with every parameter that the user set in place."""
    n_features = int(training.extractor.n_features_)
    cap = training.extractor.max_candidates if training.schema is None else None
    n_classes = 0 if training.classes is None else len(training.classes)
    every = count_features(None, n_features, cap)
    if booster.n_estimators != "auto":
        recipes = [Recipe(0.2, every, l2=_SLIGHT_L2 * len(training.y) * (n_classes > 0))]
    else:
        even, choosy = _smooth_recipes(len(training.y), n_features, n_classes)
        if not has_cheap_rounds:
            recipes = [even._replace(n_drawn=every, first_share=1.0)]
        elif n_features > max(_MANY_COLUMNS, len(training.y) / _FEW_ROWS_EACH) and _is_auto(
            booster.max_features
        ):
            recipes = [even, choosy]
        else:
            recipes = [even]

    given: dict[str, Any] = {}
    if not _is_auto(booster.learning_rate):
        given.update(learning_rate=float(booster.learning_rate))
    if not _is_auto(booster.l2_regularization):
        given.update(l2=min(float(booster.l2_regularization), 1e50), l2_rows=0.0)
    if not _is_auto(booster.subsample):
        given.update(subsample=float(booster.subsample), first_share=1.0)
    if not _is_auto(booster.max_features):
        given.update(n_drawn=count_features(booster.max_features, n_features, cap))
    return [recipe._replace(**given) for recipe in recipes]


def best_recipe(losses: list[float]) -> int:
    """Return which to keep, given each recipe's lowest held-out loss."""
    return int(losses[-1] < losses[0] - _CHOOSY_HANDICAP * abs(losses[0]))


def _smooth_recipes(n_rows: int, n_features: int, n_classes: int) -> tuple[Recipe, Recipe]:
    """Return one that gives every column an even turn, and one that lets columns compete."""
    rate, l2_rows = (0.25, 10.0) if n_classes else (0.5, min(max(0.03 * n_rows, 100.0), 300.0))
    rate *= min(max(n_rows / 10_000, 1.0) ** 0.25, 2.0)  # with more rows, a step is surer
    few = 1 + n_features // 100
    growth = 2 ** (few / n_features / _TURNS_TO_DOUBLE)
    even = Recipe(rate, few, 0.0, l2_rows, 0.5, _FIRST_ROWS / n_rows, growth)
    n_draws = n_classes if n_classes > 2 else 1  # the classes' draws compete for one cut
    many = max(count_features(0.3 / n_draws, n_features), 2 * few)
    return even, Recipe(rate / 2, many, 0.0, l2_rows, 0.5)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
