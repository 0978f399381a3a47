"""Making training repeatable, on several CPU threads and on CUDA."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.utils.deterministic

from recbole_rmcen.compat.patching import replaced


@contextmanager
def repeatable(config: Any) -> Iterator[None]:
    """The gradient of a gather is summed by racing threads, unless torch is told otherwise."""
    mode = torch.get_deterministic_debug_mode()
    if config["reproducibility"]:
        torch.set_deterministic_debug_mode(max(mode, 1))
    try:
        with replaced(torch.utils.deterministic, "fill_uninitialized_memory", False):
            yield
    finally:
        torch.set_deterministic_debug_mode(mode)
