"""Writing a file that the user cares about."""

import os
import shutil
import tempfile
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """All or nothing. A link stays a link, a file keeps its mode, and a new one is private."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=target.parent, prefix=".aperture-", delete_on_close=False) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
        if target.exists():
            shutil.copymode(target, draft.name)
        os.replace(draft.name, target)
