"""Work on many small blocks. A block for each core is faster than all cores on each operation."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Block = TypeVar("Block")
Result = TypeVar("Result")

_MOST_THREADS = 16


def each_block(
    work: Callable[[Block], Result], blocks: Sequence[Block], device: torch.device | None = None
) -> Iterator[Result]:
    """The results in order, with no gradient. Few are held at a time."""
    work = torch.inference_mode()(work)
    n_threads = min(torch.get_num_threads(), len(blocks), _MOST_THREADS)
    if n_threads < 2 or (device and device.type != "cpu"):
        yield from map(work, blocks)
        return
    pending: deque[Future[Result]] = deque()
    with one_thread(), ThreadPoolExecutor(n_threads) as pool:
        for block in blocks:
            pending.append(pool.submit(work, block))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def one_thread() -> Iterator[None]:
    """For each operation, here and in threads that start meanwhile."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
