import base64
import http.client
import select
import socket
import ssl
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from aperture_ctx.engine.protocol.commands import Compact, ListExchanges, OpenRoute
from aperture_ctx.engine.settings import write_settings
from aperture_ctx.tui.link import ask
from kit import Mitmdump
from kit.server import write_certificate
from kit.upstream import Recorder, Upstream, post, question


class Tunneller(Recorder):
    """A company's proxy, in which every name leads to the one upstream."""

    def do_CONNECT(self):
        self.server.requests.append((self.path, self.headers["proxy-authorization"]))
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as far:
            while True:
                source = select.select([self.connection, far], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (self.connection if source is far else far).sendall(data)


@pytest.fixture
def company(aperture_home):
    certificate = write_certificate(aperture_home / "upstream.pem", ["llm.test", "other.test", "localhost"])
    write_settings(aperture_home / "config.toml", {"hosts": ["llm.test"]})
    with Upstream(certificate=certificate) as upstream, Upstream() as company:
        company.RequestHandlerClass, company.upstream_port = Tunneller, upstream.port
        variable = f"HTTPS_PROXY=http://me:p%40ss@127.0.0.1:{company.port}"
        trust = f"ssl_verify_upstream_trusted_ca={certificate}"
        with Mitmdump(aperture_home, "--set", trust, prefix=("env", variable)) as company.aperture:
            company.certificate = certificate
            yield company


def test_mitmproxys_own_upstream_mode_serves_routes(company):
    company.aperture.kill()
    trust = f"ssl_verify_upstream_trusted_ca={company.certificate}"
    with Mitmdump(company.aperture.home, "--set", trust, "--mode", f"upstream:{company.url}") as proxy:
        (base,) = ask(OpenRoute(upstreams=["https://llm.test"], client="generic")).base_urls.values()
        assert post(proxy.port, urlsplit(base).path + "/v1/messages", question()).status == 200
    assert company.requests == [("llm.test:443", None)]


def test_routes_interception_and_tunnels_leave_through_the_users_proxy(company):
    proxy, local = company.aperture, f"https://localhost:{company.upstream_port}"
    for base in ask(OpenRoute(upstreams=["https://llm.test", local], client="generic")).base_urls.values():
        assert post(proxy.port, urlsplit(base).path + "/v1/messages", question()).status == 200
    for host, ca_file in (("llm.test", proxy.ca_file), ("other.test", company.certificate)):
        context = ssl.create_default_context(cafile=ca_file)
        connection = http.client.HTTPSConnection("127.0.0.1", proxy.port, timeout=20, context=context)
        connection.set_tunnel(host, 443)
        assert post(None, "/v1/messages", question(), connection=connection).status == 200
    log_in = "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert company.requests == [("llm.test:443", log_in), ("llm.test:443", log_in), ("other.test:443", log_in)]
    assert [info.host for info in ask(ListExchanges(everything=True))] == ["llm.test", "localhost", "llm.test"]


@pytest.mark.parametrize("by_option", [False, True])
def test_a_request_for_a_summary_leaves_through_the_users_proxy(company, by_option):
    proxy = company.aperture
    with ExitStack() as stack:
        if by_option:
            proxy.kill()
            trust = f"ssl_verify_upstream_trusted_ca={company.certificate}"
            proxy = stack.enter_context(Mitmdump(proxy.home, "--set", trust, "--mode", f"upstream:{company.url}"))
        (base,) = ask(OpenRoute(upstreams=["https://llm.test"], client="generic")).base_urls.values()
        turns = [({"role": "user", "content": "Go on"}, {"role": "assistant", "content": "word " * 2000})] * 6
        body = question(messages=[message for turn in turns for message in turn][:-1])
        assert post(proxy.port, urlsplit(base).path + "/v1/messages", body).status == 200
        assert ask(Compact()).plan
    clients, own = company.requests
    assert own == clients
