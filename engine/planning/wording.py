"""A plan in words, for the user and for the model."""

from aperture_ctx.engine import ids
from aperture_ctx.engine.ledger import NoteKind, Plan
from aperture_ctx.engine.planning.planner import Draft
from aperture_ctx.engine.planning.selection import listed
from aperture_ctx.engine.protocol.records import PlanInfo


def _done(draft: Draft) -> list[str]:
    old, new = draft.before, draft.after
    left = {number: note.kind for number, note in new.hidden.items() if number not in old.hidden}
    # What is left of an earlier summary gets a new note too, but its words are old.
    written = {summary.text for summary in draft.order.compress}
    fresh = [note for note in new.shape.notes if note not in old.shape.notes and note.kind is NoteKind.SUMMARY]
    carrying = {number for note in new.shape.notes for number in note.held}
    groups = {
        "archive": [number for number, kind in left.items() if kind is not NoteKind.SUMMARY],
        "compress": [n for note in fresh for n in note.hides if note.source in written or n in left],
        "restore": (old.hidden.keys() - new.hidden.keys() - carrying) & draft.history.place.keys(),
        "promote": new.promoted - old.promoted,
        "move back": old.promoted - new.promoted - new.hidden.keys(),
        "recall": draft.order.recall,
        "take back the copy of": [n for note in old.shape.notes if note not in new.shape.notes for n in note.about],
        "pin": new.shape.pinned.keys() - old.shape.pinned.keys() - new.promoted,
        "unpin": old.shape.pinned.keys() - new.shape.pinned.keys(),
    }
    done = [f"{verb} {listed(numbers)}" for verb, numbers in groups.items() if numbers]
    if added := sum(summary.quality.added for summary in draft.order.compress if summary.quality):
        done.append(f"add {added} missing {'fact' if added == 1 else 'facts'} to the summary")
    return done


def plan_info(draft: Draft, status: str, when: str = "") -> PlanInfo:
    scores = [note.quality for note in draft.plan.written if note.quality]
    return PlanInfo(
        by=draft.order.by,
        status="empty" if draft.changes_nothing else status,
        actions=draft.order.actions(),
        reason=draft.order.reason,
        price=draft.plan.price,
        done=_done(draft),
        skipped=draft.skipped,
        when="" if draft.changes_nothing else when,
        quality=min(scores, key=lambda quality: quality.kept, default=None),
    )


def cut_in_brief(plan: Plan) -> str:
    return f"{ids.short(plan.price.before)} to {ids.short(plan.price.after)} by the {plan.by}"
