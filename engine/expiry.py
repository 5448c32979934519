"""Deletes the text of idle conversations that their clients would send again."""

from contextlib import suppress

from aperture_ctx.engine.errors import StoreError
from aperture_ctx.engine.roster import Roster
from aperture_ctx.engine.store import directory

DAY = 86400
LOOK_EVERY = 3600


class Expiry:
    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self._looked = 0.0

    def step(self, now: float) -> bool:
        """One conversation at most. Returns whether to go on."""
        if abs(now - self._looked) < LOOK_EVERY:
            return False
        with suppress(StoreError):  # the hub reports it
            if self._expire_one(now):
                return True
        self._looked = now
        return False

    def _expire_one(self, now: float) -> bool:
        world = self.roster.world
        idle = directory.idle_since(world.database, now - world.settings.keep_days * DAY)
        found = next((name for name in idle if name not in self.roster.loaded), None)
        if not (conversation := self.roster.get(found) if found else None):
            return False
        try:
            history = conversation.history
            # What the client has compacted away or shortened exists nowhere else.
            resent = [block.number for block in (*history.head, *history.blocks) if block.sent_length == block.length]
            conversation.record.last_words = ""
            with world.database.writing():
                conversation.save()
                conversation.shelf.expire(resent)
        finally:
            self.roster.unload(conversation.id)
        return True
