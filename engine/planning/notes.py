"""The text that stands where blocks were.

Only a note that replaces a tool's result may quote a tool (design, rule 7). Any other is a stub, and what it would
have quoted goes into the nearest index.
"""

import posixpath
import re
from collections.abc import Collection, Iterable
from itertools import takewhile

from aperture_ctx.engine import ids
from aperture_ctx.engine.arrangement import size
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.ledger import Note, NoteKind
from aperture_ctx.engine.planning.folding import Fold
from aperture_ctx.engine.planning.names import names_in
from aperture_ctx.engine.planning.price import HEAD_KINDS
from aperture_ctx.engine.planning.ranking import Excerpt, ranked
from aperture_ctx.engine.planning.recap import Recap, counted, short_command
from aperture_ctx.engine.words import Actor, Kind

ALLOWANCE = 0.2  # of the budget, for all notes together
SHARE, CHOSEN_SHARE = 0.33, 0.05  # of what they replace, at most: the autopilot's notes, and those of someone who chose
USUAL_SHARE = 0.2  # for estimates
RECAP_SHARE = 0.25  # of the notes, at most
LEAST_RECAP = 400  # characters
BYTES_PER_TOKEN = 3.4  # of a note, in o200k
FRAME_TOKENS = 70  # what an index says before and after its lines
HEADING_BYTES, ROW_BYTES = 35, 3
LISTED_COMMAND = re.compile(r" b\d+ (.+?)  ")
CAUTION = "You saw all of it then. Excerpts are partial and as they were; files may have changed. Read before you edit."


def allowance(conversation: Conversation) -> int:
    """Less where the system prompt and the tools fill much of a small budget."""
    history, budget = conversation.history, conversation.budget
    head = size([*history.head, *takewhile(lambda block: block.kind in HEAD_KINDS, history.blocks)])
    return round(max(0, min(budget.tokens * ALLOWANCE, (budget.hard - head) * SHARE)))


def spent(in_view: Iterable[Note]) -> int:
    return sum(note.tokens for note in in_view if note.kind is NoteKind.INDEX)


def write_indexes(
    conversation: Conversation, folds: list[Fold], room: int, by: Actor, in_view: Collection[str], former: int
) -> list[str]:
    """One text for each fold, of about `room` tokens in all.

    `in_view` are names that need no excerpt. `former` is the size of the notes that these take the place of.
    """
    total = sum(fold.tokens for fold in folds)
    wanted = total if by is Actor.AUTOPILOT else max(former, total * CHOSEN_SHARE)
    tokens = max(0, min(wanted, total * SHARE, room - FRAME_TOKENS * sum(fold.in_result for fold in folds)))
    space = round(tokens * BYTES_PER_TOKEN / (conversation.model.per_o200k * conversation.record.bias))
    unquoted = _unquoted(conversation, folds, by)
    indexes = [fold for fold in folds if fold.in_result and _is_index(fold)]

    bodies = {}
    for fold in indexes:
        recap = Recap(conversation, fold.blocks, unquoted)
        bodies[fold] = recap.text(max(min(LEAST_RECAP, room), round(space * RECAP_SHARE * fold.tokens / max(total, 1))))
    space -= sum(map(len, bodies.values()))
    if indexes and space > 0:
        homes = _homes(conversation, folds, indexes, unquoted)
        recaps = "".join(bodies.values())
        for number, excerpts in _pick(conversation, homes, space, {*in_view, *names_in(recaps)}, recaps).items():
            bodies[homes[number]] += _quoted(conversation, conversation.blocks[number], excerpts)
    return [_index(conversation, f, bodies[f]) if f in bodies else _stub(conversation, f, by) for f in folds]


def _is_index(fold: Fold) -> bool:
    return sum(block.kind is Kind.RESULT for block in fold.blocks) > 1 or bool(fold.held)


def _unquoted(conversation: Conversation, folds: list[Fold], by: Actor) -> set[int]:
    """A result that someone archived by itself is meant to be gone, also when the notes are written again."""
    plans = (plan for plan in conversation.arrangement.plans if plan.by is not Actor.AUTOPILOT)
    numbers = {note.at for plan in plans for note in plan.written if note.hides == (note.at,)}
    if by is not Actor.AUTOPILOT:
        numbers.update(fold.at.number for fold in folds if sum(bool(block.call) for block in fold.blocks) == 1)
    return numbers


def _homes(conversation: Conversation, folds: list[Fold], indexes: list[Fold], unquoted: set[int]) -> dict[int, Fold]:
    """The index that may quote each block."""
    place, homes = conversation.history.place, {}
    for fold in folds:
        home = min(indexes, key=lambda index: abs(place[index.at.number] - place[fold.at.number]))
        homes.update({block.number: home for block in fold.blocks if block not in fold.held})
    return {number: home for number, home in homes.items() if number not in unquoted}


def _pick(
    conversation: Conversation, numbers: Collection[int], space: int, known: set[str], recaps: str
) -> dict[int, list[Excerpt]]:
    """The best excerpts that fit, by block in the history's order."""
    passages: list[Excerpt] = []
    names: dict[str, Excerpt] = {}
    headed: set[int] = set()
    listed = set(LISTED_COMMAND.findall(recaps))
    for excerpt in ranked(conversation, numbers):
        if excerpt.block not in numbers or excerpt.text in known or excerpt.text in listed:
            continue
        space -= len(excerpt.text.encode()) + (ROW_BYTES if excerpt.block in headed else HEADING_BYTES)
        if space < 0:
            break
        headed.add(excerpt.block)
        if excerpt.line < 0:
            names[excerpt.text] = excerpt
            continue
        passages.append(excerpt)
        known.update(excerpt.names)
        space += sum(len(name) + ROW_BYTES for name in excerpt.names if names.pop(name, None))
    return _by_block(conversation, numbers, [*passages, *names.values()])


