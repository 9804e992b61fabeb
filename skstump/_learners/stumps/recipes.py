"""What "auto" means for the parameters that shape the rounds.

With a number of rounds it means plain greedy boosting. With `n_estimators="auto"`, up to three
recipes are tried and the held-out rows choose between them:

- Smooth: each column takes its turn, and a subsample scatters the cuts, so that many small steps
  add up to a curve. This is the best on most tables.
- Selective: the same, but columns compete, so that few steps go to columns of noise.
- Greedy: every row and column has a say in every cut. This finds rare flags and sharp steps.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skstump._input import TrainingSet
from skstump._input.parameters import count_features
from skstump.losses import Loss


class Recipe(NamedTuple):
    """The fields but `first_share` and `allowance` are those of `RoundRules`."""

    learning_rate: float
    n_drawn: int
    l2: float = 0.0
    l2_rows: float = 0.0
    subsample: float = 1.0
    #: The subsample starts at this share, and is multiplied by `growth` each round.
    first_share: float = 1.0
    growth: float = 1.0
    keeps_winner: bool = False
    n_stumps: int = 1
    n_tries: int = 1
    #: A rival may spend this many times the first recipe's effort on overtaking it.
    allowance: float = 10.0

    @property
    def effort(self) -> float:
        """The cost of a round, in scans of one column."""
        return 3 + self.n_drawn


#: With more columns than this and fewer rows for each, columns of noise would do harm.
_MANY_COLUMNS, _FEW_ROWS_EACH = 10, 250
#: The smooth recipe's first cuts are chosen by so few rows that they scatter widely. The subsample
#: doubles each time every column has had this many turns.
_FIRST_ROWS, _TURNS_TO_DOUBLE = 40, 12
_ROWS_PER_STUMP, _MOST_STUMPS = 1000, 64
#: A table this wide and this empty is like counts of words, most of which a subsample would miss.
_MANY_WORDS, _FEW_NON_ZERO = 1000, 0.05
#: A classifier's share of the total weight, enough to keep a nearly weightless class from deciding.
_SLIGHT_L2 = 1e-6


def choose_recipes(booster: Any, training: TrainingSet, loss: Loss) -> list[Recipe]:
    """Return the recipes to try, with every parameter that the user set in place."""
    n_features = int(training.extractor.n_features_)
    cap = training.extractor.max_candidates if training.schema is None else None
    l2 = 0.0 if training.classes is None else _SLIGHT_L2 * len(training.y)
    recipes = [Recipe(0.2, count_features(None, n_features, cap), l2)]
    if booster.n_estimators == "auto":
        greedy = recipes[0]._replace(learning_rate=0.5, allowance=0.5)
        recipes = [*_smooth_recipes(booster, training, loss, greedy.n_drawn), greedy]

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


def _smooth_recipes(
    booster: Any, training: TrainingSet, loss: Loss, n_features: int
) -> list[Recipe]:
    """Return the smooth recipe, and the selective one if the table is wide."""
    X, n_rows = training.X, len(training.y)
    n_classes = 0 if training.classes is None else len(training.classes)
    rate, l2_rows = (0.25, 10.0) if n_classes else (0.5, min(max(0.03 * n_rows, 100.0), 300.0))
    rate *= min(max(n_rows / 10_000, 1.0) ** 0.25, 2.0)  # with more rows, a step is surer
    if loss.robust and loss.degree == 1:  # a loss with a corner takes short steps
        rate = 1.0
    few = 1 + n_features // 100
    smooth = Recipe(rate, few, l2_rows=l2_rows, subsample=0.5)
    if training.schema is None:
        return [smooth._replace(n_drawn=n_features)]
    if n_features >= _MANY_WORDS:
        n_non_zero = X.count_nonzero() if sparse.issparse(X) else np.count_nonzero(X)
        if n_non_zero < _FEW_NON_ZERO * n_rows * n_features:
            return [Recipe(0.5, few, l2_rows=10.0)]

    n_draws = n_classes if n_classes > 2 else 1  # the classes' draws compete for one cut
    many = min(max(count_features(0.3 / n_draws, n_features), 2 * few), 100 + 2 * few)
    selective = smooth._replace(learning_rate=rate / 2, n_drawn=many, keeps_winner=True)

    # On a long table, each pass over the rows yields many small stumps instead of one.
    n_stumps = min(max(n_rows // _ROWS_PER_STUMP, 1), _MOST_STUMPS)
    n_stumps = n_stumps if _is_auto(booster.subsample) else 1
    smooth = smooth._replace(
        learning_rate=rate / n_stumps**0.5,
        first_share=_FIRST_ROWS / n_rows,
        growth=2 ** (n_stumps**0.5 * few / n_features / _TURNS_TO_DOUBLE),
        n_stumps=n_stumps,
        n_tries=2 + n_stumps**2 // _MOST_STUMPS,
    )
    if 2 * n_stumps >= _MOST_STUMPS:  # their random cuts scatter enough
        smooth = smooth._replace(subsample=1.0, first_share=1.0)
    is_wide = n_features > max(_MANY_COLUMNS, n_rows / _FEW_ROWS_EACH)
    return [smooth, selective] if is_wide and _is_auto(booster.max_features) else [smooth]


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
