import base64
import http.client
import os
import socket
import ssl
import stat
import subprocess
from contextlib import closing

import pytest
from mitmproxy.test import tflow

from aperture_ctx.addon import listening
from aperture_ctx.engine.locations import socket_file
from aperture_ctx.engine.protocol.commands import GetProxy, GetStatus, ListExchanges, OpenRoute, Target
from aperture_ctx.engine.settings import write_settings
from aperture_ctx.tui.link import ask
from kit import Mitmdump, free_port, wait_for
from kit.mitmdump import BIN, ROOT
from kit.server import write_certificate
from kit.upstream import Upstream, post, question


def tunnel(proxy, upstream, ca_file, headers=None):
    context = ssl.create_default_context(cafile=ca_file)
    connection = http.client.HTTPSConnection("127.0.0.1", proxy.port, timeout=60, context=context)
    connection.set_tunnel("localhost", upstream.port, headers)
    return post(None, "/v1/messages", question(), connection=connection)


@pytest.mark.parametrize(("peer", "refused"), [("127.0.0.1", False), ("::1", False), ("192.168.1.9", True)])
def test_other_machines_are_refused(peer, refused):
    client = tflow.tclient_conn()
    client.peername = (peer, 1234)
    listening.refuse_strangers(client)
    assert bool(client.error) is refused


@pytest.mark.skipif(not os.path.exists("/proc/net/tcp"), reason="reads Linux's table of sockets")
def test_with_no_option_it_listens_on_loopback_and_says_how_to_connect(regular, aperture_home):
    with open("/proc/net/tcp") as table:
        addresses = [row[1] for row in map(str.split, table) if row[3] == "0A"]
    assert [address for address in addresses if address.endswith(f":{regular.port:04X}")] == [
        f"0100007F:{regular.port:04X}"
    ]
    wait_for(lambda: f"HTTPS_PROXY=http://127.0.0.1:{regular.port} " in regular.output)
    assert stat.S_IMODE(aperture_home.stat().st_mode) == 0o700
    assert stat.S_IMODE(socket_file().stat().st_mode) == 0o600


def test_a_host_is_decrypted_only_while_the_settings_name_it(aperture_home):
    certificate = write_certificate(aperture_home / "upstream.pem", ["localhost"])
    trust = f"ssl_verify_upstream_trusted_ca={certificate}"
    with Upstream(certificate=certificate) as upstream, Mitmdump(aperture_home, "--set", trust) as proxy:
        assert tunnel(proxy, upstream, certificate).status == 200
        assert ask(ListExchanges(everything=True)) == []

        write_settings(aperture_home / "config.toml", {"hosts": ["localhost"]})
        run = ask(OpenRoute(upstreams=[], client="generic", folder="/project")).run
        as_run = {"proxy-authorization": "Basic " + base64.b64encode(f"{run}:".encode()).decode()}
        assert tunnel(proxy, upstream, proxy.ca_file, as_run).status == 200
        assert "proxy-authorization" not in upstream.requests[-1].headers
        assert ask(GetStatus(target=Target(run=run))).folder == "/project"

        write_settings(aperture_home / "config.toml", {"hosts": []})
        assert tunnel(proxy, upstream, certificate).status == 200


def test_plain_http_to_another_host_passes_unseen(regular, upstream):
    answer = post(regular.port, f"{upstream.url}/v1/messages", question(), {"proxy-authorization": "Basic cnVuOg=="})
    assert answer.status == 200
    assert upstream.requests[0].body == question()
    assert "proxy-authorization" not in upstream.requests[0].headers
    assert ask(ListExchanges(everything=True)) == []


@pytest.mark.parametrize("program", [["mitmdump", "-q", "-s", ROOT / "aperture.py"], ["aperture", "proxy"]])
def test_a_second_proxy_on_the_same_state_exits(regular, aperture_home, program):
    command = [BIN / program[0], *program[1:], "-p", str(free_port())]
    environment = os.environ | {"HOME": str(aperture_home)}
    second = subprocess.run(command, capture_output=True, text=True, timeout=60, env=environment)
    assert second.returncode == 1
    assert "Another Aperture proxy is already running" in second.stdout + second.stderr
    assert "Traceback" not in second.stdout + second.stderr
    assert ask(GetProxy()).pid == regular.process.pid


def test_a_long_home_and_a_stale_socket(aperture_home, monkeypatch):
    home = aperture_home / ("long" * 30)
    home.mkdir()
    monkeypatch.setenv("APERTURE_HOME", str(home))
    socket_file().parent.mkdir(mode=0o700, exist_ok=True)
    with closing(socket.socket(socket.AF_UNIX)) as stale:
        stale.bind(str(socket_file()))
    with Mitmdump(home) as proxy:
        assert ask(GetProxy()).port == proxy.port
        proxy.process.terminate()
        assert proxy.process.wait() == 0
    assert not socket_file().exists()


def test_the_script_may_change_break_and_vanish(aperture_home, upstream, monkeypatch):
    script = aperture_home / "aperture.py"
    script.write_bytes((ROOT / "aperture.py").read_bytes())
    monkeypatch.setattr("kit.mitmdump.ROOT", aperture_home)
    changes = [
        (script.touch, lambda: proxy.output.count("Loading script") == 2),
        (lambda: script.write_text("broken("), lambda: "SyntaxError" in proxy.output),
        (script.unlink, lambda: "Removing script" in proxy.output),
    ]
    with Mitmdump(aperture_home, "--mode", f"reverse:{upstream.url}") as proxy:
        for count, (change, noticed) in enumerate(changes, 1):
            change()
            wait_for(noticed)
            assert post(proxy.port, "/v1/messages", question()).status == 200
            assert len(ask(ListExchanges(everything=True))) == count
