"""A booster's bins as an actuary files them: relative to a base level, with confidence limits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from skstump._estimators.wrappers import find_steps, unwrap
from skstump._input.arrays import as_array
from skstump._input.follow_up import check_follow_up, open_follow_up
from skstump._input.matrices import column_reader
from skstump._input.parameters import check_real
from skstump._input.targets import read_groups, read_numbers, read_weights
from skstump._input.training import read_known_target
from skstump._model import Model
from skstump._model.names import NamedFunction, name_functions
from skstump._optional import import_optional
from skstump.inspection._card_rows import align_with_calendar, list_rows, merge_equal_intervals
from skstump.inspection._cox import CoxModel
from skstump.inspection._glm import LinearModel
from skstump.inspection._text import group_steps
from skstump.losses import Exponential, Gamma, Huber, LogLoss, Loss, Poisson, SquaredError, Tweedie
from skstump.trees.walker import count_rows

COLUMNS = ["feature", "value", "count", "exposure", "observed", "fitted", "effect", "low", "high"]
#: Time grows as the cube of the bins, and nobody reads more.
_MOST_BINS = 500
#: With fewer on average, the linear model fits the noise, and its intervals mean nothing.
_ROWS_A_BIN = 5


def rating_table(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    coverage: float = 0.95,
) -> Any:
    """List each bin's effect relative to its feature's largest bin, with a confidence interval.

    The effects are the booster's own. The intervals are those of a generalised linear model that is
    fitted to these rows on the same bins. They take the bins as given, so they are too narrow for
    bins that were chosen on the same rows.

    Parameters
    ----------
    model : StumpBoostRegressor, StumpBoostClassifier or StumpBoostSurvival
        Without pairs, with at most two classes and 500 bins, and with a built-in loss for a mean.
    X, y
        Any rows, and their targets.
    sample_weight : array-like of shape (n_samples,), default=None
        How many cases a row stands for, such as the claims behind an average cost.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group may err together, as the years of one customer do.
    coverage : float, default=0.95

    Returns
    -------
    pandas.DataFrame
        A row for each interval and level, and for each special, "other" or "missing" value in X.
        `feature` and `value` name it, and `count` is its number of rows. `exposure`, `observed` and
        `fitted` are weighted totals, in which a row's exposure is 1 if the model has none.
        `effect`, `low` and `high` are factors under a log link, and otherwise differences of
        scores. `attrs["base"]` is what the factors multiply, or the differences are added to.
        For survival they are hazard ratios with Cox's intervals, the exposure is the time that the
        rows were followed (in seconds, for durations), and the other totals are events.

    Examples
    --------
    >>> from skstump import StumpBoostRegressor
    >>> from skstump.inspection import rating_table
    >>> X, y = [[20]] * 100 + [[40]] * 300, [0, 1] * 50 + [0, 0, 0, 1] * 75
    >>> model = StumpBoostRegressor(200, loss="poisson", learning_rate=0.5).fit(X, y)
    >>> rating_table(model, X, y).round(1)
      feature  value  count  exposure  observed  fitted  effect  low  high
    0      x0   < 30    100     100.0      50.0    50.0     2.0  1.5   2.7
    1      x0  >= 30    300     300.0      75.0    75.0     1.0  1.0   1.0
    """
    pandas, estimator = import_optional("pandas", "rating_table"), unwrap(model)
    fitted, steps = find_steps(estimator, "rating_table")
    coverage = check_real("coverage", coverage, 0, 1, closed="neither")
    loss = _choose_family(fitted)
    rows, y, time, weights, groups = _read(estimator, X, y, sample_weight, groups)
    if not loss.target_range[0] <= y.min() <= y.max() <= loss.target_range[1]:
        raise ValueError(f"y runs from {y.min()} to {y.max()}, which {loss!r} cannot take.")
    scores, read = fitted.scores(rows, estimator.n_jobs), column_reader(fitted.as_columns(rows))
    column = fitted.starts.exposure if fitted.starts else None
    exposure = weights if column is None else weights * read(column)

    factors = [
        Factor.of(term, read(term.column), exposure) for term in name_functions(fitted, steps)
    ]
    design, has_classes = _flag_bins(factors, len(y)), fitted.link.classes is not None
    owners = np.repeat(np.arange(-1, len(factors)), [1, *(factor.n_free for factor in factors)])
    fields = loss, design, owners, y, weights, scores, groups, has_classes
    linear = LinearModel(*fields) if time is None else CoxModel(*fields, time)
    limits = linear.limits(coverage)

    amounts = (
        None,
        exposure if time is None else weights * time,
        weights * y,
        weights * linear.means,
    )
    as_effect, lines = _scale_of_effects(fitted), []
    with np.errstate(over="ignore"):
        for i, factor in enumerate(factors):
            lines += factor.lines(amounts, limits[:, owners == i], as_effect)
    table = pandas.DataFrame(lines, columns=COLUMNS)
    table.attrs["base"] = float(as_effect(steps.intercept + sum(f.base_score for f in factors)))
    return table


@dataclass(frozen=True)
class Factor:
    """One feature's lines, which are its function's `all_scores`, and the rows that each holds."""

    term: NamedFunction
    #: The line of each row.
    places: np.ndarray
    #: The bin of each line. Levels that score alike share one. The base is 0, and a bin without
    #: rows -1.
    bins: np.ndarray

    @classmethod
    def of(cls, term: NamedFunction, values: np.ndarray, exposure: np.ndarray) -> Self:
        function = (term := _tidy(term)).function
        bins = np.arange(len(function.all_scores))
        places = function.with_scores(bins)(values).astype(np.int32)
        for first, *others in group_steps(term):
            is_like_unseen = term.kind == "category" and function.scores[first] == function.unseen
            bins[others + [-2] * bool(is_like_unseen)] = first
        sizes = np.bincount(bins[places], exposure, len(bins))
        ranks = np.argsort(-sizes, kind="stable").argsort()
        return cls(term, places, np.where(sizes > 0, ranks, -1)[bins])

    @property
    def n_free(self) -> int:
        """The number of bins that have a coefficient."""
        return int(self.bins.max())

    @property
    def base_score(self) -> float:
        return float(self.term.function.all_scores[self.bins == 0][0])

    def lines(self, amounts: tuple, limits: np.ndarray, as_effect: Callable) -> list[tuple]:
        """Return lines of the table, given the rows' `amounts` and the coefficients' `limits`."""
        function = self.term.function
        totals = [np.bincount(self.places, amount, len(self.bins)) for amount in amounts]
        # The effect itself and its limits, each as a change to the booster's score.
        changes = np.column_stack([[0, 0], limits, [-np.inf, np.inf]])[:, self.bins]
        changes = np.vstack([np.zeros(len(self.bins)), changes])
        effects = as_effect(function.all_scores - self.base_score + changes)
        return [
            (row.feature, row.value, *(total[i] for total in totals), *effects[:, i])
            for i, row in enumerate(list_rows(self.term))
            if i < len(function.scores) or totals[0][i]
        ]


def read_table(table: Any, term: NamedFunction, model: Model) -> tuple[NamedFunction, np.ndarray]:
    """Return a feature's function as effects, and the limits of its steps, as (2, steps)."""
    if not set(COLUMNS) <= set(getattr(table, "columns", ())):
        raise TypeError(f"table must be a result of rating_table; got {type(table).__name__}.")
    as_effect, term = _scale_of_effects(model), _tidy(term)
    scores, own = term.function.scores, table[table["feature"] == term.name]
    known = dict(zip(own["value"], own[["effect", "low", "high"]].to_numpy(float), strict=True))
    unused = [np.nan if scores.any() else as_effect(0.0)] * 3
    lines = np.array([known.get(row.value, unused) for row in list_rows(term)[: len(scores)]])
    base = scores[0] - (np.log(lines[0, 0]) if as_effect is np.exp else lines[0, 0])
    if not np.allclose(as_effect(scores - base), lines[:, 0]):
        raise ValueError(f"table must be this model's rating_table, but differs in {term.name!r}.")
    effects = term.function.map_scores(lambda each: as_effect(each - base))
    return term._replace(function=effects), lines[:, 1:].T


