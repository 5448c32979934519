"""Rule 10. That other hosts are not decrypted is in tests/addon/test_listening.py."""

import base64
import http.client
import os
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlsplit

import msgspec
import pytest

from aperture_ctx.engine.locations import socket_file
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.settings import write_settings
from aperture_ctx.tui.link import ask, encode_ask
from kit import Mitmdump, Response, wait_for
from kit.mitmdump import BIN, ROOT
from kit.server import write_certificate
from kit.upstream import EVENTS, Upstream, post, question

KEYS = {
    place: f"{number}{place.replace('-', '')}0123456789abcdefSECRET"
    for number, place in enumerate(["x-api-key", "x-my-gateway", "cookie", "bearer", "query", "path", "password"])
}


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_no_key_of_any_kind_reaches_a_file_a_log_an_event_or_an_answer(aperture_home, upstream):
    """The conversation's export is made of these answers alone."""
    quoted = {"error": {"message": "Wrong: " + ", ".join(KEYS[place] for place in KEYS if place != "password")}}
    answers = [
        lambda handler: handler.reply(Response.stream(EVENTS)),
        lambda handler: handler.reply(Response.plain(quoted, 401, {"location": f"/?key={KEYS['query']}"})),
        lambda handler: handler.reply(Response.plain(quoted, 400)),
        lambda handler: handler.reply(Response.stream([EVENTS[0], {"type": "error", **quoted}])),
        lambda handler: handler.wfile.write(f"No HTTP: {handler.path}\r\n\r\n".encode()),
    ]
    basic = base64.b64encode(f"me:{KEYS['password']}".encode()).decode()
    headers = {name: KEYS[name] for name in ("x-api-key", "x-my-gateway")}
    headers |= {"cookie": f"a={KEYS['cookie']}; b=c", "authorization": f"Bearer {KEYS['bearer']}"}
    headers |= {"proxy-authorization": f"Basic {basic}", "x-second-login": f"Basic {basic}"}
    gateway = f"http://me:{KEYS['password']}@127.0.0.1:{upstream.port}/{KEYS['path']}?code={KEYS['query']}"
    with Mitmdump(aperture_home) as proxy, socket.socket(socket.AF_UNIX) as subscriber:
        subscriber.connect(str(socket_file()))
        subscriber.sendall(encode_ask(1, commands.Subscribe()))
        route = urlsplit(ask(commands.OpenRoute(upstreams=[gateway], client="generic")).base_urls[gateway])
        for number, upstream.answer in enumerate(answers):
            post(proxy.port, f"{route.path}/v1/messages?{route.query}", question(f"Question {number}"), headers)
            assert KEYS["path"] in upstream.requests[-1].path
        with socket.create_connection(("127.0.0.1", proxy.port)) as broken:
            broken.sendall(f"POST {route.path}?{route.query} NOT HTTP\r\n\r\n".encode())
            assert b" 400 " in broken.recv(1000)

        infos = ask(commands.ListExchanges(everything=True))
        told = [ask(commands.GetExchange(id=info.id)) for info in infos]
        for target in (commands.Target(id=info.conversation) for info in infos):
            told += [ask(commands.GetContext(target=target)), ask(commands.Show(target=target, ids=["b1-"]))]
        events = b""
        while not all(info.id.encode() in events for info in infos):
            events += subscriber.recv(1 << 20)
        assert [bool(info.remark) for info in infos] == [False, True, True, True, True]
        wait_for(lambda: b"Question 4" in b"".join(files_in(aperture_home).values()))
        places = {"answers": msgspec.json.encode(told), "events": events, **files_in(aperture_home)}
        proxy.process.terminate()
        proxy.process.wait()
    secrets = [*KEYS.values(), basic, route.path.split("/")[2]]
    for found in (places, files_in(aperture_home)):
        assert [(place, key) for place, data in found.items() for key in secrets if key.encode() in data] == []


def test_a_provider_s_name_in_a_request_does_not_get_another_host_decrypted(aperture_home):
    certificate = write_certificate(aperture_home / "upstream.pem", ["localhost"])
    write_settings(aperture_home / "config.toml", {"hosts": ["gateway.invalid"]})
    with Upstream(certificate=certificate) as upstream, Mitmdump(aperture_home) as proxy:
        its_own = ssl.create_default_context(cafile=certificate)
        connection = http.client.HTTPSConnection("127.0.0.1", proxy.port, timeout=60, context=its_own)
        connection.set_tunnel("localhost", upstream.port)
        assert post(None, "/v1/messages", question(), {"host": "gateway.invalid"}, connection).status == 200
        assert ask(commands.ListExchanges(everything=True)) == []


def test_all_state_is_its_owners_alone_whatever_the_umask(aperture_home, upstream):
    aperture_home.chmod(0o777)
    with Mitmdump(aperture_home, prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"]) as proxy:
        ask(commands.ChangeSettings(changes={"keep_days": 9}))
        route = ask(commands.OpenRoute(upstreams=[upstream.url], client="generic")).base_urls[upstream.url]
        assert post(proxy.port, f"{urlsplit(route).path}/v1/messages", question()).status == 200
        ask(commands.GetStatus())
        modes = {path.name: path.stat().st_mode & 0o077 for path in (aperture_home, *aperture_home.iterdir())}
        modes["the CA's key"] = (aperture_home / ".mitmproxy/mitmproxy-ca.pem").stat().st_mode & 0o077
    assert modes.keys() >= {"aperture.db", "aperture.db-wal", "aperture.sock", "config.toml", "routes.json"}
    assert {name for name, mode in modes.items() if mode} <= {"mitmdump.out", ".mitmproxy"}  # the test's, mitmdump's


STRANGER = """
import fcntl, socket, struct, subprocess, sys
from contextlib import suppress

SET_FLAGS, SET_ADDRESS, UP, OTHER = 0x8914, 0x8916, 0x41, "192.0.2.7"
with socket.socket() as handle:
    fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    fcntl.ioctl(handle, SET_ADDRESS, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(OTHER)))
with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE) as proxy:
    try:
        next(line for line in proxy.stdout if b"Aperture is running" in line)
        for source in ("127.0.0.1", OTHER):
            answer = b""
            with suppress(ConnectionError), socket.create_connection((source, 8080), 30, (source, 0)) as client:
                client.sendall(b"GET / HTTP/1.1\\r\\nhost: 127.0.0.1:8080\\r\\n\\r\\n")
                answer = client.recv(12)
            print(answer.decode() or "refused")
    finally:
        proxy.kill()
"""


@pytest.mark.parametrize("options", [[], ["--listen-host", "0.0.0.0"]])
def test_another_machine_is_refused(aperture_home, options):
    """In a network of its own, with a second address on its one interface."""
    isolated = ["unshare", "--user", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace")
    command = [*isolated, sys.executable, "-c", STRANGER, BIN / "mitmdump", "-s", ROOT / "aperture.py", *options]
    environment = os.environ | {"HOME": str(aperture_home)}
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)
    assert done.stdout.splitlines() == ["HTTP/1.1 404", "refused"], done.stderr


def test_a_path_that_is_no_text_spoils_no_record(reverse):
    with closing(socket.create_connection(("127.0.0.1", reverse.port))) as client:
        body = question()
        client.sendall(
            b"POST /\xff/v1/messages?model=\xfe HTTP/1.1\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)
        )
        assert b" 200 " in client.recv(100)
    assert wait_for(lambda: ask(commands.ListExchanges()))[0].path == "/%FF/v1/messages?model=%FE"
