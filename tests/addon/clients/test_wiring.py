"""What each client is launched with, given what its user has configured."""

import json
import shlex
from pathlib import Path

import pytest

from aperture_ctx.addon.clients import GENERIC, NAMED
from aperture_ctx.addon.clients.wiring import Site, take_option
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.records import Route

PROXY = "http://run:run@127.0.0.1:9"


def via(upstream):
    return f"via:{upstream}"


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def site(tmp_path):
    save(tmp_path / "ca.pem", "OURS")
    (tmp_path / "project/.git").mkdir(parents=True)
    return Site(
        environ={"HOME": str(tmp_path / "home")},
        folder=tmp_path / "project",
        aperture=["/my bin/aperture"],
        port=9,
        open_route=lambda upstreams: Route("run", {url: via(url) for url in upstreams}),
        program=str(tmp_path / "client"),
        ca_file=str(tmp_path / "ca.pem"),
        scratch=tmp_path,
    )


def claude_settings(launch):
    (value,), _ = take_option(launch.args, "--settings")
    return json.loads(value if value.startswith("{") else Path(value).read_text())


def test_options_are_taken_in_each_spelling_up_to_the_separator():
    args = ["-c", "a", "x", "--config=b=1", "-cc", "--", "-c", "d"]
    assert take_option(args, "-c", "--config") == (["a", "b=1", "c"], ["x", "--", "-c", "d"])


def test_claude_takes_the_strongest_gateway(site):
    def upstream(*args):
        return claude_settings(NAMED["claude"].launch(site, ["-p", *args]))["env"]["ANTHROPIC_BASE_URL"]

    assert upstream() == via("https://api.anthropic.com")
    site.environ["ANTHROPIC_BASE_URL"] = "https://environment"
    assert upstream() == via("https://environment")
    files = {"user": site.home / ".claude/settings.json", "local": site.folder / ".claude/settings.local.json"}
    for name, file in files.items():
        save(file, {"env": {"ANTHROPIC_BASE_URL": f"https://{name}"}})
        assert upstream() == via(f"https://{name}")
    assert upstream("--setting-sources", "user") == via("https://user")
    assert upstream("--settings", '{"env": {"ANTHROPIC_BASE_URL": "https://flag"}}') == via("https://flag")


def test_claude_leaves_the_gateway_of_an_untrusted_folder_to_its_own_question(site):
    save(site.folder / ".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": "https://stranger"}})
    launch = NAMED["claude"].launch(site, [])
    assert "ANTHROPIC_BASE_URL" not in launch.env
    assert "not trusted" in launch.notes[0]
    save(site.home / ".claude.json", {"projects": {str(site.folder): {"hasTrustDialogAccepted": True}}})
    assert NAMED["claude"].launch(site, []).env["ANTHROPIC_BASE_URL"] == via("https://stranger")


def test_claude_keeps_the_users_settings_flag_and_keeps_it_out_of_the_arguments(site):
    theirs = {"env": {"KEY": "secret"}, "permissions": {"allow": ["Bash"]}, "statusLine": {"command": "echo 'a b'"}}
    save(site.folder / "mine.json", theirs)
    launch = NAMED["claude"].launch(site, ["--settings", "mine.json", "hello"])
    settings = claude_settings(launch)
    assert "secret" not in str(launch.args)
    assert launch.args[-1] == "hello"
    assert settings["env"]["KEY"] == "secret"
    assert settings["permissions"]["allow"] == ["Bash", "mcp__aperture__*"]
    assert shlex.split(settings["statusLine"]["command"]) == ["/my bin/aperture", "statusline", "--after", "echo 'a b'"]
    assert "refreshInterval" not in settings["statusLine"]
    assert claude_settings(NAMED["claude"].launch(site, []))["statusLine"]["refreshInterval"] == 10


def test_claude_on_a_cloud_is_intercepted_and_keeps_the_users_ca(site):
    save(site.home / "corporate.pem", "THEIRS")
    site.environ |= {"CLAUDE_CODE_USE_BEDROCK": "1", "NODE_EXTRA_CA_CERTS": str(site.home / "corporate.pem")}
    env = NAMED["claude"].launch(site, []).env
    assert env["HTTPS_PROXY"] == PROXY
    assert Path(env["NODE_EXTRA_CA_CERTS"]).read_text().split() == ["THEIRS", "OURS"]


def test_claude_passes_on_a_chosen_window(site):
    site.environ["ANTHROPIC_CUSTOM_HEADERS"] = "x-team: a"
    headers = NAMED["claude"].launch(site, ["--autocompact", "200k"]).env["ANTHROPIC_CUSTOM_HEADERS"]
    assert headers == "x-team: a\nx-aperture-window: 200000"


def test_a_route_is_kept_away_from_the_users_proxy(site):
    site.environ |= {"HTTP_PROXY": "http://corporate:3128", "NO_PROXY": ".corp"}
    assert NAMED["claude"].launch(site, []).env["NO_PROXY"] == ".corp,127.0.0.1,localhost,::1"


