"""What Aperture costs, beside a mitmdump that only streams. docs/benchmarks.md explains each figure.

.venv/bin/python scripts/bench_proxy.py [requests stream start large memory commands]
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median

from bench_agents import Agent, Codex, Sessionless
from bench_rig import BIN, HTTP2, REVERSE, TLS, Proxy

from aperture_ctx.engine.protocol.commands import GetStatus, Search
from aperture_ctx.tui.link import ask

PAUSE = 0.02  # seconds after each request; a model takes a hundred times as long
WARM_UP = 2  # seconds
SIZES = {"under 0.4 MB": 0.4, "0.4 to 1 MB": 1, "1 to 2 MB": 2}
CEILING = 200_000  # tokens, so that the autopilot cuts several times


def p99(values: list[float]) -> float:
    return sorted(values)[len(values) * 99 // 100]


def converse(proxy: Proxy, agent: Agent, rounds: int, pause: float = PAUSE) -> list[float]:
    times = []
    for _ in range(rounds):
        agent.step()
        times.append(proxy.send(agent.request()))
        time.sleep(pause)
    return times


def requests() -> None:
    print(f"{'median ms':38}{'bare':>7}{'no ledger':>16}{'with cuts':>16}")
    for transport, kind in ((REVERSE, Agent), (TLS, Agent), (HTTP2, Agent), (REVERSE, Sessionless), (REVERSE, Codex)):
        with (
            Proxy(transport, bare=True) as bare,
            Proxy(transport, mode="observe") as observing,
            Proxy(transport, ceiling=CEILING) as cutting,
        ):
            time.sleep(WARM_UP)
            agent, everything = kind(), []
            for size, megabytes in SIZES.items():
                times: dict[Proxy, list[float]] = {bare: [], observing: [], cutting: []}
                while agent.size < megabytes * 1e6:
                    request = agent.request()
                    for proxy, own in times.items():
                        own.append(proxy.send(request))
                        time.sleep(PAUSE)
                    agent.step()
                floor, *others = map(median, times.values())
                ratios = "".join(f"{each:9.1f} ({each / floor:.1f}x)" for each in others)
                print(f"{f'{transport}, {kind.__name__}':25}{size:13}{floor:7.1f}{ratios}")
                everything += times[cutting]
            tail = f"p99 {p99(everything):.0f}, worst {max(everything):.0f}"
            print(f"  {len(everything)} requests with {ask(GetStatus()).cuts} cuts: {tail}")


def stream() -> None:
    for name in ("bare", "Aperture"):
        with Proxy(bare=name == "bare") as proxy:
            time.sleep(WARM_UP)
            with proxy.streaming(Agent().grow(1).request()) as delays:
                time.sleep(10)
        print(f"{name}: an event is delayed by a median of {median(delays):.2f} ms, p99 {p99(delays):.2f}")


def start() -> None:
    for name in ("bare", "Aperture"):
        ready, first = [], []
        for _ in range(5):
            with Proxy(bare=name == "bare") as proxy:
                ready.append(proxy.ready)
                first.append(proxy.send(Agent().request()))
        print(f"{name}, new state: ready after {median(ready):.0f} ms, first request {median(first):.0f} ms")
    agent, proxy, first = Agent(), Proxy(ceiling=CEILING), []
    with proxy:
        while agent.size < 4e6:
            converse(proxy, agent, 1, 0.005)
        time.sleep(WARM_UP)
    for _ in range(5):
        with proxy:
            first += converse(proxy, agent, 1, WARM_UP)
    print(f"first request after a restart, 4 MB with cuts: median {median(first):.0f} ms, worst {max(first):.0f}")


def large() -> None:
    print(f"{'ms':26}{'first':>8}{'next':>8}{'stall':>8}{'peak MB':>9}")
    histories: dict[str, Callable[[], Agent]] = {
        **{f"{size} MB": lambda size=size: Agent(lines=1000).grow(size) for size in (10, 20, 40)},
        **{f"{n:,} messages": lambda n=n: Agent(lines=2).grow(messages=n) for n in (5000, 10_000, 20_000)},
    }
    for what, history in histories.items():
        for name in ("bare", "Aperture"):
            agent = history()
            with Proxy(bare=name == "bare") as proxy:
                time.sleep(WARM_UP)
                bodies = [agent.grow(messages=len(agent.history) + 1).request() for _ in range(6)]
                with proxy.streaming(Agent(1).request()) as delays:
                    first, *later = ((proxy.send(request), time.sleep(0.3))[0] for request in bodies)
                print(f"{what:17}{name:9}{first:8.0f}{median(later):8.0f}{max(delays):8.0f}{proxy.megabytes():9}")


def memory() -> None:
    with Proxy(ceiling=CEILING) as proxy:
        for number in range(1, 301):
            converse(proxy, Agent(number, lines=300), 30, 0.005)
            if number in (10, 100, 200, 300):
                print(f"after {number} conversations: {proxy.megabytes('VmRSS')} MB, peak {proxy.megabytes()} MB")
    with Proxy(ceiling=CEILING) as proxy:
        agents = [Agent(number, lines=300) for number in range(50)]
        times = [took for _ in range(30) for agent in agents for took in converse(proxy, agent, 1, 0.005)]
        size = f"{median(agent.size for agent in agents) / 1e6:.1f} MB"
        print(f"50 at once, up to {size} each: peak {proxy.megabytes()} MB, median {median(times):.1f} ms")


def timed(work: Callable[[], object]) -> str:
    times = []
    for _ in range(15):
        began = time.perf_counter()
        work()
        times.append((time.perf_counter() - began) * 1000)
    return f"median {median(times):.0f} ms, worst {max(times):.0f}"


def commands() -> None:
    with Proxy() as proxy:
        agent = Agent(lines=10).grow(messages=6800)
        converse(proxy, agent, 2, 10)
        for query in ("cache_token", "user order", "pytest", "nowhere"):
            print(f"search of 10,000 blocks for {query!r}: {timed(lambda query=query: ask(Search(query=query)))}")
        for words, prompt in (("status", ""), ("statusline", ""), ("hook", "Go on"), ("hook", "/aperture status")):
            given = json.dumps({"session_id": agent.client.session, "prompt": prompt}).encode()

            def run(words: str = words, given: bytes = given) -> None:
                subprocess.run([BIN / "aperture", words], input=given, capture_output=True, check=True)

            print(f"aperture {words} {prompt}: {timed(run)}")


if __name__ == "__main__":
    for part in (requests, stream, start, large, memory, commands):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            print(f"\n{part.__name__}")
            part()
