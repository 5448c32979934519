"""Compaction by summary: when one is due, and what becomes of it. The addon does the sending.

A job changes nothing until its summary has come back whole. It is then committed like any other plan.
"""

import logging
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from aperture_ctx.engine import accounts, ids, reports
from aperture_ctx.engine.arrival import acts_by_itself, attempt
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.orders import Order
from aperture_ctx.engine.parts import Reply
from aperture_ctx.engine.planning import asking, autopilot, commits
from aperture_ctx.engine.planning.older import Older, older_part, replace_by_extracts
from aperture_ctx.engine.planning.planner import work_out
from aperture_ctx.engine.planning.thinking import OVERFLOW
from aperture_ctx.engine.planning.wording import plan_info
from aperture_ctx.engine.protocol.records import ExchangeInfo, Outcome
from aperture_ctx.engine.request import Request
from aperture_ctx.engine.roster import Roster
from aperture_ctx.engine.words import Actor, Mode, Purpose

LONGEST_REST = 16  # turns
LEAST_GAIN = 0.1  # of the budget
LONGEST_FOCUS = 2000  # characters

TOO_SHORT = "Nothing to compact yet: the last turns stay word for word, and there is little before them."
NO_KEY = "Aperture makes a request of its own only with an API key, never with a subscription's login"
NO_MEANS = f"{NO_KEY}, and this model has no context tools with which to write a summary itself."
IGNORED = f"The context is nearly full, and the model has not written the summary that it was asked for. {NO_KEY}."
NOT_SEEN = "Aperture stores no key, and holds none for this conversation now. Send a message in it, and try again."
REASONS = {Actor.USER: "you asked for a summary", Actor.AUTOPILOT: "folding could not make room"}

logger = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class Errand:
    """A request for the addon to send."""

    follows: Request  # it goes the same way
    older: Older
    question: asking.Question
    info: ExchangeInfo


@dataclass(slots=True, eq=False)
class Job:
    conversation: Conversation
    by: Actor
    focus: str = ""
    errand: Errand | None = None  # None while it waits for the model's turn to end
    outcome: Outcome | None = None
    failure: str = ""

    @property
    def ended(self) -> bool:
        return bool(self.outcome or self.failure)


@dataclass(slots=True)
class Course:
    """How a conversation is going. In memory only, as the request leads to the key."""

    request: Request  # the latest main one, without its history
    replying: bool = True
    reply: Reply | None = None
    held: bool = False  # that request waits for the job
    job: Job | None = None
    wish: str | None = None  # the focus of a summary that the user wants and the model must be asked for
    attempts: int = 0  # since the last success
    rest: int = 0  # turns that must end before the next attempt

    @property
    def in_turn(self) -> bool:
        return self.replying or bool(self.reply and self.reply.calls_tools)

    def back_off(self) -> None:
        self.rest, self.attempts = min(2**self.attempts, LONGEST_REST), self.attempts + 1


def _is_automatic(conversation: Conversation) -> bool:
    in_auto_mode = conversation.world.settings.mode is Mode.AUTO
    return in_auto_mode and acts_by_itself(conversation) and not conversation.record.untouched


def _worth_summarising(conversation: Conversation, by: Actor, now: float) -> Older | None:
    older = older_part(conversation, commits.outlook(conversation, now), by)
    return older if older and older.tokens - older.summary_tokens >= conversation.budget.tokens * LEAST_GAIN else None


def _is_due(conversation: Conversation, coming: int, now: float) -> bool:
    """`coming` is the size of a reply that the history does not hold yet."""
    base = commits.outlook(conversation, now)
    cuts = base.cuts
    if cuts and cuts[-1].undoes:
        return False
    folding = autopilot.suggest(conversation) or Order(by=Actor.AUTOPILOT)
    return work_out(conversation, folding, now, base).plan.price.after + coming >= conversation.budget.medium


