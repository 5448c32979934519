"""What the proxy prints. mitmproxy exits when it cannot print, and a full disk must not stop the traffic."""

import errno
import io
import sys
from collections.abc import Buffer

from mitmproxy import ctx

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Lossy(io.FileIO):
    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            return memoryview(data).nbytes


def outlast_a_full_disk() -> None:
    if log := ctx.master.addons.get("termlog"):
        raw = Lossy(sys.stdout.fileno(), "w", closefd=False)
        stream = io.TextIOWrapper(io.BufferedWriter(raw), sys.stdout.encoding, "backslashreplace", line_buffering=True)
        sys.stdout = log.logger.file = stream
