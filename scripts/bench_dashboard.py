"""How quickly the dashboard answers at 10,000 blocks.

    .venv/bin/python scripts/bench_dashboard.py

It runs `aperture` on a pseudo-terminal of 160x48 and times each cause until the terminal receives its effect. The
proxy is the stand-in of the dashboard's tests, so the figures are the dashboard's alone. Idle CPU needs Linux.
"""

import asyncio
import fcntl
import os
import pty
import statistics
import struct
import sys
import tempfile
import termios
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.tui.dashboard import sample
from tests.tui.dashboard.fake_proxy import FakeProxy

BLOCKS, REPEATS, STARTS, IDLE_SECONDS = 10_000, 30, 5, 20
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

    async def start(self) -> float:
        environment = {"APERTURE_HOME": os.environ["APERTURE_HOME"], "TERM": "xterm-256color", "COLORTERM": "truecolor"}
        began, ends = time.perf_counter(), dict.fromkeys(("stdin", "stdout", "stderr"), self._slave)
        program = Path(sys.executable).with_name("aperture")
        self.process = await asyncio.create_subprocess_exec(program, env=environment, start_new_session=True, **ends)
        await self.time(lambda: None, f"b{BLOCKS} ")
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


def long_history() -> list:
    story, rows, turn = sample.rows()[2:], [], ""
    for number in range(1, BLOCKS + 1):
        row = story[(number - 1) % len(story)]
        turn = f"b{number}" if row.id == row.turn else turn
        rows.append(replace(row, id=f"b{number}", turn=turn, label=f"{row.label} {number}"))
    return rows


async def keys(terminal: Terminal) -> None:
    report("key: up", [await terminal.press(UP) for _ in range(REPEATS)])
    report("key: up, held down", [await terminal.press(UP, rest=0.03) for _ in range(REPEATS)])
    report("key: page up", [await terminal.press(PAGE_UP) for _ in range(REPEATS)])
    await terminal.press("G")
    for what, first, second in (
        ("open and close the detail", ("\r", "verbatim"), (ESCAPE, "filter")),
        ("switch views", ("2", "Requests of"), ("1", "by zone")),
        ("stage and discard", ("a", "Staged by"), ("d", "No plan.")),
        ("fold and unfold", ("h", "▸"), ("l", "▾")),
        ("sort", ("o", "largest first"), ("o", "following")),
    ):
        report(f"key: {what}", [await terminal.press(*step) for step in (first, second) * (REPEATS // 2)])
    colourings = ("by kind", "by heat", "by zone") * (REPEATS // 3)
    report("key: colour the map", [await terminal.press("z", colouring) for colouring in colourings])


async def events(terminal: Terminal, proxy: FakeProxy) -> None:
    times = []
    for number in range(BLOCKS + 1, BLOCKS + 1 + REPEATS):
        row = replace(proxy.context.rows[-1], id=f"b{number}")
        changed = [replace(each, heat=number % 4) for each in proxy.context.rows[-1000:]]
        times.append(await terminal.time(lambda rows=(*changed, row): proxy.change(*rows), f"b{number} "))
        await asyncio.sleep(0.25)
    report("event: a new block, and 1,000 changed", times)


async def large_blocks(terminal: Terminal, proxy: FakeProxy) -> None:
    for number, (what, text) in enumerate(LARGE.items(), 20_000):
        proxy.texts[f"b{number}"] = f"first-page {text}"
        row = replace(sample.rows()[25], id=f"b{number}", turn=proxy.context.rows[-1].turn)
        report(f"{what}: first page", [await terminal.time(lambda row=row: proxy.change(row), "first-page")])
        await terminal.press("\t", "back", rest=0.03)
        report(f"{what}: page down meanwhile", [await terminal.press(PAGE_DOWN, "  ", 0.03) for _ in range(REPEATS)])
        await terminal.press(ESCAPE, "filter")


async def main() -> None:
    proxy = FakeProxy()
    proxy.context.rows = long_history()
    await proxy.start()
    print(f"{'milliseconds':48} {'median':>7} {'worst':>7}")
    starts = []
    for _ in range(STARTS):
        terminal = Terminal()
        try:
            starts.append(await terminal.start())
            if len(starts) < STARTS:
                continue
            report("first screen, from the start of Python", starts)
            await asyncio.sleep(2)
            if sys.platform == "linux":
                before = terminal.cpu_seconds()
                await asyncio.sleep(IDLE_SECONDS)
                print(f"{'idle CPU':48} {(terminal.cpu_seconds() - before) / IDLE_SECONDS:7.2%}")
            await keys(terminal)
            await events(terminal, proxy)
            await large_blocks(terminal, proxy)
        finally:
            await terminal.close()
    await proxy.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="aperture-") as home:
        os.environ["APERTURE_HOME"] = home
        asyncio.run(main())
