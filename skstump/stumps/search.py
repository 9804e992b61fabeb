"""Holds the state of the boosting kernel between its calls."""

import numpy as np

from skstump._kernels.boosting import rounds
from skstump._kernels.boosting.derivatives import CHUNK, SUMMARY_SIZE
from skstump._kernels.boosting.levels import N_GRADES
from skstump._kernels.boosting.state import Histogram, Record, RoundRules, Rows, Splits
from skstump._kernels.jit import aligned_zeros
from skstump._kernels.llvm.lanes import WIDTH
from skstump._kernels.llvm.vectors import SUMS_SIZE
from skstump._parallel import run_threads
from skstump.stumps.buckets import Buckets
from skstump.stumps.teams import no_teams

#: One scanning task covers about this many entries, so that claiming it costs little.
_ENTRIES_PER_TASK = 8000
_N_OFFSETS = 2**14


class StumpSearch:
    """Rows, and what is known of their columns. `scores`, `derivatives` and `marks` are views.

    Derivatives take most of the memory, so they exist only from `start` to `finish`.
    """

    def __init__(
        self,
        rules: RoundRules,
        n_rows: int,
        rng: np.random.Generator | None = None,
        weights: np.ndarray | None = None,
        first_share: float = 1.0,
    ) -> None:
        self.rules, self._n_drawn = rules, rules.n_drawn
        n_outputs, n_padded = rules.n_outputs, -(-n_rows // WIDTH) * WIDTH
        n_cells, n_offsets = n_outputs * n_padded, 1
        uniforms = np.empty(0, np.float32)
        if rng is not None and rules.subsample < 1:
            n_offsets = _N_OFFSETS
            uniforms = rng.random(n_padded + n_offsets, np.float32)
        self.rows = rows = Rows(
            n_padded=n_padded,
            weighted=weights is not None,
            targets=aligned_zeros(n_padded),
            weights=aligned_zeros(0 if weights is None else n_padded),
            given_weights=aligned_zeros(0 if weights is None else n_padded),
            roles=np.zeros(n_padded, np.int8),
            uniforms=uniforms,
            n_offsets=n_offsets,
            share=np.array([min(first_share, rules.subsample)]),
            normalisers=aligned_zeros(n_padded * (n_outputs > 1)),
            scores=aligned_zeros(n_cells),
            derivatives=np.empty(0),
            sampled=np.empty(0),
            marks=np.zeros(n_cells, np.int8),
            marked_step=np.zeros(n_outputs),
            other_step=np.zeros(n_outputs),
            marked_codes=np.zeros(n_outputs, np.int64),
            marked_end=np.zeros(n_outputs, np.int64),
            summaries=np.zeros(-(-n_padded // CHUNK) * n_outputs * SUMMARY_SIZE),
        )
        if weights is not None:
            rows.weights[:n_rows] = weights
        self.scores = rows.scores.reshape(n_outputs, n_padded)[:, :n_rows]
        self.marks = rows.marks.reshape(n_outputs, n_padded)[:, :n_rows].view(bool)
        self._random = np.array([0 if rng is None else rng.integers(2**63), 0])
        self._buckets: Buckets | None = None

    def start(self, buckets: Buckets, n_rounds: int) -> Record:
        """Turn to these columns, and return an empty record for a batch of rounds."""
        if buckets is not self._buckets:
            self._adopt(buckets)
        derivatives = sampled = aligned_zeros(2 * len(self.rows.scores))
        if self.rules.subsample < 1:
            sampled = aligned_zeros(len(derivatives))
        self.rows = self.rows._replace(derivatives=derivatives, sampled=sampled)
        size = n_rounds * self.rules.n_stumps * self.rules.n_outputs
        most_levels = int(buckets.n_levels.max()) + 1
        return Record(
            n_rounds=n_rounds,
            losses=np.zeros(2 * (n_rounds + 1)),
            column=np.full(size, -1),
            cut=np.zeros(size, np.int64),
            missing_left=np.zeros(size, np.int8),
            left_value=np.zeros(size),
            right_value=np.zeros(size),
            gain=np.zeros(size),
            marked_left=np.zeros(size, np.int8),
            marked_weight=np.zeros(size),
            most_levels=most_levels,
            goes_left=np.zeros(size * most_levels, np.int8),
        )

    def finish(self) -> None:
        self.rows = self.rows._replace(derivatives=np.empty(0), sampled=np.empty(0))

    @property
    def derivatives(self) -> np.ndarray:
        """The gradients and the hessians, as (2, outputs, rows)."""
        n_outputs, n_rows = self.scores.shape
        return self.rows.derivatives.reshape(n_outputs, -1, 2)[:, :n_rows].transpose(2, 0, 1)

    def run(self, record: Record, first_round: int = 0, n_threads: int = 1) -> int:
        """Run the kernel from a round of the record, and return how many rounds that now holds."""
        counters = np.zeros(rounds.N_COUNTERS, np.int64)
        counters[rounds.OPENED] = -(-self.rows.n_padded // CHUNK)
        counters[rounds.ROUND] = first_round
        while len(self._histograms) < n_threads:
            self._histograms.append(
                _make_histogram(self._columns.n_buckets.max(), self._teams.n_cells.max())
            )

        def work(histogram: Histogram) -> None:
            state = self._columns, self._teams, self.rules, self.rows, self._splits
            rounds.run_rounds(*state, record, histogram, self._random, counters)

        run_threads(work, self._histograms[:n_threads], n_threads)
        return int(counters[rounds.ROUND])

    def _adopt(self, buckets: Buckets) -> None:
        self._buckets, self._columns = buckets, buckets.columns
        self._histograms: list[Histogram] = []
        n_outputs, n_columns = self.rules.n_outputs, buckets.columns.n_columns
        n_candidates, n_slots = len(buckets.candidates), n_outputs * n_columns
        self.rules = self.rules._replace(
            n_drawn=min(self._n_drawn, n_candidates),
            columns_per_task=1 + _ENTRIES_PER_TASK * n_columns // len(buckets.columns.rows),
        )
        is_full = self.rules.subsample == 1 and self.rules.n_drawn == n_candidates
        self._teams = buckets.teams if is_full and buckets.is_lasting else no_teams(n_columns)
        candidates = np.zeros((n_outputs, n_columns), np.int64)
        candidates[:, :n_candidates] = buckets.candidates
        n_buckets = len(buckets.columns.first_entry) if buckets.n_levels.any() else 0
        self._splits = Splits(
            n_candidates=n_candidates,
            n_dealt=np.zeros(1, np.int64),
            sampled_gradient=np.zeros(n_outputs),
            sampled_hessian=np.zeros(n_outputs),
            gradient=np.zeros(n_outputs),
            hessian=np.zeros(n_outputs),
            noise=np.zeros(n_outputs),
            winner=np.zeros(n_outputs, np.int64),
            to_beat=np.zeros(n_outputs),
            candidates=candidates.ravel(),
            ceiling=np.full(n_slots, np.inf),
            gain=np.zeros(n_slots),
            cut=np.zeros(n_slots, np.int64),
            missing_left=np.zeros(n_slots, np.int8),
            left_gradient=np.zeros(n_slots),
            left_hessian=np.zeros(n_slots),
            explained=np.zeros(n_slots),
            n_buckets=n_buckets,
            goes_left=np.zeros(n_outputs * n_buckets, np.int8),
        )


def _make_histogram(n_buckets: int, n_cells: int) -> Histogram:
    size = int(max(n_buckets + 2 * WIDTH, 3 * N_GRADES))
    return Histogram(
        size=size,
        holds=np.array([-1]),
        sums=aligned_zeros(SUMS_SIZE * size),
        team_sums=aligned_zeros(SUMS_SIZE * n_cells),
        gradient_below=np.zeros(size),
        hessian_below=np.zeros(size),
        spread=np.zeros(size),
        values=np.zeros(size),
        edge_gain=np.zeros(2 * size),
        inner_bound=np.zeros(2 * size),
    )
