import shutil

import pytest

from tests.released.stored import STORED


@pytest.fixture
def stored(tmp_path):
    """A copy in the working directory, since even reading a killed run writes to it."""
    return shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
