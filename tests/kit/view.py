"""What the model sees of a request: one flat list of parts, whatever the API."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Part:
    kind: str  # tools, system, text, image, thinking, call, result or other
    role: str  # system, user or assistant
    text: str = ""  # for a call, its arguments; for an image, its data
    id: str = ""  # the call's id, or the signature of thinking
    tool: str = ""
    marker: int = field(default=0, compare=False)  # the lifetime in seconds of a cache marker on it

    def __repr__(self):
        text = self.text if len(self.text) <= 70 else f"{self.text[:60]}…({len(self.text)})"
        return f"<{' '.join(filter(None, (self.role, self.kind, self.tool, self.id[:24])))} {text!r}>"


class View(list):
    """A list of `Part`."""

    def of(self, *kinds, role=None):
        return View(part for part in self if part.kind in kinds and role in (None, part.role))

    def without(self, *kinds):
        return View(part for part in self if part.kind not in kinds)

    def holding(self, text):
        return View(part for part in self if text in part.text)

    def has(self, text):
        return any(text in part.text for part in self)

    def position(self, text):
        """The index of the first part that holds `text`."""
        return self.index(self.holding(text)[0])

    def extends(self, earlier):
        return self[: len(earlier)] == earlier

    def result(self, call_id):
        """The text of the latest result with this call id."""
        return [part.text for part in self.of("result") if part.id == call_id][-1]

    @property
    def text(self):
        return "\n".join(part.text for part in self)

    def __repr__(self):
        return "View(\n" + "".join(f"  {part!r}\n" for part in self) + ")"
