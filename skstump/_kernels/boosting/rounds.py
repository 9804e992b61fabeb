"""Rounds of boosting, run by any number of threads.

A round has two phases: chunks of rows are differentiated, and then columns are scanned. Threads
claim a phase's tasks from a counter, and whichever finishes the last one takes the serial step and
opens the next phase. No thread is special, so one that starts late or never holds nobody up.
"""

import numpy as np

from skstump._kernels.boosting.choice import choose_stumps, draw_below, draw_columns, sum_chunks
from skstump._kernels.boosting.derivatives import CHUNK, derive_chunk
from skstump._kernels.boosting.levels import scan_levels
from skstump._kernels.boosting.merit import uncut_merit, whole_of
from skstump._kernels.boosting.scan import scan_numbers, tally_buckets
from skstump._kernels.boosting.state import (
    CATEGORY,
    GIVEN,
    SLACK,
    Columns,
    Record,
    Rows,
    Rules,
    Scratch,
    Search,
)
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.atomics import claim, give_way, increase, read
from skstump._kernels.llvm.machine import choose, pointers

#: The counters that threads share. Tasks are numbered through the whole batch.
CLAIMED, OPENED, FINISHED, PHASE_START, SCANNING, ROUND, STOPPED, N_COUNTERS = range(8)
#: `random` holds the generator's state, and then where the subsample's window is.
WINDOW = 1


@step
def scan_column(
    columns: Columns,
    column: int,
    rules: Rules,
    rows: Rows,
    output: int,
    search: Search,
    scratch: Scratch,
) -> None:
    """Search one column. A category reads all rows, as a subsample would miss rare levels."""
    slot, share = output * columns.n_columns + column, rows.share[0]
    is_category = columns.kind[column] == CATEGORY
    whole = whole_of(rules, columns.n_rows, search, output, choose(is_category, 1.0, share))
    pairs = rows.all_pairs if is_category else rows.pairs
    tally_buckets(columns, column, pairs, output * rows.n_padded, whole, scratch)
    if is_category:
        gain = scan_levels(columns, column, output, whole, rules.min_leaf, search, scratch)
        sample = whole_of(rules, columns.n_rows, search, output, share)
        search.merit[slot] = choose(gain > 0, uncut_merit(sample) + gain * share, -1.0)
    else:
        scan_numbers(columns, column, rows, output, whole, rules.min_leaf, search, scratch)
    # Threads race here, which is harmless: any merit that was reached prunes safely.
    if search.merit[slot] > search.to_beat[output]:
        search.to_beat[output] = search.merit[slot]


@kernel
def run_rounds(
    columns: Columns,
    rules: Rules,
    rows: Rows,
    search: Search,
    record: Record,
    scratch: Scratch,
    random: np.ndarray,
    counters: np.ndarray,
) -> None:
    """Fill `record`, stopping early if a full search finds nothing to gain.

    `counters` starts as zeros with OPENED at the number of chunks, and ends with the rounds done at
    ROUND. With a GIVEN loss there is one round, whose marks are left for the caller.
    """
    columns, rows, search = pointers(columns), pointers(rows), pointers(search)
    record, scratch, random = pointers(record), pointers(scratch), pointers(random)
    tasks_per_output = (rules.n_drawn + rules.columns_per_task - 1) // rules.columns_per_task
    while not read(counters, STOPPED):
        task, opened = read(counters, CLAIMED), read(counters, OPENED)
        if task >= opened:
            give_way()
            continue
        if not claim(counters, CLAIMED, task):
            continue
        task -= counters[PHASE_START]
        scanning, round_ = counters[SCANNING], counters[ROUND]

        if scanning:
            output = task // tasks_per_output
            first = (task - output * tasks_per_output) * rules.columns_per_task
            for i in range(first, min(first + rules.columns_per_task, rules.n_drawn)):
                column = search.candidates[output * columns.n_columns + i]
                ceiling = search.ceiling[output * columns.n_columns + column]
                if ceiling * ceiling >= search.to_beat[output] * (1 - SLACK):
                    scan_column(columns, column, rules, rows, output, search, scratch)
        else:
            derive_chunk(columns.codes, rules, rows, task, random[WINDOW])
        if increase(counters, FINISHED, 1) < opened:
            continue

        is_full_draw = rules.n_drawn == search.n_candidates
        if scanning:
            goes_on = (rules.subsample < 1) | (not is_full_draw)
            goes_on |= choose_stumps(columns, rules, rows, search, record, round_)
            random[WINDOW] = draw_below(random, rows.n_windows)
            rows.share[0] = min(rows.share[0] * rules.growth, rules.subsample)
            counters[ROUND] = round_ + goes_on
            goes_on &= rules.loss != GIVEN
            n_tasks = (rows.n_padded + CHUNK - 1) // CHUNK
        else:
            sum_chunks(columns.n_columns, rules, rows, search, record, round_)
            n_tasks = rules.n_outputs * tasks_per_output
            goes_on = (round_ < record.n_rounds) & (n_tasks > 0)
            if goes_on & (not is_full_draw):
                draw_columns(columns.n_columns, rules, search, random)
        counters[PHASE_START], counters[SCANNING] = opened, 1 - scanning
        if goes_on:
            increase(counters, OPENED, n_tasks)
        else:
            increase(counters, STOPPED, 1)
