"""What the user does to a conversation from outside it: the commands of the control socket."""

from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.records import Actions, Compress
from aperture_ctx.engine.words import Kind

OPENS_A_ROUND = (Kind.CALL, Kind.REPLY, Kind.THINKING)


class User:
    """Needs `conversation` and `_tell_proxy`."""

    def ask(self, command, **fields):
        """Send a command of this class, aimed at this conversation."""
        assert self.conversation, "Aperture has no conversation for this client"
        return self._tell_proxy(command(target=commands.Target(id=self.conversation), **fields))

    @property
    def status(self):
        return self.ask(commands.GetStatus)

    @property
    def rows(self):
        return self.ask(commands.GetContext).rows

    def blocks(self):
        """Every block with its text, in the order of `rows`."""
        rows = self.rows
        shown = {block.row.id: block for block in self.ask(commands.Show, ids=[row.id for row in rows]).blocks}
        return [shown[row.id] for row in rows]

    def row(self, what):
        """The row of a call's result, or of the last block that holds a text."""
        kinds, text = (Kind, what) if isinstance(what, str) else ([Kind.RESULT], what.output)
        return [block.row for block in self.blocks() if block.row.kind in kinds and text in block.text][-1]

    def rounds(self, *calls):
        """The ids of every block in the rounds of these calls."""
        blocks, found = self.blocks(), set()
        kinds = [block.row.kind for block in blocks] + [None]
        for call in calls:
            start = end = max(n for n, b in enumerate(blocks) if kinds[n] == Kind.RESULT and call.output in b.text)
            while kinds[start] != Kind.CALL:
                start -= 1
            while kinds[start - 1] in OPENS_A_ROUND:
                start -= 1
            while kinds[end + 1] == Kind.RESULT:
                end += 1
            found.update(range(start, end + 1))
        return [blocks[index].row.id for index in sorted(found)]

    def commit(self, **actions):
        return self.ask(commands.Propose, actions=Actions(**actions), then="commit")

    def archive(self, *calls):
        return self.commit(archive=self.rounds(*calls))

    def compress(self, *calls, summary):
        return self.commit(compress=[Compress(self.rounds(*calls), summary)])

    def restore(self, *calls):
        return self.commit(restore=self.rounds(*calls))

    def undo(self):
        return self.ask(commands.Undo)

    def search(self, query):
        return self.ask(commands.Search, query=query).hits
