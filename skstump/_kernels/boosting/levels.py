"""The regularised search over an unordered category, whose buckets are its levels."""

import math

from skstump._kernels.boosting.derivatives import NEARLY_ZERO
from skstump._kernels.boosting.merit import Whole, best_merit, uncut_merit
from skstump._kernels.boosting.state import TIE, Columns, Scratch, Search
from skstump._kernels.jit import step
from skstump._kernels.llvm.vectors import TALLY_SIZE

#: Levels are ordered by placing their effects on a grid of this many grades, which needs no sort.
N_GRADES = 32
#: A level's effect is shrunk as if this many more rows had shown none.
_PRIOR_ROWS = 10.0
#: How far above its mean a noise column's sum of squares may be, in standard deviations.
_DEVIATIONS = 2.5
#: What the best cut of a numeric noise column gains, in units of the noise variance.
_NUMERIC_LUCK = 6.0


@step
def scan_levels(
    columns: Columns,
    column: int,
    output: int,
    whole: Whole,
    min_leaf: float,
    search: Search,
    scratch: Scratch,
) -> float:
    """Record the best division of the levels, and return its gain, discounted for chance."""
    first, n_levels = columns.first_bucket[column], columns.n_buckets[column]
    slot = output * columns.n_columns + column
    effects, grades, tallies = scratch.spread, scratch.edge_merit, scratch.tallies
    prior = _PRIOR_ROWS * whole.hessian / columns.n_rows + NEARLY_ZERO
    mean = 0.0 if whole.discrete else whole.gradient / (whole.hessian + NEARLY_ZERO)

    between = ceiling = largest = 0.0
    trust = trust_squares = NEARLY_ZERO
    for level in range(n_levels):
        gradient, hessian = tallies[level * TALLY_SIZE], tallies[level * TALLY_SIZE + 1]
        ceiling += gradient * gradient / (hessian + NEARLY_ZERO)
        gradient -= mean * hessian
        inverse = 1 / (hessian + prior)
        effects[level] = gradient * inverse
        largest = max(largest, abs(effects[level]))
        between += gradient * effects[level]
        trust += hessian * inverse
        trust_squares += hessian * inverse * hessian * inverse
    search.ceiling[slot] = math.sqrt(ceiling)

    # Without an effect, `between` is about a chi-squared variable times the noise variance.
    freedom = max(trust * trust / trust_squares - 1, 0.0)
    excess = max(freedom + _DEVIATIONS * math.sqrt(2 * freedom) - _NUMERIC_LUCK, 0.0)
    chance = excess * search.noise[output] * trust_squares / trust
    # Once a column has proved itself, less of what remains in it is chance.
    evidence = between + search.explained[slot] + NEARLY_ZERO
    chance *= min(chance / evidence, 1.0)
    credit = max(1 - chance / (between + NEARLY_ZERO), 0.0)

    for cell in range(3 * N_GRADES):
        grades[cell] = 0.0
    scale = (N_GRADES / 2 - 0.5) / (largest + NEARLY_ZERO)
    for level in range(n_levels):
        effects[level] = effects[level] * scale + N_GRADES / 2
        cell = 3 * int(effects[level])
        grades[cell] += tallies[level * TALLY_SIZE]
        grades[cell + 1] += tallies[level * TALLY_SIZE + 1]
        grades[cell + 2] += (
            columns.rows_below[first + level + 1] - columns.rows_below[first + level]
        )

    gradient = hessian = n_left = 0.0
    best, n_left_grades = -1.0, 0
    for grade in range(N_GRADES):
        if grades[3 * grade + 2] > 0:
            gradient += grades[3 * grade]
            hessian += grades[3 * grade + 1]
            n_left += grades[3 * grade + 2]
            merit = best_merit(whole, gradient, gradient, hessian, hessian)
            if merit > best * (1 + TIE) and min(n_left, columns.n_rows - n_left) >= min_leaf:
                best, n_left_grades = merit, grade + 1
                search.left_gradient[slot], search.left_hessian[slot] = gradient, hessian
    for level in range(n_levels):
        goes_left = effects[level] < n_left_grades
        search.goes_left[output * search.n_buckets + first + level] = goes_left
    search.missing_left[slot] = effects[0] < n_left_grades
    return (best - uncut_merit(whole)) * credit
