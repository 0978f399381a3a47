"""Work on many small blocks. A block for each core is faster than all cores on each operation."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Block = TypeVar("Block")
Result = TypeVar("Result")

_MOST_THREADS = 16
_NAME = "rmcen-block"


def each_block(work: Callable[[Block], Result], blocks: Sequence[Block]) -> Iterator[Result]:
    """The results in order. Few are held at a time."""
    if len(blocks) < 2 or (n_threads := min(_cores(), len(blocks), _MOST_THREADS)) < 2:
        yield from map(work, blocks)
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(n_threads, _NAME) as pool:
        for block in blocks:
            pending.append(pool.submit(work, block))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _cores() -> int:
    """As many as torch and NumPy are given. Work within a block stays in its thread."""
    if threading.current_thread().name.startswith(_NAME):
        return 1
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return int(limit)
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
