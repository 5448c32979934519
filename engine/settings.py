"""The user's settings and the TOML file that holds them."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import make_private
from aperture_ctx.engine.words import Mode

AMOUNT = re.compile(r"(\d+(?:\.\d+)?|\d{1,3}(?:[,_]\d{3})+)\s*([km%]?)", re.IGNORECASE)
MULTIPLES = {"": 1, "%": 1, "k": 1000, "m": 1_000_000}
SMALLEST_CEILING = 1000
EXPECTED = {
    "mode": '"auto", "suggest" or "observe"',
    "ceiling": 'a number of tokens, such as 150000 or "150k"',
    **dict.fromkeys(("soft", "medium", "hard"), "a percentage from 1 to 100"),
    "hosts": 'a list such as ["gateway.example.com", "localhost:11434"]',
    "port": "a whole number from 1 to 65535",
    "keep_days": "a whole number from 1",
}


def _percent(description: str) -> Meta:
    return Meta(ge=1, le=100, description=description)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    mode: Annotated[
        Mode, Meta(description="`auto` cuts by itself, `suggest` only stages plans, `observe` adds nothing.")
    ] = Mode.AUTO
    ceiling: Annotated[int, Meta(ge=0, description="The most tokens that a context may hold; 0 for no ceiling.")] = 0
    soft: Annotated[float, _percent("Percent of the budget from which a cut is made if it pays.")] = 40
    medium: Annotated[float, _percent("Percent of the budget from which the next user turn brings a cut.")] = 60
    hard: Annotated[float, _percent("Percent of the budget from which a cut is made at once.")] = 80
    hosts: Annotated[
        tuple[str, ...], Meta(description="Gateways and local servers to treat as providers: `host` or `host:port`.")
    ] = ()
    port: Annotated[int, Meta(ge=1, le=65535, description="Where `aperture proxy` and `aperture run` listen.")] = 8787
    keep_days: Annotated[
        int, Meta(ge=1, description="Idle days after which text that the client would send again is deleted.")
    ] = 30

    def __post_init__(self) -> None:
        if not self.soft < self.medium < self.hard:
            raise ValueError(f"soft, medium and hard must rise, not {self.soft:g}, {self.medium:g}, {self.hard:g}")
        if 0 < self.ceiling < SMALLEST_CEILING:
            raise ValueError(f"ceiling is in tokens and must be 0 or at least {SMALLEST_CEILING}, not {self.ceiling}")


def _spelled(key: str, value: Any) -> Any:
    """Accepts what people write: "200k", "40%", 0.4, "Auto", a host with no brackets."""
    if key == "mode" and isinstance(value, str):
        return value.strip().lower()
    if key == "hosts" and isinstance(value, str):
        return value.replace(",", " ").split()
    if isinstance(value, str) and (amount := AMOUNT.fullmatch(value.strip())):
        value = round(float(amount[1].replace(",", "")) * MULTIPLES[amount[2].lower()], 6)
    if key in ("soft", "medium", "hard") and isinstance(value, float) and 0 < value < 1:
        return round(value * 100, 6)
    return value


def settings_from(values: dict[str, Any], source: str) -> Settings:
    for key in values:
        if key not in EXPECTED:
            raise ApertureError(f"{source}: there is no setting `{key}`. There are: {', '.join(EXPECTED)}.")
    try:
        return msgspec.convert({key: _spelled(key, value) for key, value in values.items()}, Settings, strict=False)
    except msgspec.ValidationError as error:
        if not (place := re.search(r" - at `\$\.(\w+)", str(error))):
            raise ApertureError(f"{source}: {error}.") from error
        key = place[1]
        raise ApertureError(f"{source}: `{key}` must be {EXPECTED[key]}, not {values[key]!r}.") from error


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except (OSError, UnicodeError) as error:
        raise ApertureError(f"{path} cannot be read as UTF-8 text: {error}.") from error


def _values(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(path))
    except tomllib.TOMLDecodeError as error:
        hint = 'Anything but a plain number needs quotes, as in ceiling = "150k".'
        raise ApertureError(f"{path} is not valid TOML: {error}. {hint}") from error


def read_settings(path: Path) -> Settings:
    return settings_from(_values(path), str(path))


def write_settings(path: Path, changes: dict[str, Any]) -> Settings:
    """Change some keys, and keep the rest of the file as the user wrote it."""
    import tomlkit  # these two are slow to import, and the status line is in a hurry

    from aperture_ctx.engine.files import write_whole

    settings = settings_from(_values(path) | changes, "settings")
    document, checked = tomlkit.parse(_text(path)), msgspec.to_builtins(settings)
    document.update({key: checked[key] for key in changes})
    try:
        make_private(path.parent)
        write_whole(path, tomlkit.dumps(document).encode())
    except OSError as error:
        raise ApertureError(f"{path} cannot be written: {error}") from error
    return settings


class LiveSettings:
    """The settings as the file has them now. While it is broken, the last good ones hold."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problem = ""
        # A file that never could be read may have asked for no automatic cuts.
        self._settings = Settings(mode=Mode.SUGGEST)
        self._stamp: tuple[int, ...] | None = None

    def current(self) -> Settings:
        try:
            status = self.path.stat()
            stamp: tuple[int, ...] = (status.st_mtime_ns, status.st_size, status.st_ino)
        except OSError:
            stamp = ()
        if stamp != self._stamp:
            self._stamp = stamp
            try:
                self._settings, self.problem = read_settings(self.path), ""
            except ApertureError as error:
                self.problem = f"{error} Until it is mended, the mode stays {self._settings.mode}."
        return self._settings
