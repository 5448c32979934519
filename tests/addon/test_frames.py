import json
import threading

from websockets.sync.client import connect
from websockets.sync.server import serve

from aperture_ctx.engine.protocol.commands import ListExchanges
from aperture_ctx.engine.words import Purpose
from aperture_ctx.tui.link import ask
from kit import Mitmdump, wait_for


def test_frames_pass_untouched_and_their_usage_is_shown(aperture_home):
    heard = []

    def provider(websocket):
        for frame in websocket:
            heard.append(frame)
            usage = {"input_tokens": 100 * len(heard), "output_tokens": 1}
            response = {"id": f"resp_{len(heard)}", "status": "completed", "output": [], "usage": usage}
            websocket.send(json.dumps({"type": "response.output_text.delta", "delta": "Hi"}))
            websocket.send(json.dumps({"type": "response.completed", "response": response}, indent=1))

    first = {"type": "response.create", "model": "gpt-5.5", "input": [{"role": "user", "content": "Hello"}]}
    frames = [json.dumps(first), json.dumps(first | {"previous_response_id": "resp_1"})]
    with serve(provider, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with (
            Mitmdump(aperture_home, "--mode", f"reverse:http://127.0.0.1:{server.socket.getsockname()[1]}") as proxy,
            connect(f"ws://127.0.0.1:{proxy.port}/v1/responses", proxy=None) as client,
        ):
            for frame in frames:
                client.send(frame)
                assert [json.loads(client.recv(20))["type"] for _ in range(2)][1] == "response.completed"
            wait_for(lambda: ask(ListExchanges(everything=True))[-1].usage)
            upgrade, *requests = ask(ListExchanges(everything=True))
    assert heard == frames
    assert upgrade.status == 101
    assert [(info.purpose, info.usage.input) for info in requests] == [(Purpose.UNTOUCHED, n) for n in (100, 200)]
