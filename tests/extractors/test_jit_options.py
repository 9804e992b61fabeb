"""What a user tells Numba about their `extract` holds in a fit too."""

import subprocess
import sys

import numba
import numpy as np
import pytest

from skstump.extractors import NumbaFeatureExtractor
from skstump.extractors.source import FeatureSource, extract

SIGNATURE = "void(f8[:, :], i8[:], i8[:], f8[:])"
DEBUGGED = """
import numba, numpy as np
from skstump import StumpBoostRegressor
from tests.extractors.test_jit_options import make_source, copy_column

assert numba.njit(copy_column) is copy_column
X = np.arange(40.0)[:, None] / 20
model = StumpBoostRegressor(100, feature_extractor=make_source().extractor).fit(X, X[:, 0] >= 1)
assert numba.njit(copy_column) is copy_column
print(model.predict(X[[0, -1]]).round().astype(int))
"""


def copy_column(data, rows, feature, out):
    for i, row in enumerate(rows):
        value = data[row, feature[0]]
        out[i] = value


def make_source(*signature, **options):
    class Columns(NumbaFeatureExtractor):
        extract = staticmethod(numba.njit(*signature, **options)(copy_column))

        def fit(self, X, y=None):
            self.n_features_ = 1
            return self

        def sample_features(self, rng, count):
            return np.zeros((1, 1), int)

    return FeatureSource(Columns(), np.array([[0.5], [2.75]]))


@pytest.mark.parametrize("signature", [(), (SIGNATURE,)])
@pytest.mark.parametrize("checks", [None, False, True])
def test_locals_and_signatures(signature, checks):
    source = make_source(*signature, boundscheck=checks, locals={"value": numba.int64})
    assert extract(source, np.array([[0]])).tolist() == [[0], [2]]
    if checks is not False:
        with pytest.raises(IndexError):
            extract(source, np.array([[1]]))


def test_an_extractor_runs_as_python_if_the_jit_is_disabled(child_environment):
    environment = child_environment | {"NUMBA_DISABLE_JIT": "1"}
    output = subprocess.check_output([sys.executable, "-c", DEBUGGED], env=environment)
    assert output.strip() == b"[0 1]"
