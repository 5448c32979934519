"""Block sizes: tiktoken counts, corrected by what the provider reports.

Counting is put off until someone needs a figure, which on most requests is after the reply.
"""

from collections.abc import Iterable

from aperture_ctx.engine import tokens
from aperture_ctx.engine.arrangement import Lineup, size
from aperture_ctx.engine.blocks import UNCOUNTED, Block
from aperture_ctx.engine.history import History
from aperture_ctx.engine.images import image_tokens
from aperture_ctx.engine.models import Model
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.engine.record import Record
from aperture_ctx.engine.words import Kind

TEXT_FRAMING = 4
UNSEEN_THINKING = 150  # for hidden thinking whose reply's usage was not seen
LARGEST_IMAGE = 5000
CORRECTION = 0.5, 2.0  # beyond this, the error is not the new blocks'
PLAUSIBLE = 0.1  # of the estimate; a smaller figure is a placeholder, as some local servers send
BIAS_MEMORY = 20_000  # tokens


def weigh(content: Content, model: Model, record: Record) -> int:
    text = round(tokens.count(content.text) * model.per_o200k * record.bias)
    return text + sum(image_tokens(image, record.model) for image in content.images)


def weigh_at_most(content: Content) -> int:
    """Quick, and too high for all but the oddest text."""
    return 2 * len(content.text) + LARGEST_IMAGE * len(content.images) + UNSEEN_THINKING


class Meter:
    def __init__(self) -> None:
        self.uncounted: dict[int, tuple[Block, Content]] = {}
        self.unmeasured: dict[int, Block] = {}  # counted, and not yet corrected by a reply's usage

    def expect(self, block: Block, content: Content) -> None:
        block.tokens = UNCOUNTED
        self.uncounted[block.number] = block, content

    def count(self, history: History, model: Model, record: Record) -> list[Block]:
        """Returns the blocks whose size changed."""
        counted = []
        for block, content in self.uncounted.values():
            framing = model.call_framing if block.kind in (Kind.CALL, Kind.RESULT) else TEXT_FRAMING
            block.tokens = weigh(content, model, record) + framing
            if block.kind is Kind.THINKING and not content.text:
                block.tokens = UNSEEN_THINKING
            self.unmeasured[block.number] = block
            counted.append(block)
        reply = [history.blocks[position] for position in history.last_reply]
        if record.usage and reply and all(block.number in self.uncounted for block in reply):
            self._size_reply(reply, record.usage)
        self.uncounted.clear()
        return counted

    def _size_reply(self, reply: list[Block], usage: Usage) -> None:
        """Hidden thinking is as large as the output that the visible part does not explain."""
        if thinking := [block for block in reply if block.kind is Kind.THINKING]:
            visible = sum(block.tokens for block in reply if block.kind is not Kind.THINKING)
            hidden = usage.thinking or max(0, usage.output - visible)
            for block in thinking:
                block.tokens = hidden // len(thinking)
            for block in reply:
                del self.unmeasured[block.number]

    def calibrate(self, lineup: Lineup, record: Record, reported: int) -> list[Block]:
        """Make the view add up to the provider's figure. Returns the blocks whose size changed."""
        fresh = [item for item in lineup if isinstance(item, Block) and item.number in self.unmeasured]
        self.unmeasured.clear()
        guessed = sum(block.tokens for block in fresh)
        if guessed and reported > size(lineup) * PLAUSIBLE:
            error = reported - record.drift - size(lineup)
            ratio = min(max(1 + error / guessed, CORRECTION[0]), CORRECTION[1])
            rescale(fresh, ratio)
            if ratio not in CORRECTION:
                bias = record.bias * (1 + (ratio - 1) * guessed / (guessed + BIAS_MEMORY))
                record.bias = min(max(bias, CORRECTION[0]), CORRECTION[1])
        record.drift = reported - size(lineup)
        return fresh


def rescale(blocks: Iterable[Block], ratio: float) -> None:
    for block in blocks:
        if block.tokens > 0:
            block.tokens = round(block.tokens * ratio)
