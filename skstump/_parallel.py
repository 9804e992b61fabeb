"""How many threads to use, running work on them, stopping it, and showing its progress."""

import contextlib
import functools
import itertools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from numbers import Integral
from queue import Empty, SimpleQueue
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
    """End a long task early once another has failed, or the caller has been interrupted."""
    if any(pool.is_cancelled for pool in getattr(_this_thread, "pools", ())):
        raise CancelledError


def stream_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Generator[Result, None, None]:
    """Yield results in order. Closing the generator cancels the rest and joins the threads."""
    items = iter(items)
    first = list(itertools.islice(items, 2 * n_threads))
    if min(n_threads, len(first)) < 2:
        # Not map(), which would take a StopIteration from users' code for the end of the items.
        yield from (function(item) for item in itertools.chain(first, items))
        return
    with contextlib.closing(_Pool(function)) as pool:
        running = deque(map(pool.submit, first))
        pool.start(min(n_threads, len(first)) - 1)
        while running:
            result = pool.work_until(running.popleft())
            running.extend(map(pool.submit, itertools.islice(items, 1)))
            yield result


class _Pool:
    """Threads that apply one function. The caller is one of them, which saves a start and a wait.

    `ThreadPoolExecutor` refuses all work once the main thread has returned, even while a user's
    other threads go on.
    """

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function, self.threads = function, list[threading.Thread]()
        self.tasks: SimpleQueue = SimpleQueue()
        self.outer_pools = getattr(_this_thread, "pools", ())
        self.is_cancelled, self.errors = False, list[BaseException]()

    def start(self, n_threads: int) -> None:
        with contextlib.suppress(RuntimeError):  # Python may allow no thread while it shuts down
            for _ in range(n_threads):
                thread = threading.Thread(target=self._serve, name="skstump", daemon=True)
                thread.start()
                self.threads.append(thread)

    def submit(self, item: Any) -> SimpleQueue:
        """Add a task, and return the queue that its result will come to."""
        outcome: SimpleQueue = SimpleQueue()
        self.tasks.put((item, outcome))
        return outcome

    def work_until(self, outcome: SimpleQueue) -> Any:
        """Do waiting tasks until this one is done. Return its result, or raise the first error."""
        with contextlib.suppress(Empty):
            while outcome.empty():
                self._do(*self.tasks.get_nowait())
        result = outcome.get()
        if self.errors:
            raise self.errors[0]
        return result

    def close(self) -> None:
        self.is_cancelled = True
        for _ in range(len(self.threads) + 1):  # Ctrl-C may have kept one off the list
            self.tasks.put(None)
        for thread in self.threads:
            thread.join()

    def _serve(self) -> None:
        while task := self.tasks.get():
            self._do(*task)

    def _do(self, item: Any, outcome: SimpleQueue) -> None:
        result = None
        try:
            _this_thread.pools = (*self.outer_pools, self)
            stop_if_cancelled()
            result = self.function(item)
        except BaseException as error:
            self.errors.append(error)
            self.is_cancelled = True
        finally:
            _this_thread.pools = self.outer_pools
            outcome.put(result)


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
