import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_directory():
    """The directory that holds `data/` (public logs) and `reference/` (their best known fits)."""
    directory = os.environ.get("FORREAL_DATA")
    if not directory:
        pytest.skip("FORREAL_DATA is not set")
    return Path(directory).resolve()
