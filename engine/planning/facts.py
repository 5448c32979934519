"""What a summary of some blocks ought to keep. Found by rule, in time that grows with the blocks' length."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable
from enum import StrEnum
from itertools import islice

from msgspec import Struct

from aperture_ctx.engine import calls, ids
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.calls import Call, Effect
from aperture_ctx.engine.calls.call import one_line
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.words import Kind

MOST_FILES, MOST_NAMES, MOST_ERRORS, MOST_RULES = 20, 12, 5, 16
LEAST_MENTIONS = 3  # of a name that is not used afterwards
LATER_MESSAGES = 8  # past these, the talk is of other work
READ_OF_EACH_END = 4000  # characters; the middle of a long message is pasted material
STEM = 5  # letters that are compared, so that "tests" matches "testing"

WORD = re.compile(r"\w{3,}|\d+")
SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
STATEMENT = re.compile(r"[^\W\d][^\t]{0,400}[^?:\t]")  # not a question, a heading or a numbered line of output
RULE = re.compile(
    r"\b(?:must|never|always|avoid|make sure|remember|instead of|no longer)\b"
    r"|(?<!\bi )\b(?:do not|don['’]?t|should(?: not|n['’]t))\b|^(?:please )?(?:only|keep|use|no) ",
    re.IGNORECASE,
)
OBLIGING = re.compile(r"\b(?:not?|only|without|want|prefer|ask|said|rule|constraint|requir|forbid)", re.IGNORECASE)
COLOUR = re.compile(r"\x1b\[[\d;]*m")
ERROR_LINE = re.compile(r"error|fail|fatal|panic|exception|denied|not found|undefined|cannot", re.IGNORECASE)
FILLER = frozenset(
    WORD.findall(
        "the and for are but not you your our all any can has had have was were will would should could with that this"
        " these those from into then than them they there their what when which while also just been its it's please"
        " must never always don make sure only use let lets now some about does did error failed fail exit code"
    )
)


class Topic(StrEnum):
    """The most important first. Each value heads its facts where they are added to a summary."""

    RULE = "The user said:"
    FILE = "Files changed:"
    ERROR = "Failed, and not seen to pass since:"
    EARLIER = "From an earlier summary, so perhaps out of date:"
    NAME = "Names in use:"


class Fact(Struct, frozen=True):
    topic: Topic
    text: str
    source: int = 0  # the block to recall for more
    name: str = ""  # a summary keeps the fact by naming this, or else
    stems: frozenset[str] = frozenset()  # by using enough of these

    @property
    def cited(self) -> str:
        return f"{self.text} ({ids.name(self.source)})" if self.source else self.text


def stems_of(text: str) -> frozenset[str]:
    """A word with a digit or an underscore in it is compared whole."""
    words = (word for word in WORD.findall(text.lower()) if word not in FILLER)
    return frozenset(word[:STEM] if word.isalpha() else word for word in words)


class Reading:
    """A summary, ready to be asked what it keeps."""

    def __init__(self, text: str) -> None:
        self._text, self._stems = text.lower(), stems_of(text)
        # "Touched the tables" has the words of "never touch the tables", but does not keep the rule.
        obliging = (line for line in text.splitlines() if RULE.search(line) or OBLIGING.search(line))
        self._obliging_stems = stems_of("\n".join(obliging))

    def keeps(self, fact: Fact) -> bool:
        if fact.name:
            return fact.name.lower() in self._text
        absent = fact.stems - (self._obliging_stems if fact.topic is Topic.RULE else self._stems)
        if fact.topic is Topic.ERROR:  # nobody quotes one whole
            return 2 * len(absent) <= len(fact.stems)
        return 3 * len(absent) <= len(fact.stems) and all(stem.isalpha() for stem in absent)


def _sentences(text: str) -> list[str]:
    return [sentence for piece in SENTENCE_END.split(text) if (sentence := piece.strip(" \t\r-*#>"))]


def facts_of_summary(text: str) -> list[Fact]:
    """Each of its statements."""
    sentences = dict.fromkeys(sentence for sentence in _sentences(text) if sentence not in Topic)
    return [Fact(Topic.EARLIER, sentence, stems=stems) for sentence in sentences if (stems := stems_of(sentence))]


def facts_of(conversation: Conversation, numbers: Collection[int]) -> list[Fact]:
    """`numbers` are blocks of the latest history. What a tool printed is among the facts only if a result is."""
    blocks = [block for block in conversation.history.blocks if block.number in numbers]
    results = [(block, call) for block in blocks if block.call and (call := conversation.call(block))]
    files = _files(conversation, results)
    names = _names(conversation, blocks, {fact.name for fact in files})
    return [*_rules(conversation, blocks), *files, *_errors(conversation, results), *names]


def _rules(conversation: Conversation, blocks: Iterable[Block]) -> list[Fact]:
    found: dict[frozenset[str], Fact] = {}
    for block in blocks:
        if block.kind is Kind.USER:
            for sentence in _sentences(CODE.sub("\n", _ends(conversation.history.part(block.number).text))):
                if STATEMENT.fullmatch(sentence) and RULE.search(sentence) and (stems := stems_of(sentence)):
                    found[stems] = Fact(Topic.RULE, f'"{sentence}"', block.number, stems=stems)
    rules = list(found.values())
    del rules[MOST_RULES // 2 : -MOST_RULES // 2]  # the first set the task, and the last still hold
    return rules


def _ends(text: str) -> str:
    return text if len(text) <= 2 * READ_OF_EACH_END else f"{text[:READ_OF_EACH_END]}\n{text[-READ_OF_EACH_END:]}"


def _files(conversation: Conversation, results: Iterable[tuple[Block, Call]]) -> list[Fact]:
    digests, folder = conversation.insight.digests, conversation.record.folder
    edits: Counter[str] = Counter()
    latest = {}
    for block, call in results:
        if not digests[block.number].outcome.failed:
            for path in call.changes:
                if (name := posixpath.basename(path)) and not path.startswith(("/tmp/", "/dev/")):
                    edits[name] += 1
                    latest[name] = Fact(Topic.FILE, one_line(path.removeprefix(f"{folder}/")), block.call, name)
    return [latest[name] for name, _ in edits.most_common(MOST_FILES)]


def _errors(conversation: Conversation, results: Iterable[tuple[Block, Call]]) -> list[Fact]:
    """The last failure of each command, unless the command passed afterwards."""
    digests = conversation.insight.digests
    failures: dict[str, tuple[Block, Call]] = {}
    for block, call in results:
        if call.command and call.effect in (Effect.CHECK, Effect.ACT):
            command = call.command.partition("|")[0].strip()
            failures.pop(command, None)
            if digests[block.number].outcome.failed:
                failures[command] = block, call
    facts = []
    for block, call in list(failures.values())[-MOST_ERRORS:]:
        lines = COLOUR.sub("", _ends(calls.body(conversation.history.part(block.number).text))).splitlines()
        line = one_line(next(filter(ERROR_LINE.search, lines), ""))
        text = f"{call.label} | {line}" if line else call.label
        facts.append(Fact(Topic.ERROR, text, block.number, stems=stems_of(line) or stems_of(call.label)))
    return [fact for fact in facts if fact.stems]


def _names(conversation: Conversation, blocks: list[Block], files: set[str]) -> list[Fact]:
    """Names from these blocks that the user or the model uses soon after them, or keeps using in them."""
    digests, history = conversation.insight.digests, conversation.history
    first_seen: dict[str, int] = {}
    for block in reversed(blocks):
        if digest := digests.get(block.number):
            first_seen.update(dict.fromkeys(digest.names, block.number))

    def mentions(among: Iterable[Block], most: int | None = None) -> Counter[str]:
        spoken = islice((block for block in among if block.kind in (Kind.USER, Kind.REPLY)), most)
        return Counter(name for block in spoken for name in digests[block.number].names if name in first_seen)

    later = mentions(history.blocks[history.place[blocks[-1].number] + 1 :], LATER_MESSAGES)
    ranked = (mentions(blocks) + later).most_common()
    names = [name for name, count in ranked if (name in later or count >= LEAST_MENTIONS) and name not in files]
    return [Fact(Topic.NAME, name, first_seen[name], name) for name in names[:MOST_NAMES]]
