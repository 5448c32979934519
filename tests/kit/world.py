"""A provider, a proxy and a clock, to which clients are added."""

import random
import uuid

from aperture_ctx.engine.settings import write_settings
from kit.clients import CLIENTS
from kit.provider import Provider
from kit.transports import TRANSPORTS
from kit.wire import Clock


class World:
    """`transport` is "in-process", "reverse", "intercept" or "direct". Use it in a `with` block."""

    def __init__(self, home, transport="in-process"):
        self.home, self.clock = home, Clock()
        self.provider = Provider(clock=self.clock)
        self.expects_refusals = False  # if False, a client raises at any refusal, even one that the proxy hides
        self.seconds_per_request = 5
        self._random = random.Random(0)
        self.proxy = TRANSPORTS[transport](self)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.proxy.close()

    def client(self, name, **options):
        """One of `kit.CLIENTS`. For the options, see `kit.clients.base.Client`."""
        return CLIENTS[name](self, **options)

    def configure(self, **settings):
        write_settings(self.home / "config.toml", settings)

    def restart(self):
        self.proxy.restart()

    def ask(self, command):
        return self.proxy.ask(command)

    def new_id(self):
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))
