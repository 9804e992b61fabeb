import os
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
