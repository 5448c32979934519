"""Runs the model's calls, once each, and records their answers (design, section 5)."""

from collections.abc import Callable

from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.ledger import Answer
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.tools import handoff, plan, recall, search, status
from aperture_ctx.engine.tools.arguments import Arguments
from aperture_ctx.engine.tools.handoff import Handoff, ToolCall
from aperture_ctx.engine.tools.room import room_left

type Tool = Callable[[Conversation, Arguments, int, float], Content]

# In the order in which parallel calls run: recall, the only large answer, gets what the others leave.
RUNNERS: dict[str, Tool] = {
    "context_plan": plan.answer,
    "context_status": status.answer,
    "context_search": search.answer,
    "context_recall": recall.answer,
}
LEAST_ROOM = 800  # even a full context must be able to learn what to cut
UNCLEAR_SCRIPT = "Nothing was done. In a script, call each context tool once, outside any loop, and print its result."
COMPUTED_ARGUMENTS = "Nothing was done. Write the arguments out in the call itself, with no variables or expressions."


def answer_calls(conversation: Conversation, now: float) -> None:
    """On a new main request, inside `Conversation.change`."""
    if not (handoffs := list(handoff.waiting(conversation))):
        return
    conversation.record.has_tools = True
    answers = _run_all(conversation, [each for each in handoffs if each.is_clear], now)
    for each in handoffs:
        own = answers.get(each.result.number, [Content(UNCLEAR_SCRIPT)] * each.acknowledgements)
        conversation.append(Answer(each.result.number, each.answered(own)))


def retract(conversation: Conversation, answer: Answer, words: str) -> None:
    """Say this instead of an answer that the provider has not taken. The rest of the client's result stays."""
    part = conversation.history.part(answer.anchor)
    conversation.append(Answer(answer.anchor, Content(handoff.ACKNOWLEDGED.sub(words, part.text), part.images)))


def retract_plans(conversation: Conversation) -> None:
    """The plans of this request were withdrawn, so no answer may say that one is in effect."""
    untried = conversation.ledger.entries[conversation.record.accepted :]
    for answer in conversation.arrangement.answers:
        if answer in untried and plan.IN_EFFECT in answer.content.text:
            retract(conversation, answer, "Nothing was done: the provider refused this cut. Carry on without it.")


def _run_all(conversation: Conversation, handoffs: list[Handoff], now: float) -> dict[int, list[Content]]:
    """Each result's answers, in the order of its calls."""
    answers = {each.result.number: [Content("")] * len(each.calls) for each in handoffs}
    queue = [(call, each.result.number, index) for each in handoffs for index, call in enumerate(each.calls)]
    queue.sort(key=lambda entry: list(RUNNERS).index(entry[0].tool))
    room = max(room_left(conversation), LEAST_ROOM)
    for done, (call, result, index) in enumerate(queue):
        answers[result][index] = answer = _run(conversation, call, room // (len(queue) - done), now)
        room -= conversation.weigh(answer)
    return answers


def _run(conversation: Conversation, call: ToolCall, room: int, now: float) -> Content:
    if call.arguments is None:
        return Content(COMPUTED_ARGUMENTS)
    staged = conversation.record.staged
    try:
        return RUNNERS[call.tool](conversation, Arguments(call.tool, call.arguments), room, now)
    except ApertureError as error:
        conversation.record.staged = staged
        return Content(f"Nothing was done. {error}")
