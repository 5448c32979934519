"""What later turns say about each block: how recently it was used, and whether it is out of date.

All of it follows from the latest view alone, so it is the same whenever it is worked out. Nothing is stored.
"""

import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from aperture_ctx.engine import calls, ids
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.calls import Call, Effect, Outcome
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.history import History, common_start
from aperture_ctx.engine.parts import Part
from aperture_ctx.engine.planning.names import definitions_in, files_in, names_in
from aperture_ctx.engine.render import View
from aperture_ctx.engine.words import Kind

if TYPE_CHECKING:
    from aperture_ctx.engine.planning.ranking import Ranking

type Describe = Callable[[Block], Call | None]

SLICE = 48 * 1024  # characters; a few milliseconds' worth
BLOCK_EFFORT = 400  # what any block costs, in characters
LONGEST_STUDIED = 256 * 1024
WARM_FOR = (40, 15, 3)  # replies since its last use, for a heat of 1, 2 and 3
RECALLED_HEAT = 2
SPEAKING = (Kind.USER, Kind.REPLY, Kind.CALL)
UNSTUDIED = (Kind.THINKING, Kind.SYSTEM, Kind.TOOLS)
LONGEST_POLL = 500  # characters
HANDLE = re.compile(r"""(?:(?:session |cell |with |\()ID:?|"session_id":) ?"?([\w-]{1,40})""")
STILL_RUNNING = re.compile(r"\b(?:running|timeout|not_ready)\b")
ENDED_WELL = Outcome()


class Digest(Struct, frozen=True, gc=False):
    """What a block holds, whatever comes before or after it."""

    length: int
    names: tuple[str, ...]
    defines: tuple[str, ...] = ()
    outcome: Outcome = ENDED_WELL


def same_file(one: str, other: str) -> bool:
    """A call that does not say its folder has relative paths."""
    return one == other or one.endswith(f"/{other}") or other.endswith(f"/{one}")


def _studied(history: History, index: int) -> list[tuple[Block, int]]:
    """From this message on, with the length of each."""
    start = history.starts[index]
    pairs = zip(history.blocks[start:], history.parts[start:], strict=True)
    return [(block, len(part.text)) for block, part in pairs if block.kind not in UNSTUDIED]


