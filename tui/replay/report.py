"""A replay's outcome as plain lines."""

from aperture_ctx.tui.commands.phrases import table
from aperture_ctx.tui.replay.outcome import Outcome, Side
from aperture_ctx.tui.text import dollars, duration, one_line, plural, tokens

CHART_HEIGHT = 10
AXIS = 9
# By whether the context reaches a cell with Aperture, and without.
SHADES = {(True, True): "█", (True, False): "▓", (False, True): "░", (False, False): " "}
LEGEND = "█ both  ░ only without Aperture  ▓ only with  ▼ cut  × compaction"


def report(outcome: Outcome, width: int) -> list[str]:
    models = ", ".join(one_line(model) or "an unnamed model" for model in outcome.models)
    heading = [f"{outcome.client}, {models}: {plural(outcome.requests, 'request')} in {duration(outcome.seconds)}"]
    if outcome.budget:
        heading.append(f"Budget: {tokens(outcome.budget.tokens)} tokens, {outcome.budget.limited_by}")
    sections = (heading, _chart(outcome, width - AXIS), _cuts(outcome), _figures(outcome), _remarks(outcome))
    return [line for section in sections if section for line in ("", *section)][1:]


def _chart(outcome: Outcome, width: int) -> list[str]:
    """A column shows the largest of its requests."""
    count, sides = outcome.requests, (outcome.with_aperture.context, outcome.without.context)
    width = max(1, min(width, 4 * count))
    starts = [column * count // width for column in range(width)]
    spans = [range(start, max(start + 1, end)) for start, end in zip(starts, [*starts[1:], count], strict=True)]
    top = max(1, *map(max, sides))
    heights = [[round(CHART_HEIGHT * max(side[at] for at in span) / top) for side in sides] for span in spans]

    def marks(requests: list[int], mark: str) -> str:
        columns = {next(at for at, span in enumerate(spans) if request - 1 in span) for request in requests}
        return "".join(mark if column in columns else " " for column in range(width))

    labels = {CHART_HEIGHT: tokens(top), CHART_HEIGHT // 2: tokens(top // 2)}
    lines = [" " * AXIS + marks([cut.request for cut in outcome.cuts], "▼")] if outcome.cuts else []
    for level in range(CHART_HEIGHT, 0, -1):
        cells = "".join(SHADES[ours >= level, theirs >= level] for ours, theirs in heights)
        lines.append(f"{labels.get(level, ''):>{AXIS - 2}} {'┤' if level in labels else '│'}{cells}")
    lines.append(f"{'0':>{AXIS - 2}} └{marks(outcome.without.compactions, '×').replace(' ', '─')}")
    return [line.rstrip() for line in (*lines, " " * AXIS + LEGEND)]


def _cuts(outcome: Outcome) -> list[str]:
    if not outcome.cuts:
        return ["Aperture would have made no cut."]
    rows = [
        (str(number), str(cut.request), tokens(cut.before), tokens(cut.after), one_line(cut.reason))
        for number, cut in enumerate(outcome.cuts, 1)
    ]
    return table([("cut", "request", "from", "to", "why"), *rows], right=range(4))


def _figures(outcome: Outcome) -> list[str]:
    is_priced = outcome.unpriced_requests < outcome.requests

    def row(name: str, side: Side) -> tuple[str, ...]:
        return (
            name,
            tokens(max(side.context)),
            tokens(side.input_tokens // outcome.requests),
            str(len(side.compactions)),
            f"{side.cached_tokens / max(side.input_tokens, 1):.1%}",
            dollars(side.cost) if is_priced else "unknown",
        )

    header = ("", "peak context", "mean context", "compactions", "cache hits", "cost")
    rows = [header, row("without Aperture", outcome.without), row("with Aperture", outcome.with_aperture)]
    lines = table(rows, right=range(1, 6))
    if outcome.without.cost:
        amount = f"{dollars(abs(outcome.saved))} ({abs(outcome.saved) / outcome.without.cost:.0%})"
        verdict = f"saved about {amount}" if outcome.saved >= 0 else f"cost about {amount} more"
        lines += ["", f"At list prices, and with the same replies, Aperture would have {verdict}."]
    return lines


def _remarks(outcome: Outcome) -> list[str]:
    counts = [
        ("Skipped as unreadable", outcome.unreadable_lines, "line"),
        ("Estimated, as the log holds no usage", outcome.requests_without_usage, "request"),
        ("Left out of the cost, as the model has no known price", outcome.unpriced_requests, "request"),
        ("Kept with Aperture too, only to bound the replay's time", outcome.compactions_for_length, "compaction"),
    ]
    return [*(f"{what}: {plural(count, noun)}." for what, count, noun in counts if count), *outcome.troubles]