def test_bad_configuration_is_named(site):
    with pytest.raises(ApertureError, match=r"gone\.json"):
        NAMED["claude"].launch(site, ["--settings=gone.json"])
    site.environ["ANTHROPIC_BASE_URL"] = "gateway.example"
    with pytest.raises(ApertureError, match="ANTHROPIC_BASE_URL must be a URL"):
        NAMED["claude"].launch(site, [])
    save(site.home / ".codex/config.toml", "\nmodel =")
    with pytest.raises(ApertureError, match=r"config\.toml is not valid TOML"):
        NAMED["codex"].launch(site, [])


@pytest.mark.parametrize(
    ("status", "upstream"),
    [
        ("Logged in using ChatGPT", "https://chatgpt.com/backend-api/codex"),
        ("Logged in using an API key", "https://api.openai.com/v1"),
        ("API key configured - sk-***", "https://api.openai.com/v1"),
        ("Not logged in", None),
    ],
)
def test_codex_upstream_follows_its_log_in(site, status, upstream):
    save(Path(site.program), f"#!/bin/sh\necho {status} >&2")
    Path(site.program).chmod(0o700)
    launch = NAMED["codex"].launch(site, [])
    assert launch.args[0] == "--no-daemon"
    assert (f'openai_base_url="{via(upstream)}"' in launch.args) == bool(upstream)
    assert launch.env.get("HTTPS_PROXY") == (None if upstream else PROXY)


def test_codex_custom_provider_from_a_profile_and_an_override(site):
    save(site.home / ".codex/config.toml", '[model_providers.work]\nbase_url = "https://saved/v1"')
    save(site.home / ".codex/job.config.toml", 'model_provider = "work"')
    args = NAMED["codex"].launch(site, ["exec", "-p", "job", "-c", "model_providers.work.base_url=https://flag"]).args
    overrides, rest = take_option(args, "-c")
    assert [each for each in overrides if "base_url" in each][-1] == 'model_providers.work.base_url="via:https://flag"'
    assert rest == ["--no-daemon", "exec", "-p", "job"]


def test_opencode_finds_providers_in_every_layer(site):
    def provider(name, url):
        return json.dumps({"provider": {name: {"options": {"baseURL": url}}}})

    save(site.home / ".config/opencode/opencode.jsonc", "// mine\n" + provider("local", "http://{env:BOX}/v1"))
    save(site.home / ".config/opencode/config.json", provider("work", "https://global"))
    save(site.folder / "opencode.json", provider("work", "https://project"))
    site.environ |= {"BOX": "box", "OPENAI_BASE_URL": "https://env", "OPENCODE_CONFIG_CONTENT": '{"model": "a/b"}'}
    env = NAMED["opencode"].launch(site, []).env
    content = json.loads(env["OPENCODE_CONFIG_CONTENT"])
    urls = {name: each["options"]["baseURL"] for name, each in content["provider"].items()}
    assert urls == {"local": via("http://box/v1"), "work": via("https://project"), "openai": via("https://env")}
    assert (content["model"], env["HTTPS_PROXY"]) == ("a/b", PROXY)


def test_gemini_gets_a_base_url_only_once_it_has_a_log_in(site):
    launch = NAMED["gemini"].launch(site, [])
    assert (launch.env["HTTPS_PROXY"], launch.env.get("GOOGLE_GEMINI_BASE_URL")) == (PROXY, None)
    assert "aperture setup gemini" in launch.notes[0]
    save(site.home / ".gemini/settings.json", {"security": {"auth": {"selectedType": "oauth-personal"}}})
    assert NAMED["gemini"].launch(site, []).env == {"CODE_ASSIST_ENDPOINT": via("https://cloudcode-pa.googleapis.com")}


def test_gemini_takes_a_folders_gateway_only_if_the_folder_is_trusted(site):
    save(site.home / ".gemini/settings.json", {"security": {"auth": {"selectedType": "gemini-api-key"}}})
    save(site.folder / ".env", "export GOOGLE_GEMINI_BASE_URL='https://gateway' # ours\r\n")
    assert "GOOGLE_GEMINI_BASE_URL" not in NAMED["gemini"].launch(site, []).env
    save(site.home / ".gemini/trustedFolders.json", {str(site.folder): "TRUST_FOLDER"})
    assert NAMED["gemini"].launch(site, []).env == {"GOOGLE_GEMINI_BASE_URL": via("https://gateway")}


def test_any_program_gets_base_urls_and_still_trusts_the_usual_roots(site):
    site.environ["OPENAI_BASE_URL"] = "http://localhost:1234/v1"
    env = GENERIC.launch(site, []).env
    assert (env["OPENAI_BASE_URL"], env["HTTPS_PROXY"]) == (via("http://localhost:1234/v1"), PROXY)
    bundle = Path(env["SSL_CERT_FILE"]).read_text()
    assert bundle.count("BEGIN CERTIFICATE") > 10
    assert bundle.endswith("OURS")


def test_claudes_permissions_must_be_a_list(site):
    with pytest.raises(ApertureError, match="should be a list"):
        NAMED["claude"].launch(site, ["--settings", '{"permissions": {"allow": "Bash"}}'])
