"""The regularised search over an unordered category, whose buckets are its levels."""

import math

from skstump._kernels.boosting.gain import Parent, gain_bound, parent_gain
from skstump._kernels.boosting.state import NEARLY_ZERO, TIE, Histogram, SortedColumns, Splits
from skstump._kernels.chance import chance_gain
from skstump._kernels.jit import step
from skstump._kernels.llvm.vectors import SUMS_SIZE

#: Levels are ordered by placing their effects on a grid of this many grades, which needs no sort.
N_GRADES = 32
#: A level's effect is shrunk as if this many more rows had shown none.
_PRIOR_ROWS = 10.0
#: How far above its mean a noise column's sum of squares may be, in standard deviations.
_DEVIATIONS = 2.5


@step
def scan_levels(
    columns: SortedColumns,
    column: int,
    output: int,
    parent: Parent,
    splits: Splits,
    histogram: Histogram,
) -> float:
    """Record the best division of the levels, and return its gain, discounted for chance."""
    first, n_levels = columns.first_bucket[column], columns.n_buckets[column]
    slot = output * columns.n_columns + column
    effects, grades, sums = histogram.spread, histogram.edge_gain, histogram.sums
    prior = _PRIOR_ROWS * parent.hessian / columns.n_rows + NEARLY_ZERO
    mean = 0.0 if parent.discrete else parent.gradient / (parent.hessian + NEARLY_ZERO)

    # Each level's effect, and the sum of squares between levels. `trust` is what shrinking keeps.
    between = ceiling = largest = 0.0
    trust = trust_squares = NEARLY_ZERO
    for level in range(n_levels):
        gradient, hessian = sums[level * SUMS_SIZE], sums[level * SUMS_SIZE + 1]
        ceiling += gradient * gradient / (hessian + NEARLY_ZERO)
        gradient -= mean * hessian
        inverse = 1 / (hessian + prior)
        effects[level] = gradient * inverse
        largest = max(largest, abs(effects[level]))
        between += gradient * effects[level]
        trust += hessian * inverse
        trust_squares += hessian * inverse * hessian * inverse
    splits.ceiling[slot] = math.sqrt(ceiling)

    # A level of few rows is shrunk, so it counts for less than a whole degree of freedom.
    freedom = max(trust * trust / trust_squares - 1, 0.0)
    chance = chance_gain(freedom, _DEVIATIONS) * splits.noise[output] * trust_squares / trust
    # Once a column has proved itself, less of what remains in it is chance.
    evidence = between + splits.explained[slot] + NEARLY_ZERO
    chance *= min(chance / evidence, 1.0)
    credit = max(1 - chance / (between + NEARLY_ZERO), 0.0)

    # A grade sums the gradient, the hessian and the rows of its levels.
    for cell in range(3 * N_GRADES):
        grades[cell] = 0.0
    scale = (N_GRADES / 2 - 0.5) / (largest + NEARLY_ZERO)
    for level in range(n_levels):
        effects[level] = effects[level] * scale + N_GRADES / 2
        cell = 3 * int(effects[level])
        grades[cell] += sums[level * SUMS_SIZE]
        grades[cell + 1] += sums[level * SUMS_SIZE + 1]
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
            gain = gain_bound(parent, gradient, gradient, hessian, hessian)
            if (
                gain > best * (1 + TIE)
                and min(n_left, columns.n_rows - n_left) >= columns.min_leaf[column]
            ):
                best, n_left_grades = gain, grade + 1
                splits.left_gradient[slot], splits.left_hessian[slot] = gradient, hessian
    for level in range(n_levels):
        goes_left = effects[level] < n_left_grades
        splits.goes_left[output * splits.n_buckets + first + level] = goes_left
    splits.missing_left[slot] = effects[0] < n_left_grades
    return (best - parent_gain(parent)) * credit