def _by_block(
    conversation: Conversation, numbers: Collection[int], excerpts: list[Excerpt]
) -> dict[int, list[Excerpt]]:
    """A short command is not quoted, as it is the heading of its result."""
    picked: dict[int, list[Excerpt]] = {}
    for excerpt in sorted(excerpts, key=lambda excerpt: excerpt.line):
        results = conversation.layout.results.get(excerpt.block)
        if results and results[0].number in numbers and excerpt.text == short_command(conversation.call(results[0])):
            picked.setdefault(results[0].number, [])
        else:
            picked.setdefault(excerpt.block, []).append(excerpt)
    return {number: picked[number] for number in sorted(picked, key=conversation.history.place.__getitem__)}


def _quoted(conversation: Conversation, block: Block, excerpts: list[Excerpt]) -> str:
    rows = [f"{excerpt.place}| {excerpt.text}" for excerpt in excerpts if excerpt.line >= 0]
    if names := [excerpt.text for excerpt in excerpts if excerpt.line < 0]:
        rows.append(f"{'| also ' if rows else '| '}mentions {', '.join(names)}")
    joint = " " if len(rows) == 1 and "\n" not in rows[0] and rows[0][0] == "|" else "\n" if rows else ""
    return f"\n{ids.name(block.number)} {_title(conversation, block)}{joint}" + "\n".join(rows)


def _title(conversation: Conversation, block: Block) -> str:
    if not (call := conversation.call(block)):
        return "you said" if block.kind is Kind.REPLY else "a notification from the client"
    files = ", ".join(dict.fromkeys(map(posixpath.basename, (call.changes or call.reads)[:4])))
    if block.kind is Kind.CALL:
        if conversation.insight.failed(block.number):
            return "you tried, and it failed"
        return f"you wrote in {files}" if call.changes else "you ran" if call.command else f"you sent: {call.label}"
    stale = " (out of date)" if conversation.insight.stale(block.number) else ""
    if command := short_command(call):
        return f"$ {command}{'  failed' if conversation.insight.failed(block.number) else ''}{stale}"
    return (f"read {files}" if call.reads and not call.changes else call.label) + stale


def _span(fold: Fold) -> str:
    numbers = [block.number for block in fold.blocks]
    calls = sum(block.kind is Kind.CALL for block in fold.blocks)
    count = f"{counted(calls, 'call')}, " if calls > 1 else ""
    return f"{ids.span(min(numbers), max(numbers))} ({count}{ids.short(fold.tokens)} tokens)"


def _way_back(conversation: Conversation, fold: Fold) -> str:
    largest = max(fold.blocks, key=lambda block: (block.kind is not Kind.THINKING, block.tokens))
    recall = f'\nExact text: context_recall(ids=["{ids.name(largest.number)}"]).'
    return f"{recall} To find something: context_search(query)." if conversation.record.has_tools else ""


def _index(conversation: Conversation, fold: Fold, body: str) -> str:
    caution = f"\n{CAUTION}" if "| " in body else ""
    ending = _way_back(conversation, fold)
    if "\nEffects " in body:
        ending += (" " if ending else "\n") + "Do not repeat Effects."
    opening = f"[Aperture archived {_span(fold)}. This index replaces the output of the call above."
    return f"{opening}{caution}{body}{ending}\n]" if caution and not ending else f"{opening}{caution}{body}{ending}]"


def _stub(conversation: Conversation, fold: Fold, by: Actor) -> str:
    if by is Actor.AUTOPILOT and fold.in_result and fold.at in conversation.history.trailing:
        return _ends(conversation, fold)
    recall = f' context_recall(ids=["{ids.name(fold.at.number if fold.in_result else fold.blocks[-1].number)}"])'
    way_back = f"{recall} brings it back." if conversation.record.has_tools else ""
    if fold.in_result:
        stale = conversation.insight.stale(fold.at.number)
        return f"[Aperture archived this output, {_span(fold)}{f': {stale}' if stale else ''}.{way_back}]"
    if not fold.needed and all(block.kind is Kind.REMINDER for block in fold.blocks):
        return ""
    what = "your reply, " if fold.blocks[-1].kind is Kind.REPLY else ""
    return f"[Aperture, not the user: archived {what}{_span(fold)}.{way_back}]"


def _ends(conversation: Conversation, fold: Fold) -> str:
    """For a result that the model has not seen."""
    text, name = conversation.original(fold.at.number).text, ids.name(fold.at.number)
    each = round(len(text) * min(allowance(conversation) / 4 / max(fold.tokens, 1), CHOSEN_SHARE))
    head, tail = text[:each], text[len(text) - each :]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    rest = "Ask the tool for less at a time."
    if conversation.record.has_tools:
        rest = f'To find something in it: context_search(query). To read it in pages: context_recall(ids=["{name}"]).'
    left_out = counted(max(1, text.count("\n") - head.count("\n") - tail.count("\n") - 1), "line")
    return (
        f"[Aperture archived this output, {_span(fold)}, as it would overflow the context. You have not seen it."
        f" Its start and end follow. {rest}]\n{head}\n[Aperture: {left_out} left out]\n{tail}"
    )


def frame_summary(conversation: Conversation, fold: Fold, summary: str) -> str:
    place = "replaces the output of the call above" if fold.in_result else "is not the user's message"
    answered = "" if fold.in_result else " Any message of the user's from that part that is still in view was answered."
    opening = f"[Aperture replaced {_span(fold)} with this summary, which {place}.{answered}"
    return f"{opening}\n{summary}{_way_back(conversation, fold)}]"
