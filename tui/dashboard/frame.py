"""The lines around the views: the top bar, the news, the keys, and what stands in for a conversation."""

from collections.abc import Iterator
from itertools import islice

from textual.geometry import Size

from aperture_ctx.engine.protocol.records import ConversationInfo
from aperture_ctx.engine.words import Mode
from aperture_ctx.tui.dashboard.conversations_view import project
from aperture_ctx.tui.dashboard.lines import DOT, Line, Span, clip, fitting, hint, joined, spread, width_of, wrap
from aperture_ctx.tui.dashboard.mirror import Mirror
from aperture_ctx.tui.dashboard.typeset import plain
from aperture_ctx.tui.text import tokens

VIEWS = {"context": "Context", "traffic": "Traffic", "conversations": "Conversations", "checkpoints": "Checkpoints"}
WIDE = 120
GAP = Span("  ")
MOST_ALERTS = 3
LONGEST_ALERT = 2  # lines
WAYS_TO_START = (
    ("aperture run claude", "start a client; also codex, gemini, opencode"),
    ("aperture proxy", "the proxy alone; it prints how to connect a client"),
    ("aperture demo", "a tour that needs no key, client or network"),
)


def top_bar(mirror: Mirror, view: str, size: Size) -> list[Line]:
    tabs = [
        Span(f" {number} {name} ", "chip" if id == view else "muted", str(number))
        for number, (id, name) in enumerate(VIEWS.items(), 1)
    ]
    left = [Span("Aperture", "purple bold")]
    if info := mirror.info:
        place = [Span(clip(project(info), 24), "purple bold", "3"), Span(f" {info.relation}" * bool(info.relation))]
        left = [*place, Span(" › ", "muted"), Span(clip(info.title, size.width), "bold", "3")]
        if size.width >= WIDE:
            tabs = [Span(f" {clip(info.client, 20)}", "muted"), DOT, Span(clip(info.model, 32), "muted"), GAP, *tabs]
    return [spread(left, tabs, size.width)]


def _alerts(mirror: Mirror) -> Iterator[tuple[str, str]]:
    info = mirror.info
    yield from ((problem, "red") for problem in mirror.problems)
    if info and info.trouble:
        yield info.trouble, "red"
    if info and info.untouched:
        yield f"Left untouched: {info.untouched}", "amber"
    if info and info.budget.guessed:
        yield f"Unknown model: its budget is taken to be {tokens(info.budget.tokens)}. Press , for settings.", "amber"


def _last_cut(mirror: Mirror, info: ConversationInfo, width: int) -> Line:
    last = [Span("No cut yet.", "muted")]
    if info.last_cut:
        why = [DOT, Span(clip(mirror.cuts[-1].reason, width), "muted")] if mirror.cuts else []
        last = [Span("Last cut: ", "muted"), Span(clip(info.last_cut, width)), *why]
    doing = "writing a summary" if info.summarising else "replying" if info.replying else ""
    mode = "paused" if info.paused else mirror.settings.mode
    state = [Span(f" {mode}", "muted" if mode == Mode.AUTO else "amber bold", "comma")]
    return spread(last, [Span(f" {doing} ", "teal"), *state] if doing else state, width)


def news(mirror: Mirror, size: Size) -> list[Line]:
    """What is wrong, if anything, and then what last happened."""
    info, width = mirror.info, size.width
    if not mirror.connected:
        lost = mirror.complaint or "The proxy has stopped. This is how it stood; waiting for it to return."
        return list(plain(lost, width, "red bold")) if info else []
    lines: list[Line] = []
    for text, ink in islice(_alerts(mirror), MOST_ALERTS):
        lines += islice(wrap([Span(clip(text, LONGEST_ALERT * width), ink)], width), LONGEST_ALERT)
    return [*lines, _last_cut(mirror, info, width)] if info else lines


def key_bar(hints: list[Line], size: Size) -> list[Line]:
    always = joined(
        [hint("slash", "cmd" if size.width < WIDE else "command", "/"), hint("question_mark", "help", "?")], GAP
    )
    return [spread(fitting(hints, size.width - width_of(always) - 1, GAP), always, size.width)]


def welcome(mirror: Mirror, size: Size) -> list[Line]:
    if mirror.connected is None or (mirror.connected and mirror.conversations and not mirror.complaint):
        return []
    if mirror.connected and mirror.conversations:
        return [*plain(mirror.complaint, size.width, "amber"), [], hint("3", "lists the conversations.")]
    headline = (
        "The proxy is running. No conversation has passed through it yet."
        if mirror.connected
        else "No proxy is running."
    )
    lines = [*plain(mirror.complaint or headline, size.width, "bold"), [], [Span("In another terminal:", "muted")], []]
    for command, meaning in WAYS_TO_START[:: 2 if mirror.connected else 1]:
        lines += wrap([Span(f"{command:21}", "key"), Span(meaning, "muted")], size.width, 21)
    if mirror.connected and mirror.proxy and mirror.proxy.connect:
        lines += [[], [Span("Or connect a client yourself:", "muted")], []]
        lines += [line for text in mirror.proxy.connect for line in plain(text, size.width)]
    return [*lines, [], [Span("This screen fills in by itself.", "muted")]]
