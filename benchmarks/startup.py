"""Starting a fresh Python, starting several at once, and stopping a fit with Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import libraries, report
from benchmarks.datasets import load
from benchmarks.harness import Figures, Options, Timing, main, run, scaled

BASELINE = "import sklearn.ensemble"
SMALL_JOB = """
import numpy as np, skstump
X = np.random.default_rng(0).random((200, 5))
print(skstump.{}().fit(X, X[:, 0] + X[:, 1] > 1).predict(X).sum())
"""


def python(code: str, cache: str) -> tuple[float, str]:
    """Run code in a new process with this compile cache; return the seconds and its output."""
    start = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    return time.perf_counter() - start, output


def start(options: Options) -> None:
    """Import, a small default fit and a prediction, as multiples of importing sklearn.ensemble"""
    rows = []
    for estimator in ("BreimanForestRegressor", "StumpBoostClassifier", "BlendedForestClassifier"):
        job = SMALL_JOB.format(estimator)
        with tempfile.TemporaryDirectory() as cache:
            python(BASELINE, cache)  # fills the disk cache of the operating system
            cold = Timing.of([python(job, cache)[0]])
            turns = [
                [python(c, cache)[0] for c in (BASELINE, job)] for _ in range(scaled(3, options))
            ]
        baseline, warm = map(Timing.of, zip(*turns, strict=True))
        rows.append(
            [estimator, baseline, report.ratio(cold, baseline), report.ratio(warm, baseline)]
        )
    report.table(["estimator", BASELINE, "empty compile cache", "afterwards"], rows)


def crowd(options: Options) -> None:
    """Three processes that start on one empty compile cache, and a fourth that follows them"""
    job = SMALL_JOB.format("BreimanForestRegressor")
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(3) as pool:
        runs = [*pool.map(python, [job] * 3, [cache] * 3), python(job, cache)]
    report.table(["seconds", "sum of predictions"], [[s, output.strip()] for s, output in runs])


def interrupt(library: str, family: str, options: Options) -> Figures:
    split = load("smooth-200000x20").as_numbers().split()
    model = libraries.our_estimator(family, split, n_estimators=2, n_jobs=options.threads)
    model.fit(split.X_train, split.y_train).set_params(n_estimators=100_000)
    n_threads, delay = threading.active_count(), 1.0
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
    pressed = time.perf_counter() + delay
    try:
        timer.start()
        model.fit(split.X_train, split.y_train)
    except KeyboardInterrupt:
        seconds = time.perf_counter() - pressed
        timer.join()
        return {"seconds to stop": seconds, "threads left": threading.active_count() - n_threads}
    timer.cancel()
    raise RuntimeError("The fit ended before it could be interrupted.")


def ctrl_c(options: Options) -> None:
    """Ctrl-C a second into a long fit on 200,000 rows"""
    report.own_figures(
        run(interrupt, [], ["BreimanForest", "DebiasedForest", "StumpBoost"], options)
    )


if __name__ == "__main__":
    main(__doc__, [start, crowd, ctrl_c])
