import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def samples(kpn):
    """Puts this folder's small, made-up logs and their configs in `kpn`'s folder."""
    for pattern in ("*.csv", "*.yaml"):
        for file in Path(__file__).parent.glob(pattern):
            shutil.copy(file, ".")
