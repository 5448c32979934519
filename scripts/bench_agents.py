"""Seeded coding agents for the benchmarks: they think, read, edit and run tests, and the user speaks now and then."""

import base64
import random
from itertools import accumulate

from bench_rig import Request

from aperture_ctx.addon.bodies import COMPRESSORS
from aperture_ctx.engine.dialects.wire import Json, encode
from aperture_ctx.tui.simulation import clients

WORDS = (  # noqa: SIM905
    "user order cache token route block query index value state field error parse render store load check update "
    "config client server stream buffer result handler session account item list path name count limit retry"
).split()
NAMES = [f"{one}_{other}" for one in WORDS for other in WORDS]
random.Random(0).shuffle(NAMES)
ZIPF = list(accumulate(1 / rank for rank in range(1, len(NAMES) + 1)))
ROUNDS_IN_A_TURN = 25


class Agent:
    """Claude Code. `lines` is the mean length of a tool's result."""

    model = "claude-opus-5-6"

    def __init__(self, seed: int = 0, lines: int = 70) -> None:
        self.random, self.lines = random.Random(seed), lines
        self.client = self._client(self.prose(3000))
        self.history = [encode(self._words(f"Task {seed}. {self.prose(60)}"))]
        self.size = self.rounds = 0

    def _client(self, system: str) -> clients.SimulatedClient:
        tools = [{"name": name, "description": self.prose(350), "input_schema": {}} for name in NAMES[:20]]
        return clients.ClaudeCode(system=system, own_tools=tools)

    def prose(self, words: int) -> str:
        return " ".join(self.random.choices(WORDS, k=words))

    def code(self) -> str:
        count = 1 + int(self.random.expovariate(1 / self.lines))
        names = (self.random.choices(NAMES, cum_weights=ZIPF, k=4) for _ in range(count))
        return "\n".join(f"    {a} = {b}({c}, {d}={self.random.randrange(100)})" for a, b, c, d in names)

    def say(self, text: str) -> None:
        self._add(self._words(self.prose(80), "assistant"), self._words(text))

    def step(self) -> None:
        self.rounds += 1
        if self.rounds % ROUNDS_IN_A_TURN == 0:
            self.say(self.prose(30))
        else:
            call_id = f"toolu_{self.random.randbytes(12).hex()}"
            path = f"/project/{self.random.choice(NAMES[:80])}.py"
            self._add(*self._round(call_id, path, base64.b64encode(self.random.randbytes(self.lines * 8)).decode()))

    def grow(self, megabytes: float = 0, messages: int = 0) -> "Agent":
        while self.size < megabytes * 1e6 or len(self.history) < messages:
            self.step()
        return self

    def request(self) -> Request:
        """The provider is told whether to answer with words or with a call, to suit what comes next."""
        ending = {"x-ends-turn": "yes"} if (self.rounds + 1) % ROUNDS_IN_A_TURN == 0 else {}
        return Request(self.client.path, self._headers() | ending, self._body())

    def _headers(self) -> dict[str, str]:
        return self.client.headers()

    def _body(self) -> bytes:
        return self.client.body(self.model, self.history)

    def _add(self, *messages: Json) -> None:
        self.history += (raws := [encode(message) for message in messages])
        self.size += sum(map(len, raws))

    def _words(self, text: str, role: str = "user") -> Json:
        return {"role": role, "content": [{"type": "text", "text": text}]}

    def _round(self, call_id: str, path: str, signature: str) -> list[Json]:
        [tool] = self.random.choices(("Read", "Bash", "Write"), (3, 2, 1))
        arguments, output = {"command": f"pytest {path}"} if tool == "Bash" else {"file_path": path}, self.code()
        if tool == "Write":
            arguments["content"], output = output, f"Wrote {path}."
        thinking = {"type": "thinking", "thinking": "", "signature": signature}
        call = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
        return [
            {"role": "assistant", "content": [thinking, call]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": output}]},
        ]


class Sessionless(Agent):
    """A program on a provider's SDK, known only by its history."""

    def _headers(self) -> dict[str, str]:
        return {}


class Codex(Agent):
    """As on a ChatGPT login, where it compresses each body."""

    model = "gpt-5.5"

    def _client(self, system: str) -> clients.SimulatedClient:
        return clients.Codex(system=system)

    def _headers(self) -> dict[str, str]:
        return super()._headers() | {"content-encoding": "zstd"}

    def _body(self) -> bytes:
        return COMPRESSORS["zstd"](super()._body())

    def _words(self, text: str, role: str = "user") -> Json:
        kind = "input_text" if role == "user" else "output_text"
        return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}

    def _round(self, call_id: str, path: str, signature: str) -> list[Json]:
        arguments = encode({"cmd": f"{self.random.choice(('cat', 'pytest'))} {path}"}).decode()
        return [
            {"type": "reasoning", "summary": [], "encrypted_content": signature},
            {"type": "function_call", "call_id": call_id, "name": "exec_command", "arguments": arguments},
            {"type": "function_call_output", "call_id": call_id, "output": self.code()},
        ]
