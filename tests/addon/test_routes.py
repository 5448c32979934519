import json
import stat
from urllib.parse import urlsplit

import pytest

from aperture_ctx.addon.routes import FIXED, Routes, Upstream
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import GetStatus, OpenRoute, Target
from aperture_ctx.tui.link import ask
from kit.upstream import post, question


@pytest.fixture
def routes(tmp_path):
    return Routes(tmp_path / "routes.json")


def opened(routes, url):
    return routes.open([url], 8787, "/project", "token").base_urls[url]


def test_only_the_origin_is_stored_and_it_outlives_a_restart(routes, tmp_path):
    base = urlsplit(opened(routes, "https://me:hunter2@llm.test/team/v1/?code=opensesame"))
    assert (base.netloc, base.query) == ("me:hunter2@127.0.0.1:8787", "code=opensesame")
    file = tmp_path / "routes.json"
    upstream, path, run = Routes(file).find(base.path + "/messages?beta=true")
    assert (upstream, path) == (Upstream("https", "llm.test", 443), "/team/v1/messages?beta=true")
    assert (run.folder, run.checkpoint) == ("/project", "token")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not any(secret in file.read_text() for secret in ("hunter2", "opensesame", "team", base.path.split("/")[2]))


@pytest.mark.parametrize("path", ["/aperture/guess/v1/messages", "/aperture/openai.example.org/v1", "/v1/messages"])
def test_no_route(routes, path):
    assert routes.find(path) is None


def test_fixed_routes_lead_to_bare_origins(routes):
    assert routes.find("/aperture/chatgpt/backend-api/codex/responses")[:2] == (
        FIXED["chatgpt"],
        "/backend-api/codex/responses",
    )


def test_a_base_url_that_is_a_route_already_is_not_wrapped_again(routes):
    outer = opened(routes, "http://localhost:9000/aperture/openai/v1")
    assert routes.find(urlsplit(opened(routes, outer)).path)[:2] == (FIXED["openai"], "/v1")


@pytest.mark.parametrize("url", ["", "llm.test", "ftp://llm.test", "http://llm.test:x", "http://127.0.0.1:8787"])
def test_bad_upstreams(routes, url):
    with pytest.raises(ApertureError, match="base URL"):
        opened(routes, url)


def test_the_least_recently_used_run_expires(routes, monkeypatch):
    monkeypatch.setattr("aperture_ctx.addon.routes.KEPT_RUNS", 2)
    saved, used, idle = (routes.open([], 8787, folder, "").run for folder in ("", "/a", "/b"))
    routes.run(used)
    routes.open([], 8787, "/c", "")
    assert [bool(routes.run(run)) for run in (saved, used, idle)] == [True, True, False]


def test_a_file_that_cannot_be_read_or_written_is_a_problem_and_no_failure(tmp_path):
    (tmp_path / "routes.json").mkdir()
    routes = Routes(tmp_path / "routes.json")
    assert "cannot be read" in routes.problems[0]
    assert routes.find(urlsplit(opened(routes, "http://llm.test")).path)
    assert "cannot be written" in routes.problems[0]


def test_a_request_cannot_choose_where_a_route_leads(regular, upstream):
    route = ask(OpenRoute(upstreams=[upstream.url], client="generic", folder="/project"))
    path = urlsplit(route.base_urls[upstream.url]).path + "/v1/messages"
    regular.restart()
    headers = {"host": f"localhost:{regular.port}", "X-Aperture-Window": "200000"}
    assert post(regular.port, path, question(), headers).status == 200
    (request,) = upstream.requests
    assert "x-aperture-window" not in request.headers
    assert (request.path, request.host, request.body) == ("/v1/messages", f"127.0.0.1:{upstream.port}", question())
    assert ask(GetStatus(target=Target(run=route.run))).folder == "/project"


@pytest.mark.parametrize("path", ["/aperture/guess/v1/messages", "/v1/messages"])
def test_a_url_that_is_no_route_says_so(regular, path):
    answer = post(regular.port, path, question())
    assert answer.status == 404
    assert "aperture run" in json.loads(answer.body)["error"]["message"]
