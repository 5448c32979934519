"""One-shot commands that change nothing."""

import time

import click

from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.engine.protocol.records import BlockDetail, ConversationInfo
from aperture_ctx.tui.commands.mode import unusual_mode
from aperture_ctx.tui.commands.oneshot import Answer, ids_argument, one_shot
from aperture_ctx.tui.commands.phrases import ago, block_table, clipped, heading, plan_lines, table
from aperture_ctx.tui.link import ask
from aperture_ctx.tui.text import dollars, duration, fill, one_line, plural, tokens


def _status_rows(info: ConversationInfo) -> list[tuple[str, str]]:
    budget, account = info.budget, info.account
    warm = info.cache_expires - time.time()
    unpriced = f"; {plural(account.unpriced, 'request')} with no known price" if account.unpriced else ""
    last_cut = f"; the last: {info.last_cut}" if info.last_cut else ""
    return [
        ("model", info.model),
        ("context", f"{fill(info.used, budget.tokens)}, {'as the provider counts' if info.measured else 'estimated'}"),
        ("budget", budget.limited_by + (" (a guess: the model is unknown)" if budget.guessed else "")),
        ("thresholds", f"soft {tokens(budget.soft)}, medium {tokens(budget.medium)}, hard {tokens(budget.hard)}"),
        ("archived", f"{tokens(info.archived)} tokens in {plural(info.cuts, 'cut')}{last_cut}"),
        ("cache", f"{f'warm for {duration(warm)}' if warm > 0 else 'cold'}, {account.hit_rate:.0%} of input read"),
        ("spent", f"{dollars(account.spent)} on {plural(account.requests, 'request')}{unpriced}"),
        ("saved", f"{dollars(account.saved)}, estimated and net"),
        ("tools", "" if info.has_tools else "the model has no context tools; `aperture run` adds them"),
        ("settings", unusual_mode()),
        ("paused", "until `aperture resume`" if info.paused else ""),
        ("untouched", info.untouched),
        ("trouble", info.trouble),
    ]


@click.command()
@one_shot
def status(target: Target) -> Answer:
    """How full the context is, and what it has cost."""
    info = ask(commands.GetStatus(target=target))
    rows = [(f"  {name}", one_line(value)) for name, value in _status_rows(info) if value]
    return Answer(info, [heading(info), *table(rows)])


@click.command()
@one_shot
def blocks(target: Target) -> Answer:
    """List every block, and any plan that is waiting."""
    context = ask(commands.GetContext(target=target))
    lines = [heading(context.info), *block_table(context.rows)]
    for plan in context.plans:
        lines += ["", f"Plan {plan.status} by the {plan.by}:", *(f"  {line}" for line in plan_lines(plan))]
    return Answer(context.rows, lines, aside=heading(context.info))


def _block_lines(block: BlockDetail) -> list[str]:
    row = block.row
    facts = [row.kind, row.zone, row.state, f"{tokens(row.tokens)} tokens"]
    facts += [plural(block.images, "image")] if block.images else []
    note = [f"--- what the model reads in place of {row.id}", block.note] if block.note else []
    return ["", f"--- {row.id} {one_line(row.label)} ({', '.join(facts)})", block.text, *note]


@click.command()
@ids_argument
@one_shot
def show(target: Target, ids: tuple[str, ...]) -> Answer:
    """Print blocks in full, archived or not."""
    found = ask(commands.Show(target=target, ids=list(ids)))
    lines = [line for block in found.blocks for line in _block_lines(block)]
    return Answer(found, [heading(found.conversation), *lines])


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("-n", "--limit", type=click.IntRange(1, 1000), default=20, show_default=True, help="The most hits.")
@one_shot
def search(target: Target, query: tuple[str, ...], limit: int) -> Answer:
    """Search live and archived blocks. Put `--` before a query that starts with a dash."""
    found = ask(commands.Search(target=target, query=" ".join(query), limit=limit))
    lines = [heading(found.conversation)]
    for hit in found.hits:
        lines += [f"{hit.id}  {one_line(hit.label)} ({hit.state})", f"    {hit.line_number}: {hit.line.strip()}"]
    return Answer(found, lines if found.hits else [*lines, "Nothing matches."])


@click.command()
@one_shot
def conversations(target: Target) -> Answer:
    """List the conversations, the latest first."""
    infos = [info for info in ask(commands.GetOverview()).conversations if info.id.startswith(target.id)]
    rows = [
        (
            info.id,
            ago(info.updated),
            info.client + (f" {info.relation}" if info.relation else ""),
            fill(info.used, info.budget.tokens),
            one_line(info.folder),
            clipped(info.title, 50),
        )
        for info in infos
    ]
    lines = table([("id", "active", "client", "context", "folder", "first request"), *rows], right=[3])
    none = f"No conversation's id starts with {target.id!r}." if target.id else "There is no conversation yet."
    return Answer(infos, lines if infos else [none])
