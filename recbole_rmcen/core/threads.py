"""Work on many small blocks. A block for each core is faster than all cores on each operation."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

Block = TypeVar("Block")
Result = TypeVar("Result")

_MOST_THREADS = 16
_NAME = "rmcen-block"


class _OneBlasThread:
    """Blocks would else wait for one another's turn with BLAS's threads. The limit is the whole
    process's, so the last caller to leave lifts it.
    """

    def __init__(self) -> None:
        self._lock, self._n_callers = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_callers:
                self._limit = _libraries().limit(limits=1, user_api="blas")
            self._n_callers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._n_callers -= 1
            if not self._n_callers:
                self._limit.restore_original_limits()


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


_ONE_BLAS_THREAD = _OneBlasThread()


def each_block(work: Callable[[Block], Result], blocks: Sequence[Block]) -> Iterator[Result]:
    """The results in order. Few are held at a time."""
    if len(blocks) < 2 or (n_threads := min(_cores(), len(blocks), _MOST_THREADS)) < 2:
        yield from map(work, blocks)
        return
    pending: deque[Future[Result]] = deque()
    with _ONE_BLAS_THREAD, ThreadPoolExecutor(n_threads, _NAME) as pool:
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
