"""Checkpoints: those that the user names, and one before every cut, which the ledger already holds."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from aperture_ctx.engine import ids, reports
from aperture_ctx.engine.arrangement import Arrangement, shape_of
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.history import History
from aperture_ctx.engine.moments import Moment
from aperture_ctx.engine.orders import Order
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.protocol.records import CheckpointInfo, Comparison
from aperture_ctx.engine.store import snapshots
from aperture_ctx.engine.words import Actor, Kind, Role

AUTOMATIC = re.compile(r"before-cut-\d+")
LONGEST_NAME = 64


def _last_of_request(history: History, reply: Block) -> int:
    """The client's last lasting block in the request that followed this reply."""
    last, spoke = reply.number, False
    for index in range(history.index_at(history.place[reply.number]), len(history.messages)):
        if history.messages[index].role is not Role.ASSISTANT:
            lasting = [b.number for b in history.blocks_of(index) if b.kind in (Kind.USER, Kind.RESULT)]
            last, spoke = lasting[-1] if lasting else last, True
        elif spoke:
            break
    return last


def _automatic(conversation: Conversation) -> Iterator[Moment]:
    plans, number = conversation.arrangement.plans, 0
    for earlier, plan in zip([None, *plans], plans, strict=False):
        number += plan.cut
        if plan.cut and plan.id not in conversation.record.deleted_checkpoints:
            yield Moment(
                name=f"before-cut-{number}",
                at=plan.at,
                last=_last_of_request(conversation.history, conversation.blocks[plan.anchor]),
                replied=False,
                plan=earlier.id if earlier else "",
                tokens=plan.price.before,
                automatic=True,
            )


def moments(conversation: Conversation) -> list[Moment]:
    named = snapshots.moments(conversation.world.database, conversation.id)
    return sorted([*_automatic(conversation), *named], key=lambda moment: moment.at)


def named(conversation: Conversation, name: str) -> Moment:
    known = moments(conversation)
    if found := next((moment for moment in known if moment.name == name), None):
        return found
    others = f"It has {', '.join(moment.name for moment in known[-8:])}." if known else "It has none."
    raise ApertureError(f"Conversation {conversation.id} has no checkpoint {name[:LONGEST_NAME]!r}. {others}")


def describe(conversation: Conversation, moment: Moment) -> CheckpointInfo:
    last, api = ids.name(moment.last), conversation.record.api
    return CheckpointInfo(moment.name, conversation.id, moment.at, last, moment.tokens, moment.automatic, api)


def make(conversation: Conversation, name: str, now: float) -> Moment:
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable() and name == name.strip()) or "/" in name:
        raise ApertureError(f"A checkpoint's name is 1 to {LONGEST_NAME} printable characters, with no slash.")
    if AUTOMATIC.fullmatch(name):
        raise ApertureError(f"Names like {name} are kept for the checkpoints that are made before each cut.")
    if any(moment.name == name for moment in moments(conversation)):
        raise ApertureError(f"There is a checkpoint {name!r} already. Choose another name, or delete that one.")
    conversation.check_editable()
    history, record, plans = conversation.history, conversation.record, conversation.arrangement.plans
    moment = Moment(
        name=name,
        at=now,
        last=_last_of_request(history, history.anchor),
        replied=bool(record.last_words),
        plan=plans[-1].id if plans else "",
        tokens=conversation.used,
        shown=tuple(_shown(conversation.arrangement, history.blocks)),
    )
    raws = [message.raw for message in history.messages]
    if record.last_words:  # the client sends a reply back only with its next request
        raws.append(history.dialect.say(Role.ASSISTANT, Content(record.last_words)))
    conversation.save()
    snapshots.save(conversation.world.database, conversation.id, moment, raws)
    return moment


def delete(conversation: Conversation, name: str) -> None:
    if named(conversation, name).automatic:
        cut = conversation.arrangement.cuts[int(name.rpartition("-")[2]) - 1]
        conversation.record.deleted_checkpoints += (cut.id,)
        conversation.save(durable=True)
    else:
        snapshots.delete(conversation.world.database, conversation.id, name)


def going_back(conversation: Conversation, name: str) -> Order:
    moment = named(conversation, name)
    conversation.check_editable()
    if moment.end_in(conversation.history) is None:
        raise ApertureError(
            f"The client's history no longer passes through {name!r}, as it was compacted or rewound."
            " `aperture run --from NAME CLIENT` starts a new conversation from there."
        )
    return Order(by=Actor.USER, back_to=replace(moment, shown=()), reason=f"you went back to checkpoint {name}")


def messages_at(conversation: Conversation, moment: Moment) -> list[bytes]:
    if moment.automatic:
        return [message.raw for message in conversation.history.messages[: moment.end_in(conversation.history)]]
    return snapshots.messages(conversation.world.database, conversation.id, moment.name)


def _shown(arrangement: Arrangement, blocks: list[Block]) -> set[int]:
    return {block.number for block in blocks if block.kind is not Kind.THINKING and arrangement.shows(block.number)}


def _shown_at(conversation: Conversation, moment: Moment) -> set[int]:
    history = conversation.history
    if (end := moment.end_in(history)) is None:
        return set(moment.shown)
    shape = shape_of(conversation.ledger.plans.get(moment.plan), conversation.ledger, history)
    return _shown(Arrangement([], shape, []), history.blocks[: history.starts[end]])


def compare(conversation: Conversation, first: str, second: str) -> Comparison:
    """With no second name, with the view as it is now."""
    earlier, later = named(conversation, first), named(conversation, second) if second else None
    one = _shown_at(conversation, earlier)
    other = _shown_at(conversation, later) if later else _shown(conversation.arrangement, conversation.history.blocks)
    rows = reports.Rows(conversation, conversation.arrangement)
    only_first, only_second = (
        [rows.row(conversation.blocks[number]) for number in sorted(numbers)] for numbers in (one - other, other - one)
    )
    tokens = later.tokens if later else conversation.used
    return Comparison(first, second, earlier.tokens, tokens, only_first, only_second)
