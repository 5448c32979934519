"""A cut that the provider refuses never reaches the user of a real client."""

import pytest
from real.clients import REAL_CLIENTS

from aperture_ctx.engine.protocol.commands import ListExchanges
from aperture_ctx.tui.link import ask
from kit import Response


@pytest.mark.parametrize("name", REAL_CLIENTS)
def test_a_refused_cut_is_withdrawn_and_the_client_resends(sandbox, name):
    client = sandbox.client(name)
    sandbox.start_proxy()
    files = [sandbox.file(f"module_{number}.py") for number in range(4)]
    client.turn("Read them", *map(client.read, files), "Done.")
    client.archive(*files[:3])
    handle, refused = sandbox.provider.handle, []

    def refuse_the_cut(request):
        if b"[Aperture " in request.body and b"module_3.py" in request.body:
            refused.append(request)
            return Response.plain({"error": {"type": "invalid_request_error", "message": "messages.2: invalid"}}, 400)
        return handle(request)

    sandbox.provider.handle = refuse_the_cut
    done = client.turn("Go on", "Done.")
    assert len(refused) == 1
    assert client.sees(files[1])
    assert "messages.2" not in done.stdout + done.stderr
    assert [info.status for info in ask(ListExchanges(everything=True))].count(400) == 1
