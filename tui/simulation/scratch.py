"""State that lasts for one demo or replay, apart from the user's own."""

import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from aperture_ctx.engine.locations import config_file, socket_file
from aperture_ctx.engine.settings import write_settings

HOME = "APERTURE_HOME"


@contextmanager
def scratch_home(settings: dict[str, Any]) -> Iterator[Path]:
    """Until it ends, this process knows no other state. It is removed also when the terminal closes."""
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.signal(number, lambda number, _: sys.exit(128 + number)))
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="aperture-", ignore_cleanup_errors=True))
        stack.callback(_set_home, os.environ.get(HOME))
        _set_home(folder)
        stack.callback(socket_file().unlink, missing_ok=True)  # a long path puts it elsewhere
        write_settings(config_file(), settings)
        yield Path(folder)


def _set_home(folder: str | None) -> None:
    if folder is None:
        del os.environ[HOME]
    else:
        os.environ[HOME] = folder
