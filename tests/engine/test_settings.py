import msgspec
import pytest

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.settings import EXPECTED, LiveSettings, Settings, read_settings


@pytest.fixture
def file(tmp_path):
    return tmp_path / "config.toml"


def test_settings_as_people_write_them(file):
    file.write_bytes(b'\xef\xbb\xbfmode = "Suggest"\r\nceiling = "150k" # mine\r\nsoft = 0.3\r\nhosts = "a.test, b:1"')
    assert read_settings(file) == Settings(mode="suggest", ceiling=150_000, soft=30, hosts=("a.test", "b:1"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("celing = 5", "no setting `celing`. There are: mode, ceiling"),
        ('mode = "on"', '`mode` must be "auto", "suggest" or "observe"'),
        ("hosts = [1]", "`hosts` must be a list"),
        ("soft = 70", "must rise"),
        ("ceiling = 150k", "needs quotes"),
    ],
)
def test_an_error_says_what_to_write(file, text, said):
    file.write_text(text)
    with pytest.raises(ApertureError, match=said):
        read_settings(file)


def test_every_setting_says_what_it_expects():
    assert list(EXPECTED) == [field.name for field in msgspec.structs.fields(Settings)]


def test_a_broken_file_says_which_mode_holds(file):
    file.write_text("mode = auto")
    live = LiveSettings(file)
    assert live.current().mode == "suggest"
    assert "the mode stays suggest" in live.problem
