"""The proxy's records as plain lines, for the one-shot commands."""

import math
import time
from collections.abc import Iterable, Sequence

from aperture_ctx.engine.protocol.records import BlockRow, ConversationInfo, Outcome, PlanInfo, Price, Quality
from aperture_ctx.tui.commands.oneshot import Answer
from aperture_ctx.tui.text import dollars, duration, one_line, plural, tokens

TITLE_WIDTH = 60


def clipped(text: str, width: int) -> str:
    text = one_line(text)
    return text if len(text) <= width else f"{text[: width - 1]}…"


def ago(moment: float) -> str:
    seconds = time.time() - moment
    return f"{duration(round(seconds))} ago" if seconds >= 10 else "just now"


def heading(info: ConversationInfo) -> str:
    about = ", ".join(one_line(fact) for fact in (info.client, info.relation, info.folder) if fact)
    return f"Conversation {info.id}: {clipped(info.title, TITLE_WIDTH) or 'untitled'} ({about})"


def table(rows: Sequence[Sequence[str]], right: Iterable[int] = ()) -> list[str]:
    """Columns in line; those in `right` are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligns = [">" if index in right else "<" for index in range(len(widths))]
    return [
        "  ".join(f"{cell:{align}{width}}" for cell, align, width in zip(row, aligns, widths, strict=True)).rstrip()
        for row in rows
    ]


def block_table(rows: Iterable[BlockRow]) -> list[str]:
    cells = [
        (row.id, row.kind, row.zone, row.state, tokens(row.tokens), one_line(row.label) + _staleness(row))
        for row in rows
    ]
    return table([("id", "kind", "zone", "state", "tokens", "label"), *cells], right=[4])


def _staleness(row: BlockRow) -> str:
    return f" (stale: {one_line(row.stale)})" if row.stale else ""


def price_line(price: Price) -> str:
    change = f"frees {tokens(price.freed)}" if price.freed >= 0 else f"adds {tokens(-price.freed)}"
    facts = [f"{change} tokens ({tokens(price.before)} to {tokens(price.after)})"]
    if price.rewritten:
        cost = f" ({dollars(price.dollars)})" if price.dollars else ""
        facts.append(f"rewrites {tokens(price.rewritten)} of cache{cost}")
    if price.thinking_lost:
        facts.append(f"loses {tokens(price.thinking_lost)} of thinking")
    if price.break_even is not None:
        requests = math.ceil(price.break_even)
        facts.append(f"pays back after {plural(requests, 'request')}" if requests > 0 else "pays back at once")
    return f"Price: {'; '.join(facts)}."


def quality_line(quality: Quality) -> str:
    size = f"{quality.ratio:.0%}" if quality.ratio >= 0.01 else "under 1%"
    missing = f" It left out: {', '.join(quality.missing)}." if quality.missing else ""
    added = f" Aperture added {plural(quality.added, 'missing fact')} to it." if quality.added else ""
    return f"The summary keeps {quality.kept:.0%} of the important facts in {size} of the size.{missing}{added}"


def plan_lines(plan: PlanInfo) -> list[str]:
    lines = [*plan.done, *(f"Skipped: {line}" for line in plan.skipped)]
    if plan.price.freed or plan.price.rewritten:
        lines.append(price_line(plan.price))
    return [*lines, quality_line(plan.quality)] if plan.quality and plan.actions.compress else lines


def outcome_answer(outcome: Outcome) -> Answer:
    lines = [heading(outcome.conversation)] if outcome.conversation else []
    plan = outcome.plan
    details = [f"  {line}" for line in plan_lines(plan)] if plan else []
    refused = bool(plan and plan.status == "empty" and plan.skipped)
    return Answer(outcome, [*lines, outcome.message, *details], refused=refused)
