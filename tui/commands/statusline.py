"""`aperture statusline`: the line under Claude Code's prompt. It runs often, so it imports little."""

import contextlib
import os
import subprocess
import sys

import click
import msgspec

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import GetStatus, Target
from aperture_ctx.engine.protocol.records import ConversationInfo
from aperture_ctx.tui import text
from aperture_ctx.tui.commands.mode import unusual_mode
from aperture_ctx.tui.link import NoProxyError, SilentProxyError, ask

PURPLE, AMBER, RED = 141, 214, 203
BAR_CELLS = 10
PATIENCE_SECONDS = 1
SLACK = 1.1  # the client and the proxy read the same usage, so this much more means a reply that the proxy missed


class Usage(msgspec.Struct):
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0


class Window(msgspec.Struct):
    current_usage: Usage | None = None


class Session(msgspec.Struct):
    session_id: str = ""
    context_window: Window | None = None

    @property
    def used(self) -> int:
        usage = self.context_window and self.context_window.current_usage
        return sum(msgspec.structs.astuple(usage)) if usage else 0


@click.command("statusline", hidden=True)
@click.option("--after", metavar="COMMAND", default="", help="Your own status line, to show above this one.")
def command(after: str) -> None:
    """Print the status line for the Claude Code session described on standard input."""
    given = sys.stdin.buffer.read()
    session = Session()
    with contextlib.suppress(ValueError):
        session = msgspec.json.decode(given, type=Session)
    if after:
        shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        theirs = subprocess.run([shell, "-c", after], input=given, stdout=subprocess.PIPE).stdout
        if theirs.strip():
            click.echo(theirs.rstrip(b"\r\n"))
    click.echo(_line(session), color=True)


def _line(session: Session) -> str:
    try:
        info = ask(GetStatus(target=Target(session=session.session_id or "none")), timeout=PATIENCE_SECONDS)
    except NoProxyError:
        return click.style("Aperture: the proxy is not running", fg=RED)
    except SilentProxyError:
        return click.style("Aperture: the proxy is not answering", fg=AMBER)
    except ApertureError:  # it has seen no request of this session
        info = None
    if _bypassed(session, info):
        return click.style(
            "Aperture: traffic is bypassing the proxy; use `aperture run`, or see `aperture doctor`", fg=RED
        )
    return _gauge(info) if info else click.style("Aperture: ready", fg=PURPLE)


def _bypassed(session: Session, info: ConversationInfo | None) -> bool:
    routed = "/aperture/" in os.environ.get("ANTHROPIC_BASE_URL", "")
    if routed or (info and (info.replying or not info.measured)):
        return False
    return session.used > SLACK * (info.used if info else 0)


def _gauge(info: ConversationInfo) -> str:
    budget = info.budget
    colour = RED if info.used >= budget.hard else AMBER if info.used >= budget.medium else PURPLE
    cells = min(round(BAR_CELLS * info.used / max(budget.tokens, 1)), BAR_CELLS)
    bar = "█" * cells + "░" * (BAR_CELLS - cells)
    facts = [
        click.style(f"Aperture {bar} {text.fill(info.used, budget.tokens)}", fg=colour),
        unusual_mode(),
        "paused" if info.paused else "",
        "summarising" if info.summarising else "",
        text.one_line(info.last_cut),
        click.style(text.one_line(warning), fg=RED) if (warning := info.trouble or info.untouched) else "",
    ]
    return " · ".join(fact for fact in facts if fact)
