"""The price list, exported from genai-prices and kept in the state folder for a week."""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path

import msgspec

from aperture_ctx.engine.models import UNLISTED, Listing, Model, model_from, plain_name

FRESH_SECONDS = 7 * 86400  # the library holds prices that start on a later date


@cache
def _export() -> bytes:
    command = [sys.executable, "-P", "-m", "aperture_ctx.engine.store.price_export"]
    return subprocess.run(command, capture_output=True, check=True, timeout=60).stdout


class PriceList:
    def __init__(self, folder: Path) -> None:
        self.problem = ""
        self.model = lru_cache(maxsize=256)(self._model)
        pool = ThreadPoolExecutor(1)
        self._listings = pool.submit(self._load, folder / "prices.json")
        pool.shutdown(wait=False)

    def wait(self) -> None:
        self._listings.result()

    def _load(self, path: Path) -> list[Listing]:
        release = version("genai-prices")
        with suppress(OSError, KeyError, msgspec.DecodeError):
            if abs(time.time() - path.stat().st_mtime) < FRESH_SECONDS:
                return msgspec.json.decode(path.read_bytes(), type=dict[str, list[Listing]])[release]
        try:
            listings = msgspec.json.decode(_export(), type=list[Listing])
        except (OSError, subprocess.SubprocessError, msgspec.DecodeError) as error:
            self.problem = f"The price list cannot be read, so every model gets the default budget: {error}"
            return []
        with suppress(OSError):
            path.touch(mode=0o600)
            path.write_bytes(msgspec.json.encode({release: listings}))
        return listings

    def _model(self, name: str) -> Model:
        """Waits until the list is loaded."""
        name = plain_name(name)
        matches = (listing for listing in self._listings.result() if re.match(listing.pattern, name, re.IGNORECASE))
        return model_from(name, next(matches, UNLISTED))
