"""Where Aperture keeps its files."""

import hashlib
import os
from pathlib import Path

SOCKET_PATH_LIMIT = 100  # sun_path holds 104 bytes on macOS and 108 on Linux


def _chosen_home() -> Path | None:
    home = os.environ.get("APERTURE_HOME")
    return Path(home).expanduser().absolute() if home else None


def state_dir() -> Path:
    """The database, the socket, the log and the CA."""
    if home := _chosen_home():
        return home
    import platformdirs  # slow to import, and the status line is in a hurry

    return platformdirs.user_data_path("aperture")


def config_file() -> Path:
    if home := _chosen_home():
        return home / "config.toml"
    import platformdirs

    return platformdirs.user_config_path("aperture") / "config.toml"


def socket_file() -> Path:
    """In the state folder, or in a private folder named after it if that path is too long for a socket."""
    path = state_dir() / "aperture.sock"
    if len(os.fsencode(path)) <= SOCKET_PATH_LIMIT:
        return path
    return Path("/tmp", f"aperture-{os.getuid()}", f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}.sock")


def make_private(folder: Path) -> Path:
    """Create `folder` for its owner alone."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user")
    folder.chmod(0o700)
    return folder