class Summariser:
    def __init__(self, roster: Roster, touch: Callable[[Conversation], None]) -> None:
        self._roster, self._touch = roster, touch
        self._courses: WeakKeyDictionary[Conversation, Course] = WeakKeyDictionary()
        self._ready: list[Job] = []

    def take_ready(self) -> list[Job]:
        """Jobs whose errand is to be sent now. Call `finish` once for each."""
        ready, self._ready = self._ready, []
        return ready

    # Following the traffic.

    def arrived(self, conversation: Conversation, request: Request, retry: bool) -> Job | None:
        """After the autopilot has seen a main request. Returns the job that it should wait for, if it would not fit."""
        incoming, frozen = request.incoming, request.frozen
        request = replace(request, incoming=replace(incoming, body=b""), messages=[])
        request.fields = {
            name: raw.copy() for name, raw in request.fields.items() if name != incoming.dialect.array_key
        }
        course = self._courses.setdefault(conversation, Course(request))
        course.request, course.replying, course.reply = request, True, None
        if not retry:
            course.held = False
            crowded = conversation.has_reached(conversation.budget.hard) and _is_automatic(conversation)
            if (crowded or course.wish is not None) and not frozen:
                attempt(conversation, self._relieve, incoming.at)
        return course.job if course.held else None

    def _relieve(self, conversation: Conversation, now: float) -> None:
        course, history, budget = self._courses[conversation], conversation.history, conversation.budget
        new_turn, own_key = not history.in_round, course.request.incoming.own_key
        if new_turn and course.attempts and not own_key and conversation.used >= budget.hard:
            conversation.record.trouble = IGNORED
        if new_turn and (course.wish is not None or not (own_key or course.rest)):
            self._ask_by_notice(conversation, now)
        if _is_automatic(conversation) and conversation.used >= max(budget.hard, budget.tokens * OVERFLOW):
            if new_turn and own_key and not (course.job or course.rest):
                self._start_if_worth_it(conversation, now)
            course.held = bool(course.job and course.job.errand)
            if not course.held:
                _avert_refusal(conversation, now)

    def _ask_by_notice(self, conversation: Conversation, now: float) -> None:
        course, record = self._courses[conversation], conversation.record
        if course.wish is not None:
            older = older_part(conversation, commits.outlook(conversation, now), Actor.MODEL)
        elif record.relation == "subagent" or not _is_due(conversation, 0, now):
            return
        elif record.has_tools:
            older = _worth_summarising(conversation, Actor.MODEL, now)
        else:
            record.trouble = f"The context is nearly full, and folding cannot make room. {NO_MEANS}"
            return
        if conversation.history.edge:
            if older and conversation.world.settings.mode is not Mode.OBSERVE:
                asking.send_notice(conversation, older, course.wish, now)
                course.back_off()
                course.rest += 1  # this turn is the attempt itself
            course.wish = None

    def release(self, conversation: Conversation, now: float) -> None:
        """The latest request has waited for its job for as long as it can."""
        course = self._courses[conversation]
        if course.held:
            course.held = False
            attempt(conversation, commits.carry_out, now)
            attempt(conversation, _avert_refusal, now)

    def replied(self, conversation: Conversation, reply: Reply | None, now: float) -> None:
        """The latest main request has ended; without a reply, if it failed."""
        course = self._courses[conversation]
        course.replying, course.reply = False, reply
        if course.in_turn:
            return
        course.rest = max(0, course.rest - bool(reply))
        coming = reply.usage.output if reply and reply.usage else 0
        if course.job and not course.job.errand:
            self._start_asked(course.job, now)
        elif reply and conversation.used + coming < conversation.budget.medium:
            course.attempts = 0
        elif reply and reply.complete and conversation.used + coming >= conversation.budget.hard:
            ready = course.request.incoming.own_key and not (course.job or course.rest)
            if ready and _is_automatic(conversation) and conversation.record.relation != "subagent":
                attempt(conversation, lambda *_: self._start_if_due(conversation, coming, now), now)

    def _start_if_due(self, conversation: Conversation, coming: int, now: float) -> None:
        if _is_due(conversation, coming, now):
            self._start_if_worth_it(conversation, now)

    def _start_if_worth_it(self, conversation: Conversation, now: float) -> None:
        if older := _worth_summarising(conversation, Actor.AUTOPILOT, now):
            with self._failing(job := Job(conversation, Actor.AUTOPILOT)):
                self._start(job, older, now)

    # At the user's request.

    def ask(self, conversation: Conversation, focus: str, now: float) -> Job:
        """The job may have ended already, or be one that was under way."""
        commits.check_open(conversation)
        if len(focus := focus.strip()) > LONGEST_FOCUS:
            raise ApertureError(f"The focus may be {LONGEST_FOCUS} characters long, and this one has {len(focus)}.")
        job, course = Job(conversation, Actor.USER, focus), self._courses.get(conversation)
        if course and course.job:
            if focus and focus != course.job.focus:
                raise ApertureError("A summary is already being written, without that focus. Try again after it.")
            return course.job
        writer = Actor.MODEL if course and not course.request.incoming.own_key else Actor.USER
        if not older_part(conversation, commits.outlook(conversation, now), writer):
            self._end(job, Outcome(TOO_SHORT))
        elif not course:
            raise ApertureError(NOT_SEEN)
        elif writer is Actor.USER:
            course.job = job
            if not course.in_turn:
                self._start_asked(job, now)
        elif conversation.record.has_tools:
            course.wish = focus
            self._end(job, Outcome(f"{NO_KEY}. The model will be asked for the summary with your next message."))
        else:
            raise ApertureError(NO_MEANS)
        return job

    def _start_asked(self, job: Job, now: float) -> None:
        with self._failing(job):
            if not self._courses[job.conversation].request.incoming.own_key:
                raise ApertureError(NO_KEY)
            if older := older_part(job.conversation, commits.outlook(job.conversation, now), Actor.USER):
                self._start(job, older, now)
            else:
                self._end(job, Outcome(TOO_SHORT))

    def give_up(self, job: Job) -> None:
        """On one that has not started."""
        if not (job.errand or job.ended):
            course = self._courses[job.conversation]
            doing = "The model is still replying" if course.replying else "A tool call is still open"
            course.job, job.failure = None, f"{doing}, so nothing was changed. Try again once its turn has ended."

    # A job's life.

    def _start(self, job: Job, older: Older, now: float) -> None:
        conversation = job.conversation
        course = self._courses[conversation]
        incoming = course.request.incoming
        question = asking.question(conversation, course.request, course.reply, older, job.focus)
        info = ExchangeInfo(
            id=str(uuid.uuid4()),
            conversation=conversation.id,
            at=now,
            host=incoming.host,
            path=incoming.path,
            model=conversation.record.model,
            purpose=Purpose.SUMMARY,
            sent_bytes=len(question.body),
            forwarded_bytes=len(question.body),
        )
        course.job, job.errand, conversation.summarising = job, Errand(course.request, older, question, info), True
        self._ready.append(job)
        self._touch(conversation)

    def finish(self, job: Job, status: int, reply: Reply | None, seconds: float) -> None:
        """If no answer came, `status` is -1 and the reply's `error` says why."""
        conversation, errand = job.conversation, job.errand
        assert errand
        info = errand.info
        info.status, info.seconds, info.usage = status, seconds, reply.usage if reply else None
        with self._failing(job):
            conversation.backlog.exchanges.append(info)
            if info.usage:
                accounts.charge(conversation, info, info.usage)
            text = asking.summary_in(status, reply)
            with conversation.change():
                outcome = self._commit(job, errand, text, info.at + seconds)
            self._courses[conversation].attempts = self._courses[conversation].rest = 0
            self._end(job, outcome)
        info.remark = job.failure

    def _commit(self, job: Job, errand: Errand, text: str, now: float) -> Outcome:
        conversation, needs = job.conversation, errand.question.last_block
        if self._roster.loaded.get(conversation.id) is not conversation or not conversation.history.holds(needs):
            raise ApertureError("the conversation went elsewhere in the meantime")
        if job.by is Actor.AUTOPILOT and not _is_automatic(conversation):
            raise ApertureError("automatic cuts were turned off in the meantime")
        order = errand.older.order(job.by, REASONS[job.by], text, commits.outlook(conversation, now), needs)
        plan = plan_info(commits.commit(conversation, order, now), "committed", reports.NEXT_REQUEST)
        if plan.price.freed <= 0:
            raise ApertureError("it would have saved nothing")
        return Outcome(f"Summarised {ids.short(errand.older.tokens)} tokens; takes effect {plan.when}.", plan=plan)

    @contextmanager
    def _failing(self, job: Job) -> Iterator[None]:
        """Whatever goes wrong ends the job, and is never the client's trouble (design, rule 9)."""
        try:
            yield
        except Exception as error:
            if not isinstance(error, ApertureError):
                logger.exception("A summary of conversation %s failed", job.conversation.id)
            job.failure = f"No summary, and nothing was changed: {str(error).rstrip('.') or repr(error)}."
            job.conversation.record.trouble = job.failure
            self._courses[job.conversation].back_off()
            self._end(job, None)

    def _end(self, job: Job, outcome: Outcome | None) -> None:
        conversation = job.conversation
        if course := self._courses.get(conversation):
            course.job = None
        conversation.summarising, job.outcome = False, outcome
        if outcome:
            outcome.conversation = reports.info(conversation)
        self._touch(conversation)


def _avert_refusal(conversation: Conversation, now: float) -> None:
    limit = asking.input_limit(conversation)
    if limit and conversation.used >= limit * OVERFLOW and _is_automatic(conversation):
        replace_by_extracts(conversation, now)
