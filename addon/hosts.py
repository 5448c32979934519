"""Which hosts are providers. Only these are decrypted."""

import ipaddress
import re
from functools import lru_cache
from urllib.parse import urlsplit

# A star stands for one label, or part of one.
PROVIDERS = (
    "api.anthropic.com",
    "api.openai.com",
    "*.api.openai.com",
    "chatgpt.com",
    "generativelanguage.googleapis.com",
    "*cloudcode-pa.googleapis.com",
    "*aiplatform.googleapis.com",
    "aiplatform.*.rep.googleapis.com",
    "*.openai.azure.com",
    "*.services.ai.azure.com",
    "*.cognitiveservices.azure.com",
    "openrouter.ai",
    "api.githubcopilot.com",
    "api.*.githubcopilot.com",
    "bedrock-runtime*.*.amazonaws.com",
    "bedrock-mantle.*.api.aws",
    "aws-external-anthropic.*.api.aws",
)


def _pattern(entry: str) -> str:
    """A regular expression on `host:port` for `host`, `host:port` or a whole URL."""
    try:
        parts = urlsplit(entry.strip() if "//" in entry else f"//{entry.strip()}")
        host, port = parts.hostname or "", parts.port
    except ValueError:
        host, port = entry, None  # a bare IPv6 address, or nothing that can match
    return "^{}:{}$".format(re.escape(host).replace(r"\*", "[^.]*"), port or r"\d+")


@lru_cache(maxsize=4)
def patterns(extra: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(_pattern(entry) for entry in (*PROVIDERS, *extra))


def is_provider(host: str, port: int, extra: tuple[str, ...]) -> bool:
    return any(re.match(pattern, f"{host}:{port}", re.IGNORECASE) for pattern in patterns(extra))


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
