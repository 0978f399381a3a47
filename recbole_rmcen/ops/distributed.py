"""The processes that `torchrun` starts for one job. Outside `joined`, this process is alone."""

import atexit
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from recbole_rmcen.core.errors import UserError

Value = TypeVar("Value")

rank, size = 0, 1
# The others wait while the first writes. A process that dies is noticed at once all the same.
_PATIENCE = timedelta(hours=12)


class LostProcessError(UserError):
    """Another process of the job has ended."""


def is_launched() -> bool:
    return (
        dist.is_available() and dist.is_torchelastic_launched() and os.environ["WORLD_SIZE"] != "1"
    )


def local_rank() -> int:
    return int(os.environ["LOCAL_RANK"]) if size > 1 else 0


@contextmanager
def joined() -> Iterator[None]:
    global rank, size
    if not is_launched():
        yield
        return
    if not dist.is_initialized():
        has_nccl = torch.cuda.is_available() and dist.is_nccl_available()
        dist.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo", timeout=_PATIENCE)
        atexit.register(dist.destroy_process_group)
    rank, size = dist.get_rank(), dist.get_world_size()
    try:
        yield
    finally:
        rank, size = 0, 1


def share(users: np.ndarray) -> np.ndarray:
    """The places of the users that fall to this process."""
    return np.flatnonzero(users % size == rank)


def total(part: Tensor) -> Tensor:
    """The sum over the processes, in place and with no gradient."""
    if size > 1:
        with _together():
            dist.all_reduce(part.detach())
    return part


def add_gradients(parameters: Iterable[Tensor]) -> None:
    """Each process has the gradient of its part of the loss, and gets that of the whole."""
    with _together():
        grads = [each.grad for each in parameters if each.grad is not None]
        for pending in [dist.all_reduce(grad, async_op=True) for grad in grads]:
            pending.wait()


def merge(*parts: np.ndarray) -> None:
    """Each process has filled its own places of these arrays of zeros. Now all have them all."""
    for part in parts:
        total(torch.from_numpy(part))


def of_first(make: Callable[[], Value]) -> Value:
    """What `make` gives in the first process, or the UserError that it raises there."""
    if size == 1:
        return make()
    outcome: list[Any] = [None, None]
    if rank == 0:
        try:
            outcome[0] = make()
        except (UserError, OSError) as error:
            outcome[1] = str(error)
    with _together():
        dist.broadcast_object_list(outcome, device=torch.device("cpu"))
    if outcome[1]:
        raise UserError(outcome[1])
    return outcome[0]


@contextmanager
def _together() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise LostProcessError(f"Another process of this job has ended: {error}") from error
