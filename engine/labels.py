"""One line by which a person knows a block."""

import re

from aperture_ctx.engine import calls
from aperture_ctx.engine.calls import Call
from aperture_ctx.engine.calls.call import one_line
from aperture_ctx.engine.parts import Part
from aperture_ctx.engine.words import Kind

TAG = re.compile(r"</?[\w-]{1,40}(?: [^<>\n]{0,200})?>")
PLAIN = {Kind.SYSTEM: "System prompt", Kind.TOOLS: "Tool list", Kind.THINKING: "(hidden thinking)", Kind.IMAGE: "Image"}


def label_for(kind: Kind, part: Part, call: Call | None) -> str:
    if call and kind is Kind.RESULT:
        outcome = calls.outcome(call, part)
        return call.label + (": failed" if outcome.failed else ": running" if outcome.running else "")
    if call:
        return call.label
    if kind in (Kind.SYSTEM, Kind.TOOLS):
        return PLAIN[kind]
    opening = part.text[:1000].strip()
    words = TAG.sub(" ", opening) if opening.startswith("<") else opening
    return one_line(words) or one_line(opening) or part.tool or PLAIN.get(kind, "(empty)")
