"""The interpreter and the allocator, tuned for a process that runs all day and must not pause."""

import ctypes
import gc
import sys

SWITCH_INTERVAL = 0.0005  # seconds that a stream waits for the interpreter while the engine's thread has it
M_ARENA_MAX = -8

_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "gnu_get_libc_version")


def tune() -> None:
    """Call before any thread starts."""
    sys.setswitchinterval(SWITCH_INTERVAL)
    gc.freeze()  # a full collection would otherwise walk every imported module while a request waits
    if _is_glibc:
        _libc.mallopt(M_ARENA_MAX, 1)  # else what one thread frees is of no use to another


def release_memory() -> None:
    """glibc keeps what a large history needed for a moment, unless it is asked to give it back."""
    if _is_glibc:
        _libc.malloc_trim(0)
