"""What every one-shot command shares: its conversation, `--json`, and where its answer goes."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

import click
import msgspec

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.tui.text import printable


@dataclass
class Answer:
    data: Any  # for --json
    lines: list[str]
    aside: str = ""  # names the conversation, on stderr, where the JSON does not
    refused: bool = False  # all that was asked was skipped


@dataclass
class Caller:
    """A caller with no terminal of its own: a client's slash command, or the dashboard."""

    target: Target
    output: list[str] = field(default_factory=list)


def need_terminal(remedy: str) -> None:
    if click.get_current_context().find_object(Caller):
        raise ApertureError(remedy)


def confirm(question: str, otherwise: str) -> None:
    try:
        agreed = click.confirm(question, err=True)
    except click.Abort as error:  # Ctrl-C, or no one to ask
        click.echo(err=True)
        raise ApertureError(f"{otherwise} Add --yes to go on without the question.") from error
    if not agreed:
        raise ApertureError(otherwise)


def _some_ids(context: click.Context, parameter: click.Parameter, ids: tuple[str, ...]) -> tuple[str, ...]:
    if not (context.resilient_parsing or "".join(ids).replace(",", "").strip()):  # a script's variable was empty
        raise click.BadParameter("write ids like b17 and ranges like b7-b20.")
    return ids


ids_argument = click.argument("ids", nargs=-1, required=True, callback=_some_ids)


def one_shot(function: Callable[..., Answer]) -> Callable[..., None]:
    """Gives `function` its `Target` as the first argument, and prints what it returns."""

    @click.option("-c", "--conversation", metavar="ID", help="The conversation; by default this folder's latest.")
    @click.option("--json", "as_json", is_flag=True, help="Print JSON.")
    @wraps(function)
    def run(conversation: str | None, as_json: bool, **arguments: Any) -> None:
        context = click.get_current_context()
        caller = context.find_object(Caller)
        if conversation == "":
            raise ApertureError("-c needs a conversation's id. `aperture conversations` lists them.")
        if chosen := conversation or context.find_root().params.get("conversation"):
            target = Target(id=chosen)
        else:
            target = caller.target if caller else Target(folder=os.getcwd())
        answer = function(target, **arguments)
        text = json.dumps(msgspec.to_builtins(answer.data), indent=2) if as_json else printable("\n".join(answer.lines))
        if caller:
            caller.output.append(text)
            return
        if as_json and answer.aside:
            click.echo(answer.aside, err=True)
        click.echo(text)
        if answer.refused:
            context.exit(1)

    return run
