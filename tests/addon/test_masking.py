import pytest

from aperture_ctx.addon import masking

FIELDS = (
    (b"X-Api-Key", b"one"),
    (b"Cookie", b"two"),
    (b"X-Amz-Security-Token", b"three"),
    (b"X-Gateway", b"Bearer four"),
    (b"X-Odd-Name", b"five"),
    (b"Anthropic-Beta", b"a"),
    (b"anthropic-beta", b"b"),
    (b"x-ratelimit-remaining-tokens", b"9"),
)


def test_secrets_are_told_by_name_or_by_form():
    ordinary, secret = masking.sort_headers(FIELDS)
    assert ordinary == {"x-odd-name": "five", "anthropic-beta": "a,b", "x-ratelimit-remaining-tokens": "9"}
    assert set(secret) == {"x-api-key", "cookie", "x-amz-security-token", "x-gateway"}


def test_a_screen_shows_only_values_known_to_be_harmless():
    shown = dict(masking.shown_headers(FIELDS))
    assert set(shown.values()) == {"a,b", "9", masking.MASK}
    assert len(shown) == 7


@pytest.mark.parametrize(
    ("path", "masked"),
    [
        ("/v1/messages", "/v1/messages"),
        ("/v1/messages?beta=true", "/v1/messages?beta=true"),
        ("/m:generateContent?alt=sse&key=abc&abc", "/m:generateContent?alt=sse&key=***&***"),
        ("/gateway/sk-abc/v1/messages", "/gateway/***/v1/messages"),
    ],
)
def test_paths(path, masked):
    assert masking.masked_path(path) == masked


def test_a_long_random_word_in_a_path_is_masked_unless_it_names_the_model():
    word, uuid = "a1b2c3d4e5f6a7b8c9d0e1", "123e4567-e89b-12d3-a456-426614174000"
    assert masking.masked_path(f"/v1/{word}/gw-{uuid}/v1/messages") == "/v1/***/***/v1/messages"
    for path in (
        f"/openai/deployments/{word}/chat/completions",
        "/v1/projects/shop-123456/locations/us-east5/publishers/anthropic/models/claude-opus-5-6@20261201:rawPredict",
        "/model/us.anthropic.claude-opus-5-6-v1%3A0/invoke-with-response-stream",
        "/v1internal:streamGenerateContent",
    ):
        assert masking.masked_path(path) == path


def test_an_error_that_quotes_the_key_is_scrubbed():
    secrets = [(b"Authorization", b"Bearer sk-0123456789")]
    text = masking.scrubbed("Bearer sk-0123456789 and abcdefghij are wrong", secrets, "/x?key=abcdefghij")
    assert text == "Bearer *** and *** are wrong"


@pytest.mark.parametrize(
    ("secrets", "path", "own"),
    [
        ({"x-api-key": "sk-ant-api03-x"}, "/", True),
        ({"authorization": "Bearer sk-proj-x"}, "/", True),
        ({"api-key": "0123"}, "/", True),
        ({}, "/m:generateContent?key=AIza", True),
        ({}, "/", False),
        ({"authorization": "Bearer sk-ant-oat01-x"}, "/", False),
        ({"x-api-key": "sk-ant-oat01-x"}, "/", False),
        ({"authorization": "Bearer eyJhbGci"}, "/", False),
        ({"authorization": "Bearer ya29.x", "x-goog-api-key": "AIza"}, "/", False),
        ({"authorization": "Bearer tid=1;exp=2"}, "/", False),
        ({"authorization": "AWS4-HMAC-SHA256 Credential=x, Signature=y"}, "/", False),
    ],
)
def test_only_an_api_key_counts_as_one(secrets, path, own):
    assert masking.has_api_key(secrets, path) is own
