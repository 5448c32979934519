"""Errors whose message is written for a person."""


class ApertureError(Exception):
    """Names the cause and, where there is one, the remedy."""


class UnreadableBodyError(ApertureError):
    """A request that is not what its API describes. It is forwarded as it came."""


class TooLargeError(ApertureError):
    """A request past one of Aperture's limits. It is not forwarded."""


class StoreError(ApertureError):
    """The database cannot be read or written."""


class LedgerUnavailableError(ApertureError):
    """A conversation may have ledger entries that cannot be applied, so nothing is safe to forward."""
