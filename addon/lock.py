"""One process at a time may own the state folder."""

import fcntl
import os
from pathlib import Path
from typing import BinaryIO

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import make_private


def take_state(folder: Path) -> BinaryIO:
    """Own `folder` until the returned file is closed, or the process ends in any way."""
    try:
        file = os.fdopen(os.open(make_private(folder) / "proxy.lock", os.O_RDWR | os.O_CREAT, 0o600), "r+b")
    except OSError as error:
        raise ApertureError(f"The state folder {folder} cannot be used: {error}") from error
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        file.close()
        if isinstance(error, BlockingIOError):
            raise ApertureError(
                f"Another Aperture proxy is already running on {folder}. "
                "Use that one, stop it, or set APERTURE_HOME to another folder."
            ) from error
        raise ApertureError(f"The state folder {folder} cannot be locked: {error}") from error
    return file
