import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real frames, videos and bags."""
    folder = os.environ.get("ROADSEG_DATA")
    if not folder:
        pytest.skip("needs real frames: set ROADSEG_DATA to their folder")
    assert Path(folder).is_dir(), f"ROADSEG_DATA names no folder: {folder}"
    return Path(folder)
