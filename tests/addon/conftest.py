import pytest

from kit import Mitmdump


@pytest.fixture
def regular(aperture_home):
    with Mitmdump(aperture_home) as proxy:
        yield proxy
