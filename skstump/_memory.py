"""Whether a result would fit in memory."""

import contextlib
import os
from pathlib import Path

import numpy as np

#: A container's limit, in the two versions of Linux's control groups.
_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def fits_in_memory(n_bytes: int) -> bool:
    """Linux grants more than it has, and kills the process later, so asking is not enough."""
    limits = []
    with contextlib.suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    try:
        return all(n_bytes < limit for limit in limits) and np.empty(n_bytes, np.uint8) is not None
    except MemoryError:
        return False
