"""The opening lines of a note: what changed, what had side effects, how the checks went, and what was read."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from aperture_ctx.engine import calls, ids
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.calls import Call, Effect, Outcome
from aperture_ctx.engine.calls.call import UNPRINTABLE
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.planning.insight import same_file
from aperture_ctx.engine.words import Kind

HEADINGS = ("Added", "Changed", "Effects", "Checks", "Failing", "Running", "Agents", "You said", "Read", "Also")
URGENCY = ("Running", "Failing", "Added", "Changed", "Effects", "Checks", "Agents", "Read", "You said", "Also")
WIDTH = 160
SHOWN_IDS = 3
LEAST_REMARK = 200  # characters; shorter narration only announces the next call
ANSWER_WIDTH = 600
SHORT_OUTPUT = 6  # lines; the last line of a longer output may be about anything
LEAST_REPORT = 1500  # characters; a shorter result only says that the subagent has started
ERROR = re.compile(r"error|fail|fatal|panic|exception|denied|not found|undefined|cannot|no such", re.IGNORECASE)
COMMIT = re.compile(r"\[.{1,200} [\da-f]{7,40}\] ")
SENTENCE_END = re.compile(r"(?<=[^\d][.!?])\s")


@dataclass(slots=True)
class Step:
    result: Block
    call: Call
    outcome: Outcome

    @property
    def id(self) -> str:
        return ids.name(self.result.number)

    @property
    def what(self) -> str:
        return short_command(self.call) or self.call.label


def short_command(call: Call | None) -> str:
    """In full, so that it can be run again."""
    return call.command if call and len(call.command) <= WIDTH and call.command.isprintable() else ""


def clipped(text: str, width: int = WIDTH) -> str:
    line = UNPRINTABLE.sub(" ", text[: 4 * width]).strip()
    return line if len(line) <= width else f"{line[: width - 1]}…"


def _last_ids(numbers: list[int]) -> str:
    return ("… " if numbers[SHOWN_IDS:] else "") + " ".join(map(ids.name, numbers[-SHOWN_IDS:]))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


class Recap:
    """Of one fold. Each heading's lines are oldest first."""

    def __init__(self, conversation: Conversation, blocks: list[Block], unquoted: Collection[int]) -> None:
        self.conversation, self.insight, self.unquoted = conversation, conversation.insight, unquoted
        digests = self.insight.digests
        results = ((block, conversation.call(block)) for block in blocks if block.call)
        self.steps = [Step(block, call, digests[block.number].outcome) for block, call in results if call]
        self.lines: dict[str, list[str]] = {heading: [] for heading in HEADINGS}
        for heading, line in (*self._files(), *self._commands(), *self._remarks(blocks), *self._rest()):
            self.lines[heading].append(line)

    def text(self, room: int) -> str:
        """Of about `room` characters. The headings take turns, the most urgent first, from their newest lines."""
        shown: Counter[str] = Counter()
        for turn in range(max(map(len, self.lines.values()))):
            for heading in URGENCY:
                if turn == shown[heading] < len(lines := self.lines[heading]) and len(lines[-1 - turn]) < room:
                    room -= len(lines[-1 - turn]) + 4
                    shown[heading] += 1
        rows = []
        for heading in (heading for heading in HEADINGS if shown[heading]):
            lines = self.lines[heading]
            left_out = [f"({len(lines) - shown[heading]} earlier not listed)"] if lines[shown[heading] :] else []
            first, *others = *lines[-shown[heading] :], *left_out
            rows += [f"\n{heading:8} {first}", *(f"\n{'':8} {line}" for line in others)]
        return "".join(rows)

    def _files(self) -> Iterator[tuple[str, str]]:
        edits: dict[str, list[int]] = {}
        reads: dict[str, list[int]] = {}
        added = set()
        for step in self.steps:
            if step.outcome.failed and (not step.call.command or step.call.effect is Effect.CHANGE):
                continue
            for path in step.call.changes:
                if path in step.call.creates and path not in edits and path not in reads:
                    added.add(path)
                edits[path] = [*edits.pop(path, ()), step.result.call]
            for path in step.call.reads:
                reads[path] = [*reads.pop(path, ()), step.result.number]
        for path, numbers in edits.items():
            read = [n for other in list(reads) if same_file(path, other) for n in reads.pop(other)]
            stale = [number for number in read if number < numbers[-1]]
            remark = f"; out of date: {_last_ids(stale)}" if stale else ""
            heading = "Added" if path in added else "Changed"
            yield heading, f"{clipped(path, 2 * WIDTH)}: {counted(len(numbers), 'edit')} ({_last_ids(numbers)}){remark}"
        for path, numbers in reads.items():
            changed = "; changed since" if "changed" in self.insight.stale(numbers[-1]) else ""
            yield "Read", f"{clipped(path, 2 * WIDTH)} ({_last_ids(numbers)}{changed})"

    def _commands(self) -> Iterator[tuple[str, str]]:
        runs: dict[str, list[Step]] = {}
        for step in self.steps:
            if step.call.effect in (Effect.CHECK, Effect.ACT, Effect.AGENT) or step.outcome.running:
                runs[step.what] = [*runs.pop(step.what, ()), step]
        handles = {call: handle for handle, call in reversed(self.insight.trail.running.items())}
        for *earlier, step in runs.values():
            line = f"{step.id} {step.what}"
            if handle := handles.get(step.result.call):
                yield "Running", f"{line}  (id {handle}): no exit seen"
            elif step.call.effect is Effect.AGENT:
                yield "Agents", line + ("  failed" if step.outcome.failed else self._report(step))
            elif step.call.effect is Effect.CHECK:
                yield self._check(line, step, earlier)
            elif step.call.effect is Effect.ACT:
                times = f" ({len(earlier) + 1} times)" if earlier else ""
                yield "Effects", f"{line}  {self._ending(step)}{times}{self._output(step)}"

    def _outcome(self, step: Step) -> Outcome:
        return self.insight.trail.endings.get(step.result.call, step.outcome)

    def _ending(self, step: Step) -> str:
        outcome = self._outcome(step)
        if outcome.failed:
            return f"exit {outcome.exit_code}" if outcome.exit_code else "failed"
        return "went on in the background" if outcome.running else "ok"

    def _check(self, line: str, step: Step, earlier: list[Step]) -> tuple[str, str]:
        ending, superseded = self._ending(step), self.insight.stale(step.result.number)
        if superseded:
            return "Checks", f"{line}  {superseded}"
        edits = "files changed since" if self.insight.trail.last_change > step.result.number else "no edits since"
        if self._outcome(step).failed and step.result.number > self.insight.trail.last_pass:
            return "Failing", f"{line}  {ending}, not run again, {edits}{self._output(step)}"
        failures = [other.result.number for other in earlier if other.outcome.failed]
        return "Checks", f"{line}  {ending}, {edits}" + (f" (failed before: {_last_ids(failures)})" if failures else "")

    def _output(self, step: Step) -> str:
        """The line that says most: a failure's first error, a commit's first line, else the last."""
        if step.result.number in self.unquoted or step.outcome.running:
            return ""
        text = calls.body(self.conversation.history.part(step.result.number).text).strip()
        lines = [line for line in text[-2000:].splitlines() if not line.startswith("Shell cwd was reset")]
        if not lines:
            return ""
        if step.outcome.failed:
            line = next(filter(ERROR.search, (*text[:2000].splitlines(), *lines)), lines[-1])
        else:
            line = next(filter(COMMIT.match, lines), lines[-1] if len(lines) <= SHORT_OUTPUT else "")
        return f" | {clipped(line, WIDTH * 2 // 3)}" if line.strip() else ""

    def _report(self, step: Step) -> str:
        """How a subagent's report begins. Getting it again would take the subagent's whole run."""
        text = self.conversation.history.part(step.result.number).text
        worth_it = len(text) >= LEAST_REPORT and step.result.number not in self.unquoted
        return f" | {clipped(calls.body(text), 2 * WIDTH)}" if worth_it else ""

    def _remarks(self, blocks: list[Block]) -> Iterator[tuple[str, str]]:
        for block in blocks:
            if block.kind is Kind.REPLY and block.sent_length >= LEAST_REMARK:
                width = ANSWER_WIDTH if self.conversation.layout.unit_of[block.number].is_reply else LEAST_REMARK
                opening = clipped(self.conversation.history.part(block.number).text, width)
                ends = [end.start() for end in SENTENCE_END.finditer(opening)]
                whole_sentences = opening[: ends[-1]] if ends and opening.endswith("…") else opening
                yield "You said", f'{ids.name(block.number)} "{whole_sentences}"'

    def _rest(self) -> Iterator[tuple[str, str]]:
        if looks := [step.call.label for step in self.steps if step.call.effect is Effect.LOOK]:
            kinds = Counter(" ".join(label.split()[: 2 if label.startswith("git ") else 1]) for label in looks)
            yield "Also", f"{counted(len(looks), 'look-up')} ({', '.join(kind for kind, _ in kinds.most_common(4))})"
