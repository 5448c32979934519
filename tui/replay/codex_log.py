"""Codex's session log: the items of its history in order, among events that give their usage."""

from dataclasses import dataclass, field

from aperture_ctx.addon.clients import NAMED
from aperture_ctx.engine.dialects import DIALECTS
from aperture_ctx.engine.dialects.wire import Json, dig, encode
from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.engine.words import Kind, Role
from aperture_ctx.tui.replay.session import Session, Step, is_readable, time_of
from aperture_ctx.tui.simulation.clients import Codex

KEYS = ("type", "timestamp", "payload")
DIALECT = DIALECTS["responses"]
NEVER_SENT = ("ghost_snapshot", "other")
NO_WORDS = encode({"type": "message", "role": "user", "content": "Continue."})


def wrote(record: Json) -> bool:
    return record.get("type") in ("session_meta", "response_item") and isinstance(record.get("payload"), dict)


def read(records: list[Json]) -> Session:
    reader = _Reader()
    for record in _without_rollbacks(records):
        reader.take(record)
    folder = next(filter(None, (dig(str, record, "payload", "cwd") for record in records)), "")
    return Session(Codex(system=f"<cwd>{folder}</cwd>"), "Codex", reader.steps, reader.unreadable)


def _without_rollbacks(records: list[Json]) -> list[Json]:
    kept: list[Json] = []
    turns: list[int] = []
    for record in records:
        if dig(str, record, "payload", "type") == "thread_rolled_back":
            for _ in range(min(dig(int, record, "payload", "num_turns"), len(turns))):
                kept[turns.pop() :] = []
        elif record.get("type") == "response_item" and _is_users_request(dig(dict, record, "payload")):
            turns.append(len(kept))
        kept.append(record)
    return kept


def _is_users_request(item: Json) -> bool:
    if item.get("role") != "user" or not is_readable(DIALECT, raw := encode(item)):
        return False
    return any(NAMED["codex"].kind(part, Role.USER) is Kind.USER for part in DIALECT.parse(raw).parts)


@dataclass
class _Reader:
    steps: list[Step] = field(default_factory=list)
    unreadable: int = 0
    now: float = 0.0
    model: str = ""
    added: list[bytes] = field(default_factory=list)
    restart: list[bytes] | None = None
    replying: bool = False  # the last step may get more items
    unbilled: Step | None = None  # some versions log a reply's usage after its items...
    early_usage: Usage | None = None  # ...and some before
    last_total: Json = field(default_factory=dict)

    def take(self, record: Json) -> None:
        payload = dig(dict, record, "payload")
        match record.get("type"):
            case "turn_context":
                self.model = dig(str, payload, "model") or self.model
                self.unbilled = self.early_usage = None
            case "response_item" if payload.get("type") not in NEVER_SENT:
                for item in self._readable([payload]):
                    self._take_item(item, time_of(record, self.now))
            case "event_msg" if payload.get("type") == "token_count":
                self._take_count(dig(dict, payload, "info"))
            case "compacted":
                self._take_compaction(payload)

    def _take_item(self, item: bytes, at: float) -> None:
        if DIALECT.parse(item).role is not Role.ASSISTANT:
            self.now, self.replying = at, False
            self.added.append(item)
            if self.restart is not None:
                self.restart.append(item)
            return
        if not self.replying:
            self.now = self.now or at
            first = not self.steps
            added = (first and self.restart) or self.added or [NO_WORDS]
            step = Step(self.now, self.model, added, usage=self.early_usage, restart=None if first else self.restart)
            self.steps.append(step)
            self.unbilled = None if step.usage else step
            self.added, self.restart, self.early_usage, self.replying = [], None, None, True
        self.steps[-1].reply.append(item)

    def _take_count(self, info: Json) -> None:
        """The same count is logged again whenever the rate limits change."""
        last, total = dig(dict, info, "last_token_usage"), dig(dict, info, "total_token_usage")
        if dig(int, last, "input_tokens") <= 0 or (total and total == self.last_total):
            return
        self.last_total = total
        usage = Usage(
            input=dig(int, last, "input_tokens"),
            cached=dig(int, last, "cached_input_tokens"),
            written=dig(int, last, "cache_write_input_tokens"),
            output=dig(int, last, "output_tokens"),
        )
        if self.unbilled:
            self.unbilled.usage = usage
        else:
            self.early_usage = usage
        self.unbilled, self.replying = None, False

    def _take_compaction(self, payload: Json) -> None:
        summary = dig(str, payload, "message")
        if self.steps and not self.added and _ends_with_reply(summary, self.steps[-1]):
            self.added = self.steps.pop().added  # that was the request for the summary
        whole = dig(list, payload, "replacement_history") or [{"type": "message", "role": "user", "content": summary}]
        self.restart = self._readable(whole) or [NO_WORDS]
        self.unbilled, self.early_usage, self.replying = None, None, False

    def _readable(self, items: list[Json]) -> list[bytes]:
        readable = [raw for raw in map(encode, items) if is_readable(DIALECT, raw)]
        self.unreadable += len(items) - len(readable)
        return readable


def _ends_with_reply(summary: str, step: Step) -> bool:
    last = DIALECT.parse(step.reply[-1]).parts[-1]
    return last.kind is Kind.REPLY and bool(last.text) and summary.endswith(last.text)
