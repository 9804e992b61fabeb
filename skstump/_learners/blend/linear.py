"""The member "linear": ridge regression on the numbers and the levels, in each fold.

Trees follow a line only as a staircase, and lose most where many columns each add a little.
"""

from dataclasses import replace

import numpy as np

from skstump._core.holdout import TRAINING
from skstump._core.problem import Problem
from skstump._input import Schema
from skstump._learners.member import Member, variance_of_folds
from skstump._learners.sums import measure_columns
from skstump._model import Term
from skstump._model.sums import FARTHEST, Combinations, read_columns
from skstump._parallel import one_blas_thread
from skstump._rules import BLEND
from skstump.steps import StepFunction, StepModel

#: The penalties that are tried, in rows.
_PENALTIES = np.logspace(-4, 5, 19)
#: A larger table is left to the other members, in multiplications and in cells.
_MOST_WORK, _MOST_CELLS = 4e9, 3e7


def fit_linear(problem: Problem, useful: np.ndarray) -> Member | None:
    """Fit the working residuals at the start, with the penalty that the held-out rows prefer.

    Of the categories it takes only the `useful` columns, so that the model can forget the others.
    """
    training, objective = problem.training, problem.judge
    schema, n_rows = training.schema, len(training.y)
    assert schema is not None
    # New dates lie outside the training period, where held-out rows cannot vouch for a slope.
    dates = [j for j, each in enumerate(schema.features) if each.kind in ("date", "day of year")]
    numbers = measure_columns(training, training.X[:: -(-n_rows // BLEND.sample_rows)], but=dates)
    categories = useful[np.isin(schema.n_levels[useful], range(1, BLEND.linear_levels + 1))]
    width = len(numbers.columns) + (schema.n_levels[categories] + 1).sum()
    if not 0 < n_rows * width <= min(_MOST_CELLS, _MOST_WORK / min(n_rows, width or 1)):
        return None
    sizes, codes = schema.n_levels[categories], read_columns(training.X, categories)
    flags = [
        np.arange(n + 1)[:, None] == np.nan_to_num(c, nan=n)
        for n, c in zip(sizes, codes, strict=True)
    ]
    Z = np.vstack([numbers.standardise(training.X), *flags]).T
    residuals, weights = objective.working(objective.start)

    with one_blas_thread():
        paths = [_solve(Z[r], residuals[r], weights[r]) for r in np.equal(problem.folds, TRAINING)]
        tested = np.concatenate(problem.held_out_rows)
        parts = zip(problem.held_out_rows, paths, strict=False)
        guesses = np.vstack([Z[rows] @ path[1:] + path[0] for rows, path in parts])
        best = (weights[tested] @ (guesses - residuals[tested, None]) ** 2).argmin()
        fits = [path[:, best] for path in paths[problem.averaged]]
        changes = [Z @ fit[1:] + fit[0] for fit in fits]
    # Working residuals have no natural size, so the line gets the one that suits it alone.
    judges, judged = problem.judges(), guesses[None, :, best]
    if (size := judges.best_step(judges.start, judged)) <= 0:
        return None
    fit, changes, judged = size * np.mean(fits, axis=0), size * np.array(changes), size * judged
    left_out = zip(changes, problem.folds[problem.averaged], strict=True)
    held_out = problem.by_row(change[None, roles != TRAINING] for change, roles in left_out)

    term = _as_term(fit[1:], numbers, categories, schema)
    if term.slopes and objective.loss.link == "log":
        term = replace(term, slopes=_level_off(term.slopes, Z[:, : len(numbers.columns)]))
    spreads = term.contributions(training.X[:1000], 1).var(axis=0)
    gain = max(judges.level() - judges.mean_loss(judges.start + judged), 0.0)
    gains = gain * spreads / (spreads.sum() or 1.0)
    return Member(term, held_out, judged, gains, fit[0], variance_of_folds(problem, changes))


def _solve(Z: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the intercept and then the coefficients, with a column for each penalty."""
    weights = weights / weights.mean()
    centres, mean, roots = weights @ Z / len(Z), weights @ y / len(Z), np.sqrt(weights)
    Z, y = (Z - centres) * roots[:, None], (y - mean) * roots
    is_wide = Z.shape[1] > len(Z)  # then the rows' products are the smaller matrix
    values, vectors = np.linalg.eigh(Z @ Z.T if is_wide else Z.T @ Z)
    pulls = vectors.T @ (y if is_wide else y @ Z)
    path = vectors @ (pulls[:, None] / (values[:, None].clip(0) + _PENALTIES))
    path = Z.T @ path if is_wide else path
    return np.vstack([mean - centres @ path, path])


def _level_off(slopes: Combinations, standardised: np.ndarray) -> Combinations:
    """Return the same lines, but level beyond the training value that is furthest from the centre.

    Under a log link a line is an exponential, so a mistyped number could give a huge mean.
    """
    shrink = np.abs(standardised).max(axis=0) / FARTHEST  # the clip then falls on that value
    nearer = replace(slopes, scales=slopes.scales * shrink)
    return nearer.with_coefficients(slopes.coefficients * shrink)


def _as_term(
    coefficients: np.ndarray, numbers: Combinations, categories: np.ndarray, schema: Schema
) -> Term:
    """A category's coefficients are those of its levels, of any other level, and of a gap."""
    sizes = [len(numbers.columns), *(schema.n_levels[categories] + 1)]
    slopes, *effects = np.split(coefficients, np.cumsum(sizes)[:-1])
    functions = tuple(
        StepFunction(np.empty(0), own[:-2], own[-1], schema.features[j].levels, own[-2])
        for j, own in zip(categories, effects, strict=True)
    )
    levels = StepModel(0.0, categories, functions, len(schema.features))
    return Term(levels, slopes=numbers.with_coefficients(slopes[None]) if len(slopes) else None)
