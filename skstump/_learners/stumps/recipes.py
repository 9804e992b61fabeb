"""What "auto" means for the parameters that shape the rounds.

With a number of rounds it means plain greedy boosting. With `n_estimators="auto"`, up to three
recipes are tried and the held-out rows choose between them:

- Smooth: each column takes its turn, and a subsample scatters the cuts, so that many small steps
  add up to a curve. This is the best on most tables.
- Selective: the same, but columns compete, so that few steps go to columns of noise.
- Greedy: every row and column has a say in every cut. This finds rare flags and sharp steps.
"""

from typing import Any, NamedTuple

from skstump._core.problem import Problem
from skstump._input.parameters import count_features
from skstump._learners.stumps.settings import StumpSettings
from skstump._rules import BOOSTER

#: What the manual promises for a number of rounds.
_PLAIN_RATE = 0.2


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
    allowance: float = 0.0

    @property
    def effort(self) -> float:
        """The cost of a round, in scans of one column. Its pass over the rows costs three."""
        return 3 + self.n_drawn


def choose_recipes(problem: Problem, settings: StumpSettings) -> list[Recipe]:
    """Return the recipes to try, with every parameter that the user set in place."""
    training = problem.training
    cap = training.extractor.max_candidates if training.schema is None else None
    n_features = count_features(None, int(training.extractor.n_features_), cap)
    l2 = BOOSTER.slight_l2 * len(training.y) * problem.objective.classify
    recipes = [Recipe(_PLAIN_RATE, n_features, l2)]
    if settings.n_rounds is None:
        greedy = Recipe(BOOSTER.greedy_rate, n_features, l2, allowance=BOOSTER.greedy_allowance)
        recipes = [*_smooth_recipes(problem, settings, n_features), greedy]

    given: dict[str, Any] = {}
    if settings.learning_rate is not None:
        given.update(learning_rate=settings.learning_rate)
    if settings.l2 is not None:
        given.update(l2=settings.l2, l2_rows=0.0)
    if settings.subsample is not None:
        given.update(subsample=settings.subsample, first_share=1.0, growth=1.0)
    if settings.n_drawn is not None:
        given.update(n_drawn=min(settings.n_drawn, n_features), keeps_winner=False)
    return list(dict.fromkeys(recipe._replace(**given) for recipe in recipes))


def _smooth_recipes(problem: Problem, settings: StumpSettings, n_features: int) -> list[Recipe]:
    """Return the smooth recipe, and the selective one if the table is wide."""
    X, objective, n_rows = problem.training.X, problem.objective, len(problem.training.y)
    rate, l2_rows = BOOSTER.class_rate, BOOSTER.class_l2_rows
    if not objective.classify:
        rate, fewest = BOOSTER.number_rate, BOOSTER.number_l2_rows
        l2_rows = min(max(BOOSTER.number_l2_share * n_rows, fewest), BOOSTER.most_l2_rows)
    rate *= min(max(n_rows / BOOSTER.rate_rows, 1.0) ** 0.25, 2.0)
    if objective.loss.robust and objective.loss.degree == 1:
        rate = BOOSTER.corner_rate
    few = 1 + n_features // BOOSTER.columns_a_draw
    smooth = Recipe(rate, few, l2_rows=l2_rows, subsample=BOOSTER.subsample)
    if problem.training.schema is None:
        return [smooth._replace(n_drawn=n_features)]
    if (
        n_features >= BOOSTER.many_words
        and (X != 0).sum() < BOOSTER.few_filled * n_rows * n_features
    ):
        return [Recipe(BOOSTER.greedy_rate, few, l2_rows=BOOSTER.class_l2_rows)]

    share = BOOSTER.selective_share / len(objective.constant)  # the classes' draws compete
    many = min(max(count_features(share, n_features), 2 * few), BOOSTER.most_selected + 2 * few)
    selective = smooth._replace(
        learning_rate=rate * BOOSTER.selective_rate,
        n_drawn=many,
        keeps_winner=True,
        allowance=BOOSTER.selective_allowance,
    )

    # On a long table, each pass over the rows yields many small stumps instead of one.
    n_stumps = min(max(n_rows // BOOSTER.rows_a_stump, 1), BOOSTER.most_stumps)
    n_stumps = n_stumps if settings.subsample is None else 1
    # Stumps on one column overlap, so together they do about as much as the root of their number.
    worth = n_stumps**0.5
    smooth = smooth._replace(
        learning_rate=rate / worth,
        first_share=BOOSTER.first_rows / n_rows,
        growth=2 ** (worth * few / n_features / BOOSTER.turns_to_double),
        n_stumps=n_stumps,
        n_tries=2 + BOOSTER.tries_by_stumps * n_stumps**2 // BOOSTER.most_stumps,
    )
    if n_stumps >= BOOSTER.stumps_without_subsample:
        smooth = smooth._replace(subsample=1.0, first_share=1.0)
    is_wide = n_features > max(BOOSTER.many_columns, n_rows / BOOSTER.few_rows_a_column)
    return [smooth, selective] if is_wide and settings.n_drawn is None else [smooth]
