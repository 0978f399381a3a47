"""RecBole draws from the global generators of Python, NumPy and torch."""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import RLock

import numpy as np
import torch

_ONE_THREAD_AT_A_TIME = RLock()
"""Two that split their data at once would take each other's draws."""


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed all three for the block, and then put them back as they were."""
    with _ONE_THREAD_AT_A_TIME, _generators_kept([device] if device.type == "cuda" else []):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(seed)
        yield


@contextmanager
def callers_state_kept() -> Iterator[None]:
    """RecBole seeds every generator and sets cuDNN's flags. They are put back after the block."""
    cudnn = torch.backends.cudnn
    flags = cudnn.benchmark, cudnn.deterministic
    try:
        with _generators_kept(range(torch.cuda.device_count())):
            yield
    finally:
        cudnn.benchmark, cudnn.deterministic = flags


@contextmanager
def _generators_kept(gpus: Iterable[torch.device | int]) -> Iterator[None]:
    of_python, of_numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=gpus):
            yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)
