import json
import os

import pytest
from click.testing import CliRunner

from aperture_ctx.addon.clients import NAMED, config
from aperture_ctx.tui.commands.setup import command

FILES = {
    ".claude/settings.json": '{\n    "permissions": {"allow": ["Bash"]},\n    "statusLine": {\n'
    '        "type": "command",\n        "command": "echo \'mine\'"\n    }\n}\n',
    ".claude.json": '{"primaryApiKey":"sk-secret","mcpServers":{}}',
    ".codex/config.toml": '# mine\nmodel = "m"  # why\n\n[mcp_servers.other]\ncommand = "x"\n\n[tui]\ntheme = "a"\n',
    ".config/opencode/opencode.jsonc": '{\n\t// mine\n\t"model": "a/b", /* why */\n}\n',
    ".gemini/settings.json": '{\n  "security": {"auth": {"selectedType": "gemini-api-key"}} // why\n}\n',
    ".gemini/.env": "# mine\nGEMINI_API_KEY=sk-secret",
}
SAVED_AS = {"plain": lambda text: text, "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n")}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in set(os.environ) - {"APERTURE_HOME"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path


def setup(*args, input=None):
    return CliRunner().invoke(command, args, input=input)


def fill(home, files):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(text.encode())


def contents(home):
    return {str(path.relative_to(home)): path.read_bytes().decode() for path in home.rglob("*") if path.is_file()}


@pytest.mark.parametrize("client", NAMED)
@pytest.mark.parametrize("form", [*SAVED_AS, "absent"])
def test_setup_is_idempotent_and_undo_restores_every_byte(home, client, form):
    files = {name: SAVED_AS[form](text) for name, text in FILES.items() if form in SAVED_AS}
    fill(home, files)
    first = setup(client, "--yes")
    after = contents(home)
    assert first.exit_code == 0
    assert "sk-secret" not in first.output
    assert any('"mcp"' in text for text in after.values())
    assert all(after[name].count(word) == text.count(word) for name, text in files.items() for word in ("mine", "why"))
    assert "already set up" in setup(client, "--yes").output
    assert contents(home) == after
    assert setup(client, "--undo", "--yes").exit_code == 0
    assert contents(home) == files


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
def test_nothing_changes_without_a_yes(home, answer):
    result = setup("codex", input=answer)
    assert '+openai_base_url = "http://127.0.0.1:8787/aperture/openai/v1"' in result.output
    assert result.exit_code == 1
    assert contents(home) == {}


def test_undo_keeps_what_the_user_did_since(home):
    setup("claude", "--yes")
    file = home / ".claude/settings.json"
    settings = json.loads(file.read_text())
    settings["permissions"]["allow"].append("Bash")
    settings["env"]["ANTHROPIC_BASE_URL"] = "https://new"
    file.write_text(json.dumps(settings))
    setup("claude", "--undo", "--yes")
    assert json.loads(file.read_text()) == {
        "permissions": {"allow": ["Bash"]},
        "env": {"ANTHROPIC_BASE_URL": "https://new"},
    }


@pytest.mark.parametrize("client", NAMED)
def test_a_new_port_replaces_the_old_and_undo_still_reaches_the_original(home, client):
    fill(home, FILES)
    setup(client, "--yes")
    setup(client, "--yes", "--port", "9999")
    everything = "".join(contents(home).values())
    assert ":9999/aperture/" in everything
    assert ":8787" not in everything
    assert everything.count(" statusline") == (client == "claude")
    setup(client, "--undo", "--yes")
    assert contents(home) == FILES


def test_a_link_stays_a_link_and_keeps_its_mode(home):
    fill(home, {"dotfiles/codex.toml": "", ".codex/other": ""})
    (home / "dotfiles/codex.toml").chmod(0o640)
    (link := home / ".codex/config.toml").symlink_to(home / "dotfiles/codex.toml")
    setup("codex", "--yes")
    assert link.is_symlink()
    assert link.stat().st_mode & 0o777 == 0o640
    assert config.dig(config.read(link), "mcp_servers", "aperture", "env") == {
        "APERTURE_HOME": os.environ["APERTURE_HOME"]
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"env": ', "is not valid JSON"),
        ("[]", "must hold a JSON object"),
        ('{"permissions": {"allow": 1}}', "`permissions.allow` should be a list"),
        ('{"hooks": "none"}', "`hooks` should be a table"),
        ('{"env": {"ANTHROPIC_BASE_URL": "https://gateway"}}', "Start `aperture proxy`"),
    ],
)
def test_a_file_that_cannot_be_changed_leaves_all_as_they_were(home, text, cause):
    fill(home, files := {".claude/settings.json": text})
    assert cause in str(setup("claude", "--yes").exception)
    assert contents(home) == files


def test_tools_only_leads_no_traffic_anywhere(home):
    fill(home, FILES)
    setup("gemini", "--yes", "--tools-only")
    assert {name for name, text in contents(home).items() if text != FILES[name]} == {".gemini/settings.json"}


@pytest.mark.parametrize(
    "text",
    [
        '[mcp_servers.other]\ncommand = "x"\n\n# about the next table\n[tui]\ntheme = "a"\n',
        "#:schema x\n[tui]\na=1",
        'mcp_servers.a.command = "x"\nmodel = "m"\n',
        'mcp_servers = {a = {command = "x"}}\n',
        '[mcp_servers.a]\ncommand="x"\n[tui]\nx=1\n[mcp_servers.b]\ncommand="y"\n\n',
        'notes = """\nopenai_base_url = "x"\n"""\nopenai_base_url = "https://api.openai.com/v1" # why\n',
    ],
)
def test_toml_in_any_layout_gains_two_values_and_nothing_else(home, text):
    fill(home, files := {".codex/config.toml": text})
    before = config.read(file := home / ".codex/config.toml")
    setup("codex", "--yes")
    after = config.read(file)
    assert after["mcp_servers"].pop("aperture")["args"][-1] == "mcp"
    assert after == {"mcp_servers": {}} | before | {"openai_base_url": "http://127.0.0.1:8787/aperture/openai/v1"}
    setup("codex", "--undo", "--yes")
    assert contents(home) == files
