import logging

import pytest

from kit import context


@pytest.fixture
def claude(world):
    return world.client("claude")


@pytest.fixture
def ask(claude):
    """The model calls one of its tools, in a turn of its own, and this returns what it reads."""

    def ask(tool, **arguments):
        claude.say("Go on")
        return claude.use(context(tool, **arguments))

    return ask


@pytest.fixture(autouse=True)
def no_hidden_failure(caplog):
    """The engine survives a tool that fails, so only its log shows one."""
    yield
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR], caplog.text
