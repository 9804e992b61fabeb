"""What shapes the rounds of stumps, and of pairs."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class StumpSettings:
    """As the boosters' parameters, with None for "auto"."""

    n_rounds: int | None = None
    #: The limit when the held-out rows decide.
    most_rounds: int | None = None
    learning_rate: float | None = None
    l2: float | None = None
    subsample: float | None = None
    #: How many features compete in a round.
    n_drawn: int | None = None
    is_discrete: bool = False
    #: The fewest rows on a side of a cut: one number, or one for each column.
    min_leaf: Any = 5
    verbose: int = 0
