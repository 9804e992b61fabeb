import contextlib
import os
import signal
import time
from collections import Counter

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from skstump import BreimanForestClassifier, BreimanForestRegressor
from skstump._learners.forest import bagging
from skstump._learners.forest.cluster import _SENT_COLUMNS
from skstump.extractors import FeatureExtractor

rng = np.random.default_rng(0)
X = rng.normal(size=(15_000, 10))  # above the size at which joblib maps arrays
y = X[:, 0] + rng.normal(size=len(X))


@pytest.fixture(autouse=True)
def one_tree_a_task(monkeypatch):
    monkeypatch.setattr(bagging, "_REMOTE_BATCH_SECONDS", 1e-9)


def start_cluster(n_workers, processes=True):
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        processes=processes,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def cluster():
    with start_cluster(2) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def fit_on(backend, model, X=X, y=y):
    with joblib.parallel_config(backend=backend):
        return clone(model).fit(X, y)


def assert_same_bits(model, local):
    for name, array in local.forest_.__getstate__().items():
        if isinstance(array, np.ndarray):
            assert_array_equal(model.forest_.__getstate__()[name], array, strict=True)
    assert model.oob_score_ == local.oob_score_


def make_spy(log, n_workers=0):
    """An extractor that notes where it is unpickled and used. Local, so that it goes by value.

    It holds each tree back until `n_workers` have begun one, so a slow worker is not left idle.
    """
    caller = os.getpid()

    class Spy(FeatureExtractor):
        def fit(self, X, y=None):
            self.n_features_ = 2
            return self

        def sample_features(self, rng, count):
            self.note("drew")
            deadline = time.monotonic() + 300
            while os.getpid() != caller and time.monotonic() < deadline:
                began = {line for line in log.read_text().splitlines() if line.startswith("drew")}
                if len(began - {f"drew {caller}"}) >= n_workers:
                    break
                time.sleep(0.01)
            return rng.permutation(2)[:count, None]

        def extract(self, data, rows, feature):
            return data[rows, feature[0]]

        def __setstate__(self, state):
            vars(self).update(state)
            self.note("arrived")

        def note(self, event):
            with log.open("a") as file:
                file.write(f"{event} {os.getpid()}\n")

    return Spy()


@pytest.mark.parametrize("backend", ["loky", "dask"])
def test_the_model_has_the_same_bits(backend, request):
    if backend == "dask":
        request.getfixturevalue("client")
    missing = np.where(X > 2, np.nan, X.round(1))
    for model, rows, target in [
        (BreimanForestRegressor(9, n_jobs=2), X, y),
        (BreimanForestClassifier(5, n_jobs=2, categorical_features=[0]), missing, y.round()),
    ]:
        assert_same_bits(fit_on(backend, model, rows, target), model.fit(rows, target))


def test_each_worker_grows_trees_and_gets_the_data_once(client, tmp_path):
    client.amm.stop()  # or Dask would take the data from a worker that waits for a slow one
    model = BreimanForestRegressor(60, max_depth=3, feature_extractor=make_spy(tmp_path / "log", 2))
    remote = fit_on("dask", model)
    events = Counter((tmp_path / "log").read_text().splitlines())
    for worker in client.run(os.getpid).values():
        assert events[f"arrived {worker}"] == 1
        assert events[f"drew {worker}"] > 0
    # Each of these small trees draws one pool. Only the intervals' noise forest is grown here.
    assert sum(events[f"drew {worker}"] for worker in client.run(os.getpid).values()) == 60
    assert not _SENT_COLUMNS
    assert_same_bits(remote, model.fit(X, y))


@pytest.mark.parametrize("everyone", [False, True])
def test_workers_killed_in_the_middle_of_a_tree(everyone, client, tmp_path):
    fuse, caller = tmp_path / "fuse", os.getpid()
    others = set(client.run(os.getpid).values()) if everyone else set()

    class Fatal(type(make_spy(tmp_path / "log"))):
        def extract(self, data, rows, feature):
            if os.getpid() != caller and len(rows) < len(data) / 4:
                with contextlib.suppress(FileNotFoundError):
                    fuse.unlink()
                    for worker in [*others - {os.getpid()}, os.getpid()]:
                        os.kill(worker, signal.SIGKILL)
            return data[rows, feature[0]]

    fuse.touch()
    model = BreimanForestRegressor(12, max_depth=4, feature_extractor=Fatal())
    assert_same_bits(fit_on("dask", model), model.fit(X, y))
    assert not fuse.exists()


def test_a_search_over_forests_shares_the_cluster(client):
    model = BreimanForestRegressor(4)
    with joblib.parallel_config(backend="dask"):
        scores = cross_val_score(model, X[:2000], y[:2000], cv=3, n_jobs=-1)
    assert_array_equal(scores, cross_val_score(model, X[:2000], y[:2000], cv=3))


def test_an_error_on_a_worker_reaches_the_caller(client):
    class Broken(FeatureExtractor):
        def fit(self, X, y=None):
            self.n_features_ = 1
            return self

        def sample_features(self, rng, count):
            raise ZeroDivisionError("no features today")

    with pytest.raises(ZeroDivisionError, match="no features today"):
        fit_on("dask", BreimanForestRegressor(4, feature_extractor=Broken()))


def test_a_cluster_of_one_thread():
    model = BreimanForestRegressor(3)
    with start_cluster(1, processes=False) as cluster, Client(cluster):
        assert_same_bits(fit_on("dask", model), model.fit(X, y))
