"""How many threads to use, running work on them, stopping it, and showing its progress."""

import contextlib
import functools
import itertools
import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextvars import ContextVar, copy_context
from numbers import Integral
from queue import Empty, SimpleQueue
from typing import Any

import joblib
import threadpoolctl

#: A thread must get this much work to pay for starting it, and for warming its caches.
NANOSECONDS_A_THREAD = 300_000
#: A kernel returns to Python after about this much work, so that Ctrl-C is noticed.
NANOSECONDS_A_BATCH = 200_000_000

#: The pool's failures and the task's number, for this task and each that it is part of.
_running: ContextVar[tuple] = ContextVar("running", default=())
_blas_lock, _blas_users = threading.Lock(), list[None]()
_blas_limit: Any = None


def count_threads(n_jobs: Any) -> int:
    """Resolve `n_jobs`. Negative values count back from the cores that this process may use."""
    if n_jobs is None:
        n_jobs = joblib.effective_n_jobs(None)
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")
    if int(n_jobs) > 0:
        return int(n_jobs)
    return max(_count_own_cores() + 1 + int(n_jobs), 1)


def threads_for(nanoseconds: float, n_jobs: int | None) -> int:
    """Return how many threads pay for work that would take one about so long."""
    wanted = int(nanoseconds // NANOSECONDS_A_THREAD)
    return min(wanted, count_threads(n_jobs)) if wanted > 1 else 1


def _count_own_cores() -> int:
    """Count the cores that no other worker of a search or a cross-validation is meant to use."""
    limits = [os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()]
    if getattr(active_backend(), "nesting_level", 0):
        # loky tells each process its share, in those of several variables that the user has not
        # set, so a little-known one is read. No other backend says how many workers there are.
        is_loky = multiprocessing.current_process().name.startswith("Loky")
        is_told = is_loky and threading.current_thread() is threading.main_thread()
        limits.append(os.environ.get("BLIS_NUM_THREADS", "1") if is_told else "1")
    return min([_count_cores(), *(int(limit) for limit in limits if limit.isdigit())])


def _count_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return _ask_for_cores(os.getpid(), allowed)


@functools.lru_cache(1)
def _ask_for_cores(process: int, allowed: int | None) -> int:
    """joblib reads files to answer, so it is asked again only after a fork or a new affinity."""
    return joblib.cpu_count()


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
    """End a long task early once an earlier one has failed, or the caller has been interrupted."""
    if any(number > failed for failures, number in _running.get() for failed in failures):
        raise CancelledError


def stream_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Generator[Result]:
    """Yield results, or raise, in order. Closing it cancels the rest and joins the threads."""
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
        self.context = copy_context()  # so that every task sees the caller's np.errstate
        self.numbers = itertools.count()
        self.failures: list[int] = []  # tasks after any of these are cancelled

    def start(self, n_threads: int) -> None:
        with contextlib.suppress(RuntimeError):  # Python may allow no thread while it shuts down
            for _ in range(n_threads):
                thread = threading.Thread(target=self._serve, name="skstump", daemon=True)
                thread.start()
                self.threads.append(thread)

    def submit(self, item: Any) -> SimpleQueue:
        """Add a task, and return the queue that its result and error will come to."""
        outcome: SimpleQueue = SimpleQueue()
        self.tasks.put((next(self.numbers), item, outcome))
        return outcome

    def work_until(self, outcome: SimpleQueue) -> Any:
        """Do waiting tasks until this one is done. Then return its result, or raise its error."""
        with contextlib.suppress(Empty):
            while outcome.empty():  # Ctrl-C is no task's error, and must not wait for its turn
                self._do(self.tasks.get_nowait(), Exception)
        result, error = outcome.get()
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        self.failures.append(-1)
        for _ in range(len(self.threads) + 1):  # Ctrl-C may have kept one off the list
            self.tasks.put(None)
        for thread in self.threads:
            thread.join()

    def _serve(self) -> None:
        while task := self.tasks.get():
            self._do(task, BaseException)

    def _do(self, task: tuple, caught: type[BaseException]) -> None:
        number, item, outcome = task

        def run() -> Any:
            _running.set((*_running.get(), (self.failures, number)))
            stop_if_cancelled()
            return self.function(item)

        try:
            outcome.put((self.context.copy().run(run), None))
        except caught as error:
            self.failures.append(number)
            outcome.put((None, error))


def run_threads[Item, Result](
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


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread, since it would round by their number.

    The limit is the whole process's, so it is lifted only when the last of our threads is done.
    """
    global _blas_limit
    with _blas_lock:
        _blas_limit = _blas_limit if _blas_users else _find_blas().limit(limits=1)
        _blas_users.append(None)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users.pop()
            if not _blas_users:
                _blas_limit.restore_original_limits()


@functools.cache
def _find_blas() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")
