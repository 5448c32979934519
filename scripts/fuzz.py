"""Fuzzes what Aperture reads from outside, with atheris (`pip install atheris`).

    .venv/bin/python scripts/fuzz.py TARGET -max_total_time=120     # request, reply, call, socket or log
    .venv/bin/python scripts/fuzz.py TARGET crash-...               # one finding again

Other arguments are libFuzzer's. Where an input is lines of JSON, most mutations change a value and keep the syntax, as
random bytes seldom get past the parser. A finding is an exception not meant for a person, or a logged error.
"""

import asyncio
import json
import logging
import os
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import atheris
import msgspec

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

with atheris.instrument_imports(include=["aperture_ctx"], enable_loader_override=False):
    from aperture_ctx.addon import server, tee
    from aperture_ctx.engine import calls
    from aperture_ctx.engine.dialects import DIALECTS
    from aperture_ctx.engine.errors import ApertureError
    from aperture_ctx.engine.parts import Part
    from aperture_ctx.engine.protocol import commands
    from aperture_ctx.engine.protocol.records import Actions, Compress
    from aperture_ctx.engine.words import Kind
    from aperture_ctx.tui.replay.logs import read_session
    from aperture_ctx.tui.replay.player import Player
    from kit import CLIENTS, PIXEL, Request, Response, World, context, edit, read, shell
    from kit.upstream import EVENTS

ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 1e308, 2**63, 10**30, [], {}, [[]], [None], [{}], {"type": None}),
    *("", " ", "\0", "\ud83d", "é\u2028", "[/]", "'\"(", "b0", "b1-", "b9-b2", "b" + "9" * 30, "x" * 3000),
]
LONGEST_INPUT = 32_000


