"""`context_status`. It goes by the user's requests, since the model sees no ids on the blocks in its view."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from itertools import groupby

from aperture_ctx.engine import ids
from aperture_ctx.engine.arrangement import size
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.layout import Unit
from aperture_ctx.engine.ledger import Note
from aperture_ctx.engine.orders import Numbers, numbers_in
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.planning import autopilot, commits
from aperture_ctx.engine.planning.selection import listed
from aperture_ctx.engine.planning.wording import plan_info
from aperture_ctx.engine.protocol.records import Actions
from aperture_ctx.engine.tools.arguments import Arguments
from aperture_ctx.engine.tools.plan import order_for, price_in_words
from aperture_ctx.engine.tools.room import lines_within, weight
from aperture_ctx.engine.tools.survey import Survey, counted, span_of
from aperture_ctx.engine.words import Actor, Kind, Mode, Zone

LONGEST_ANSWER = 1400
SUGGESTED_RANGES = 10
WORTH_A_CUT = 0.1  # of the context
WORTH_A_RANGE = 0.01  # of the cut
LEAST_ROW = 20  # tokens
SLIGHT = 200  # tokens; a smaller message from the client is not worth a row
LEGEND = "By the user's request, most dead weight first (cold: outdated, or unused in your recent replies):"
ADVICE = (
    "Archive what the task at hand will not need; a range skips what must stay, and all of it can be recalled."
    " A cut drops earlier reasoning: put conclusions that you need in compress=[{ids, summary}]."
    ' For detail: context_status(ids=["bN-bM"]).'
)


def answer(conversation: Conversation, arguments: Arguments, room: int, now: float) -> Content:
    numbers, room = numbers_in(arguments.ids("ids"), conversation.last_number), min(room, LONGEST_ANSWER)
    survey = Survey(conversation, now)
    lines = _detail(survey, numbers, room) if numbers else _overview(survey, room, now)
    return Content("\n".join(lines_within(conversation, lines, room) or lines[:1]))


def _overview(survey: Survey, room: int, now: float) -> list[str]:
    conversation = survey.conversation
    opening = [f"{_fill(conversation)} {_cache(conversation, now)} {_autopilot(conversation)}", _zones(survey), LEGEND]
    closing = [*_standing(survey, now), _suggestion(survey, now), ADVICE]
    room -= sum(weight(conversation, line) + 2 for line in (*opening, *closing))
    return [*opening, *_requests(survey, room), *closing]


def _fill(conversation: Conversation) -> str:
    used, budget = conversation.used, conversation.budget.tokens
    return f"Context: {ids.short(used)} of {ids.short(budget)} tokens ({used / budget:.0%})."


def _cache(conversation: Conversation, now: float) -> str:
    return "Cache: warm." if now <= conversation.record.cache_expires else "Cache: cold, so a cut rewrites nothing."


def _autopilot(conversation: Conversation) -> str:
    budget, used = conversation.budget, conversation.used
    if conversation.record.paused or conversation.world.settings.mode is not Mode.AUTO:
        return "Aperture makes no cut by itself."
    if used < budget.medium:
        return f"There is room; from {ids.short(budget.medium)} Aperture archives old rounds by itself."
    return f"Aperture archives old rounds by itself {'now' if used >= budget.hard else 'at the next user turn'}."


def _zones(survey: Survey) -> str:
    sizes = Counter[Zone]()
    for item in survey.view.lineup(survey.conversation.history):
        number = item.at if isinstance(item, Note) else item.number
        sizes[Zone.PRIMACY if number in survey.view.promoted else survey.layout.zone(number)] += item.tokens
    primacy, middle, recency = (ids.short(sizes[zone]) for zone in Zone)
    return f"Zones: primacy {primacy} (system, tools, first request, promoted), middle {middle}, recency {recency}."


def _requests(survey: Survey, room: int) -> list[str]:
    """The current request always has its row. Those that free nothing, or do not fit, share one."""
    *earlier, current = [list(units) for _, units in groupby(survey.units, key=lambda unit: unit.turn)] or [[]]
    ages = {units[0].turn: len(earlier) - at for at, units in enumerate(earlier)}
    heavy = sorted(filter(survey.freeable, earlier), key=lambda u: (-survey.dead_weight(u), -size(survey.freeable(u))))
    last = [_request(survey, current, "current")] if current else []
    room -= weight(survey.conversation, "".join(last)) + 45
    all_rows = (_request(survey, units, f"{counted(ages[units[0].turn], 'request')} ago") for units in heavy)
    rows = lines_within(survey.conversation, all_rows, room)
    if rest := [unit for units in heavy[len(rows) :] for unit in units]:
        others = counted(len(heavy) - len(rows), "other request")
        rows.append(f"{others} within {span_of(rest)}: {ids.short(size(survey.freeable(rest)))} to free in all")
    return rows + last


def _request(survey: Survey, units: list[Unit], age: str) -> str:
    turn = survey.conversation.blocks.get(units[0].turn)
    words = f'"{survey.conversation.label(turn)}"' if turn else "before the first request"
    return f"{span_of(units)} {words} ({age}) | {survey.stretch(units)}"


def _standing(survey: Survey, now: float) -> list[str]:
    conversation, view = survey.conversation, survey.view
    runs = _runs(survey.archivable | view.hidden.keys(), view.hidden)
    covered = [number for run in runs for number in range(run[0], run[-1] + 1)]
    hidden = size(conversation.blocks[number] for number in view.hidden if number in conversation.blocks)
    archived = f"{ids.short(hidden)} within {listed(covered)}" if runs else "nothing"
    lines = [f"Archived: {archived}. Pinned: {listed(view.shape.pinned) or 'nothing'}."]
    if staged := conversation.record.staged.get(Actor.MODEL):
        done = plan_info(commits.preview(conversation, staged, now), "").done
        lines.append(f"You have staged: {'; '.join(done) or 'nothing that still applies'}.")
    if any(draft.must_wait for draft in commits.pending_drafts(conversation, now)):
        lines.append("A committed plan waits for the user's next message; the sizes here already allow for it.")
    return lines


def _suggestion(survey: Survey, now: float) -> str:
    """Priced exactly as it is printed."""
    conversation = survey.conversation
    suggested = autopilot.suggest(conversation)
    if spans := _ranges(survey, suggested.leaving) if suggested else []:
        price = commits.preview(conversation, order_for(conversation, Actions(archive=spans)), now).plan.price
        if price.freed >= price.before * WORTH_A_CUT:
            quoted = ",".join(f'"{span}"' for span in spans)
            return f"Ready plan: context_plan(archive=[{quoted}], commit=true). {price_in_words(price)}"
    return "No ready plan: too little is clearly dead to be worth a cut."


def _ranges(survey: Survey, leaving: Numbers) -> list[str]:
    """The heaviest few. A range may pass over whatever an archive would skip anyway."""
    blocks, runs = survey.conversation.blocks, _runs(survey.archivable, leaving)
    sizes = Counter({(run[0], run[-1]): size(blocks[number] for number in run) for run in runs})
    heaviest = sorted(sizes.most_common(SUGGESTED_RANGES))
    return [ids.span(*ends) for ends, tokens in heaviest if tokens >= sizes.total() * WORTH_A_RANGE]


def _runs(numbers: Iterable[int], chosen: Container[int]) -> list[list[int]]:
    return [list(run) for is_chosen, run in groupby(sorted(numbers), key=chosen.__contains__) if is_chosen]


def _detail(survey: Survey, numbers: Numbers, room: int) -> list[str]:
    """A row for each round or, if those do not fit, for each of a few stretches."""
    units = [unit for unit in survey.units if not numbers.isdisjoint(unit.numbers)]
    if not units:
        raise ApertureError(
            f"{listed(numbers)}: no earlier message in the client's history. context_recall can still get the text."
        )
    units = [unit for unit in units if not _is_slight(unit)] or units
    rows = min(len(units), max(1, room // LEAST_ROW))
    while True:
        lines = [_row(survey, part) for part in _split(units, rows)]
        lines += ["For each round, ask for a narrower range."] * (rows < len(units))
        if lines_within(survey.conversation, lines, room) == lines or rows == 1:
            return lines
        rows = max(1, rows * 3 // 4)


def _is_slight(unit: Unit) -> bool:
    return unit.blocks[0].kind in (Kind.REMINDER, Kind.INSTRUCTION) and size(unit.blocks) < SLIGHT


def _split(units: Sequence[Unit], count: int) -> list[Sequence[Unit]]:
    return [units[len(units) * at // count : len(units) * (at + 1) // count] for at in range(count)]


def _row(survey: Survey, units: Sequence[Unit]) -> str:
    if len(units) == 1:
        return f"{span_of(units)} {survey.unit(units[0])}"
    blocks = [block for unit in units for block in unit.blocks]
    said = next((block for kind in (Kind.USER, Kind.REPLY, Kind.CALL) for block in blocks if block.kind is kind), None)
    return f"{span_of(units)} {f'"{survey.label(said)}" ' if said else ''}| {survey.stretch(units)}"
