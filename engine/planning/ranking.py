"""The passages and names of a history, those most likely to be needed again for their length first.

A model goes back to what it wrote, to the files that it is changing, and to names that it has used; the more
recent, the more likely. A ranking depends on its blocks alone, so it can be made between requests, in slices.
"""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, filterfalse
from operator import attrgetter

from msgspec import Struct

from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.calls import Call, Effect
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.parts import Part
from aperture_ctx.engine.planning.insight import SLICE, Digest
from aperture_ctx.engine.planning.material import Material, material_of
from aperture_ctx.engine.planning.names import definitions_in, files_in, names_in
from aperture_ctx.engine.words import Kind

# What a line is worth when it is new, by where it stands; and a name, by whether the model has used it.
WRITTEN, TYPED, READ_FOR_CHANGE, PRINTED = 8, 4, 2, 0.7
NAME_SEEN, NAME_USED = 0.25, 0.75
DEFINITION, REPLACED = 3, 0.2  # times what another line is worth
HALF_WORTH = 100_000  # characters later
FAR_BACK = 80_000  # characters
LEAST_HABIT, USUAL_HABIT, TRUSTED_CALLS = 0.01, 0.15, 30  # the share of calls that reach far back
LEAST_DENSITY = 0.002  # worth for a character; below this, fetching it again is the cheaper way

REACH = 2_000_000  # characters; older blocks are only listed
SHORTEST_LINE, LONGEST_LINE = 25, 300  # a shorter one can be guessed, and a longer one is data
PASSAGE_LINES = 12
SHORT_RESULT = 400  # characters
MOST_NAMES, NAME_SPACING = 20, 200  # of one block; and one more for so many characters of it
OVERHEAD = 8  # characters, for an excerpt's share of the headings
STEP_EFFORT = 200  # what any step costs, in characters
KEPT_QUOTATIONS = 4096
QUOTABLE = (Kind.CALL, Kind.RESULT, Kind.REPLY, Kind.REMINDER)
SERIAL = re.compile(r"\.|(?:\D*\d){4}")  # a file, a hash or an id


class Excerpt(Struct, gc=False):
    density: float
    block: int
    text: str
    line: int = -1  # with none, the text is a name
    place: str = ""
    names: tuple[str, ...] = ()


@dataclass(slots=True)
class Source:
    block: Block
    part: Part
    call: Call | None
    digest: Digest
    age: int  # in characters
    failed: bool


class Ranking:
    def __init__(self, key: list[tuple[Block, int]], sources: list[Source]) -> None:
        """`sources` are newest first."""
        self.key = key
        self.excerpts: list[Excerpt] = []
        self._steps = _Ranker(self.excerpts).rank(sources)

    def work(self) -> bool:
        """One slice. Returns whether more remains."""
        efforts = accumulate(characters + STEP_EFFORT for characters in self._steps)
        return any(effort > SLICE for effort in efforts)


def _key(conversation: Conversation, end: int) -> list[tuple[Block, int]]:
    pairs = zip(conversation.history.blocks[:end], conversation.history.parts, strict=False)
    return [(block, len(part.text)) for block, part in pairs if block.kind in QUOTABLE]


