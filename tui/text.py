"""Text that is safe to put on a terminal, and the figures that every screen writes the same way."""

import re

# C0 and C1 controls (but tab and newline), the marks that reorder or break a line, and lone surrogates.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
CONTROL_PICTURES = 0x2400


def _visible(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(CONTROL_PICTURES + code) if code < 0x20 else f"<U+{code:04X}>"


def printable(text: str) -> str:
    """Control characters, escapes and bidirectional overrides made visible. Newlines and tabs stay."""
    return UNPRINTABLE.sub(_visible, text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def tokens(count: int) -> str:
    """840, 45.2k, 1.05M."""
    size = abs(count)
    return str(count) if size < 1000 else f"{count / 1000:.1f}k" if size < 999_950 else f"{count / 1e6:.2f}M"


def fill(used: int, budget: int) -> str:
    """45.2k / 200.0k (23%)."""
    return f"{tokens(used)} / {tokens(budget)} ({used / max(budget, 1):.0%})"


def dollars(amount: float) -> str:
    """$1.20, -$0.03, and a third digit for less than a cent."""
    size = abs(amount)
    digits = f"{size:,.3f}" if 0.0005 <= size < 0.01 else f"{size:,.2f}"
    return f"-${digits}" if amount <= -0.0005 else f"${digits}"


def duration(seconds: float) -> str:
    """320ms, 4.2s, 42s, 4m 05s, 2h 10m, 3d."""
    seconds = max(seconds, 0)
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours // 24}d" if hours >= 48 else f"{hours}h {minutes:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
