"""How many threads to use, running work on them, stopping it, and showing its progress."""

import contextlib
import functools
import itertools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from numbers import Integral
from queue import SimpleQueue
from typing import Any, TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")

_count_cores = functools.cache(joblib.cpu_count)
_this_thread = threading.local()


def count_threads(n_jobs: Any) -> int:
    """Resolve `n_jobs`. Negative values count back from the cores that this process may use."""
    if n_jobs is None:
        n_jobs = joblib.effective_n_jobs(None)
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")
    if int(n_jobs) > 0:
        return int(n_jobs)
    return max(_count_own_cores() + 1 + int(n_jobs), 1)


def _count_own_cores() -> int:
    """Count the cores that no other worker of a search or a cross-validation is meant to use."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if getattr(active_backend(), "nesting_level", 0):
        # loky tells each process its share. No other backend says how many workers there are.
        is_told = limit.isdigit() and threading.current_thread() is threading.main_thread()
        limit = limit if is_told else "1"
    return min(_count_cores(), int(limit)) if limit.isdigit() else _count_cores()


def active_backend() -> Any:
    """Return the joblib backend that the user, or an outer `Parallel`, has chosen; else None."""
    with joblib.parallel_config() as config:
        backend = config["backend"]
    return backend if hasattr(backend, "nesting_level") else None  # else a mark for "not set"


def uses_other_processes() -> bool:
    """Tell whether the user has chosen a joblib backend such as loky or Dask."""
    backend = active_backend()
    return backend is not None and not getattr(backend, "supports_sharedmem", False)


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
    with contextlib.closing(_Pool(function, min(n_threads, len(first)))) as pool:
        if not pool.start():
            # Not map(), which would take a StopIteration from users' code for the end of the items.
            yield from (function(item) for item in itertools.chain(first, items))
            return
        running = deque(map(pool.submit, first))
        while running:
            result = running.popleft().result()
            running.extend(map(pool.submit, itertools.islice(items, 1)))
            yield result


class _Pool:
    """Threads that apply one function.

    `ThreadPoolExecutor` refuses all work once the main thread has returned, even while a user's
    other threads go on.
    """

    def __init__(self, function: Callable[[Any], Any], n_threads: int) -> None:
        self.function, self.n_threads = function, n_threads if n_threads > 1 else 0
        self.tasks: SimpleQueue = SimpleQueue()
        self.cancelled, self.threads = threading.Event(), list[threading.Thread]()

    def start(self) -> int:
        """Start the threads, and return how many. Python may allow none while it shuts down."""
        with contextlib.suppress(RuntimeError):
            for _ in range(self.n_threads):
                thread = threading.Thread(target=self._work, name="skstump", daemon=True)
                thread.start()
                self.threads.append(thread)
        return len(self.threads)

    def submit(self, item: Any) -> Future:
        future: Future = Future()
        self.tasks.put((future, item))
        return future

    def _work(self) -> None:
        _this_thread.cancelled = self.cancelled
        while (task := self.tasks.get()) and not self.cancelled.is_set():
            future, item = task
            try:
                future.set_result(self.function(item))
            except BaseException as error:
                future.set_exception(error)

    def close(self) -> None:
        self.cancelled.set()
        for _ in range(self.n_threads):
            self.tasks.put(None)
        for thread in self.threads:
            thread.join()


def run_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> list[Result]:
    """Return `[function(item) for item in items]`, computed on threads."""
    return list(stream_threads(function, items, n_threads))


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
