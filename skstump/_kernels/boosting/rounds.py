"""Rounds of boosting, run by any number of threads.

A round has two phases: chunks of rows are differentiated, and then columns are scanned. Threads
claim a phase's tasks from a counter, and whichever finishes the last one takes the serial step and
opens the next phase. No thread is special, so one that starts late or never holds nobody up.
"""

import numpy as np

from skstump._kernels.boosting.choice import (
    choose_stumps,
    draw_below,
    draw_columns,
    is_full_search,
    sum_chunks,
)
from skstump._kernels.boosting.derivatives import CHUNK, derive_chunk
from skstump._kernels.boosting.extras import add_extras
from skstump._kernels.boosting.gain import parent_gain, parent_of
from skstump._kernels.boosting.histogram import accumulate, sum_by_code, sum_cells, sum_rows
from skstump._kernels.boosting.levels import scan_levels
from skstump._kernels.boosting.losses import GIVEN
from skstump._kernels.boosting.scan import scan_numbers
from skstump._kernels.boosting.state import (
    CATEGORY,
    SLACK,
    Histogram,
    Record,
    RoundRules,
    Rows,
    SortedColumns,
    Splits,
    Teams,
)
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.atomics import claim, give_way, increase, read
from skstump._kernels.llvm.machine import choose, pointers, skip

#: The counters that threads share. Tasks are numbered through the whole batch.
CLAIMED, OPENED, FINISHED, PHASE_START, SCANNING, ROUND, STOPPED, N_COUNTERS = range(8)
#: `random` holds the generator's state, and then the offset of the subsample's uniform numbers.
OFFSET = 1


@step
def scan_column(
    columns: SortedColumns,
    column: int,
    teams: Teams,
    rules: RoundRules,
    rows: Rows,
    output: int,
    splits: Splits,
    histogram: Histogram,
) -> None:
    """Search one column. A category reads all rows, as a subsample would miss rare levels."""
    slot, share = output * columns.n_columns + column, rows.share[0]
    is_category = columns.kind[column] == CATEGORY
    parent = parent_of(rules, columns.n_rows, splits, output, choose(is_category, 1.0, share))
    derivatives = rows.derivatives if is_category else rows.sampled
    if teams.first_code[column] >= 0:
        sum_cells(columns, column, teams, histogram)
        histogram.holds[0] = -1  # summing the rows again would round differently
    else:
        derivatives = skip(derivatives, 2 * output * rows.n_padded)
        sum_rows(columns, column, derivatives, parent, histogram.sums)
        histogram.holds[0] = choose(is_category | (rules.subsample == 1), slot, -1)
    accumulate(columns.n_buckets[column], histogram)
    if is_category:
        gain = scan_levels(columns, column, output, parent, splits, histogram)
        sample = parent_of(rules, columns.n_rows, splits, output, share)
        splits.gain[slot] = choose(gain > 0, parent_gain(sample) + gain * share, -1.0)
    else:
        scan_numbers(columns, column, rows, output, parent, splits, histogram)
    # Threads race here, which is harmless: any gain that was reached prunes safely.
    if splits.gain[slot] > splits.to_beat[output]:
        splits.to_beat[output] = splits.gain[slot]


@step
def scan_team(
    columns: SortedColumns,
    column: int,
    teams: Teams,
    rules: RoundRules,
    rows: Rows,
    output: int,
    splits: Splits,
    histogram: Histogram,
) -> None:
    """Search those members of a head column's team that can win. Most columns are alone."""
    first_code = teams.first_code[column]
    needs_sums = first_code >= 0
    while column >= 0:
        slot = output * columns.n_columns + column
        splits.gain[slot] = -1.0
        can_win = splits.ceiling[slot] ** 2 >= splits.to_beat[output] * (1 - SLACK)
        if can_win | (not is_full_search(rules, splits)):
            if needs_sums:
                codes, n_cells = skip(teams.codes, first_code), teams.n_cells[column]
                derivatives = skip(rows.sampled, 2 * output * rows.n_padded)
                sum_by_code(codes, columns.n_rows, derivatives, histogram.team_sums, n_cells)
                needs_sums = False
            scan_column(columns, column, teams, rules, rows, output, splits, histogram)
        column = teams.following[column]


@kernel
def run_rounds(
    columns: SortedColumns,
    teams: Teams,
    rules: RoundRules,
    rows: Rows,
    splits: Splits,
    record: Record,
    histogram: Histogram,
    random: np.ndarray,
    counters: np.ndarray,
) -> None:
    """Fill `record`, stopping early if a full search finds nothing to gain.

    `counters` starts as zeros with OPENED at the number of chunks, and ends with the rounds done at
    ROUND. With a GIVEN loss there is one round, whose marks are left for the caller.
    """
    columns, rows, splits = pointers(columns), pointers(rows), pointers(splits)
    teams = pointers(teams)
    record, histogram, random = pointers(record), pointers(histogram), pointers(random)
    tasks_per_output = (rules.n_drawn + rules.columns_per_task - 1) // rules.columns_per_task
    is_full, last_round = is_full_search(rules, splits), -1
    while not read(counters, STOPPED):
        task, opened = read(counters, CLAIMED), read(counters, OPENED)
        if task >= opened:
            give_way()
            continue
        if not claim(counters, CLAIMED, task):
            continue
        task -= counters[PHASE_START]
        scanning, round_ = counters[SCANNING], counters[ROUND]
        if round_ != last_round:
            histogram.holds[0], last_round = -1, round_

        if scanning:
            output = task // tasks_per_output
            first = (task - output * tasks_per_output) * rules.columns_per_task
            for i in range(first, min(first + rules.columns_per_task, rules.n_drawn)):
                column = splits.candidates[output * columns.n_columns + i]
                if teams.head[column] == column:
                    scan_team(columns, column, teams, rules, rows, output, splits, histogram)
        else:
            derive_chunk(columns.codes, rules, rows, task, random[OFFSET], is_full)
        if increase(counters, FINISHED, 1) < opened:
            continue

        if scanning:
            goes_on = not is_full
            goes_on |= choose_stumps(columns, teams.head, rules, rows, splits, record, round_)
            first = round_ * rules.n_stumps * rules.n_outputs
            for at in range(first, first + rules.n_outputs * (rules.n_stumps > 1)):
                if record.column[at] >= 0:
                    add_extras(columns, rules, rows, splits, histogram, random, record, at)
            random[OFFSET] = draw_below(random, rows.n_offsets)
            rows.share[0] = min(rows.share[0] * rules.growth, rules.subsample)
            counters[ROUND] = round_ + goes_on
            goes_on &= rules.formula.kind != GIVEN
            n_tasks = (rows.n_padded + CHUNK - 1) // CHUNK
        else:
            sum_chunks(columns.n_columns, rules, rows, splits, record, round_)
            n_tasks = rules.n_outputs * tasks_per_output
            goes_on = (round_ < record.n_rounds) & (n_tasks > 0)
            if goes_on & (rules.n_drawn < splits.n_candidates):
                draw_columns(columns.n_columns, rules, splits, random)
        counters[PHASE_START], counters[SCANNING] = opened, 1 - scanning
        if goes_on:
            increase(counters, OPENED, n_tasks)
        else:
            increase(counters, STOPPED, 1)