def _sources(conversation: Conversation, blocks: list[Block]) -> list[Source]:
    digests, sources, age, failed = conversation.insight.digests, list[Source](), 0, set[int]()
    for block in reversed(blocks):
        call, digest = conversation.call(block), digests[block.number]
        if digest.outcome.failed:
            failed.add(block.call)
        if age < REACH and not (call and call.effect is Effect.CONTEXT):
            part = conversation.history.part(block.number)
            sources.append(Source(block, part, call, digest, age, block.number in failed))
        age += min(digest.length, HALF_WORTH // 4)  # one long log does not make all before it old
    return sources


def ranking_until(conversation: Conversation, end: int) -> Ranking:
    """Of the blocks before a position; it may need more `work`. Those for this request and the next are kept."""
    key, kept = _key(conversation, end), conversation.insight.rankings
    if not (ranking := next((ranking for ranking in kept if ranking.key == key), None)):
        ranking = Ranking(key, _sources(conversation, [block for block, _ in key]))
        kept[:] = [*kept[-1:], ranking]
    return ranking


def ranked(conversation: Conversation, numbers: Collection[int]) -> list[Excerpt]:
    """Excerpts of these blocks, and perhaps of others. A few blocks are ranked alone, which is quicker."""
    history = conversation.history
    blocks = [block for block in history.blocks if block.number in numbers and block.kind in QUOTABLE]
    if sum(block.sent_length for block in blocks) <= 2 * SLICE:
        ranking = Ranking([], _sources(conversation, blocks))
    else:
        ranking = ranking_until(conversation, history.last_reply.start)
    while ranking.work():
        pass
    return ranking.excerpts


def _files(source: Source) -> list[str]:
    return [posixpath.basename(path) for path in (*source.call.changes, *source.call.reads)] if source.call else []


def _fading(age: int) -> float:
    return HALF_WORTH / (HALF_WORTH + age)


class _Ranker:
    def __init__(self, excerpts: list[Excerpt]) -> None:
        self.excerpts = excerpts
        self.passages: list[tuple[Excerpt, list[str]]] = []  # with their lines; the text is made last
        self.typed_lines: Counter[str] = Counter()
        self.typed_names: Counter[str] = Counter()
        self.changed: set[str] = set()  # file names
        self.quoted: set[str] = set()  # lines that a newer block holds
        self.replaced: dict[str, set[str]] = {}  # the files that a newer edit took each line out of
        self.named: set[str] = set()
        self.untraced: dict[str, Source] = {}  # lines that a call typed, whose origin is yet to be met
        self.far_reaching: set[Block] = set()

    def rank(self, sources: list[Source]) -> Iterator[int]:
        """Yields how many characters it has gone through."""
        typed = {}
        for source in sources:
            if source.block.kind is Kind.CALL:
                typed[source.block] = material_of(source.block.kind, source.part, source.call)
                self._count(source, typed[source.block])
                yield source.digest.length
        calls = sum(source.block in typed and sources[-1].age - source.age > FAR_BACK for source in sources)
        for source in sources:
            material = typed.pop(source.block, None) or material_of(source.block.kind, source.part, source.call)
            bare, removed = list(map(str.strip, material.lines)), set(map(str.strip, material.removed))
            self._trace(source, [*bare, *removed])
            self._list_names(source)
            self._quote(source, material, bare)
            for line in () if source.failed else removed.difference(bare):
                self.replaced.setdefault(line, set()).update(_files(source))
            yield 2 * source.digest.length
        # Some models edit from memory, and others read a file again first. The first kind needs more quoted.
        share = (len(self.far_reaching) + USUAL_HABIT * TRUSTED_CALLS) / (calls + TRUSTED_CALLS)
        habit = math.sqrt(LEAST_HABIT + share)
        for passage, lines in self.passages:
            passage.density *= habit
            if passage.density >= LEAST_DENSITY:
                passage.text, passage.names = _quotation("\n".join(lines))
                self.excerpts.append(passage)
                yield len(passage.text)
        self.excerpts.sort(key=attrgetter("density"), reverse=True)

    def _count(self, source: Source, material: Material) -> None:
        self.typed_names.update(source.digest.names)
        self.typed_lines.update(set(map(str.strip, (*material.lines, *material.removed))))
        self.changed.update(map(posixpath.basename, source.call.changes if source.call else ()))

    def _trace(self, source: Source, lines: list[str]) -> None:
        """Finds the calls that repeat a line which had last been seen long before."""
        for line in self.untraced.keys() & lines:
            typist = self.untraced.pop(line)
            if source.age - typist.age > FAR_BACK:
                self.far_reaching.add(typist.block)
        if source.block.kind is Kind.CALL:
            self.untraced.update({line: source for line in lines if len(line) >= SHORTEST_LINE})

    def _list_names(self, source: Source) -> None:
        """Each name goes with its last mention."""
        typed, fading = self.typed_names, _fading(source.age)
        fresh = filterfalse(self.named.__contains__, source.digest.names)
        names = [name for name in fresh if name in typed or not SERIAL.search(name)]
        names.sort(key=lambda name: -typed.get(name, 0))
        for name in names[: MOST_NAMES + source.digest.length // NAME_SPACING]:
            self.named.add(name)
            density = fading * (NAME_SEEN + NAME_USED * typed.get(name, 0)) / (len(name) + 2)
            if density >= LEAST_DENSITY and "." not in name:
                self.excerpts.append(Excerpt(density, source.block.number, name))

    def _line_worth(self, source: Source) -> float:
        call = source.call
        if source.block.kind is Kind.REPLY:
            return 0
        if call and source.block.kind is Kind.CALL:
            return WRITTEN if call.changes else TYPED
        if call and call.effect in (Effect.LOOK, Effect.CHANGE) and source.digest.length <= SHORT_RESULT:
            return READ_FOR_CHANGE if call.effect is Effect.LOOK else 0  # just what was sought, or a mere receipt
        if not self.changed.isdisjoint(_files(source) or files_in(call.label if call else source.part.text[:300])):
            return READ_FOR_CHANGE
        return PRINTED if call and call.reads else PRINTED / 2

    def _quote(self, source: Source, material: Material, bare: list[str]) -> None:
        """A passage is some lines that no newer block holds, with the few that lie between them."""
        if not (usual := self._line_worth(source)):
            return
        quoted, typed, fading = self.quoted, self.typed_lines, _fading(source.age)
        may_define = source.digest.defines and source.block.kind is not Kind.CALL
        start, end, worth = 0, 0, 0.0
        for index, line in enumerate(bare):
            if not SHORTEST_LINE <= len(line) <= LONGEST_LINE or line in quoted:
                continue
            quoted.add(line)
            own = fading * (max(usual, TYPED) * typed[line] if line in typed else usual)
            own *= REPLACED if self._was_replaced(source, line) else 1
            defines = may_define and definitions_in(line)
            if worth and (defines or index - start >= PASSAGE_LINES or (end < index and _is_break(bare[end:index]))):
                self._add(source, material, start, bare[start:end], worth)
                worth = 0
            if defines:
                self._add(source, material, index, [line], DEFINITION * own)
            else:
                start, end, worth = start if worth else index, index + 1, worth + own
        if worth:
            self._add(source, material, start, bare[start:end], worth)

    def _was_replaced(self, source: Source, line: str) -> bool:
        return line in self.replaced and not self.replaced[line].isdisjoint(_files(source))

    def _add(self, source: Source, material: Material, start: int, bare: list[str], worth: float) -> None:
        density = worth / (OVERHEAD + sum(map(len, bare)) + 3 * len(bare))
        if density >= LEAST_DENSITY:
            lines = material.lines[start : start + len(bare)]
            edited = not self.replaced.keys().isdisjoint(bare) and any(
                len(line) >= SHORTEST_LINE and self._was_replaced(source, stripped)
                for line, stripped in zip(lines, bare, strict=True)
            )
            place = f"{material.place(start)} since edited".lstrip() if edited else material.place(start)
            self.passages.append((Excerpt(density, source.block.number, "", start, place), lines))


def _is_break(gap: list[str]) -> bool:
    return "" in gap or len("".join(gap)) > SHORTEST_LINE


@lru_cache(maxsize=KEPT_QUOTATIONS)
def _quotation(passage: str) -> tuple[str, tuple[str, ...]]:
    """Its text and its names. One ranking has mostly the passages of the one before."""
    text = _dedented(passage.split("\n"))
    return text, tuple(names_in(text))


def _dedented(lines: list[str]) -> str:
    """Later lines keep their place under the first; none starts at the margin."""
    indent = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
    rest = (line.rstrip().removeprefix(indent) for line in lines[1:])
    return "\n".join([lines[0].strip(), *(line if line[:1].isspace() else f" {line}" for line in rest)])