class Trail:
    """What the blocks so far add up to. A call speaks for its results."""

    def __init__(self) -> None:
        self.replies = 0
        self.used_at: dict[int, int] = {}  # in replies
        self.source: dict[str, int] = {}  # the call that last showed a name or a file
        self.recalled: set[int] = set()
        self.recalls: set[int] = set()  # the calls that asked for them
        self.failures: set[int] = set()
        self.last_change = 0  # the latest result of an edit
        self.last_pass = 0  # and of a check that went well
        self.endings: dict[int, Outcome] = {}  # of processes that went on in the background
        self.stale: dict[int, str] = {}
        self.running: dict[str, int] = {}  # the call that started each process, by its handle
        self._replying = False
        self._reads: dict[str, list[tuple[str, str, int]]] = {}  # by file name: path, label, call
        self._runs: dict[str, tuple[int, bool]] = {}  # by command: call, and whether it failed
        self._failures: dict[str, list[int]] = {}
        self._reminders: dict[str, int] = {}

    def add(self, block: Block, part: Part, digest: Digest, call: Call | None) -> None:
        replying = block.kind in (Kind.REPLY, Kind.CALL)
        self.replies += replying and not self._replying
        self._replying = replying
        number = block.call or block.number
        self.used_at[number] = self.replies
        if block.kind in SPEAKING:
            used = filter(None, map(self.source.get, digest.names))
            self.used_at.update(dict.fromkeys(used, self.replies))
        if block.kind is Kind.REMINDER:
            self._remind(number, part.text)
        elif call and block.kind is Kind.CALL and call.context_tool == "context_recall":
            self._recall(part, number)

    def _remind(self, number: int, text: str) -> None:
        if earlier := self._reminders.get(text):
            self.stale[earlier] = f"repeated in {ids.name(number)}"
        self._reminders[text] = number
        self._end(self._processes_in(text[:LONGEST_POLL]))

    def _recall(self, part: Part, last: int) -> None:
        asked = (part.arguments or {}).get("ids")
        self.recalls.add(last)
        with suppress(ApertureError):
            for span in ids.parse_spans(map(str, asked if isinstance(asked, list) else [asked]), last):
                self.recalled.update(span)

    def _processes_in(self, text: str) -> set[int]:
        words = re.findall(r"[\w-]+", text) if self.running else ()
        return {self.running[word] for word in words if word in self.running}

    def _end(self, processes: set[int]) -> None:
        if processes:
            self.running = {handle: call for handle, call in self.running.items() if call not in processes}

    def finish(self, block: Block, asked: Part, result: Part, digest: Digest, call: Call) -> None:
        """A call's result has come."""
        number, outcome, here = block.call, digest.outcome, ids.name(block.number)
        self.source.update(dict.fromkeys(digest.names, number))
        self._watch(number, asked, result, outcome, call)
        if call.command and not call.reads and not outcome.running:
            self._run(number, call, outcome.failed, here)
        if outcome.failed:
            self.failures.add(number)
        elif call.effect is Effect.CHECK and not outcome.running:
            self.last_pass = block.number
        if outcome.failed and (not call.command or call.effect is Effect.CHANGE):
            return
        for path in call.changes:
            self.last_change = block.number
            self._supersede(path, f"{posixpath.basename(path)} was changed in {here}")
        if call.effect is Effect.READ and len(result.text) > BLOCK_EFFORT:  # a shorter one may only say "unchanged"
            for path in call.reads:
                self._supersede(path, f"read again in {here}", "" if call.whole else call.label)
        for path in call.reads:
            self._reads.setdefault(posixpath.basename(path), []).append((path, call.label, number))

    def _watch(self, number: int, asked: Part, result: Part, outcome: Outcome, call: Call) -> None:
        """Waiting for a process may give it a second handle."""
        polls = not (call.command or call.reads or call.changes) and len(asked.text) <= LONGEST_POLL
        polled = self._processes_in(asked.text) if polls else set()
        if outcome.running:
            if handle := HANDLE.search(result.text):
                self.running.setdefault(handle[1], min(polled, default=number))
        elif not STILL_RUNNING.search(result.text[:100]):
            self._end(polled)
            self.endings.update(dict.fromkeys(polled if outcome.exit_code is not None else (), outcome))

    def _run(self, number: int, call: Call, failed: bool, here: str) -> None:
        if call.effect not in (Effect.LOOK, Effect.CHECK) and not (failed or call.command in self._failures):
            return  # doing a thing twice does not undo the first time
        if earlier := self._runs.get(call.command):
            self.stale[earlier[0]] = f"run again in {here}"
        self._runs[call.command] = number, failed
        if failed:
            self._failures.setdefault(call.command, []).append(number)
        else:
            self.stale.update(dict.fromkeys(self._failures.pop(call.command, ()), f"failed, then passed in {here}"))

    def _supersede(self, path: str, why: str, only_label: str = "") -> None:
        if reads := self._reads.get(name := posixpath.basename(path)):
            outdated = [read for read in reads if same_file(read[0], path) and only_label in ("", read[1])]
            for _, _, number in outdated:
                self.stale.setdefault(number, why)
            self._reads[name] = [read for read in reads if read not in outdated]


