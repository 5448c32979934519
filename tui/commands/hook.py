"""`aperture hook`: answers `/aperture ...` in Claude Code. It runs at every prompt, so it imports little."""

import json
import re
import sys

import click

INVOCATION = re.compile(r"\s*/aperture(?::aperture)?(?:\s+(.*))?", re.DOTALL)


@click.command("hook", hidden=True)
def command() -> None:
    """Answer a prompt of Claude Code's that starts with /aperture, and let any other through."""
    try:
        event = json.loads(sys.stdin.buffer.read())
        session, invocation = str(event["session_id"]), INVOCATION.fullmatch(event["prompt"])
    except (ValueError, LookupError, TypeError):
        return
    if invocation:
        click.echo(json.dumps({"decision": "block", "reason": _answer(invocation[1] or "", session)}))


def _answer(line: str, session: str) -> str:
    import shlex

    from aperture_ctx.engine.protocol.commands import Target
    from aperture_ctx.tui.commands.local import answer

    try:
        words = shlex.split(line)
    except ValueError:  # an apostrophe, as in "compact keep the user's rules"
        words = line.split()
    return answer(words, Target(session=session))
