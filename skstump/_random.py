"""One integer seed from whatever `random_state` holds."""

import hashlib
from numbers import Integral

import numpy as np
from sklearn.utils import check_random_state


def draw_seed(random_state: object) -> int:
    """Return a seed below 2**63. An int or a string always gives the same one."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**63, dtype=np.int64))
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        random_state = str(int(random_state))
    if not isinstance(random_state, str):
        raise ValueError(
            "random_state must be None, a non-negative integer, a string or a "
            f"numpy.random.RandomState; got {random_state!r}."
        )
    return int.from_bytes(hashlib.sha256(random_state.encode()).digest()[:8], "little") >> 1
