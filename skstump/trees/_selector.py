"""A forest as `_kernels/selection` reads it: stages of trees that share their columns' tables."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from skstump._kernels.forest.nodes import LEVEL_BITS, SIGN
from skstump._kernels.forest.state import Trees
from skstump._kernels.forest.walk import Notes
from skstump._kernels.jit import flattened
from skstump._kernels.llvm.lanes import WIDTH
from skstump._kernels.selection.index import HALVES, LEVELS, NUMBERS, Columns, Source
from skstump._kernels.selection.lines import BITS, BLOCK, Slate
from skstump._kernels.selection.plan import (
    CHOICE_SIZE,
    HIGH,
    LOW,
    MISSING,
    MOST_CHOICES,
    Tops,
    plan_tops,
)
from skstump._kernels.selection.select import select_ends
from skstump._kernels.sums.rounded import Addends
from skstump._parallel import stop_if_cancelled

Derive = Callable[[np.ndarray], Addends]

NO_NODES = np.zeros(0, np.uint32)
_NO_NUMBERS, _NO_TERMS = np.zeros(0), np.zeros(0, np.int32)
_NO_ADDENDS = Addends(_NO_TERMS, _NO_TERMS, _NO_NUMBERS, 0.0, _NO_NUMBERS, 0)
#: A choice costs about as much as a step of a walk does for one row in so many. So the top of a
#: large tree has the splits that more rows reach, going by how much of the tree lies under them.
_ROWS_A_CHOICE = 100
#: Trees of up to so many choices are selected whole. That also saves making keys, which is worth so
#: many more for each column.
_SMALL_TREE, _CHOICES_A_COLUMN = 900, 200
_FAIR_TOP = 8  # ends
#: A stage has at most so many trees. Large ones are fewer, so that each gets more rows at once.
_SMALL_TREES, _LARGE_TREES, _ENDS_AT_ONCE = 1024, 128, 2**20
_CHOICES_A_STAGE = 2**BITS - 2  # so that ranks fit, even if all the choices cut one column
_MOST_HALVES = 4000  # a longer table would take more time to write than a search does


class Stage(NamedTuple):
    trees: range
    tops: Tops
    columns: Columns
    table_size: int


def count_rows_to_pay(trees: Trees) -> tuple[int, int]:
    """Return the fewest rows that are quicker to select, and how many repay making a `Selector`."""
    n_splits = _count_splits(trees)
    # Larger trees take longer to plan, and each of their rows saves less.
    return 96 + n_splits // 3, 1024 + min(n_splits**2 // 128, 12_000 + n_splits)


class Selector:
    """Finds where many rows leave the top of each tree."""

    def __init__(self, trees: Trees, is_category: np.ndarray, scale: float) -> None:
        self.trees, self.stages = trees, list(_plan_stages(trees, is_category, scale))
        n_trees, n_ends = len(trees.roots) - 1, sum(len(stage.tops.ends) for stage in self.stages)
        #: Whether the tops are the whole trees.
        self.is_whole = 2 * n_ends - n_trees == int(trees.roots[-1])
        n_searches = sum(np.count_nonzero(stage.columns.kinds != HALVES) for stage in self.stages)
        #: A search of one column's cuts costs about what a fair top saves, or half a whole tree.
        saved = 2 * n_trees if self.is_whole else n_trees if n_ends >= _FAIR_TOP * n_trees else -1
        self.pays = bool(n_searches <= saved)
        widest = max(len(stage.trees) for stage in self.stages) + len(is_category)
        self.most_rows = (_ENDS_AT_ONCE // widest // BLOCK + 1) * BLOCK

    def note_leaves(
        self, X: np.ndarray, notes: Notes, sums: np.ndarray, derive: Derive | None = None
    ) -> None:
        """Do what `walk` does, with whole tops. `derive` gives the sums that follow X's columns."""
        slate, (_, stride, listing, _) = self._make_slate(), notes
        for first in range(0, len(X), self.most_rows):
            source = _open(X[first : first + self.most_rows], derive)
            for stage in self.stages:
                stop_if_cancelled()
                own = sums[first * stride + stage.trees.start * listing :]
                plan = stage.trees.start, stage.tops, stage.columns
                select_ends(self.trees, *plan, source, slate, notes, own, NO_NODES)

    def find_ends(self, X: np.ndarray) -> Iterator[tuple[range, np.ndarray]]:
        """Yield each stage's trees, and where the rows leave their tops, for `walk_batch`."""
        slate, source = self._make_slate(), _open(X, None)
        for stage in self.stages:
            stop_if_cancelled()
            nodes = np.empty(len(stage.trees) * -(-len(X) // BLOCK) * BLOCK, np.uint32)
            plan = stage.trees.start, stage.tops, stage.columns
            select_ends(self.trees, *plan, source, slate, (0.0, 0, 0, 0.0), _NO_NUMBERS, nodes)
            yield stage.trees, nodes

    def _make_slate(self) -> Slate:
        table_size = max(stage.table_size for stage in self.stages)
        sizes = BITS * WIDTH, table_size, (MOST_CHOICES + 2) * WIDTH
        bits, tables, lines = map(_aligned_empty, sizes)
        return Slate(bits.view(np.uint16), bits, tables, lines)


def _open(X: np.ndarray, derive: Derive | None) -> Source:
    matrix = flattened(X if X.dtype == np.float64 and X.flags.forc else X.astype(np.float64))
    return Source(*matrix, len(X), X.shape[1], derive(X) if derive else _NO_ADDENDS)


def _aligned_empty(size: int) -> np.ndarray:
    """Return int32 whose lines are the cache's. Zeroing them would slow a small batch."""
    space = np.empty(size + WIDTH, np.int32)
    return space[-space.ctypes.data % 64 // 4 :][:size]


def _count_splits(trees: Trees) -> int:
    """Return the mean number of splits in a tree."""
    return int(trees.roots[-1]) // (len(trees.roots) - 1) // 2


def _are_small(trees: Trees, n_columns: int) -> bool:
    """Tell whether it would be quickest to select the whole trees."""
    n_trees, tests, links = len(trees.roots) - 1, trees.nodes[0::2], trees.nodes[1::2]
    room = n_trees * (_SMALL_TREE - _count_splits(trees)) + n_columns * _CHOICES_A_COLUMN
    if room < 0 or len(trees.levels):  # lists of levels are walked
        return False
    sides = tests[links & LEVEL_BITS != 0]
    return int(np.bitwise_count(sides ^ sides >> 1).sum()) - len(sides) <= room


def _plan_stages(trees: Trees, is_category: np.ndarray, scale: float) -> Iterator[Stage]:
    is_small = _are_small(trees, len(is_category))
    least_share, most_trees = (
        (0.0, _SMALL_TREES) if is_small else (1 / _ROWS_A_CHOICE, _LARGE_TREES)
    )
    first, scratch = 0, np.empty(2 * np.diff(trees.roots).max(), np.int64)
    choices = np.empty((_CHOICES_A_STAGE, CHOICE_SIZE), np.uint32)
    ends = np.empty(_CHOICES_A_STAGE + most_trees, np.uint32)
    places, cuts = np.empty((2, _CHOICES_A_STAGE), np.int64)
    while len(roots := trees.roots[first : first + most_trees + 1]) > 1:
        stop_if_cancelled()
        firsts = np.zeros((2, len(roots)), np.int64)
        room = Tops(choices.ravel(), ends, _NO_NUMBERS, *firsts)
        n_trees = plan_tops(trees.nodes, roots, least_share, scratch, room, places, cuts)
        firsts, (n_choices, n_ends) = firsts[:, : n_trees + 1], firsts[:, n_trees]
        own_choices, own_ends, values = (
            choices[:n_choices].copy(),
            ends[:n_ends].copy(),
            _NO_NUMBERS,
        )
        if 2 * n_ends - n_trees == roots[n_trees] - roots[0] and not trees.n_outputs:
            leaves = roots[:n_trees].repeat(np.diff(firsts[1])) + own_ends
            values = trees.nodes[2 * leaves].view(np.float64) * scale
        tables = _plan_tables(places[:n_choices], cuts[:n_choices], is_category, own_choices)
        tops = Tops(own_choices.ravel(), own_ends, values, *firsts.copy())
        yield Stage(range(first, first + n_trees), tops, *tables)
        first += n_trees


def _plan_tables(
    places: np.ndarray, cuts: np.ndarray, is_category: np.ndarray, choices: np.ndarray
) -> tuple[Columns, int]:
    """Lay out the tested columns' tables, and point each choice to its lines. Return their size."""
    order = cuts.view(np.uint64).argsort()
    narrow = places.astype(np.min_scalar_type(len(is_category)))  # for NumPy's radix sort
    order = order[narrow[order].argsort(kind="stable")]
    places, cuts = places[order], cuts[order]
    is_new_column = np.diff(places, prepend=-1) != 0
    is_new_cut = is_new_column | (np.diff(cuts, prepend=0) != 0)
    cut_of = np.empty(len(order), np.int64)
    cut_of[order] = is_new_cut.cumsum() - 1
    places, cuts = places[is_new_column], cuts[is_new_cut]
    firsts = np.flatnonzero(is_new_column[is_new_cut])
    counts = np.diff(firsts, append=len(cuts))
    lasts = firsts + counts - 1

    halves, is_exact = _count_halves(cuts)
    by_halves = np.logical_and.reduceat(is_exact, firsts) & ~is_category[places]
    by_halves &= halves[lasts] - halves[firsts] <= _MOST_HALVES
    kinds = np.where(by_halves, HALVES, np.where(is_category[places], LEVELS, NUMBERS))
    # The rank of the least value that passes each cut. 0 is missing, and 1 passes none.
    ranks = np.where(by_halves.repeat(counts), halves, np.arange(len(cuts)))
    ranks -= (ranks[firsts] - 2).repeat(counts)

    n_bits = np.frexp(ranks[lasts])[1].astype(np.int64)
    heaps, heap_starts = _make_heaps(cuts, counts, n_bits * ~by_halves)
    origins = np.where(by_halves, halves[firsts] - 2, heap_starts)
    low_bits, high_bits = n_bits - n_bits // 2, n_bits // 2
    sizes = (2 + 2**low_bits + 2**high_bits) * WIDTH
    starts = WIDTH + sizes.cumsum() - sizes
    start, shift = starts.repeat(counts), low_bits.repeat(counts)
    choices[:, LOW] = (start + (1 + (ranks & (1 << shift) - 1)) * WIDTH)[cut_of]
    choices[:, HIGH] = (start + (1 + (1 << shift) + (ranks >> shift)) * WIDTH)[cut_of]
    choices[:, MISSING] = choices[:, MISSING] * start[cut_of]
    by_column = places, kinds, origins, ranks[lasts], low_bits, high_bits, starts
    return Columns(len(places), *by_column, heaps), WIDTH + int(sizes.sum())


def _make_heaps(cuts: np.ndarray, counts: np.ndarray, depths: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the columns' sorted cuts as heaps, and where each starts. Depth 0 makes none."""
    sizes = 2**depths
    starts, heaps = sizes.cumsum() - sizes, np.full(sizes.sum(), -1)  # which no key is above
    numbers = np.arange(1, len(cuts) + 1) - (counts.cumsum() - counts).repeat(counts)
    places = (numbers + sizes.repeat(counts)) >> np.frexp(numbers & -numbers)[1]
    heaps[starts.repeat(counts) + places * (depths > 0).repeat(counts)] = cuts
    return heaps, starts


def _count_halves(cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return twice the threshold of each cut on a number, and whether that is a whole number."""
    keys = (cuts + 1) ^ SIGN  # this and the next line undo `unsigned_key`
    thresholds = (keys ^ (keys >> 63 & ~SIGN)).view(np.float64)
    with np.errstate(all="ignore"):
        halves = (2 * thresholds).astype(np.int32).astype(np.int64)
        return halves, halves == 2 * thresholds