class Insight:
    """Ask `Conversation.insight`, which brings it up to date."""

    def __init__(self) -> None:
        self.digests: dict[int, Digest] = {}
        self.trail = Trail()
        self.rankings: list[Ranking] = []  # see ranking.py
        self._words: dict[str, str] = {}  # so that each name is in memory once
        self._view: View | None = None
        self._waiting: list[Block] = []  # last first
        self._recalled: set[int] = set()

    def heat(self, number: int) -> int:
        """From 0, cold, to 3, just used."""
        number = self._speaker(number)
        idle = self.idle(number)
        return max(sum(idle < replies for replies in WARM_FOR), RECALLED_HEAT * (number in self._recalled))

    def heats(self) -> dict[int, int]:
        """Of all that is not cold. A call speaks for its results."""
        since = self.trail.replies - WARM_FOR[0]
        warm = [number for number, used_at in self.trail.used_at.items() if used_at > since]
        return {number: self.heat(number) for number in (*warm, *self._recalled)}

    def idle(self, number: int) -> int:
        """How many replies have come since anything that a block holds was last used."""
        used_at = self.trail.used_at.get(self._speaker(number))
        return WARM_FOR[0] if used_at is None else self.trail.replies - used_at

    def stale(self, number: int) -> str:
        """Why a block is out of date, or "" if it is not."""
        return self.trail.stale.get(self._speaker(number), "")

    def failed(self, number: int) -> bool:
        return self._speaker(number) in self.trail.failures

    def _speaker(self, number: int) -> int:
        history = self._view.history if self._view else None
        position = history.place.get(number) if history else None
        return (history.blocks[position].call or number) if history and position is not None else number

    def study(self, view: View, describe: Describe) -> bool:
        """Do a slice of what is new in this view. Returns whether more remains."""
        if view is not self._view:
            self._turn_to(view)
        history, effort = view.history, 0
        while self._waiting and effort < SLICE:
            block = self._waiting[-1]
            part, call, digest = history.part(block.number), describe(block), self.digests.get(block.number)
            if not digest or digest.length != len(part.text):
                digest = self.digests[block.number] = self._digest(block, part, call)
                effort += digest.length
            self.trail.add(block, part, digest, call)
            if call and block.call:
                self.trail.finish(block, history.part(block.call), part, digest, call)
            self._waiting.pop()
            effort += BLOCK_EFFORT
        if effort and not self._waiting:
            self._gather_recalled(view)
        return bool(self._waiting)

    def _turn_to(self, view: View) -> None:
        """After a rewind, or a rewrite by the client, the trail starts again. The digests still hold."""
        old, new = self._view.history if self._view else History(view.history.dialect), view.history
        same = common_start(old.messages, new.messages)
        same = same if old.blocks[: old.starts[same]] == new.blocks[: new.starts[same]] else 0
        before, added = _studied(old, same), _studied(new, same)
        if added[: len(before)] == before:
            del added[: len(before)]
        else:
            self.trail, self._waiting, added = Trail(), [], _studied(new, 0)
            self.digests = {number: digest for number, digest in self.digests.items() if number in new.place}
        self._view = view
        self._waiting[:0] = [block for block, _ in reversed(added)]
        self._gather_recalled(view)

    def _gather_recalled(self, view: View) -> None:
        copied = (number for note in view.arrangement.shape.notes for number in note.about)
        self._recalled = set(map(self._speaker, (*self.trail.recalled, *self.trail.recalls, *copied)))

    def _digest(self, block: Block, part: Part, call: Call | None) -> Digest:
        text = part.text[:LONGEST_STUDIED]
        text = calls.body(text) if block.call else text
        names = [name for name in names_in(text) if name not in (part.arguments or ())]
        defined = definitions_in(text) if call and names else ()
        defines = tuple(self._words.setdefault(name, name) for name in names if name in defined)
        if call:
            names += map(posixpath.basename, (*call.reads, *call.changes))
        elif block.kind is Kind.USER:
            names += files_in(text)
        outcome = calls.outcome(call, part) if call and block.call else ENDED_WELL
        return Digest(len(part.text), tuple(map(self._words.setdefault, names, names)), defines, outcome)
