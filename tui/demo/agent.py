"""The simulated client and its model in one: it decides each reply, and has the provider send it back."""

import secrets

from msgspec.structs import replace

from aperture_ctx.engine.dialects.wire import Json, encode
from aperture_ctx.tui.demo import tools
from aperture_ctx.tui.simulation.clients import ClaudeCode
from aperture_ctx.tui.simulation.provider import Provider
from aperture_ctx.tui.simulation.stage import Stage

MODEL = "claude-opus-5-6"
SYSTEM_PROMPT = """You are the simulated coding agent of Aperture's demo. No model reads this, and no tool is run.
Read before you edit, keep changes small, and run the tests that cover them.
Working directory: /demo/fernery"""
ASKS_FOR_SUMMARY = b"the context is being compacted"
COMPACTS_AT = 1500  # messages; the demo may be left open all day
REMEMBERED = 40


class Over(Exception):
    """The user has left."""


class Agent:
    """`stage` must be set before it speaks. `pace` is the seconds that a request takes."""

    stage: Stage

    def __init__(self, pace: float) -> None:
        self.pace = pace
        self.client = ClaudeCode(system=SYSTEM_PROMPT, own_tools=tools.declarations())
        self._provider = Provider(self.client.dialect)
        self._history: list[bytes] = []
        self._done: list[str] = []
        self._reply: Json = {}

    def hear(self, words: str) -> None:
        self._wait(2 if self._history else 0)
        if len(self._history) > COMPACTS_AT:
            self._history = []
            words = f"This session is being continued from a previous conversation.\n{self._summary()}\n\n{words}"
        self._history.append(encode({"role": "user", "content": [{"type": "text", "text": words}]}))

    def use(self, *calls: tools.Call, saying: str = "") -> None:
        """One round. A model that says something has thought first."""
        made = {f"toolu_{secrets.token_hex(10)}": call for call in calls}
        uses = [{"type": "tool_use", "id": id, "name": call.tool, "input": call.arguments} for id, call in made.items()]
        self._request(saying, uses)
        results = [
            {"type": "tool_result", "tool_use_id": id, "content": call.output, "is_error": call.failed}
            for id, call in made.items()
        ]
        self._history.append(encode({"role": "user", "content": results}))

    def finish(self, words: str) -> None:
        self._request(words, [])
        self._done = [*self._done[-REMEMBERED:], words]

    def _request(self, words: str, uses: list[Json]) -> None:
        thinking = {"type": "thinking", "thinking": "", "signature": secrets.token_hex(24)}
        said = [thinking, {"type": "text", "text": words}] if words else []
        self._reply = {"role": "assistant", "content": [*said, *uses]}
        headers = self.client.headers() | {"x-api-key": "simulated"}
        self.stage.send(self.client.path, headers, self.client.body(MODEL, self._history))
        self._history.append(encode(self._reply))
        self._wait(0.4)

    def _wait(self, paces: float) -> None:
        if self.stage.over.wait(self.pace * paces):
            raise Over

    def answer(self, body: bytes) -> Json:
        """The provider's side. Aperture may ask it for a summary, too."""
        is_summary = ASKS_FOR_SUMMARY in bytes(self.client.dialect.split(body)[1][-1])
        content = [{"type": "text", "text": self._summary()}] if is_summary else self._reply["content"]
        items = self._provider.items(encode({"role": "assistant", "content": content}), MODEL)
        output = round(sum(self._provider.sizes[item.key] for item in items))
        usage = replace(self._provider.read(body), output=output)
        self.stage.over.wait(self.pace * (3 if is_summary else 0.6))
        stop = "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
        return self.client.reply(usage) | {"content": content, "stop_reason": stop}

    def _summary(self) -> str:
        return "\n".join(["Done so far, on the web shop Fernery:", *(f"- {words}" for words in self._done)])
