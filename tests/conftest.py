import tempfile
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def aperture_home(monkeypatch):
    """A throwaway APERTURE_HOME. Not under tmp_path, whose long names would push the socket out of it."""
    with tempfile.TemporaryDirectory(prefix="aperture-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("APERTURE_HOME", folder)
        yield Path(folder)
