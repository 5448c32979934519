import pytest
from real.harness import Sandbox


@pytest.fixture
def sandbox(aperture_home, tmp_path):
    with Sandbox(aperture_home, tmp_path) as sandbox:
        yield sandbox
