"""What every command shares: its options, the stopwatch, and one process for each library."""

import argparse
import contextlib
import itertools
import multiprocessing
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from unittest import mock

import joblib
from joblib.externals.loky import get_reusable_executor
from numba.core import event

OURS = "skstump"
THREAD_LIMITS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"]
OLDER_PEERS = ["snapml", "bonsai"]  # they have no build for the Python that we need
SHORTEST_SAMPLE = 0.005  # seconds; quicker calls are timed in batches
SLOW_CALL = 1.0  # seconds
SPINNING = 0.2  # seconds for which a library's idle threads may keep a core busy

Options = argparse.Namespace
Figures = dict[str, Any]
Results = dict[Any, dict[str, Figures]]  # case, then library, then figure


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float  # the median
    error: float  # relative standard error; NaN for a single sample

    @classmethod
    def of(cls, samples: Sequence[float]) -> Self:
        median = statistics.median(samples)
        spread = statistics.stdev(samples) if len(samples) > 1 else float("nan")
        return cls(median, spread / median / len(samples) ** 0.5)


def measure(call: Callable[[], Any], options: Options) -> Timing:
    """Time `call` at least three times and for `options.seconds`, but stop at eight times that.

    The first call is a warm-up. It counts only if it was slow and Numba neither compiled nor
    loaded anything during it: then warming up makes no difference worth a second run.
    """
    clock = time.process_time if options.cpu_time else time.perf_counter

    def sample(batch: int) -> float:
        start = clock()
        for _ in range(batch):
            call()
        return (clock() - start) / batch

    with event.install_recorder("numba:compiler_lock") as compilations:
        first = sample(1)
    samples = [first if first > SLOW_CALL and not compilations.buffer else sample(1)]
    batch = max(1, int(SHORTEST_SAMPLE / max(samples[0], 1e-6)))
    if batch > 1:
        samples = [sample(batch)]
    while sum(samples) * batch < options.seconds * (1 if len(samples) >= 3 else 8):
        samples.append(sample(batch))
    return Timing.of(samples)


def run(
    job: Callable[[str, Any, Options], Figures | None],
    peers: Iterable[str],
    cases: Sequence[Any],
    options: Options,
    environment: dict[str, str] | None = None,
) -> Results:
    """Call `job(library, case, options)` for us and each peer; None means "does not apply".

    Each library has a process of its own. They take turns at every case, so that a slow spell of
    the machine does not fall on one library alone.
    """
    variables = dict(environment or {})
    if options.threads < joblib.cpu_count():
        variables |= dict.fromkeys(THREAD_LIMITS, str(options.threads))
    chosen = [peer for peer in peers if options.peers is None or peer in options.peers]
    results: Results = {case: {} for case in cases}
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, variables))
        spawn = multiprocessing.get_context("spawn")
        processes = {
            name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in [OURS, *chosen]
        }
        for case, (library, process) in itertools.product(cases, processes.items()):
            time.sleep(0 if options.cpu_time else SPINNING)
            try:
                if library in OLDER_PEERS and options.older_python:
                    figures = call_in(options.older_python, job, library, case, options)
                else:
                    figures = process.submit(job, library, case, options).result()
                if figures:
                    results[case][library] = figures
            except Exception:  # one failure should not cost the rest of a long run
                traceback.print_exc()
                options.failures.append(f"{library} on {case}")
                print(f"**Failed: {options.failures[-1]}.**\n")
        for process in processes.values():
            with contextlib.suppress(BrokenExecutor):  # a crash has been reported above
                process.submit(stop_joblib_workers)
    return results


def call_in(python: str, job: Callable, *arguments: Any) -> Any:
    """Call a function of the running command in another interpreter."""
    module = sys.modules[job.__module__].__spec__.name
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "message"
        path.write_bytes(pickle.dumps(arguments))
        script = (
            f"import pathlib, pickle, sys, {module}; path = pathlib.Path(sys.argv[1]); "
            f"result = {module}.{job.__name__}(*pickle.loads(path.read_bytes())); "
            "path.write_bytes(pickle.dumps(result))"
        )
        subprocess.run([python, "-c", script, path], check=True)
        return pickle.loads(path.read_bytes())


def stop_joblib_workers() -> None:
    """Idle ones would keep their parent alive for minutes."""
    get_reusable_executor(reuse=True).shutdown()


def choose_sets(options: Options, synthetic: list[str], real: list[str]) -> list[str]:
    return options.sets or synthetic + (real if options.data else [])


def scaled(usual: int, options: Options) -> int:
    """A number of trees, rounds or splits, multiplied by --effort."""
    return max(1, round(usual * options.effort))


def on_one_thread(options: Options) -> Options:
    """Options for runs that count CPU time, and so need no quiet machine."""
    return Options(**vars(options) | {"threads": 1, "cpu_time": True})


def main(description: str, parts: list[Callable[[Options], None]]) -> None:
    """Run the parts that the command line names, or all of them."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("parts", nargs="*", help=f"any of {', '.join(by_name)}; all by default")
    add("--data", type=Path, metavar="FOLDER", help="also use the real tables in this folder")
    add("--sets", nargs="+", metavar="NAME", help="use these sets instead of the usual ones")
    add("--peers", nargs="*", metavar="NAME", help="compare with these peers only")
    add("--older-python", metavar="FILE", help=f"the interpreter for {' and '.join(OLDER_PEERS)}")
    add("--threads", type=int, default=joblib.cpu_count(), help="threads for every library")
    add("--seconds", type=float, default=0.2, help="time to spend repeating each measurement")
    add("--effort", type=float, default=1.0, help="multiplies the trees, rounds and splits")
    add("--cpu-time", action="store_true", help="count CPU time, for use with --threads 1")
    add("--save", type=Path, metavar="FOLDER", help="keep speed ratios here, for the chart")
    add("--scores", type=Path, metavar="FILE", help="reuse and add to peers' accuracy scores")
    options = parser.parse_intermixed_args()
    if unknown := set(options.parts) - set(by_name):
        parser.error(f"no part is called {', '.join(unknown)}; choose from {', '.join(by_name)}")
    options.failures = []
    sys.stdout.reconfigure(line_buffering=True)
    for name in options.parts or by_name:
        print(f"## {by_name[name].__doc__}\n")
        by_name[name](options)
    if options.failures:
        sys.exit(f"Failed: {'; '.join(options.failures)}")
