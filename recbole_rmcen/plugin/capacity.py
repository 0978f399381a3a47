"""Refusing a job that cannot fit in memory, before it has taken any."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from recbole_rmcen.core.errors import UserError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
BYTES_OF_A_WEIGHT = 20
"""Itself, its gradient, Adam's two moments and the best epoch's copy."""


def check_fit(model: str, needs: dict[str, float], device: torch.device) -> None:
    """`needs` has bytes, each under the change of settings that would lower them."""
    total, room = sum(needs.values()), _room(device)
    if total > room:
        remedy = max(needs, key=needs.__getitem__)
        raise UserError(
            f"{model} would need about {_gb(total)} more memory on {device} with these "
            f"settings and data, and there is room for {_gb(room)}. {remedy}: "
            f"{_gb(needs[remedy])} depend on it."
        )


def _gb(n_bytes: float) -> str:
    return f"{float(f'{n_bytes / 1e9:.3g}'):g} GB"


def _room(device: torch.device) -> float:
    """What other programs hold does not count, as they may give it back."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    process, limits = psutil.Process(), [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    held = process.memory_info()
    room = min(limits) - held.rss
    if sys.platform == "linux" and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room = min(room, limit - held.vms)
    return room
