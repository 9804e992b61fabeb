"""When to stop, given the held-out loss so far."""

import numpy as np

MAX_ROUNDS = 10_000
#: Rounds that need NumPy or an extractor try every column, so this many times fewer will do.
COSTLY = 4
#: Rounds go on while the last `_PATIENCE_SHARE` of them, and at least `_PATIENCE`, still helped.
_PATIENCE = 300
_PATIENCE_SHARE = 0.25
#: Helping is lowering the loss by this share of itself, plus a little of where it started.
_TOLERANCE = 2e-4
_TOLERANCE_OF_START = 1e-5
#: The loss counts for at most this many times its fall, since an outlier can make it any size.
_MOST_PER_FALL = 50


def patience(n_rounds: int, cost: int) -> int:
    return max(_PATIENCE // cost, int(_PATIENCE_SHARE * n_rounds))


def has_converged(losses: np.ndarray, cost: int) -> bool:
    """`losses` starts with that of the constant model."""
    window = patience(len(losses) - 1, cost)
    if len(losses) <= window:
        return False
    earlier, recent = losses[:-window].min(), losses[-window:].min()
    fall = losses[0] - earlier
    enough = _TOLERANCE * min(abs(earlier), _MOST_PER_FALL * fall) + _TOLERANCE_OF_START * fall
    return not recent < earlier - enough
