"""The same conversation without Aperture: the requests that the client would have made, and their usage.

That client sends its whole history, less Aperture's tools and their rounds, and compacts it at its window. Its cache
fails whenever the real one does, except at a cut. While Aperture has added and removed nothing, the two are the same.
"""

from functools import lru_cache

from msgspec.structs import replace

from aperture_ctx.engine import tokens
from aperture_ctx.engine.arrangement import size
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.calls.tools import CONTEXT_TOOL
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.engine.record import Baseline, Billed
from aperture_ctx.engine.words import Kind

SUMMARY_TOKENS = 5000  # what a client's compaction writes


def follow(conversation: Conversation, usage: Usage, whole: int, missed_by_cut: bool) -> tuple[list[Usage], Baseline]:
    """What stands for the latest request, whose history is `whole` tokens long, and where that leaves the baseline."""
    last = conversation.record.billed
    full = max(0, whole - _declarations(conversation) - _answers(conversation))
    window = conversation.record.window or conversation.model.input_limit
    if not last:  # a fork may begin with more than the client could have held
        start = full if not window or full <= window else usage.input
        return [resized(usage, start, _cached(usage, start - usage.input, usage.input))], Baseline(start, full - start)

    before = last.baseline
    if _asked_only_aperture(conversation):  # the request before would have got this reply
        return [Usage(output=usage.output - last.usage.output)], before
    if window and last.usage.input + last.usage.output <= window < before.size + last.usage.output:
        head, opening = _start_sizes(conversation)
        fresh = max(0, full - before.compacted - before.size)
        after = min(opening + SUMMARY_TOKENS + fresh, full)
        summary = Usage(input=before.size, cached=before.size if usage.cached else 0, output=SUMMARY_TOKENS)
        return [summary, resized(usage, after, min(head, usage.cached))], Baseline(after, full - after)

    # After a rewind or a real compaction, the history no longer holds what was compacted.
    now = full - before.compacted if full - before.compacted > before.size / 2 else min(full, before.size)
    cached = before.size if missed_by_cut else _cached(usage, before.size - last.usage.input, last.usage.input)
    return [resized(usage, now, cached)], Baseline(now, full - now)


def aside(last: Billed, usage: Usage) -> Usage:
    """What stands for a side request that repeats the history."""
    extra = last.baseline.size - last.usage.input
    return resized(usage, usage.input + extra, _cached(usage, extra, last.usage.input))


def _cached(usage: Usage, extra: int, expected: int) -> int:
    """A cache that held most of the view would have held the extra tokens too."""
    return usage.cached + extra if usage.cached > expected / 2 else usage.cached


def resized(usage: Usage, prompt: int, cached: int) -> Usage:
    """The same request with a prompt of another size."""
    cached = min(max(cached, 0), prompt)
    plain = usage.input - usage.cached - usage.written
    return replace(usage, input=prompt, cached=cached, written=max(0, prompt - cached - plain) if usage.written else 0)


def _start_sizes(conversation: Conversation) -> tuple[int, int]:
    """What a compaction leaves cached, and what it leaves in place."""
    history = conversation.history
    opening = [*history.head, *history.blocks[: history.starts[history.first_reply or 0]]]
    unseen = max(0, conversation.record.drift)
    head = size([block for block in opening if block.kind in (Kind.SYSTEM, Kind.TOOLS)])
    return unseen + head, unseen + size([*opening])


def _declarations(conversation: Conversation) -> int:
    if not conversation.record.has_tools:
        return 0
    history = conversation.history
    lists = (history.part(block.number) for block in (*history.head, *history.blocks) if block.kind is Kind.TOOLS)
    return round(sum(_own_lines(part.text) for part in lists) * conversation.model.per_o200k)


@lru_cache(maxsize=32)
def _own_lines(tool_list: str) -> int:
    ours = (line for line in tool_list.split("\n") if CONTEXT_TOOL.fullmatch(line.partition(" ")[0]))
    return sum(tokens.count(line) for line in ours if '"defer_loading":true' not in line)


def _is_ours(conversation: Conversation, block: Block) -> bool:
    call = conversation.call(block)
    return bool(call and call.context_tool)


def _answers(conversation: Conversation) -> int:
    """The results that Aperture wrote, and the calls of its own tools."""
    results = [conversation.blocks[number] for number in conversation.arrangement.answered]
    calls = [conversation.blocks[result.call] for result in results if _is_ours(conversation, result)]
    return size([*results, *calls])


def _asked_only_aperture(conversation: Conversation) -> bool:
    """Whether this request does nothing but bring the answers of Aperture's tools."""
    history = conversation.history
    calls = [history.blocks[at] for at in history.last_reply if history.blocks[at].kind is Kind.CALL]
    spoke = any(block.kind is Kind.USER for block in history.trailing)
    return bool(calls) and not spoke and all(_is_ours(conversation, call) for call in calls)
