from textual.binding import Binding


def bind(keys: str, action: str) -> Binding:
    """A binding that runs before the next key is read.

    An ordinary one runs only when its key has bubbled up, by when the letters typed after `/` would have been taken
    for actions.
    """
    return Binding(keys, action, priority=True)
