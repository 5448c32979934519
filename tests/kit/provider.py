"""A strict stand-in for all four APIs. It refuses what the real ones refuse, and remembers what it was sent."""

import json
import math
import threading
from collections import deque
from dataclasses import dataclass, field, replace
from itertools import count

from kit.apis import APIS
from kit.apis.base import Refusal, Thought, Usage
from kit.cache import PrefixCache
from kit.model import Script, Turn
from kit.view import View
from kit.wire import Clock, Request, Response

IMAGE_TOKENS = 800


@dataclass(repr=False)
class Exchange:
    request: Request
    api: str
    body: dict = field(default_factory=dict)
    model: str = ""
    counting: bool = False
    sent: View = field(default_factory=View)  # all that the request holds
    view: View = field(default_factory=View)  # the same, less the thinking that the provider dropped
    dropped: View = field(default_factory=View)  # thinking whose prefix had changed
    usage: Usage | None = None
    turn: Turn | None = None
    response: Response | None = None
    refusal: str = ""  # the rule that it broke; an injected error is no refusal

    def __repr__(self):
        return f"<Exchange {self.request.path} {self.refusal or self.usage}>"


class Provider:
    """`model` is a function from an `Exchange` to a `Turn` or a text."""

    def __init__(self, model=None, clock=None, window=1_000_000):
        self.model = model or Script()
        self.clock = clock or Clock()
        self.window = window
        self.allows_drop_block = True
        self.exchanges = []
        self.thoughts = {}  # by signature
        self._cache = PrefixCache()
        self._errors = deque()
        self._numbers = count(1)
        self._lock = threading.Lock()

    @property
    def last(self):
        return self.exchanges[-1]

    @property
    def refusals(self):
        return [exchange.refusal for exchange in self.exchanges if exchange.refusal]

    def fail_next(self, status, message, times=1):
        """Answer the next requests with this error, in their API's form."""
        self._errors.extend([Refusal(message, status)] * times)

    def handle(self, request):
        path = request.path.partition("?")[0]
        api = next((api for api in APIS.values() if path.endswith(api.generate_paths + api.count_paths)), None)
        if api is None:
            return Response.plain({"error": {"message": "Not found"}}, 404)
        with self._lock:
            exchange = Exchange(request, api.name, counting=path.endswith(api.count_paths))
            if self._errors:
                exchange.response = api.error(self._errors.popleft())
            else:
                try:
                    exchange.response = self._answer(api, exchange)
                except Refusal as refusal:
                    exchange.refusal, exchange.response = str(refusal), api.error(refusal)
            self.exchanges.append(exchange)
        return exchange.response

    def _answer(self, api, exchange):
        try:
            exchange.body = api.unwrap(json.loads(exchange.request.body))
            exchange.model = api.model(exchange)
            exchange.view = exchange.sent = View(api.read(exchange.body))
            api.check(exchange, self)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Refusal(f"The request is malformed: {error!r}") from error
        api.judge_thinking(exchange, self)
        sizes = [self._size(api, part) for part in exchange.view]
        if exchange.counting:
            exchange.usage = Usage(sum(sizes))
            return Response.plain(api.count(sum(sizes)))
        if sum(sizes) > self.window:
            raise api.too_long(sum(sizes), self.window)
        cached, written = self._cache.use(exchange.model, exchange.view, sizes, api, self.clock.now)
        exchange.turn = turn = self._turn(api, exchange)
        said = turn.text + "".join(json.dumps(call.arguments) for call in turn.calls)
        output = math.ceil(len(said) / api.characters_per_token) + turn.thinking
        exchange.usage = Usage(sum(sizes), cached, written, output, turn.thinking)
        return Response.stream(api.events(exchange)) if api.streams(exchange) else Response.plain(api.reply(exchange))

    def _turn(self, api, exchange):
        turn, number = self.model(exchange), next(self._numbers)
        turn = Turn(turn) if isinstance(turn, str) else turn
        calls = [replace(call, id=call.id or f"{api.call_prefix}{number:012}n{n}") for n, call in enumerate(turn.calls)]
        turn = replace(turn, number=number, calls=calls, thinking=turn.thinking if api.thinks(exchange) else 0)
        if turn.thinking:
            turn.signature = f"Sig{number:05}".ljust(turn.thinking // 4 * 4 + 12, "A")  # valid base64
            self.thoughts[turn.signature] = Thought(exchange.model, exchange.view, turn)
        return turn

    def _size(self, api, part):
        if part.kind == "thinking" and part.id in self.thoughts:
            return self.thoughts[part.id].turn.thinking
        if part.kind == "image":
            return IMAGE_TOKENS
        return math.ceil(len(part.tool + part.text) / api.characters_per_token) + 4
