import logging

import pytest

from kit import AGENTS, CLIENTS


@pytest.fixture(params=CLIENTS)
def client(request, world):
    """Each dialect twice: through a plain SDK, and through a coding agent."""
    return world.client(request.param)


@pytest.fixture(params=AGENTS)
def agent(request, world):
    return world.client(request.param)


@pytest.fixture(params=[name for name, kind in AGENTS.items() if kind.has_session])
def session_agent(request, world):
    """An agent that names its session, so that its forks can be told from it."""
    return world.client(request.param)


@pytest.fixture(autouse=True)
def no_hidden_failure(caplog):
    """The engine survives its own failures (rule 9), so only its log shows them."""
    yield
    failures = [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert not failures, caplog.text or failures