def _tidy(term: NamedFunction) -> NamedFunction:
    function = merge_equal_intervals(align_with_calendar(term.function, term.kind))
    return term._replace(function=function)


def _scale_of_effects(model: Model) -> Callable:
    return np.exp if _choose_family(model).link == "log" else np.asarray


def _choose_family(model: Model) -> Loss:
    """Return the loss of the linear model that estimates what the booster does."""
    loss = model.link.loss
    if model.link.n_classes not in (0, 2):
        raise ValueError(f"rating_table needs two classes; the model has {model.link.n_classes}.")
    if model.steps and model.steps.pairs:
        raise ValueError(
            "rating_table rates one feature at a time, so it cannot hold pairs. "
            "Fit with interactions=0."
        )
    if loss is None:  # the risks of a survival booster
        return Poisson()
    if loss._acts_as(LogLoss, Exponential):
        return LogLoss()
    if loss._acts_as(SquaredError, Huber):
        return SquaredError()
    if not loss._acts_as(Poisson, Gamma, Tweedie):
        raise ValueError(
            "rating_table needs a built-in loss that estimates a mean or a probability; "
            f"got {type(loss).__name__}."
        )
    return loss


def _read(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any
) -> tuple[Any, np.ndarray, np.ndarray | None, np.ndarray, np.ndarray | None]:
    """Return the rows of positive weight, with their targets, any times, weights and groups."""
    model, owner = estimator.fitted_, type(estimator).__name__
    rows = model.read(X, owner)
    weights = np.ones(n_rows := count_rows(rows))
    if read_weights(sample_weight, n_rows) is not None:  # it rescales them, and here sizes count
        weights *= read_numbers(as_array(sample_weight, "sample_weight"), "sample_weight")
    kept = None if weights.all() else np.flatnonzero(weights)
    if model.link.loss is None:
        y, time, _ = check_follow_up(open_follow_up(y, n_rows).take(kept))
    else:
        y, time = read_known_target(y, n_rows, model.link.classes, several=False, kept=kept), None
    rows = rows if kept is None else model.read_kept(X, kept, owner)
    return rows, y.astype(np.float64), time, weights[weights > 0], read_groups(groups, n_rows, kept)


def _flag_bins(factors: list[Factor], n_rows: int) -> sparse.csr_array:
    """Return a column of ones, and then a flag for each bin that is not a base."""
    firsts = np.cumsum([0, *(factor.n_free for factor in factors)])
    if firsts[-1] > min(_MOST_BINS, n_rows / _ROWS_A_BIN):
        raise ValueError(
            f"rating_table estimates at most {_MOST_BINS} bins, and needs {_ROWS_A_BIN} rows for "
            f"each; got {firsts[-1]} for {n_rows} rows. Fit the model with a low max_bins."
        )
    columns = np.zeros((1 + len(factors), n_rows), np.int32)
    for column, factor, first in zip(columns[1:], factors, firsts, strict=False):
        column[:] = np.where(factor.bins > 0, first + factor.bins, -1)[factor.places]
    is_set = columns >= 0
    ends = np.append(0, is_set.sum(axis=0).cumsum())
    return sparse.csr_array(
        (np.ones(ends[-1]), columns.T[is_set.T], ends), (n_rows, 1 + firsts[-1])
    )
