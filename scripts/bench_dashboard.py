"""How quickly the dashboard answers at 10,000 blocks.

    .venv/bin/python scripts/bench_dashboard.py

It runs `aperture` on a pseudo-terminal of 160x48, against the real proxy, and times each cause until the terminal
receives its effect. Idle CPU needs Linux.
"""

import asyncio
import fcntl
import os
import pty
import statistics
import struct
import sys
import termios
import time
from collections.abc import Callable
from pathlib import Path

from bench_agents import Agent
from bench_rig import BIN, Proxy

from aperture_ctx.engine.protocol.commands import GetContext
from aperture_ctx.tui.link import ask

BLOCKS, REPEATS, STARTS, IDLE_SECONDS, SETTLING_SECONDS = 10_000, 30, 5, 10, 5
CURSOR = "48;2;54;46;92"  # the background of the cursor's line
UP, PAGE_UP, PAGE_DOWN, ESCAPE = "\x1b[A", "\x1b[5~", "\x1b[6~", "\x1b[27u"
LARGE = {
    "5 MB in 100,000 lines": "".join(f"{number:6} {'a line of a log, ' * 2}and more\n" for number in range(100_000)),
    "5 MB in one line": "word " * 1_000_000,
}


class Terminal:
    def __init__(self) -> None:
        self._master, self._slave = pty.openpty()
        fcntl.ioctl(self._slave, termios.TIOCSWINSZ, struct.pack("HHHH", 48, 160, 0, 0))
        self._output, self._arrived = b"", asyncio.Event()
        asyncio.get_running_loop().add_reader(self._master, self._read)

    def _read(self) -> None:
        self._output += os.read(self._master, 2**20)
        self._arrived.set()

    async def start(self, last_block: str) -> float:
        environment = {"APERTURE_HOME": os.environ["APERTURE_HOME"], "TERM": "xterm-256color", "COLORTERM": "truecolor"}
        began, ends = time.perf_counter(), dict.fromkeys(("stdin", "stdout", "stderr"), self._slave)
        program = BIN / "aperture"
        self.process = await asyncio.create_subprocess_exec(program, env=environment, start_new_session=True, **ends)
        await self.time(lambda: None, f"{last_block} ")
        return (time.perf_counter() - began) * 1000

    async def time(self, cause: Callable[[], object], effect: str) -> float:
        self._output, began = b"", time.perf_counter()
        cause()
        async with asyncio.timeout(60):
            while effect.encode() not in self._output:
                self._arrived.clear()
                await self._arrived.wait()
        return (time.perf_counter() - began) * 1000

    async def press(self, keys: str, effect: str = CURSOR, rest: float = 0.25) -> float:
        took = await self.time(lambda: os.write(self._master, keys.encode()), effect)
        await asyncio.sleep(rest)
        return took

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    async def close(self) -> None:
        self.process.kill()
        await self.process.wait()
        asyncio.get_running_loop().remove_reader(self._master)
        os.close(self._master)
        os.close(self._slave)


def report(what: str, times: list[float]) -> None:
    print(f"{what:48} {statistics.median(times):7.1f} {max(times):7.1f}", flush=True)


async def keys(terminal: Terminal) -> None:
    report("key: up", [await terminal.press(UP) for _ in range(REPEATS)])
    report("key: up, held down", [await terminal.press(UP, rest=0.03) for _ in range(REPEATS)])
    report("key: page up", [await terminal.press(PAGE_UP) for _ in range(REPEATS)])
    await terminal.press("G")
    for what, first, second in (
        ("open and close the detail", ("\r", "verbatim"), (ESCAPE, "filter")),
        ("switch views", ("2", "Requests of"), ("1", "by zone")),
        ("stage and discard", ("p", "Staged by"), ("d", "No plan.")),
        ("fold and unfold", ("h", "▸"), ("l", "▾")),
        ("sort", ("o", "largest first"), ("o", "following")),
    ):
        report(f"key: {what}", [await terminal.press(*step) for step in (first, second) * (REPEATS // 2)])
    colourings = ("by kind", "by heat", "by zone") * (REPEATS // 3)
    report("key: colour the map", [await terminal.press("z", colouring) for colouring in colourings])


async def requests(proxy: Proxy, agent: Agent) -> list[float]:
    """At uneven intervals, so that some arrive while the dashboard is being told of the one before."""
    times = []
    for _ in range(2 * REPEATS):
        agent.step()
        times.append(await asyncio.to_thread(proxy.send, agent.request()))
        await asyncio.sleep(agent.random.uniform(0.02, 0.3))
    return times


async def arrival(terminal: Terminal, proxy: Proxy, agent: Agent, effect: str) -> float:
    """From the start of the request that brings a block."""
    request, loop = agent.request(), asyncio.get_running_loop()
    return await terminal.time(lambda: loop.run_in_executor(None, proxy.send, request), effect)


async def events(terminal: Terminal, proxy: Proxy, agent: Agent) -> None:
    times, last = [], int(ask(GetContext()).rows[-1].id[1:])
    for _ in range(REPEATS):
        agent.step()
        times.append(await arrival(terminal, proxy, agent, f"b{last + 1} "))
        await asyncio.sleep(0.5)
        last = int(ask(GetContext()).rows[-1].id[1:])
    report("a new block", times)


async def large_blocks(terminal: Terminal, proxy: Proxy, agent: Agent) -> None:
    for number, (what, text) in enumerate(LARGE.items()):
        agent.say(f"large{number}x {'and so on ' * 20}first-page\n{text}")
        agent.say("Go on.")
        await arrival(terminal, proxy, agent, f"large{number}x")
        await asyncio.sleep(SETTLING_SECONDS)
        report(f"{what}: first page", [await terminal.press(UP * 3, "first-page", 0)])
        await terminal.press("\t", "back", rest=0.03)
        report(f"{what}: page down meanwhile", [await terminal.press(PAGE_DOWN, "  ", 0.03) for _ in range(REPEATS)])
        await terminal.press(ESCAPE, "filter")
        await terminal.press("G")


async def main(proxy: Proxy) -> None:
    agent = Agent(lines=10).grow(messages=BLOCKS * 2 // 3)
    proxy.send(agent.request())
    await asyncio.sleep(SETTLING_SECONDS)
    print(f"{'milliseconds':48} {'median':>7} {'worst':>7}")
    report("a request, with no dashboard", await requests(proxy, agent))
    starts, last_block = [], ask(GetContext()).rows[-1].id
    for _ in range(STARTS):
        terminal = Terminal()
        try:
            starts.append(await terminal.start(last_block))
            if len(starts) < STARTS:
                continue
            report(f"first screen, up to {last_block}", starts)
            await asyncio.sleep(2)
            if sys.platform == "linux":
                before = terminal.cpu_seconds()
                await asyncio.sleep(IDLE_SECONDS)
                print(f"{'idle CPU':48} {(terminal.cpu_seconds() - before) / IDLE_SECONDS:7.2%}")
            report("a request, with the dashboard open", await requests(proxy, agent))
            await events(terminal, proxy, agent)
            await keys(terminal)
            await large_blocks(terminal, proxy, agent)
        finally:
            await terminal.close()


if __name__ == "__main__":
    with Proxy() as running:
        asyncio.run(main(running))
