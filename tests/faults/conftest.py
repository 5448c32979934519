import pytest
from conformance.conftest import agent, client, no_hidden_failure  # noqa: F401
from conformance.stories import finish_task


@pytest.fixture
def cut(live_world):
    """Claude Code behind real mitmdump, after a cut. Its `gone` reads are archived, and its `kept` ones are not."""
    claude = live_world.client("claude")
    claude.gone, claude.kept, _ = (finish_task(claude, name) for name in ("login", "docs", "tests"))
    claude.archive(*claude.gone)
    claude.turn("Go on")
    return claude
