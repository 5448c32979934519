import pytest

from kit import Mitmdump
from kit.upstream import Upstream


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
def reverse(aperture_home, upstream):
    with Mitmdump(aperture_home, "--mode", f"reverse:{upstream.url}") as proxy:
        yield proxy


@pytest.fixture
def regular(aperture_home):
    with Mitmdump(aperture_home) as proxy:
        yield proxy
