"""Counts o200k tokens with the shipped vocabulary."""

import binascii
import gzip
import threading
from functools import cache
from importlib.resources import files

import tiktoken

SLICE = 8192  # one long run of spaces makes the tokenizer panic
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
O200K_PATTERN = "|".join(
    [
        rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+{_CONTRACTION}",
        rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*{_CONTRACTION}",
        r"\p{N}{1,3}",
        r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ]
)
_loading = threading.Lock()


@cache
def _load() -> tiktoken.Encoding:
    with files(__package__).joinpath("data/o200k_base.tiktoken.gz").open("rb") as packed, gzip.open(packed) as lines:
        ranks = {binascii.a2b_base64(token): int(rank) for token, rank in map(bytes.split, lines)}
    built = tiktoken.Encoding("o200k_base", pat_str=O200K_PATTERN, mergeable_ranks=ranks, special_tokens={})
    ranks.clear()  # the tokenizer has its own copy, and this one takes 20 MB
    return built


def encoding() -> tiktoken.Encoding:
    with _loading:
        return _load()


def count(text: str) -> int:
    encode = encoding().encode_ordinary
    return sum(len(encode(text[start : start + SLICE])) for start in range(0, len(text), SLICE))
