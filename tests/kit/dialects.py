"""Drives a dialect with plain JSON values."""

import json

from aperture_ctx.engine.dialects import DIALECTS
from aperture_ctx.engine.dialects.base import Piece


class Plain:
    def __init__(self, name):
        self.dialect = DIALECTS[name]

    def fields(self, **body):
        return self.dialect.split(json.dumps({self.dialect.array_key: [], **body}).encode())[0]

    def params(self, path="/", **body):
        return self.dialect.params(path, self.fields(**body))

    def parse(self, message):
        return self.dialect.parse(json.dumps(message).encode())

    def parts(self, message):
        return self.parse(message).parts

    def rewrite(self, message, edits):
        return [json.loads(raw) for raw in self.dialect.rewrite(self.parse(message), edits)]

    def arrange(self, by_index):
        messages = {index: self.parse(message) for index, message in by_index.items()}
        pieces = [Piece(message.role, message.raw, index) for index, message in messages.items()]
        return [json.loads(piece.raw) for piece in self.dialect.arrange(pieces)]

    def takes_text(self, *messages):
        return self.dialect.takes_text([self.parse(message) for message in messages])

    def summary(self, **body):
        return json.loads(self.dialect.summary_body(self.fields(**body), [], 500))
