"""Zeros that a thread uses again, since making them anew would cost by the catalogue's size."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_of_thread = threading.local()


@contextmanager
def zeros(size: int) -> Iterator[np.ndarray]:
    """In float32. The block must leave them as zeros; if it fails, they are thrown away."""
    held = vars(_of_thread).pop("zeros", None)
    if held is None or len(held) < size:
        held = np.zeros(size, np.float32)
    yield held[:size]
    _of_thread.zeros = held
