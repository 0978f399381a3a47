"""How near an epoch of RMCEN comes to the machine's rate of multiplying matrices."""

from typing import Any

import torch
from contestants import now
from torch.utils.flop_counter import FlopCounterMode

from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin.config.resolve import resolve

_SIDE = 2048


def matrix_rate(device: torch.device) -> float:
    """Operations a second, at best."""
    table, seconds = torch.rand(_SIDE, _SIDE, device=device), []
    for _ in range(8):
        start = now()
        table @ table
        seconds.append(now() - start)
    return 2 * _SIDE**3 / min(seconds)


def epoch_operations(settings: dict[str, Any]) -> tuple[int, float]:
    """The additions and multiplications of one epoch's dense and sparse products; and the rate."""

    def of_bag(table: torch.Size, entries: torch.Size, *_: Any, **__: Any) -> int:
        return 2 * table[1] * entries[0]

    def of_pairs(left: torch.Size, right: Any, entries: torch.Size, *_: Any, **__: Any) -> int:
        return of_bag(left, entries)

    def of_addmm(into: Any, left: torch.Size, right: torch.Size, **_: Any) -> int:
        return 2 * left.numel() * right[1]

    aten, trainer = torch.ops.aten, set_up(resolve([], settings | {"show_progress": False}))
    more = {
        aten._embedding_bag_forward_only: of_bag,
        aten._embedding_bag_per_sample_weights_backward: of_pairs,
        aten.addmm_: of_addmm,
    }
    with FlopCounterMode(display=False, custom_mapping=more) as counter:
        trainer._train_epoch(trainer.loader, 0)
    return counter.get_total_flops(), matrix_rate(trainer.device)
