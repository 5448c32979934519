"""The proxy's end of the socket, with fixed records, so that screens depend on no engine, clock or machine."""

import asyncio

import msgspec
from msgspec.structs import replace

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.ids import parse_spans
from aperture_ctx.engine.locations import socket_file
from aperture_ctx.engine.protocol import commands as c
from aperture_ctx.engine.protocol import events
from aperture_ctx.engine.protocol import records as r
from aperture_ctx.engine.settings import Settings, settings_from
from aperture_ctx.engine.words import Actor

from . import sample


class FakeProxy:
    def __init__(self):
        self.context = sample.context()
        self.contexts = {each.info.id: each for each in (self.context, *sample.others())}
        self.texts = dict(sample.TEXTS)
        self.exchanges = sample.exchanges()
        self.checkpoints = sample.checkpoints()
        self.settings, self.problems = Settings(), []
        self.body = '{"messages":["first","archived","last"]}'
        self.asked = []
        self.refusals = {}  # a command's type -> its error
        self._writers, self._subscribers = set(), set()

    async def start(self):
        self._server = await asyncio.start_unix_server(self._serve, socket_file(), limit=2**24)

    async def stop(self):
        self._server.close()
        for writer in self._writers:
            writer.close()
        await self._server.wait_closed()

    def received(self, kind):
        return [command for command in self.asked if isinstance(command, kind)]

    def send(self, event):
        for writer in self._subscribers:
            writer.write(msgspec.json.encode(event) + b"\n")

    def change(self, *rows, cuts=None, **info):
        """Add or replace rows, and change fields of the conversation."""
        context = self.context
        context.rows = list(({row.id: row for row in context.rows} | {row.id: row for row in rows}).values())
        context.info, context.cuts = replace(context.info, **info), context.cuts if cuts is None else cuts
        self.send(events.ContextChanged(context.info, list(rows), None, cuts, context.plans))

    def announce(self, *contexts, removed=()):
        self.contexts |= {context.info.id: context for context in contexts}
        self.contexts = {id: context for id, context in self.contexts.items() if id not in removed}
        infos = [context.info for context in contexts]
        self.send(events.OverviewChanged(infos, list(removed), self.context.info.account, self.settings, self.problems))

    def stage(self, actions, by=Actor.USER, **more):
        """Each block frees 1,000 tokens."""
        earlier = self._take(by)
        if earlier:
            fields = actions.__struct_fields__
            actions = r.Actions(**{name: getattr(earlier.actions, name) + getattr(actions, name) for name in fields})
        freed = 1000 * sum(map(len, parse_spans(actions.archive, 10**6)))
        price = replace(sample.PRICE, before=89_100, after=89_100 - freed)
        self.context.plans.append(plan := r.PlanInfo(by=by, status="staged", actions=actions, price=price, **more))
        self.change()
        return plan

    def _take(self, by):
        plan = next((plan for plan in self.context.plans if (plan.by, plan.status) == (by, "staged")), None)
        self.context.plans[:] = [each for each in self.context.plans if each is not plan]
        return plan

    async def _serve(self, reader, writer):
        self._writers.add(writer)
        try:
            while line := await reader.readline():
                ask = msgspec.json.decode(line, type=c.Ask)
                self.asked.append(ask.command)
                if isinstance(ask.command, c.Subscribe):
                    self._subscribers.add(writer)
                try:
                    told = events.Told(ask.id, msgspec.Raw(msgspec.json.encode(self._answer(ask.command))))
                except ApertureError as error:
                    told = events.Told(ask.id, error=str(error))
                writer.write(msgspec.json.encode(told) + b"\n")
        except ConnectionError:
            pass
        finally:
            self._writers.discard(writer)
            self._subscribers.discard(writer)
            writer.close()

    def _answer(self, command):
        if error := self.refusals.get(type(command)):
            raise ApertureError(error)
        info, rows = self.context.info, self.context.rows
        match command:
            case c.Subscribe():
                infos = [context.info for context in self.contexts.values()]
                return r.Overview(infos, info.account, self.settings, self.problems)
            case c.GetProxy():
                return r.ProxyInfo(version="1", pid=1, port=8787, ca_file="ca.pem", connect=["HTTPS_PROXY=x claude"])
            case c.Watch(target=target):
                if (target.id or "c1") not in self.contexts:
                    raise ApertureError(f"There is no conversation {target.id}.")
                return self.contexts[target.id or "c1"]
            case c.ListExchanges():
                return self.exchanges
            case c.GetExchange(id=id):
                exchange = next(each for each in self.exchanges if each.id == id)
                forwarded = self.body.replace("archived", "a note")
                headers = [("x-api-key", "(masked)"), ("user-agent", exchange.model)]
                return r.ExchangeDetail(exchange, headers, [("request-id", "r1")], self.body, forwarded, "event: done")
            case c.Show(ids=ids):
                return r.Blocks(info, [self._detail(row) for row in rows if row.id in ids])
            case c.Search(query=query):
                found = [row for row in rows if query in self.texts.get(row.id, "")]
                return r.Hits(info, [r.Hit(row.id, row.label, row.state, 1, query) for row in found])
            case c.Propose(actions=actions):
                return r.Outcome("Staged.", info, self.stage(actions))
            case c.Commit(staged_by=by):
                if not (plan := self._take(by)):
                    raise ApertureError(f"The {by} has staged no plan.")
                self.context.plans.append(replace(plan, status="committed", when="with the next request"))
            case c.Discard(staged_by=by):
                self._take(by)
            case c.Unstage():
                self._take(Actor.USER)
            case c.ChangeSettings(changes=changes):
                self.settings = settings_from(msgspec.to_builtins(self.settings) | changes, "settings")
                self.announce()
                return self.settings
            case c.ListCheckpoints():
                return r.Checkpoints(info, self.checkpoints)
            case c.CompareCheckpoints(first=first, second=second):
                return r.Comparison(first, second, 121_400, 89_100, rows[5:11], rows[18:])
            case c.DeleteCheckpoint(name=name):
                self.checkpoints = [each for each in self.checkpoints if each.name != name]
        self.change()
        return r.Outcome(f"{type(command).__name__} is done.", info)

    def _detail(self, row):
        note = self.context.cuts[0].notes[0].text if row.cut else ""
        path = row.label.removeprefix("Read ") if row.label.startswith("Read ") else ""
        return r.BlockDetail(row, self.texts.get(row.id, f"The text of {row.id}."), note, path=path)
