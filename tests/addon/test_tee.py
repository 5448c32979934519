import base64
import json
import random
import struct

import pytest

from aperture_ctx.addon import bodies, tee

EVENTS = [{"n": 1, "text": "é\u2028]"}, {"n": 2}, {"n": 3}]
LINES = [json.dumps(event, ensure_ascii=False).encode() for event in EVENTS]


def aws_frame(payload):
    headers, body = b"\x0b:event-type\x07\x00\x05chunk", json.dumps(payload).encode()
    return struct.pack(">III", 16 + len(headers) + len(body), len(headers), 0) + headers + body + bytes(4)


FRAMINGS = {
    "text/event-stream": b"".join(b"event: x\ndata: %b\n\n" % line for line in LINES) + b"data: [DONE]\n\n",
    "": b": ping\r\n\r\n" + b"\r\n\r\n".join(b"data:" + line for line in LINES),
    "application/json": b"[" + b",\r\n".join(LINES) + b"]",
    tee.AWS_STREAM: b"".join(aws_frame({"bytes": base64.b64encode(line).decode(), "p": "ab"}) for line in LINES),
}


@pytest.mark.parametrize("encoding", ["", *bodies.COMPRESSORS])
@pytest.mark.parametrize("content_type", FRAMINGS)
async def test_a_stream_split_at_every_byte(content_type, encoding):
    copy, wire = tee.Tee(), await bodies.compressed(FRAMINGS[content_type], encoding)
    assert b"".join(copy(wire[at : at + 1]) for at in range(len(wire))) == wire
    assert list(tee.events(copy.body(encoding), content_type)) == EVENTS


@pytest.mark.parametrize("content_type", FRAMINGS)
def test_a_stream_cut_at_every_byte_gives_the_events_before_the_cut(content_type):
    body = FRAMINGS[content_type]
    read = [list(tee.events(body[:end], content_type)) for end in range(len(body) + 1)]
    assert all(events == EVENTS[: len(events)] for events in read)
    assert {len(events) for events in read} == {0, 1, 2, 3}


@pytest.mark.parametrize("content_type", FRAMINGS)
def test_damage_never_raises(content_type):
    chance = random.Random(1)
    for _ in range(2000):
        body = bytearray(FRAMINGS[content_type])
        for _ in range(3):
            body[chance.randrange(len(body))] = chance.randrange(256)
        assert len(list(tee.events(bytes(body), content_type))) <= 2 * len(body)


def test_plain_json_data_on_several_lines_and_deep_nesting():
    assert list(tee.events(b' {\n"a": 1}', "application/json")) == [{"a": 1}]
    assert list(tee.events(b'data: {"a":\ndata: 1}\n\n', "")) == [{"a": 1}]
    assert list(tee.events(b'[{"a":' * 100_000, "")) == []


def test_a_bedrock_exception_is_an_error_event():
    (event,) = tee.events(aws_frame({"message": "Slow down"}), tee.AWS_STREAM)
    assert event == {"type": "error", "error": {"message": "Slow down"}}


def test_an_empty_chunk_does_not_end_the_reply():
    assert tee.Tee()(b"") == []


def test_a_huge_reply_keeps_its_two_ends():
    copy = tee.Tee()
    copy(b"data: 1\n\n")
    for _ in range(40):
        copy(b":" + bytes(bodies.MEGABYTE) + b"\n\n")
    copy(b"data: 2\n\n")
    assert len(copy.body("")) < 18 * bodies.MEGABYTE
    assert list(tee.events(copy.body(""), "")) == [1, 2]
