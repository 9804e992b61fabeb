import os
import signal
import subprocess
import sys
import threading
import time

import joblib
import numpy as np
import pytest

from skstump import _parallel
from skstump._parallel import count_threads, run_threads, stop_if_cancelled, stream_threads

LONG_FIT = """
import faulthandler, signal, sys, threading, time
import numpy as np
import skstump

faulthandler.dump_traceback_later(280, exit=True)
signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit "ignore"
rng = np.random.default_rng(0)
X, y = rng.random((20_000, 10)), rng.random(20_000)
model = getattr(skstump, sys.argv[1])(4, n_jobs=2).fit(X, y)
before = model.predict(X)
try:
    model.set_params(n_estimators=10**7, verbose=1).fit(X, -y)
except KeyboardInterrupt:
    # A thread that was just starting when the signal came is cancelled, but not waited for.
    deadline = time.monotonic() + 60
    while threading.active_count() > 1 and time.monotonic() < deadline:
        time.sleep(0.01)
    print("threads:", threading.active_count(), "unchanged:", (model.predict(X) == before).all())
"""
LATE_WORK = """
import threading
from skstump._parallel import run_threads

def work():
    threading.main_thread().join()
    print(run_threads(abs, range(-2, 2), 2))

threading.Thread(target=work).start()
"""


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(_parallel, "_count_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(
    ("n_jobs", "expected"),
    [(None, 1), (1, 1), (np.int8(3), 3), (20, 20), (-1, 8), (-2, 7), (-99, 1)],
)
def test_n_jobs(eight_cores, n_jobs, expected):
    assert count_threads(n_jobs) == expected


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2", True])
def test_a_bad_n_jobs_is_named(n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be"):
        count_threads(n_jobs)


def test_none_follows_joblib(eight_cores):
    with joblib.parallel_config(backend="threading", n_jobs=3):
        assert (count_threads(None), count_threads(2)) == (3, 2)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("2", 2), (" 3 ", 3), ("4,2", 4), ("64", 8), ("", 8), ("many", 8), ("0", 1)],
)
def test_omp_num_threads_caps_only_negative_n_jobs(eight_cores, monkeypatch, setting, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert (count_threads(-1), count_threads(5)) == (expected, 5)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_a_new_affinity_is_noticed(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    before, allowed = count_threads(-1), os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, [min(allowed)])
        assert count_threads(-1) == 1
    finally:
        os.sched_setaffinity(0, allowed)
    assert count_threads(-1) == before


@pytest.mark.parametrize("setting", [None, "64"])
def test_workers_of_a_search_share_the_machine(monkeypatch, setting):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if setting:
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
    shares = joblib.Parallel(2)(joblib.delayed(count_threads)(-1) for _ in range(2))
    assert shares == [max(joblib.cpu_count() // 2, 1)] * 2


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
@pytest.mark.parametrize("setting", ["", "8"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_that_are_told_no_share_take_one_core(backend, setting, eight_cores, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    workers = joblib.Parallel(2, backend=backend)
    assert workers(joblib.delayed(count_threads)(n_jobs) for n_jobs in (-1, -1, 3)) == [1, 1, 3]
    with joblib.parallel_config(backend=backend):
        assert count_threads(-1) == 8


def test_a_thread_can_work_after_the_main_thread_has_returned(child_environment):
    output = subprocess.check_output([sys.executable, "-c", LATE_WORK], env=child_environment)
    assert output.strip() == b"[2, 1, 0, 1]"


def test_results_keep_their_order_when_a_later_task_ends_first():
    second_done = threading.Event()

    def square(number):
        if number == 0:
            assert second_done.wait(60)
        if number == 2:
            second_done.set()
        return number * number

    assert run_threads(square, range(20), 2) == [number * number for number in range(20)]


@pytest.mark.parametrize(("n_items", "n_threads"), [(5, 1), (1, 5)])
def test_one_thread_or_one_item_stays_on_the_caller(n_items, n_threads):
    used = run_threads(lambda _: threading.get_ident(), range(n_items), n_threads)
    assert set(used) == {threading.get_ident()}


def test_a_failure_stops_the_tasks_within_later_tasks():
    started = threading.Event()

    def go_on(_):
        started.set()
        while True:
            stop_if_cancelled()

    def task(number):
        if number == 0:
            assert started.wait(60)
            raise KeyError("the cause")
        run_threads(go_on, range(2), 2)

    with pytest.raises(KeyError, match="the cause"):
        run_threads(task, range(2), 2)


def test_errors_keep_their_order_when_a_later_task_fails_first():
    later_failed = threading.Event()

    def task(number):
        if number == 2:
            later_failed.set()
        assert later_failed.wait(60)
        stop_if_cancelled()
        if number:
            raise KeyError(number)
        return "first"

    results = stream_threads(task, range(3), 3)
    assert next(results) == "first"
    with pytest.raises(KeyError, match="1"):
        next(results)


def test_ctrl_c_is_not_hidden_by_another_threads_error():
    both_started, caller = threading.Barrier(2), threading.current_thread()

    def task(_):
        both_started.wait(60)
        raise KeyboardInterrupt if threading.current_thread() is caller else KeyError

    with pytest.raises(KeyboardInterrupt):
        run_threads(task, range(2), 2)


def test_every_thread_follows_the_callers_rule_for_floating_point_errors():
    both_started = threading.Barrier(2)

    def task(_):
        both_started.wait(60)
        return np.geterr()["divide"]

    with np.errstate(divide="raise"):
        assert run_threads(task, range(2), 2) == ["raise", "raise"]


def test_a_failure_reaches_the_caller_and_stops_the_other_tasks():
    before = set(threading.enumerate())

    def fail_or_go_on(number):
        while number:
            stop_if_cancelled()
        raise KeyError("the first task")

    with pytest.raises(KeyError, match="the first task"):
        run_threads(fail_or_go_on, range(100), 2)
    assert set(threading.enumerate()) <= before


@pytest.mark.skipif(sys.platform == "win32", reason="SIGINT cannot be sent to one process")
@pytest.mark.parametrize("name", ["BreimanForestRegressor", "StumpBoostRegressor"])
def test_ctrl_c_ends_a_long_fit_and_keeps_the_earlier_model(name, child_environment):
    command = [sys.executable, "-u", "-c", LONG_FIT, name]
    with subprocess.Popen(command, env=child_environment, stdout=subprocess.PIPE, text=True) as fit:
        # Each drawing of the progress bar is a line. By the third, the work is under way.
        for _ in range(4):
            fit.stdout.readline()
        # Threads start and end around each drawing; Python can drop a signal while it frees one.
        time.sleep(0.03)
        fit.send_signal(signal.SIGINT)
        output = fit.stdout.read()
    assert fit.returncode == 0
    assert "threads: 1 unchanged: True" in output


@pytest.mark.parametrize("n_threads", [1, 2])
def test_a_stop_iteration_in_a_task_is_not_the_end_of_the_work(n_threads):
    with pytest.raises(RuntimeError, match="StopIteration"):
        run_threads(lambda item: next(iter([])), range(5), n_threads)
