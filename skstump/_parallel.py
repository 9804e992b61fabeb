"""How many threads to use, running work on them, stopping it, and showing its progress."""

import contextlib
import functools
import itertools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from numbers import Integral
from typing import Any, TypeVar

import joblib
from joblib.parallel import SequentialBackend, ThreadingBackend, get_active_backend

Item = TypeVar("Item")
Result = TypeVar("Result")

_count_cores = functools.cache(joblib.cpu_count)
_this_thread = threading.local()


def count_threads(n_jobs: Any) -> int:
    """Resolve `n_jobs`. Negative values count back from the cores that this process may use."""
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or 1
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")
    if int(n_jobs) > 0:
        return int(n_jobs)
    # joblib's workers set this to their share of the machine.
    share = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores = min(_count_cores(), int(share)) if share.isdigit() else _count_cores()
    return max(cores + 1 + int(n_jobs), 1)


def stop_if_cancelled() -> None:
    """End a long task early once its caller has failed or been interrupted."""
    cancelled = getattr(_this_thread, "cancelled", None)
    if cancelled is not None and cancelled.is_set():
        raise CancelledError


def stream_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Generator[Result, None, None]:
    """Yield results in order. Closing the generator cancels the rest and joins the threads."""
    items = iter(items)
    first = list(itertools.islice(items, 2 * n_threads))
    if n_threads == 1 or len(first) < 2:
        # Not map(), which would take a StopIteration from users' code for the end of the items.
        yield from (function(item) for item in itertools.chain(first, items))
        return
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(n_threads, "skstump", setattr, (_this_thread, "cancelled", cancelled))
    try:
        running = deque(pool.submit(function, item) for item in first)
        while running:
            result = running.popleft().result()
            running.extend(pool.submit(function, item) for item in itertools.islice(items, 1))
            yield result
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def run_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> list[Result]:
    """Return `[function(item) for item in items]`, computed on threads."""
    return list(stream_threads(function, items, n_threads))


def uses_other_processes() -> bool:
    """Tell whether the user has chosen a joblib backend such as loky or Dask."""
    backend, _ = get_active_backend(prefer="threads")
    return type(backend) not in (ThreadingBackend, SequentialBackend)


@contextlib.contextmanager
def progress(total: int | None, verbose: int, unit: str) -> Iterator[Callable[..., object]]:
    """Yield `report(done, total=None)`: so many more units are done, of a new total if given.

    It is shown as a bar if `verbose`.
    """
    if not verbose:
        yield lambda done, total=None: None
        return
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # tqdm's monitor thread would outlive the fit

        def report(self, done: int, total: int | None = None) -> None:
            self.total: int | None = total or self.total
            self.update(done)

    with Bar(total=total, unit=unit, file=sys.stdout) as bar:
        yield bar.report
