"""Claude Code's session log: a tree of records, with one record for each block of a reply."""

from dataclasses import dataclass, field

from aperture_ctx.engine.dialects import DIALECTS
from aperture_ctx.engine.dialects.common import as_blocks
from aperture_ctx.engine.dialects.wire import Json, dig, encode
from aperture_ctx.tui.replay.session import Session, Step, is_readable, time_of
from aperture_ctx.tui.simulation.clients import ClaudeCode

KEYS = (
    *("type", "subtype", "uuid", "parentUuid", "logicalParentUuid", "isSidechain", "timestamp", "cwd"),
    *("message", "isCompactSummary", "isApiErrorMessage", "attachment", "rendered"),
)
DIALECT = DIALECTS["anthropic"]
SMALL_WINDOW = 200_000
NO_RESULT = "[The log holds no result for this call.]"
NO_WORDS = {"type": "text", "text": "Continue."}


def wrote(record: Json) -> bool:
    return record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)


def read(records: list[Json]) -> Session:
    reader = _Reader()
    thread = _last_thread(records)
    for record in thread:
        reader.take(record)
    reader.close_reply()
    folder = next(filter(None, (dig(str, record, "cwd") for record in thread)), "")
    writes = [dig(dict, record, "message", "usage", "cache_creation") for record in thread]
    long, short = (sum(dig(int, each, f"ephemeral_{ttl}_input_tokens") for each in writes) for ttl in ("1h", "5m"))
    client = ClaudeCode(
        system=f"Working directory: {folder}",
        cache_ttl="1h" if long > short else "5m",
        large_window=any(step.usage and step.usage.input > SMALL_WINDOW for step in reader.steps),
    )
    return Session(client, "Claude Code", reader.steps, reader.unreadable)


def _last_thread(records: list[Json]) -> list[Json]:
    """The records that lead to the last message, in the file's order. A broken link is bridged by that order."""
    unique: dict[str, Json] = {}
    for number, record in enumerate(records):
        if wrote(record) or "uuid" in record:
            unique.setdefault(dig(str, record, "uuid") or str(number), record)
    main = {uuid: record for uuid, record in unique.items() if not record.get("isSidechain")}
    chosen = main if any(map(wrote, main.values())) else unique  # a subagent's own file is all sidechain
    nodes, place = list(chosen.values()), {uuid: at for at, uuid in enumerate(chosen)}

    on_thread, at = set(), max((at for at, node in enumerate(nodes) if wrote(node)), default=-1)
    while at >= 0:
        on_thread.add(at)
        parent = dig(str, nodes[at], "parentUuid") or dig(str, nodes[at], "logicalParentUuid")
        at = min(place.get(parent, at), at - 1)
    # Parallel calls and their results branch off one another.
    replies = {dig(str, nodes[at], "message", "id") for at in on_thread} - {""}
    return [
        node
        for at, node in enumerate(nodes)
        if at in on_thread or dig(str, node, "message", "id") in replies or _holds_only_results(node)
    ]


def _holds_only_results(record: Json) -> bool:
    blocks = dig(list, record, "message", "content")
    return bool(blocks) and all(dig(str, block, "type") == "tool_result" for block in blocks)


@dataclass
class _Reader:
    steps: list[Step] = field(default_factory=list)
    unreadable: int = 0
    now: float = 0.0
    reply_id: str = ""
    reply: list[Json] = field(default_factory=list)
    results: dict[str, Json] = field(default_factory=dict)  # by call
    texts: list[Json] = field(default_factory=list)
    restart: list[Json] | None = None  # what has come since a compaction

    def take(self, record: Json) -> None:
        if record.get("subtype") == "compact_boundary" or record.get("isCompactSummary"):
            self.restart = self.restart or []
        if wrote(record) and record["type"] == "assistant":
            self._take_reply(record)
        elif wrote(record) or record.get("type") == "attachment":
            self._take_input(record)

    def _take_input(self, record: Json) -> None:
        self.now = time_of(record, self.now)
        blocks = self._blocks("user", record["message"].get("content") if wrote(record) else _attached(record))
        self.results |= {block["tool_use_id"]: block for block in blocks if block["type"] == "tool_result"}
        texts = [block for block in blocks if block["type"] != "tool_result"]
        if self.restart is not None:
            self.restart += texts
        # The summary, and what the client attaches again, are there only because it compacted.
        if not self.steps or self.restart is None or (wrote(record) and not record.get("isCompactSummary")):
            self.texts += texts

    def _take_reply(self, record: Json) -> None:
        message = record["message"]
        model, reply_id = dig(str, message, "model"), dig(str, message, "id")
        if record.get("isApiErrorMessage") or model == "<synthetic>":
            return
        if not (blocks := self._blocks("assistant", message.get("content"))):
            return
        is_same = reply_id == self.reply_id if reply_id else not (self.results or self.texts)
        if not (self.steps and is_same):
            self.now = self.now or time_of(record, 0)
            self._begin_step(model)
        self.reply_id = reply_id
        self.reply += [block for block in blocks if block not in self.reply]
        usage = DIALECT.read_reply([message]).usage
        step = self.steps[-1]
        if usage and usage.input > 0 and (not step.usage or usage.output >= step.usage.output):
            step.usage = usage

    def _begin_step(self, model: str) -> None:
        calls = [block["id"] for block in self.reply if block["type"] == "tool_use"]
        missing = {"type": "tool_result", "content": NO_RESULT}
        results = [self.results.get(call) or {**missing, "tool_use_id": call} for call in calls]
        self.close_reply()
        restart = [_message("user", self.restart or [NO_WORDS])] if self.steps and self.restart is not None else None
        self.steps.append(
            Step(self.now, model, [_message("user", results + self.texts or [NO_WORDS])], restart=restart)
        )
        self.results, self.texts, self.restart = {}, [], None

    def close_reply(self) -> None:
        if self.steps:
            self.steps[-1].reply, self.reply = [_message("assistant", self.reply)], []

    def _blocks(self, role: str, content: object) -> list[Json]:
        if not is_readable(DIALECT, _message(role, content)):
            self.unreadable += 1
            return []
        return [block for block in as_blocks(content, "text") if block["type"] != "text" or block["text"]]


def _message(role: str, content: object) -> bytes:
    return encode({"role": role, "content": content})


def _attached(record: Json) -> object:
    """What the model read of an attachment. Older logs do not say, except for what the user typed during a round."""
    if texts := [dig(str, each, "content") for each in dig(list, record, "rendered")]:
        return [{"type": "text", "text": text} for text in texts]
    return record["attachment"].get("prompt") if dig(str, record, "attachment", "type") == "queued_command" else None
