"""Keeping freed memory from one training step, or one block of users, to the next."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# From glibc's malloc.h and mallopt(3).
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
_DEFAULT_MMAP_MAX = 65536
_HIGHEST_MMAP_THRESHOLD = 32 << 20

_is_on = False


@contextmanager
def reusing_memory() -> Iterator[None]:
    """glibc hands large blocks back to the kernel when they are freed, so every step would fault
    all its tensors in again, which can cost as much as the arithmetic. Elsewhere, do nothing.

    It cannot be undone in full, so it is for our own processes, and never for a caller's.
    """
    global _is_on
    if _is_on or platform.libc_ver()[0] != "glibc":
        yield
        return
    _is_on = True
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_MAX, 0)
    libc.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        _is_on = False
        # glibc no longer adapts its thresholds, so leave them where large tensors drive them.
        libc.mallopt(_MMAP_MAX, _DEFAULT_MMAP_MAX)
        libc.mallopt(_MMAP_THRESHOLD, _HIGHEST_MMAP_THRESHOLD)
        libc.mallopt(_TRIM_THRESHOLD, 2 * _HIGHEST_MMAP_THRESHOLD)
        libc.malloc_trim(0)
