"""What the reader shows for a block, a request of the user's, a cut and a plan."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from aperture_ctx.engine.protocol.records import BlockDetail, CutInfo, PlanInfo, Price, Quality
from aperture_ctx.engine.words import Kind
from aperture_ctx.tui.dashboard import typeset
from aperture_ctx.tui.dashboard.lines import Line, Span, joined, wrap
from aperture_ctx.tui.dashboard.outline import Turn
from aperture_ctx.tui.dashboard.typeset import facts, plain, rule
from aperture_ctx.tui.dashboard.vocabulary import ACTORS, HEATS, IN_VIEW, KINDS, STATE_INKS, ZONES, date_and_time
from aperture_ctx.tui.text import dollars, plural, tokens

PROSE = (Kind.REPLY, Kind.THINKING, Kind.SYSTEM, Kind.INSTRUCTION)
GOOD_QUALITY, FAIR_QUALITY = 0.5, 0.25  # as good and damaged summaries score: see docs/summaries.md
# A call's text is its arguments as `name: value`, in the order of their names.
REPLACEMENT = re.compile(r"^(?:new|old)(?:_string|String): ", re.MULTILINE)
TRAILING_OPTIONS = re.compile(r"\n(?=replace(?:_all|All): \w+\Z)")


def block(detail: BlockDetail, verbatim: bool, width: int) -> Iterator[Line]:
    row = detail.row
    kind, zone = KINDS[row.kind], ZONES[row.zone]
    yield from wrap([Span(f"{row.id} ", "purple bold"), Span(row.label, "bold")], width)
    place = [Span(zone.word, zone.ink)], [Span(HEATS[row.heat].word, "muted")]
    about = [
        [Span(kind.word, kind.ink)],
        [Span(f"{row.tokens:,} tokens", "muted")],
        *(place if row.state in IN_VIEW else ()),
        [Span(row.state + (f" by cut {row.cut}" if row.cut else ""), STATE_INKS.get(row.state, "muted"))],
    ]
    yield from wrap(joined(about), width)
    images = f"{detail.images}, not shown" if detail.images else ""
    yield from facts([("Stale", row.stale), ("Stays", row.stays), ("Images", images)], width)
    yield rule("", width)
    if not detail.text:
        yield [Span("This block has no readable text.", "muted")]
    yield from plain(detail.text, width) if verbatim else _body(detail, width)


def _body(detail: BlockDetail, width: int) -> Iterator[Line]:
    kind, text = detail.row.kind, detail.text
    if kind in PROSE:
        from aperture_ctx.tui.dashboard.markdown import markdown  # slow to import, and the first screen can do without

        return markdown(text, width)
    if kind in (Kind.CALL, Kind.RESULT) and typeset.is_diff(text):
        return typeset.patch(text, width)
    if kind is Kind.CALL:
        return _call(detail, width)
    if not detail.path and text.startswith(("{", "[")) and typeset.indented(text) is not text:
        return typeset.json(text, width)
    return typeset.code(text, width, path=detail.path)


def _call(detail: BlockDetail, width: int) -> Iterator[Line]:
    text = detail.text
    if len(pieces := REPLACEMENT.split(text)) == 3:
        head, new, rest = pieces
        old, *options = TRAILING_OPTIONS.split(rest, maxsplit=1)
        edit = typeset.difference(old, new, context=len(rest))
        return chain(plain(head + "".join(options), width, "muted"), typeset.diff(edit, width))
    if text.startswith("content: "):
        return typeset.code(text.replace(" ", "\n", 1), width, path=detail.path)
    language = "bash" if text.startswith(("command: ", "cmd: ")) else "javascript" if detail.tool == "exec" else ""
    return typeset.code(text, width, language=language)


def turn(turn: Turn, width: int) -> Iterator[Line]:
    here = [row for row in turn.rows if row.state in IN_VIEW]
    sizes: Counter[Kind] = Counter()
    for row in here:
        sizes[row.kind] += row.tokens
    whole, stale = sum(row.tokens for row in turn.rows), sum(row.tokens for row in here if row.stale)
    yield from plain(turn.title, width, "bold")
    yield rule("", width)
    yield from facts(
        [
            ("Blocks", f"{len(turn.rows):,}, {turn.rows[0].id} to {turn.rows[-1].id}"),
            ("In view", tokens(sizes.total())),
            ("Stale", tokens(stale) if stale else ""),
            ("Archived", tokens(whole - sizes.total()) if whole > sizes.total() else ""),
        ],
        width,
    )
    yield []
    for kind, size in sizes.most_common():
        bar = "■" * max(round((width - 18) * size / max(sizes.total(), 1)), 1)
        yield [Span(f"{KINDS[kind].word:9}", "muted"), Span(f"{tokens(size):>7} "), Span(bar, KINDS[kind].ink)]


def price_parts(price: Price) -> list[Line]:
    """The weightiest first."""

    def part(before: str, figure: str, after: str = "", ink: str = "") -> Line:
        return [Span(before, "muted"), Span(figure, ink), Span(after, "muted")]

    if not price.freed and not price.rewritten:
        return [[Span("costs nothing", "muted")]]
    verb, ink = ("frees ", "green bold") if price.freed >= 0 else ("adds ", "amber bold")
    return [
        part(verb, tokens(abs(price.freed)), ink=ink),
        part("rewrites ", tokens(price.rewritten)) if price.rewritten else [],
        part("loses ", tokens(price.thinking_lost), " thinking", "amber") if price.thinking_lost else [],
        [] if price.break_even is None else part("repaid in ", plural(max(round(price.break_even), 1), "request")),
        part("costs ", dollars(price.dollars)) if price.dollars else [],
        part("leaves ", tokens(price.after)),
    ]


def quality_line(quality: Quality | None) -> Line:
    if quality is None:
        return []
    ink = "green" if quality.kept >= GOOD_QUALITY else "amber" if quality.kept >= FAIR_QUALITY else "red"
    return [
        Span(f"keeps {quality.kept:.0%} of the facts", ink),
        Span(f" in {max(quality.ratio, 0.01):.0%} of the size", "muted"),
    ]


def _quality_facts(quality: Quality | None) -> list[tuple[str, str | Line]]:
    if quality is None:
        return []
    added = f"{plural(quality.added, 'missed fact')}, by Aperture" if quality.added else ""
    return [("Quality", quality_line(quality)), ("Missed", ", ".join(quality.missing)), ("Added", added)]


def cut(cut: CutInfo, width: int) -> Iterator[Line]:
    yield [Span(f"Cut {cut.number} ", "amber bold"), Span(f"by {ACTORS[cut.by]}" + ", undone" * cut.undone, "bold")]
    yield rule("", width)
    yield from facts(
        [
            ("Why", cut.reason),
            ("When", f"{date_and_time(cut.at)}, after {cut.after}"),
            ("Price", joined(price_parts(cut.price))),
        ],
        width,
    )
    for note in cut.notes:
        yield []
        yield rule(f"The model reads at {note.at}", width)
        stands_for = f"{' '.join(note.ids)}, in {tokens(note.tokens)} tokens"
        editing = "press e" if note.summary else ""
        yield from facts([("For", stands_for), *_quality_facts(note.quality), ("To edit", editing)], width)
        yield []
        yield from plain(note.text, width)
    if not cut.notes:
        yield []
        yield from plain("No note of this cut is in view.", width, "muted")


def plan(plan: PlanInfo, width: int) -> Iterator[Line]:
    yield rule(f"{plan.status.capitalize()} by {ACTORS[plan.by]}", width)
    yield from facts(
        [
            ("Why", plan.reason),
            *(("Does", line) for line in plan.done),
            *(("Skips", line) for line in plan.skipped),
            ("Price", joined(price_parts(plan.price))),
            ("When", plan.when),
            *_quality_facts(plan.quality),
        ],
        width,
    )
    for compress in plan.actions.compress:
        yield []
        yield [Span(f"Summary of {' '.join(compress.ids)}", "bold")]
        yield from plain(compress.summary, width)
