"""The rules of the boosters: their stumps, their bins and their pairs."""

from dataclasses import dataclass
from math import inf

from skstump._rules.rule import rule


@dataclass
class BoosterRules:
    # Folds
    #: Each fold trains on four fifths of the rows.
    n_folds: int = rule(5, off=3)
    #: On a small table one division into folds is noisy, and several cost little. It is divided
    #: once for each time that its size fits into these rows. A column counts as some rows, for the
    #: time that it takes.
    most_repeats: int = rule(3, off=1)
    rows_worth_repeats: int = rule(3000, off=1500)
    repeat_rows_a_column: int = rule(5, off=0)
    #: From so many rows two folds, each holding out a tenth, do as well as five. That needs so many
    #: rows, or groups, in each class, or outside a regressor's commonest value.
    many_rows: float = rule(80_000, off=inf)
    many_cases: int = rule(2000, off=0)

    # Recipes
    #: Greedy rounds' penalty for classes, as a share of the weight: a nearly weightless class must
    #: not decide a cut.
    slight_l2: float = rule(1e-6, off=0.0)
    #: The smooth recipe's rates. Newton's steps overshoot for classes, and are short for a loss
    #: with a corner.
    class_rate: float = rule(0.25, off=0.5)
    number_rate: float = rule(0.5, off=0.25)
    corner_rate: float = rule(1.0, off=0.5)
    #: From so many rows a step is surer, and the rate rises to at most twice its size.
    rate_rows: float = rule(10_000, off=inf)
    #: Their penalty, in rows of the mean hessian. Numbers have heavier tails than classes, so they
    #: get more: a share of the rows, within limits.
    class_l2_rows: float = rule(10.0, off=0.0)
    number_l2_rows: float = rule(100.0, off=10.0)
    number_l2_share: float = rule(0.03, off=0.0)
    most_l2_rows: float = rule(300.0, off=inf)
    #: A round draws one column, and one more for every so many, so that all get turns in time.
    columns_a_draw: int = rule(100, off=10**9)
    #: A subsample chooses each cut, so cuts scatter and add up to a curve. It starts with a few
    #: rows, and doubles each time that every column has had so many turns.
    subsample: float = rule(0.5, off=1.0)
    first_rows: float = rule(40, off=inf)
    turns_to_double: float = rule(12, off=6)
    #: A pass over a long table's rows is costly, so it yields a stump for every so many of them.
    rows_a_stump: int = rule(1000, off=10**9)
    most_stumps: int = rule(64, off=32)
    #: So many random cuts a round scatter enough by themselves.
    stumps_without_subsample: float = rule(32, off=inf)
    #: The more stumps a round, the more random cuts compete for each, which saves rounds.
    tries_by_stumps: int = rule(1, off=0)
    #: A table so wide and so empty is like counts of words, most of which a subsample would miss.
    #: Its columns take turns, at the greedy rate and with the smaller penalty.
    many_words: float = rule(1000, off=inf)
    few_filled: float = rule(0.05, off=0.0)
    #: In the selective recipe a share of the columns compete, up to a number. Winners are lucky, so
    #: they get a lower rate.
    selective_share: float = rule(0.3, off=0.15)
    selective_rate: float = rule(0.5, off=1.0)
    most_selected: int = rule(100, off=10**9)
    #: It is tried with more columns than this and fewer rows for each, where noise would do harm.
    many_columns: float = rule(10, off=inf)
    few_rows_a_column: float = rule(250, off=inf)
    #: A rival may spend so many times the smooth recipe's effort on overtaking it.
    selective_allowance: float = rule(10.0, off=1.0)
    #: The greedy recipe is for rare flags and sharp steps, which it finds soon or not at all.
    greedy_rate: float = rule(0.5, off=0.2)
    greedy_allowance: float = rule(0.5, off=0.0)
    #: A rival must win by this share of the loss. That is the loss of single folds, and averaging
    #: them helps the noisier first recipe more.
    head_start: float = rule(0.015, off=0.0)

    #: The fewest rows on a side: two, which held-out rows can just confirm, so that a rare flag is
    #: found. Bins and a number of rounds have no such judge of each cut.
    judged_leaf_rows: int = rule(2, off=5)
    #: A missing or special value is shrunk as if so many more rows had shown no effect.
    rare_value_rows: float = rule(10.0, off=0.0)

    # Stopping
    #: The rounds of "auto" end here, or when the last so many lowered the loss by less than this
    #: share.
    most_rounds: int = rule(10_000, off=5000)
    patience: float = rule(300, off=150)
    tolerance: float = rule(2e-4, off=0.0)
    #: A round that tries every column, or an extractor's many features, is worth so many others.
    costly_round: float = rule(4, off=1)
    #: However much a round does, patience leaves each column so many turns.
    fewest_turns: float = rule(4, off=1e-9)
    #: On a long table the last traces of gain would take minutes. So a turn of all the columns must
    #: gain this share of the loss, times the square of the stumps in a round.
    price_of_a_sweep: float = rule(1.2e-8, off=0.0)
    #: Residuals shrink ever more slowly, so a robust loss's width is set at ever longer intervals.
    width_lasts: float = rule(1.4, off=1.0)

    # Bins
    #: Up to this share of the features, and so many, fail to help by bad luck alone. Each further
    #: one is a sign of noise in the table, and raises by 1 the evidence that the others need, up
    #: to what the luckiest column of noise would have.
    unlucky_share: float = rule(0.25, off=0.0)
    most_unlucky: float = rule(5, off=inf)
    #: A feature of more than two steps is clear only from so many standard errors. The folds judge
    #: each other, so the more shapes noise can take, the further its evidence strays.
    clear_shape_evidence: float = rule(2.5, off=2.0)
    #: Without clear evidence, a feature stays only if it brings this share of the whole gain, and
    #: has few levels: the second fit would take chance groupings of many for real.
    least_feature_share: float = rule(0.002, off=inf)
    few_levels: float = rule(12, off=inf)
    #: And only if so many features are in that state. About one column of noise in six gets there,
    #: so one or two prove nothing, but more show that the table's real effects are weak.
    fewest_doubtful: int = rule(3, off=0)
    #: About so many places compete for a cut, since merging takes time in their square.
    bin_candidates: int = rule(256, off=128)
    #: After few rounds there are few steps to choose among, so the thresholds are then refined.
    refining_sweeps: int = rule(10, off=0)

    # Pairs
    pair_rate: float = rule(0.3, off=0.6)
    #: From so many rows a step is surer, and the rate rises to at most twice its size.
    pair_rate_rows: float = rule(3000, off=inf)
    #: A quadrant is shrunk as if it had so many more rows, with no residual.
    pair_l2_rows: float = rule(10.0, off=0.0)
    #: A cross does more than a stump, so it gets less patience and fewer rounds.
    pair_patience: float = rule(150, off=75)
    most_pair_rounds: int = rule(4000, off=2000)
    #: The best cut follows the noise, but a random one is slow to find a sharp corner. So cuts are
    #: random at first. The chance of a search rises to 1 over this share of the most rounds.
    random_round_share: float = rule(0.25, off=0.0)
    #: An axis has at most so many intervals, which with the missing values just fit a cut's bits.
    most_intervals: int = rule(62, off=48)
    #: This share of them is dealt out by how far the step function moves, and the rest by rows.
    steep_interval_share: float = rule(0.5, off=0.0)
    #: The rounds draw among so many pairs for each column. Each is listed once, and on average so
    #: many times more by its strength.
    candidates_a_column: int = rule(4, off=2)
    mean_repeats: float = rule(3, off=0)
    #: The ranking's penalty, so that a corner of a few rows does not make a pair strong.
    ranking_l2_rows: float = rule(5.0, off=0.0)
    #: The ranking looks at so many rows. On a wide table it visits about so many cells, and so
    #: leaves out the least important columns.
    ranking_rows: int = rule(20_000, off=10**9)
    ranking_cells: float = rule(2e9, off=1e15)
