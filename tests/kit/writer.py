"""The provider's side of Aperture's own requests, and a chat that needs them."""

import random
import threading
import time

from kit.model import Script
from kit.provider import Provider

ASKED = b"Reply with the summary alone"
SUMMARY = "Goals: plan a journey by rail. Done: compared several routes. Open: book the tickets."
WORDS = "harbour train morning valley ticket window slowly north station river bridge evening coast village".split()  # noqa: SIM905


class Writer(Provider):
    """Takes the requests for summaries out of a provider's traffic. It is as strict, and shares its cache."""

    def __init__(self, provider):
        super().__init__(self._write, provider.clock, provider.window)
        self.thoughts, self._cache, self._numbers = provider.thoughts, provider._cache, provider._numbers
        self.script = Script()  # replies to give before the usual one
        self.seconds = 0  # that it takes to write
        self.asked, self.may_answer = threading.Event(), threading.Event()
        self.may_answer.set()
        usual = provider.handle
        provider.handle = lambda request: (self.handle if ASKED in request.body else usual)(request)

    def _write(self, exchange):
        self.asked.set()
        assert self.may_answer.wait(60)
        time.sleep(self.seconds)
        return self.script(exchange) if self.script.replies else f"{SUMMARY} (Version {len(self.exchanges) + 1}.)"


def prose(name, words):
    """About a token to a word."""
    return f"{name}: {' '.join(random.Random(name).choices(WORDS, k=words))}."


def chat(client, turns, asked=60, answered=500):
    """Turns with no tools, numbered on from the last."""
    for _ in range(turns):
        number = len(client.exchanges) + 1
        client.say(prose(f"Question {number}", asked))
        client.answer(prose(f"Answer {number}", answered))
