import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

# Compiling makes the first example of any test slow.
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")
os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture
def child_environment():
    """Environment variables under which a new interpreter imports this checkout."""
    return os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}


@pytest.fixture
def ctrl_c_works():
    """A job in the background inherits an order to ignore Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
