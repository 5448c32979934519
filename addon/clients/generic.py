"""Any other program."""

from collections.abc import Mapping

from aperture_ctx.addon.clients.base import Client


class Generic(Client):
    def sent(self, headers: Mapping[str, str]) -> bool:
        return True
