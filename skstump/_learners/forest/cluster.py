"""Grow trees in the processes of the joblib backend that the user chose, such as loky or Dask."""

import warnings
import weakref
from collections.abc import Generator, Iterable
from dataclasses import replace
from typing import Any

import joblib

from skstump._learners.forest.grower import Grower
from skstump._learners.forest.job import Job
from skstump._learners.forest.ranked_data import RankedData
from skstump._parallel import active_backend
from skstump.trees.packed import Batch

#: Dask futures by the id of their client and columns, since several forests may share the columns.
_SENT_COLUMNS: dict[tuple[str, int], Any] = {}


def stream_remote_batches(
    job: Job, tasks: Iterable[tuple[int, int]], n_jobs: int | None
) -> Generator[Batch]:
    """Yield a batch for each (first tree, number of trees), in order."""
    backend = active_backend()
    # joblib maps large arrays into local processes by itself.
    columns, rest = job.columns, replace(job, columns=None)  # type: ignore[arg-type]
    if client := getattr(backend, "client", None):
        columns, rest = _send_columns(client, columns), _send(client, rest)
    parallel = joblib.Parallel(
        n_jobs,
        return_as="generator" if backend.supports_return_generator else "list",
        batch_size=1,
        pre_dispatch="4*n_jobs",  # Dask drops a worker's copy of data that no waiting task needs
    )
    yield from parallel(joblib.delayed(_grow)(columns, rest, *task) for task in tasks)


def _grow(columns: Any, job: Any, first_tree: int, n_trees: int) -> Batch:
    if not isinstance(job, Job):  # with a single worker, joblib runs tasks where they were made
        columns, job = columns.result(), job.result()
    return Grower(replace(job, columns=columns), n_trees).grow(first_tree)


def _send_columns(client: Any, columns: RankedData) -> Any:
    key = client.id, id(columns)
    if key not in _SENT_COLUMNS:
        _SENT_COLUMNS[key] = _send(client, replace(columns))  # a copy, as the future may keep it
        weakref.finalize(columns, _SENT_COLUMNS.pop, key)
    return _SENT_COLUMNS[key]


def _send(client: Any, data: Any) -> Any:
    """Return a Dask future of the data, which each worker fetches once.

    Scattered data is lost with the workers that hold it. The argument of a task is kept by the
    scheduler, which can hand it out again.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_training_data, data, pure=False)


def _training_data(data: Any) -> Any:
    return data
