"""Making training repeatable, on several CPU threads and on CUDA."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.utils.deterministic

from recbole_rmcen.plugin.repairs.patching import replaced


@contextmanager
def repeatable(config: Any) -> Iterator[None]:
    """The gradient of a gather is summed by racing threads, unless torch is told otherwise.

    On the CPU, our models have no such step.
    """
    mode = torch.get_deterministic_debug_mode()
    is_ours = config.model_class.__module__.startswith("recbole_rmcen.")
    if config["reproducibility"] and not (is_ours and config["device"].type == "cpu"):
        torch.set_deterministic_debug_mode(max(mode, 1))
    try:
        with replaced(torch.utils.deterministic, "fill_uninitialized_memory", False):
            yield
    finally:
        torch.set_deterministic_debug_mode(mode)
