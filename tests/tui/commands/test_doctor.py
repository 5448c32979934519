import os

import pytest
from click.testing import CliRunner

from aperture_ctx.tui.commands import doctor, setup
from kit import Mitmdump, free_port


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, aperture_home):
    for name in set(os.environ) - {"APERTURE_HOME"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(doctor.shared_proxy, "usual_port", free_port)
    return tmp_path


def faults():
    result = CliRunner().invoke(doctor.command)
    found = [line.split()[1] for line in result.output.splitlines() if line.startswith("FAIL")]
    assert result.exit_code == bool(found)
    return found, result.output


def test_each_fault_comes_with_its_remedy(home, aperture_home):
    CliRunner().invoke(setup.command, ["codex", "--yes"])
    (home / ".codex/config.toml").write_text("")
    (aperture_home / "config.toml").write_text("mode = 'sometimes'")
    aperture_home.chmod(0o755)
    found, output = faults()
    assert found == ["config", "socket", "proxy", "codex"]
    assert all(remedy in output for remedy in ("chmod", "aperture proxy", "aperture setup codex"))


def test_a_sound_installation_passes_until_the_port_differs(aperture_home):
    with Mitmdump(aperture_home):
        CliRunner().invoke(setup.command, ["claude", "--yes"])
        assert faults()[0] == []
        CliRunner().invoke(setup.command, ["claude", "--yes", "--port", "1"])
        assert faults()[0] == ["claude"]
