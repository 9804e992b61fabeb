"""What "auto" means for the parameters that shape the rounds.

With a number of rounds it means plain greedy boosting. With `n_estimators="auto"`, up to three
recipes are tried and the held-out rows choose between them:

- Smooth: each column takes its turn, and a subsample scatters the cuts, so that many small steps
  add up to a curve. This is the best on most tables.
- Selective: the same, but columns compete, so that few steps go to columns of noise.
- Greedy: every row and column has a say in every cut. This finds rare flags and sharp steps.
"""

from typing import Any, NamedTuple

from skstump._input import TrainingSet
from skstump._input.parameters import count_features


class Recipe(NamedTuple):
    """The fields but `first_share` are those of `RoundRules`."""

    learning_rate: float
    n_drawn: int
    l2: float = 0.0
    l2_rows: float = 0.0
    subsample: float = 1.0
    #: The subsample starts at this share, and is multiplied by `growth` each round.
    first_share: float = 1.0
    growth: float = 1.0
    keeps_winner: bool = False


#: With more columns than this and fewer rows for each, columns of noise would do harm.
_MANY_COLUMNS, _FEW_ROWS_EACH = 10, 250
#: The smooth recipe's first cuts are chosen by so few rows that they scatter widely. The subsample
#: doubles each time every column has had this many turns.
_FIRST_ROWS, _TURNS_TO_DOUBLE = 40, 12
#: A classifier's share of the total weight, enough to keep a nearly weightless class from deciding.
_SLIGHT_L2 = 1e-6


def choose_recipes(booster: Any, training: TrainingSet) -> list[Recipe]:
    """Return the recipes to try, with every parameter that the user set in place."""
    n_rows, n_features = len(training.y), int(training.extractor.n_features_)
    cap = training.extractor.max_candidates if training.schema is None else None
    n_classes = 0 if training.classes is None else len(training.classes)
    every = count_features(None, n_features, cap)
    greedy = Recipe(0.2, every, l2=_SLIGHT_L2 * n_rows * (n_classes > 0))
    recipes = [greedy]
    if booster.n_estimators == "auto":
        smooth, selective = _smooth_recipes(n_rows, n_features, n_classes)
        if training.schema is None:
            recipes = [smooth._replace(n_drawn=every, first_share=1.0), greedy]
        elif n_features > max(_MANY_COLUMNS, n_rows / _FEW_ROWS_EACH) and _is_auto(
            booster.max_features
        ):
            recipes = [smooth, selective, greedy]
        else:
            recipes = [smooth, greedy]

    given: dict[str, Any] = {}
    if not _is_auto(booster.learning_rate):
        given.update(learning_rate=float(booster.learning_rate))
    if not _is_auto(booster.l2_regularization):
        given.update(l2=min(float(booster.l2_regularization), 1e50), l2_rows=0.0)
    if not _is_auto(booster.subsample):
        given.update(subsample=float(booster.subsample), first_share=1.0, growth=1.0)
    if not _is_auto(booster.max_features):
        given.update(
            n_drawn=count_features(booster.max_features, n_features, cap), keeps_winner=False
        )
    return list(dict.fromkeys(recipe._replace(**given) for recipe in recipes))


def _smooth_recipes(n_rows: int, n_features: int, n_classes: int) -> tuple[Recipe, Recipe]:
    rate, l2_rows = (0.25, 10.0) if n_classes else (0.5, min(max(0.03 * n_rows, 100.0), 300.0))
    rate *= min(max(n_rows / 10_000, 1.0) ** 0.25, 2.0)  # with more rows, a step is surer
    few = 1 + n_features // 100
    growth = 2 ** (few / n_features / _TURNS_TO_DOUBLE)
    smooth = Recipe(rate, few, 0.0, l2_rows, 0.5, _FIRST_ROWS / n_rows, growth)
    n_draws = n_classes if n_classes > 2 else 1  # the classes' draws compete for one cut
    many = max(count_features(0.3 / n_draws, n_features), 2 * few)
    return smooth, Recipe(rate / 2, many, 0.0, l2_rows, 0.5)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
