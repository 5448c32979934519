"""Keeps the keys and tokens in headers and URLs away from the engine, the logs and the screens."""

import re
import string
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import parse_qsl, quote

type HeaderFields = Iterable[tuple[bytes, bytes]]

MASK = "***"
SHORTEST_SECRET = 8
SECRET_NAME = re.compile(r"auth|key|token(?!s)|secret|cookie|signature|passw|credential|jwt|sec-websocket-protocol")
SECRET_STARTS = ("Bearer ", "Basic ", "sk-", "AIza", "eyJ", "ya29.")
SHORTEST_STRANGER = 16  # in a header that is not known to be secret, anything shorter may be a common word
# A key by its start, or a long random word or a UUID, as gateways put in a base URL, unless it names the model.
SECRET_SEGMENT = re.compile(
    r"(?<=/)(?:(?:sk-|AIza|eyJ|ya29\.)[^/]+|(?<!/model/)(?<!/models/)(?<!/deployments/)"
    r"[^/]*?(?:(?<![^\W_])(?=[a-zA-Z]*\d)[^\W_]{20}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3})[^/]*)"
)
# A gateway may take its key under any name, so a screen shows only values that are known to be harmless.
SHOWN_NAME = re.compile(
    r"(?:accept|content-|anthropic-|openai-|x-(?:stainless|claude|codex|opencode|openai|ratelimit)-|retry-after).*"
    r"|(?:x-)?(?:client-)?(?:request|session|thread)[-_]id|x-app|x-goog-api-client|x-initiator|x-should-retry"
    r"|host|user-agent|originator|version|connection|upgrade|transfer-encoding|date|server|vary|cache-control"
)
SHOWN_PARAMETERS = ("alt", "api-version", "beta", "client_version", "model")
KEY_HEADERS = ("x-api-key", "api-key", "x-goog-api-key")
# A bearer token of any other form may be a subscription's.
BEARER_KEYS = ("sk-", "AIza", "ABSK", "bedrock-api-key-", "gsk_", "xai-")
SUBSCRIPTION_TOKENS = ("sk-ant-oat", "sk-ant-sid", "eyJ", "ya29.")
# SDKs insist on a key, so local servers tell their users to give one of these.
PLACEHOLDERS = ("", "ollama", "lm-studio", "lmstudio", "empty", "none", "dummy", "no-key", "not-needed", "local")


@lru_cache(maxsize=512)
def _read_name(raw: bytes) -> tuple[str, bool]:
    name = raw.decode("latin-1").lower()
    return name, bool(SECRET_NAME.search(name))


def sort_headers(fields: HeaderFields) -> tuple[dict[str, str], dict[str, str]]:
    """The ordinary headers and the secret ones, by lower-case name."""
    ordinary: dict[str, str] = {}
    secret: dict[str, str] = {}
    for raw_name, raw_value in fields:
        name, is_secret = _read_name(raw_name)
        value = raw_value.decode("latin-1")
        group = secret if is_secret or value.startswith(SECRET_STARTS) else ordinary
        group[name] = f"{group[name]},{value}" if name in group else value
    return ordinary, secret


def shown_headers(fields: HeaderFields) -> list[tuple[str, str]]:
    ordinary, secret = sort_headers(fields)
    shown = [(name, value if SHOWN_NAME.fullmatch(name) else MASK) for name, value in ordinary.items()]
    return shown + [(name, MASK) for name in secret]


def masked_path(path: str) -> str:
    path, mark, query = quote(path, string.punctuation, errors="surrogateescape").partition("?")
    parameters = (parameter.partition("=") for parameter in query.split("&") if parameter)
    return (SECRET_SEGMENT.sub(MASK, path) + mark) + "&".join(
        f"{name}={value if name in SHOWN_PARAMETERS else MASK}" if equals else MASK
        for name, equals, value in parameters
    )


def scrubbed(text: str, fields: HeaderFields, path: str) -> str:
    """An error may quote the key that was sent in these headers or this path."""
    ordinary, secret_headers = sort_headers(fields)
    path, _, query = path.partition("?")
    strangers = (value for name, value in ordinary.items() if not SHOWN_NAME.fullmatch(name))
    secrets = [word for value in secret_headers.values() for word in re.split(r"[\s,;=]", value)]
    secrets += [value for value in strangers if len(value) >= SHORTEST_STRANGER]
    secrets += [value for name, value in parse_qsl(query) if name not in SHOWN_PARAMETERS]
    for secret in (*secrets, *SECRET_SEGMENT.findall(path)):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, MASK)
    return text


def is_signed(secret_headers: dict[str, str], path: str) -> bool:
    """AWS Signature Version 4, in the header or in a presigned URL."""
    return secret_headers.get("authorization", "").startswith("AWS4-") or "X-Amz-Signature=" in path


def has_api_key(secret_headers: dict[str, str], path: str) -> bool:
    """Whether the request is paid for by the token, and in no part by a subscription."""
    bearer = secret_headers.get("authorization", "").rpartition(" ")[2]
    keys = [key for name in KEY_HEADERS if (key := secret_headers.get(name))]
    if bearer:
        if not bearer.startswith(BEARER_KEYS):
            return False
        keys.append(bearer)
    if not keys:
        return "?key=" in path or "&key=" in path
    return not any(key.startswith(SUBSCRIPTION_TOKENS) for key in keys)


def needs_no_key(secret_headers: dict[str, str]) -> bool:
    return all(value.lower().removeprefix("bearer").strip() in PLACEHOLDERS for value in secret_headers.values())
