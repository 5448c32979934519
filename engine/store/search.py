"""The index of a conversation's stored text. It narrows a search down; the caller checks the text itself.

It holds which blocks have each run of three characters, so it serves parts of words and scripts that have no spaces.
"""

from aperture_ctx.engine.store.shelf import Shelf

MOST_TRIGRAMS = 24  # of one term; more narrow it no further


def _trigrams(term: str) -> list[str]:
    found = dict.fromkeys(term[at : at + 3] for at in range(len(term) - 2))
    usable = [trigram for trigram in found if "\0" not in trigram]
    return usable[:: len(usable) // MOST_TRIGRAMS + 1]


class TextIndex:
    def __init__(self, shelf: Shelf) -> None:
        self._database, self._base = shelf.database, shelf.text_base()
        # SQLite stops indexing a text at its first NUL.
        query = "SELECT number FROM texts INDEXED BY texts_with_nul WHERE conversation = ? AND instr(text, char(0))"
        self._unindexed = {number for (number,) in self._database.rows(query, shelf.id)}

    def may_hold(self, *terms: str) -> set[int] | None:
        """The stored blocks that may hold all of these, in any case. None if they are too short to tell."""
        quoted = ['"{}"'.format(trigram.replace('"', '""')) for term in terms for trigram in _trigrams(term)]
        if not quoted:
            return None
        query = "SELECT rowid - ?1 FROM text_index WHERE text_index MATCH ?2 AND rowid BETWEEN ?1 AND ?1 + 0xFFFFFFFF"
        return {number for (number,) in self._database.rows(query, self._base, " ".join(quoted))} | self._unindexed

    def texts(self, numbers: list[int]) -> dict[int, str]:
        query = f"SELECT number, text FROM texts WHERE id IN ({', '.join('?' * len(numbers))})"
        return dict(self._database.rows(query, *(self._base + number for number in numbers)))
