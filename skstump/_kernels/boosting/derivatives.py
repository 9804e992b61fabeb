"""A round's pass over the rows: add the last stumps to the scores, and differentiate the loss."""

import numpy as np

from skstump._kernels.boosting.state import (
    EXPONENTIAL,
    GIVEN,
    HELD_OUT,
    LOGISTIC,
    POISSON,
    SOFTMAX,
    SQUARED,
    TRAINING,
    Rows,
    Rules,
)
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import WIDTH, load, max_of, repeat, store, sum_of, where
from skstump._kernels.llvm.vectors import exp, load_pairs, log, store_pairs

#: Sums are taken chunk by chunk, so that they do not depend on the number of threads.
CHUNK = 2048
#: A chunk's summary for one output. DRIFT is sum(change in gradient ** 2 / hessian) since the last
#: round, and DECAY the largest ratio of a row's last hessian to its new one.
GRADIENT, HESSIAN, SQUARES, DRIFT, DECAY = range(5)
ALL_GRADIENT, ALL_HESSIAN, TRAINING_LOSS, HELD_OUT_LOSS, SUMMARY_SIZE = range(5, 10)
#: Products of three such powers of e stay finite.
MAX_EXPONENT = 100.0
NEARLY_ZERO = 1e-100


@step
def add_stumps(codes: np.ndarray, rules: Rules, rows: Rows, first: int, end: int) -> None:
    for output in range(rules.n_outputs):
        marked, other = repeat(rows.marked_step[output]), rows.other_step[output]
        start = output * rows.n_padded
        first_code, marked_end = rows.marked_codes[output] - start, rows.marked_end[output]
        for cell in range(start + first, start + end, WIDTH):
            is_marked = load(rows.marks, cell) > 0
            if marked_end:
                code = load(codes, first_code + cell)
                is_marked = is_marked | ((code > 0) & (code < marked_end))
            change = where(is_marked, marked, other)
            store(rows.scores, cell, load(rows.scores, cell) + change)
            store(rows.marks, cell, repeat(np.int8(0)))
    if rules.loss == SOFTMAX:
        n_cells = rules.n_outputs * rows.n_padded
        for row in range(first, end, WIDTH):
            highest, total = repeat(-np.inf), repeat(0.0)
            for cell in range(row, n_cells, rows.n_padded):
                highest = max(highest, load(rows.scores, cell))
            for cell in range(row, n_cells, rows.n_padded):
                total += exp(max(load(rows.scores, cell) - highest, -MAX_EXPONENT))
            store(rows.normalisers, row, highest + log(total))


@step
def differentiate(loss: int, rows: Rows, row: int, cell: int, positive: float) -> tuple:
    """Return the loss, gradient and hessian of WIDTH rows. `positive` is this output's class.

    The loss is the first result plus the logarithm of the second. That is at most 2, so a chunk's
    can be multiplied up and cost one logarithm.
    """
    score, target = load(rows.scores, cell), load(rows.targets, row)
    one = repeat(1.0)
    if loss == SQUARED:
        error = score - target
        return error * error * 0.5, one, error, one
    is_positive = target == positive
    sign = where(is_positive, repeat(-1.0), 1.0)
    wrongness = score * sign
    if loss == LOGISTIC:
        odds = exp(max(min(score, score * -1.0), -MAX_EXPONENT))
        likelier = one / (odds + 1.0)
        gradient = where(wrongness > 0.0, likelier, odds * likelier) * sign
        hessian = odds * likelier * likelier
        if rows.weighted:
            return log(odds + 1.0) + max(wrongness, 0.0), one, gradient, hessian
        return max(wrongness, 0.0), odds + 1.0, gradient, hessian
    if loss == SOFTMAX:
        score -= load(rows.normalisers, row)
    elif loss == EXPONENTIAL:
        score = wrongness * 0.5
    power = exp(min(max(score, -MAX_EXPONENT), MAX_EXPONENT))
    if loss == POISSON:
        return power - target * score, one, power - target, power
    if loss == EXPONENTIAL:
        return power, one, power * sign * 0.5, power * 0.25
    gradient = where(is_positive, power - 1.0, power)
    return where(is_positive, score * -1.0, 0.0), one, gradient, max(one - power, 0.0) * power


@step
def derive_chunk(codes: np.ndarray, rules: Rules, rows: Rows, chunk: int, window: int) -> None:
    """Bring one chunk's scores and pairs up to date, and write its summaries."""
    first = chunk * CHUNK
    end = min(first + CHUNK, rows.n_padded)
    if rules.loss != GIVEN:
        add_stumps(codes, rules, rows, first, end)
    for output in range(rules.n_outputs):
        positive = float(output + (rules.n_outputs == 1))
        gradients = hessians = squares = drift = decay = repeat(0.0)
        all_gradients = all_hessians = training = held_out = repeat(0.0)
        training_product = held_out_product = repeat(1.0)
        for row in range(first, end, WIDTH):
            cell = output * rows.n_padded + row
            last_gradient, last_hessian = load_pairs(rows.pairs, cell)
            if rules.loss == GIVEN:
                gradient, hessian = load_pairs(rows.all_pairs, cell)
            else:
                value, factor, gradient, hessian = differentiate(
                    rules.loss, rows, row, cell, positive
                )
                if rows.weighted:
                    weight = load(rows.weights, row)
                    value, gradient, hessian = value * weight, gradient * weight, hessian * weight
                trains, is_held_out = (
                    load(rows.roles, row) == TRAINING,
                    load(rows.roles, row) == HELD_OUT,
                )
                training += where(trains, value, 0.0)
                held_out += where(is_held_out, value, 0.0)
                training_product = training_product * where(trains, factor, 1.0)
                held_out_product = held_out_product * where(is_held_out, factor, 1.0)
                gradient, hessian = where(trains, gradient, 0.0), where(trains, hessian, 0.0)
            all_gradients += gradient
            all_hessians += hessian
            squares += gradient * gradient
            if rules.subsample < 1:
                store_pairs(rows.all_pairs, cell, gradient, hessian)
                is_drawn = load(rows.lottery, window + row) < rows.share[0]
                gradient, hessian = where(is_drawn, gradient, 0.0), where(is_drawn, hessian, 0.0)
            else:
                change, inverse = gradient - last_gradient, repeat(1.0) / (hessian + NEARLY_ZERO)
                drift += change * change * inverse
                decay = max(decay, last_hessian * inverse)
            store_pairs(rows.pairs, cell, gradient, hessian)
            gradients += gradient
            hessians += hessian
        summary = (chunk * rules.n_outputs + output) * SUMMARY_SIZE
        rows.summaries[summary + GRADIENT] = sum_of(gradients)
        rows.summaries[summary + HESSIAN] = sum_of(hessians)
        rows.summaries[summary + ALL_GRADIENT] = sum_of(all_gradients)
        rows.summaries[summary + ALL_HESSIAN] = sum_of(all_hessians)
        rows.summaries[summary + SQUARES] = sum_of(squares)
        rows.summaries[summary + TRAINING_LOSS] = sum_of(training + log(training_product))
        rows.summaries[summary + HELD_OUT_LOSS] = sum_of(held_out + log(held_out_product))
        rows.summaries[summary + DRIFT] = sum_of(drift)
        rows.summaries[summary + DECAY] = max_of(decay)
