import pytest

from aperture_ctx.addon.traffic import KEPT_BYTES, KEPT_REQUESTS, Bodies, Traffic
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.records import ExchangeInfo
from aperture_ctx.engine.words import Purpose


def add(traffic, number, body=b"sent", conversation="c"):
    info = ExchangeInfo(id=str(number), conversation=conversation, at=0, host="h", path="/", purpose=Purpose.MAIN)
    traffic.begin(info, [(b"x-api-key", b"secret")], Bodies(body, None))
    traffic.end(info, reply=b"reply\xff")


def test_bodies_go_first_and_oldest_first():
    traffic = Traffic()
    for number in range(5):
        add(traffic, number, bytes(KEPT_BYTES // 3))
    assert ["Not held" in traffic.detail(str(number)).sent for number in range(5)] == [True] * 3 + [False] * 2
    assert traffic.detail("4").reply == "reply\ufffd"
    assert traffic.detail("0").request_headers == [("x-api-key", "***")]


def test_the_list_is_bounded():
    traffic = Traffic()
    for number in range(KEPT_REQUESTS + 1):
        add(traffic, number)
    assert len(traffic.infos()) == KEPT_REQUESTS
    with pytest.raises(ApertureError, match="Only the last"):
        traffic.detail("0")


def test_forgetting():
    traffic = Traffic()
    for number, conversation in enumerate(["kept", "gone", None]):
        add(traffic, number, conversation=conversation)
    traffic.keep_only({"kept"})
    assert [info.conversation for info in traffic.infos()] == ["kept"]