def places(value):
    """Every (container, key) in a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def mutate(data, longest, seed):
    pick = random.Random(seed)
    try:
        lines = [json.loads(line) for line in data.splitlines()]
        if not lines or pick.random() < 0.15:
            return atheris.Mutate(data, longest)
        everywhere = list(places(lines))
        for _ in range(pick.choice([1, 1, 2, 4])):
            with suppress(LookupError):  # an earlier change took the place away
                change(pick, *pick.choice(everywhere), *pick.choice(everywhere))
        return as_lines(lines)[:longest]
    except (ValueError, RecursionError):
        return atheris.Mutate(data, longest)


def change(pick, container, key, other, other_key):
    value, borrowed = container[key], json.loads(json.dumps(other[other_key]))
    match pick.randrange(5):
        case 0:
            del container[key]
        case 1:
            container[key] = borrowed
        case 2 if isinstance(container, list):
            container.insert(key, json.loads(json.dumps(pick.choice(container))))
        case 2 if isinstance(other, dict):
            container[other_key] = borrowed
        case 3 if isinstance(value, str) and value:
            container[key] = atheris.Mutate(value.encode(errors="replace"), len(value) + 64).decode(errors="replace")
        case _:
            container[key] = json.loads(json.dumps(pick.choice(ODD_VALUES)))


def as_lines(values):
    return b"\n".join(json.dumps(value).encode() for value in values)


def story(world, name):
    client = world.client(name)
    client.system_prompt = "Working directory: /shop"
    client.turn("Fix it", read("a.py", 12, image=PIXEL), [shell("cd b && cat c | grep 'd' > e", 12), edit("a.py")])
    client.turn("Go on", context("search", query="load"), context("plan", archive=["b5-b9"], commit=True))
    client.say("Again")
    client.step(context("recall", ids=["b7"]))
    client.answer()
    return client


def request_target(world):
    """A body arrives, is looked at and archived, and arrives again in a new turn. It is never turned down."""
    clients = [story(world, name) for name in CLIENTS]
    seen = []
    world.provider.handle = lambda request: seen.append(request.body) or Response.stream(EVENTS)

    def send(client, body):
        model = client.last_request
        assert world.proxy.send(Request(model.path, model.headers, body)).status == 200
        if (forwarded := seen.pop()) != body:
            msgspec.json.decode(forwarded, type=msgspec.Raw)
        return world.proxy.infos.pop()

    def run(data):
        number, _, body = data.partition(b"\n")
        client = clients[int(number) % len(clients) if number.isdigit() and len(number) < 9 else 0]
        if not send(client, body).conversation:
            return
        rows = world.ask(commands.GetContext()).rows
        with suppress(ApertureError):
            world.ask(commands.Propose(actions=Actions(archive=[row.id for row in rows[3:-2]]), then="commit"))
        with suppress(ValueError):
            fields = json.loads(body)
            messages = fields.get("messages") or fields.get("input") or fields.get("contents")
            if isinstance(messages, list):
                messages += client._user("Next")
            body = json.dumps(fields).encode()
        send(client, body)
        world.ask(commands.Show(ids=["b1-"]))
        assert not world.proxy.hub.problems
        world.ask(commands.Forget(everything=True))

    world.ask(commands.Forget(everything=True))
    return run, [as_lines([number, client.last_request.json]) for number, client in enumerate(clients)]


def reply_target(world):
    """The same events in each framing, read by each dialect, and then recorded in a conversation."""
    clients = [story(world, name) for name in CLIENTS]
    replies = [exchange.response.events for client in clients for exchange in client.exchanges[1::4]]

    def run(data):
        lines = data.splitlines()
        sse = b"".join(b"data: %b\n\n" % line for line in lines)
        for body, content_type in ((sse, ""), (b"[%b]" % b",".join(lines), ""), (data, ""), (data, tee.AWS_STREAM)):
            events = list(tee.events(body, content_type))
            for dialect in DIALECTS.values():
                msgspec.json.encode(dialect.read_reply(events))
                dialect.refusal(400, data.decode(errors="replace"))
        events = list(tee.events(sse, ""))
        world.provider.handle = lambda _: SimpleNamespace(status=200, events=events)
        for client in clients[:4]:
            world.proxy.send(client.last_request)
        world.ask(commands.GetOverview())
        assert not world.proxy.hub.problems

    return run, [as_lines(events) for events in replies]


def socket_target(world):
    """Lines for the control socket, and then a request that the provider must still accept."""
    client, loop, said = story(world, "claude"), asyncio.new_event_loop(), []
    client.ask(commands.MakeCheckpoint, name="start")

    async def answer(command):
        if isinstance(command, commands.Forget | commands.ChangeSettings):
            raise ApertureError("Later inputs need the conversation and the settings.")
        return world.proxy.control.handle(command, world.clock.now)

    service = SimpleNamespace(answer=answer, desk=SimpleNamespace(listeners=set()), problems=list)
    service.traffic, service.settings = service.desk, world.proxy.hub.settings
    session = server.Session(service, None, SimpleNamespace(write=said.append, is_closing=lambda: False))

    def run(data):
        for line in data.splitlines():
            loop.run_until_complete(session._hear(line))
        said.clear()
        if world.ask(commands.GetContext()).plans:
            client.turn("Next")
            client.rewind()
            world.provider.exchanges.clear()

    actions = Actions(archive=["b5-b8"], compress=[Compress(["b9-b13"], "Edited a.py.")], pin=["b15"])
    going_back = Actions(restore=["b5"], promote=["b10"], recall=["b7"], unpin=["b15"])
    examples = [
        [commands.Propose(actions=actions, then="stage"), commands.Unstage(ids=["b5"]), commands.Commit()],
        [commands.Propose(actions=going_back, then="commit"), commands.Undo(), commands.Pause()],
        [commands.Show(ids=["b1-b4"], target=commands.Target(folder="/shop")), commands.Search(query='load "a b"')],
        [commands.GoBack(name="start"), commands.CompareCheckpoints(first="start"), commands.Watch()],
        [commands.MakeCheckpoint(name="a"), commands.DeleteCheckpoint(name="a"), commands.ListCheckpoints()],
        [commands.Propose(actions=actions, then="commit"), commands.EditSummary(at="b10", text="Other words.")],
    ]
    return run, [b"\n".join(msgspec.json.encode(commands.Ask(1, command)) for command in each) for each in examples]


def call_target(world):
    """Any command, script or patch has a description, and any output an outcome."""
    tools = ("Bash", "exec", "apply_patch", "Read")

    def run(data):
        text = data.decode(errors="replace")
        for tool in tools:
            arguments = dict.fromkeys(("command", "input", "file_path", "offset", "workdir"), text)
            call = calls.describe(Part(Kind.CALL, tool=tool, arguments=arguments))
            msgspec.json.encode([call, calls.outcome(call, Part(Kind.RESULT, text))])

    return run, [
        b"cd src && sed -n '1,20p' a.py | grep -v \"$(cat b)\" > c 2>&1; head -n 5 d; git -C e commit -m x",
        b"sudo env A=1 timeout 5 bash -lc 'cat <<EOF >> a\nb\nEOF\nfind . -exec rm {} \\;' | xargs -n 2 tail -3",
        b'const a = `ls`; text(await tools.exec_command({cmd: a, workdir: "/\\u00e9"}));',
        b"*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n-a\n+b\n*** End Patch",
        b'Exit code: 1\nWall time: 0.1 seconds\nOutput:\n{"exit_code": 2, "output": "3 failed"}',
    ]


def log_target(world):
    """A session log is read, and what was read can be played."""
    path = world.home / "session.jsonl"

    def run(data):
        path.write_bytes(data)
        with suppress(ApertureError):
            player = Player(read_session(path))
            list(player.play(lambda body, _: player.answer(body)))

    at, usage = {"timestamp": "2027-01-02T10:00:00Z"}, {"input_tokens": 900, "output_tokens": 9}
    claude, codex = [], [{"type": "turn_context", "payload": {"model": "gpt-6.3-astra", "cwd": "/shop"}}]
    for number, message in enumerate(story(world, "claude").history):
        message = {"id": f"m{number}", "model": "claude-opus-5-6", "usage": usage, **message}
        claude.append({"type": message["role"], "uuid": f"u{number}", "parentUuid": f"u{number - 1}", **at})
        claude[-1]["message"] = message
    claude.insert(-3, {"type": "system", "subtype": "compact_boundary", "uuid": "u"})
    claude.insert(-3, {"type": "attachment", "uuid": "a", "attachment": {"type": "queued_command", "prompt": "Stop"}})
    for item in story(world, "codex").history:
        codex.append({"type": "response_item", "payload": item, **at})
        codex.append({"type": "event_msg", "payload": {"type": "token_count", "info": {"last_token_usage": usage}}})
    codex.append({"type": "compacted", "payload": {"message": "Done."}})
    codex.insert(-4, {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}})
    return run, [as_lines(claude), as_lines(codex)]


class Alarm(logging.Handler):
    """The engine survives its own failures, so only its log shows them."""

    def emit(self, record):
        raise SystemError(self.format(record))


TARGETS = {
    "request": request_target,
    "reply": reply_target,
    "call": call_target,
    "socket": socket_target,
    "log": log_target,
}


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    home = Path(tempfile.mkdtemp(prefix="aperture-fuzz-"))  # libFuzzer exits with no chance to remove it
    os.environ["APERTURE_HOME"] = str(home)
    logging.getLogger("aperture_ctx").addHandler(Alarm(logging.ERROR))
    run, seeds = TARGETS[sys.argv[1]](World(home))
    (corpus := home / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    arguments = [sys.argv[0], f"-max_len={LONGEST_INPUT}", "-len_control=0", "-timeout=20", *sys.argv[2:]]
    has_inputs = any(not argument.startswith("-") for argument in sys.argv[2:])
    atheris.Setup(arguments if has_inputs else [*arguments, str(corpus)], run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
