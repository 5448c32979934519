"""The engine's door for commands from the socket."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from aperture_ctx.engine import checkpoints, ids, reports
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.errors import ApertureError, StoreError
from aperture_ctx.engine.hub import Hub
from aperture_ctx.engine.orders import numbers_in, order_from
from aperture_ctx.engine.planning import commits, quality
from aperture_ctx.engine.planning.going_back import FILES_UNCHANGED
from aperture_ctx.engine.planning.planner import Draft
from aperture_ctx.engine.planning.wording import plan_info
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.engine.protocol.records import Account, Blocks, Checkpoints, ConversationInfo, Hits, Outcome, Overview
from aperture_ctx.engine.settings import write_settings
from aperture_ctx.engine.store import directory, snapshots
from aperture_ctx.engine.tools import finder
from aperture_ctx.engine.words import Actor, Mode

NOTHING_YET = "No conversation has passed through Aperture yet. Start one with `aperture run claude`."
LOG_IN_USE = "Its text stays on disk until the other program that is reading the database, and then the proxy, stops."


class Control:
    def __init__(self, hub: Hub) -> None:
        self.hub, self.roster, self.database = hub, hub.roster, hub.world.database

    def handle(self, command: commands.Command[Any], now: float) -> Any:
        self.hub.world.settings = self.hub.settings.current()
        match command:
            case commands.GetOverview():
                return self._overview()
            case commands.ChangeSettings():
                write_settings(self.hub.settings.path, command.changes)
                return self.hub.settings.current()
            case commands.Forget():
                return self._forget(command, now)
            case commands.Aimed():
                return self._aimed(self.find(command.target, now), command, now)
        raise ApertureError(f"The engine does not answer {type(command).__name__}.")

    def summaries(self, conversation_ids: Iterable[str]) -> list[ConversationInfo]:
        self.hub.world.settings = self.hub.settings.current()
        return [reports.info(found) for found in map(self.roster.get, conversation_ids) if found]

    def follow[Told](self, target: Target, tell: Callable[[Conversation, float], Told], now: float) -> Told:
        """For the methods of a `reports.Follower`."""
        self.hub.world.settings = self.hub.settings.current()
        return tell(self.find(target, now), now)

    def find(self, target: Target, now: float = 0.0) -> Conversation:
        if not (conversation := self.roster.get(chosen := self._choose(target, now))):
            raise StoreError(f"Conversation {chosen} is missing from {self.database.path}, which is damaged.")
        return conversation

    def _choose(self, target: Target, now: float) -> str:
        with suppress(StoreError):
            self.roster.save_records()
        if target.id:
            loaded = [known for known in self.roster.loaded if known.startswith(target.id)]
            found = loaded if target.id in loaded else directory.starting_with(self.database, target.id) or loaded
            if len(found) > 1:
                raise ApertureError(f"{len(found)} conversations start with {target.id!r}. Give more of the id.")
            chosen = found[0] if found else directory.latest(self.database, "session", target.id)
            missing = f"There is no conversation {target.id[:40]!r}. `aperture conversations` lists them."
        elif target.session or target.run:
            field = "session" if target.session else "run"
            chosen = directory.latest(self.database, field, target.session or target.run, now)
            missing = "This conversation has not sent a request through Aperture yet."
        else:
            chosen = directory.latest(self.database, "folder", target.folder, now) if target.folder else None
            chosen, missing = chosen or directory.latest(self.database, now=now), NOTHING_YET
        if not chosen:
            raise ApertureError(missing)
        return chosen

    def check_fork(self, name: str, apis: Sequence[str], folder: str) -> str:
        """The value of `Incoming.checkpoint` for NAME, or for CONVERSATION/NAME."""
        prefix, _, name = name.rpartition("/")
        holders = [found for found in map(self.roster.get, snapshots.holders(self.database, name)) if found]
        if prefix or checkpoints.AUTOMATIC.fullmatch(name):
            source = self.find(Target(id=prefix, folder=folder))
        elif holders:
            source = next((holder for holder in holders if holder.record.folder == folder), holders[0])
        else:
            raise ApertureError(f"There is no checkpoint {name[:64]!r}. `aperture checkpoint list` lists them.")
        checkpoints.named(source, name)
        if apis and source.record.api not in apis:
            raise ApertureError(
                f"Checkpoint {name!r} was made on the {source.record.api} API, and this client speaks"
                f" {' or '.join(apis)}. Start the fork with {source.profile.title}."
            )
        return f"{source.id}/{name}"

    def _overview(self) -> Overview:
        infos = {}
        with suppress(StoreError):  # it is among the problems
            infos = {info.id: replace(info, replying=False) for info in directory.infos(self.database)}
        infos.update((c.id, reports.info(c)) for c in self.roster.loaded.values() if c.latest)
        columns = zip(*(msgspec.structs.astuple(info.account) for info in infos.values()), strict=True)
        latest_first = sorted(infos.values(), key=lambda info: -info.updated)
        return Overview(latest_first, Account(*map(sum, columns)), self.hub.world.settings, self.hub.problems)

    def _forget(self, command: commands.Forget, now: float) -> Outcome:
        if command.everything:
            self.hub.erase()
            return Outcome("Forgot every conversation.")
        self.hub.flush()
        doomed = directory.with_subagents(self.database, self._choose(command.target, now))  # it may be damaged
        directory.forget(self.database, doomed)
        for conversation_id in doomed:
            self.hub.drop(conversation_id)
        what = f"conversation {doomed[0]}" if len(doomed) == 1 else f"{len(doomed)} conversations"
        return Outcome(f"Forgot {what}." if directory.empty_log(self.database) else f"Forgot {what}. {LOG_IN_USE}")

    def _aimed(self, conversation: Conversation, command: commands.Aimed[Any], now: float) -> Any:
        match command:
            case commands.GetStatus():
                return reports.info(conversation)
            case commands.GetContext():
                return reports.Follower().begin(conversation, now)
            case commands.Show():
                rows = reports.Rows(conversation, commits.outlook(conversation, now))
                numbers = sorted(numbers_in(command.ids, conversation.last_number) & conversation.blocks.keys())
                return Blocks(reports.info(conversation), [rows.detail(conversation.blocks[n]) for n in numbers])
            case commands.Search():
                return Hits(reports.info(conversation), finder.find(conversation, command.query, command.limit, now))
            case commands.ListCheckpoints():
                found = [checkpoints.describe(conversation, moment) for moment in checkpoints.moments(conversation)]
                return Checkpoints(reports.info(conversation), found)
            case commands.CompareCheckpoints():
                return checkpoints.compare(conversation, command.first, command.second)
            case commands.ListExchanges():
                return [*conversation.shelf.exchanges(), *conversation.backlog.exchanges]
        with conversation.change():
            outcome = _act(conversation, command, now)
        self.hub.touch(conversation)
        outcome.conversation = reports.info(conversation)
        return outcome


def _committed(draft: Draft) -> Outcome:
    plan = plan_info(draft, "committed", reports.NEXT_REQUEST)
    return Outcome("Nothing to do." if draft.changes_nothing else f"Committed; takes effect {plan.when}.", plan=plan)


def _staged(draft: Draft) -> Outcome:
    return Outcome("Nothing to stage." if draft.changes_nothing else "Staged.", plan=plan_info(draft, "staged"))


def _act(conversation: Conversation, command: commands.Aimed[Any], now: float) -> Outcome:
    match command:
        case commands.Propose():
            order = order_from(command.actions, Actor.USER, conversation.last_number, "you asked for it")
            if command.then == "commit":
                return _committed(commits.commit(conversation, order, now))
            if command.then == "stage":
                return _staged(commits.stage(conversation, order, now))
            return Outcome("Nothing was changed.", plan=plan_info(commits.preview(conversation, order, now), "preview"))
        case commands.Unstage():
            staged = commits.discard(conversation, Actor.USER)
            rest = staged.without(numbers_in(command.ids, conversation.last_number)) if staged else None
            if not rest or rest.is_empty:
                return Outcome("Nothing is staged now.")
            return _staged(commits.stage(conversation, rest, now))
        case commands.Commit() | commands.Discard():
            if not (staged := commits.discard(conversation, command.staged_by)):
                raise ApertureError(f"The {command.staged_by} has staged no plan.")
            if isinstance(command, commands.Discard):
                return Outcome("Discarded.")
            return _committed(commits.commit(conversation, staged, now))
        case commands.Undo():
            if cancelled := commits.cancel_last(conversation):
                return Outcome(f"Cancelled the {cancelled.by}'s plan, which was still waiting for a request.")
            draft = commits.undo(conversation, now)
            plan = plan_info(draft, "committed", reports.NEXT_REQUEST)
            return Outcome(f"This {draft.order.reason}, {reports.NEXT_REQUEST}.", plan=plan)
        case commands.MakeCheckpoint():
            moment = checkpoints.make(conversation, command.name, now)
            return Outcome(
                f"Made checkpoint {moment.name!r} at {ids.name(moment.last)}, {ids.short(moment.tokens)} tokens."
            )
        case commands.DeleteCheckpoint():
            checkpoints.delete(conversation, command.name)
            return Outcome(f"Deleted checkpoint {command.name!r}.")
        case commands.GoBack():
            draft = commits.commit(conversation, checkpoints.going_back(conversation, command.name), now)
            message = f"With your next message the model goes back to {command.name!r}, and later work is archived."
            return Outcome(f"{message} {FILES_UNCHANGED}", plan=plan_info(draft, "committed", "with your next message"))
        case commands.EditSummary():
            number = min(numbers_in([command.at], conversation.last_number), default=0)
            order = quality.edited(conversation, commits.outlook(conversation, now), number, command.text)
            return _committed(commits.commit(conversation, order, now))
        case commands.Pause():
            conversation.record.paused = command.paused
            if command.paused:
                return Outcome("Paused: no automatic cuts or notices. Earlier cuts still hold.")
            mode = conversation.world.settings.mode
            if mode is not Mode.AUTO:
                return Outcome(f"Resumed. In {mode} mode Aperture still makes no cuts by itself.")
            return Outcome("Resumed: Aperture cuts by itself again.")
    raise ApertureError(f"The engine does not answer {type(command).__name__}.")
