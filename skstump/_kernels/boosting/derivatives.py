"""A round's pass over the rows: add the last stumps to the scores, and differentiate the loss."""

from typing import Any

import numpy as np

from skstump._kernels.boosting.losses import (
    GIVEN,
    LOGISTIC,
    SOFTMAX,
    log_sum_exp,
    loss_terms,
)
from skstump._kernels.boosting.state import HELD_OUT, NEARLY_ZERO, TRAINING, RoundRules, Rows
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import WIDTH, bits_of, load, max_of, repeat, store, sum_of, where
from skstump._kernels.llvm.vectors import load_pairs, log, store_pairs

#: Sums are taken chunk by chunk, so that they do not depend on the number of threads.
CHUNK = 2048
_ALL_LANES = 2**WIDTH - 1
#: A chunk's summary for one output. DRIFT is sum(change in gradient ** 2 / hessian) since the last
#: round, and DECAY the largest ratio of a row's last hessian to its new one.
SAMPLED_GRADIENT, SAMPLED_HESSIAN, SQUARES, DRIFT, DECAY = range(5)
GRADIENT, HESSIAN, TRAINING_LOSS, HELD_OUT_LOSS, SUMMARY_SIZE = range(5, 10)


@step
def is_marked(codes: np.ndarray, rows: Rows, output: int, row: int) -> Any:
    """Tell which of WIDTH rows are on the marked side of an output's last stump."""
    marked = load(rows.marks, output * rows.n_padded + row) > 0
    if rows.marked_end[output]:
        code = load(codes, rows.marked_codes[output] + row)
        marked = marked | ((code > 0) & (code < rows.marked_end[output]))
    return marked


@step
def score_and_target(rules: RoundRules, rows: Rows, output: int, row: int) -> tuple:
    """Return WIDTH rows as the loss's formula takes them."""
    score, target = load(rows.scores, output * rows.n_padded + row), load(rows.targets, row)
    if rules.n_outputs > 1:
        target = where(target == output, repeat(1.0), 0.0)
    if rules.formula.kind == SOFTMAX:
        score -= load(rows.normalisers, row)
    return score, target


@step
def add_stumps(codes: np.ndarray, rules: RoundRules, rows: Rows, first: int, end: int) -> None:
    for output in range(rules.n_outputs):
        marked, other = repeat(rows.marked_step[output]), rows.other_step[output]
        for row in range(first, end, WIDTH):
            cell = output * rows.n_padded + row
            change = where(is_marked(codes, rows, output, row), marked, other)
            store(rows.scores, cell, load(rows.scores, cell) + change)
            store(rows.marks, cell, repeat(np.int8(0)))
    if rules.formula.kind == SOFTMAX:
        for row in range(first, end, WIDTH):
            store(
                rows.normalisers, row, log_sum_exp(rows.scores, row, rules.n_outputs, rows.n_padded)
            )


@step
def derive_chunk(
    codes: np.ndarray, rules: RoundRules, rows: Rows, chunk: int, offset: int, finds_drift: bool
) -> None:
    """Bring one chunk's scores and derivatives up to date, and write its summaries."""
    first = chunk * CHUNK
    end = min(first + CHUNK, rows.n_padded)
    if rules.formula.kind != GIVEN:
        add_stumps(codes, rules, rows, first, end)
    for output in range(rules.n_outputs):
        gradients = hessians = squares = drift = decay = repeat(0.0)
        sampled_gradients = sampled_hessians = training = held_out = repeat(0.0)
        training_product = held_out_product = repeat(1.0)
        for row in range(first, end, WIDTH):
            cell = output * rows.n_padded + row
            if rules.formula.kind == GIVEN:
                gradient, hessian = load_pairs(rows.derivatives, cell)
            else:
                score, target = score_and_target(rules, rows, output, row)
                value, factor, gradient, hessian = loss_terms(rules.formula, score, target)
                if rows.weighted:
                    if rules.formula.kind == LOGISTIC:
                        value, factor = value + log(factor), repeat(1.0)
                    weight = load(rows.weights, row)
                    value, gradient, hessian = value * weight, gradient * weight, hessian * weight
                role = load(rows.roles, row)
                trains, is_held_out = role == TRAINING, role == HELD_OUT
                if bits_of(trains) != _ALL_LANES:  # else there is nothing to mask
                    held_out += where(is_held_out, value, 0.0)
                    held_out_product = held_out_product * where(is_held_out, factor, 1.0)
                    value, factor = where(trains, value, 0.0), where(trains, factor, 1.0)
                    gradient, hessian = where(trains, gradient, 0.0), where(trains, hessian, 0.0)
                training += value
                training_product = training_product * factor
            gradients += gradient
            hessians += hessian
            squares += gradient * gradient
            if rules.subsample < 1:
                store_pairs(rows.derivatives, cell, gradient, hessian)
                is_drawn = load(rows.uniforms, offset + row) < rows.share[0]
                gradient, hessian = where(is_drawn, gradient, 0.0), where(is_drawn, hessian, 0.0)
                sampled_gradients += gradient
                sampled_hessians += hessian
            elif finds_drift:
                last_gradient, last_hessian = load_pairs(rows.sampled, cell)
                change, inverse = gradient - last_gradient, repeat(1.0) / (hessian + NEARLY_ZERO)
                drift += change * change * inverse
                decay = max(decay, last_hessian * inverse)
            store_pairs(rows.sampled, cell, gradient, hessian)
        summary = (chunk * rules.n_outputs + output) * SUMMARY_SIZE
        rows.summaries[summary + SAMPLED_GRADIENT] = sum_of(sampled_gradients)
        rows.summaries[summary + SAMPLED_HESSIAN] = sum_of(sampled_hessians)
        rows.summaries[summary + GRADIENT] = sum_of(gradients)
        rows.summaries[summary + HESSIAN] = sum_of(hessians)
        rows.summaries[summary + SQUARES] = sum_of(squares)
        rows.summaries[summary + TRAINING_LOSS] = sum_of(training + log(training_product))
        rows.summaries[summary + HELD_OUT_LOSS] = sum_of(held_out + log(held_out_product))
        rows.summaries[summary + DRIFT] = sum_of(drift)
        rows.summaries[summary + DECAY] = max_of(decay)
