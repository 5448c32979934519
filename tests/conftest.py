import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("kit", "conformance", "real")


@pytest.fixture(autouse=True)
def aperture_home(monkeypatch):
    """A throwaway APERTURE_HOME. Not under tmp_path, whose long names would push the socket out of it."""
    with tempfile.TemporaryDirectory(prefix="aperture-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("APERTURE_HOME", folder)
        yield Path(folder)


@pytest.fixture
def world(request, aperture_home):
    """A `kit.World` with the engine in process. Parametrize it indirectly to name another transport."""
    from kit import World

    with World(aperture_home, getattr(request, "param", "in-process")) as world:
        yield world


@pytest.fixture
def live_world(aperture_home):
    """A `kit.World` with real mitmdump, in reverse mode, and the control socket."""
    from kit import World

    with World(aperture_home, "reverse") as world:
        yield world


@pytest.fixture
def upstream():
    from kit.upstream import Upstream

    with Upstream() as server:
        yield server


@pytest.fixture
def reverse(aperture_home, upstream):
    from kit import Mitmdump

    with Mitmdump(aperture_home, "--mode", f"reverse:{upstream.url}") as proxy:
        yield proxy
