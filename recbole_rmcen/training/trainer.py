"""The trainer that RecBole picks for our models."""

from typing import Any

import torch
from recbole.trainer import Trainer

from recbole_rmcen.errors import DivergedError
from recbole_rmcen.evaluation import f1_metric


class RMCENTrainer(Trainer):
    def __init__(self, config: Any, model: Any) -> None:
        f1_metric.register()  # A Config that comes from a checkpoint has not done it.
        super().__init__(config, model)
        self._epoch = 0
        self._f1 = self.evaluator.metric_class.get("f1") or f1_metric.F1(config)
        self._f1.model = model

    def fit(self, train_data: Any, *args: Any, **kwargs: Any) -> Any:
        # The model holds its triples, so the batches of triples that RecBole adds are not needed.
        return super().fit(getattr(train_data, "general_dataloader", train_data), *args, **kwargs)

    def _build_optimizer(self, **kwargs: Any) -> torch.optim.Optimizer:
        optimizer = super()._build_optimizer(**kwargs)
        if isinstance(optimizer, torch.optim.Adam | torch.optim.AdamW):
            for group in optimizer.param_groups:
                group["fused"] = True
        return optimizer

    def _train_epoch(self, train_data: Any, epoch_idx: int, *args: Any, **kwargs: Any) -> float:
        self._epoch = epoch_idx + 1
        return super()._train_epoch(train_data, epoch_idx, *args, **kwargs)

    def _valid_epoch(self, valid_data: Any, show_progress: bool = False) -> Any:
        self._f1.validating = True
        try:
            return super()._valid_epoch(valid_data, show_progress)
        finally:
            self._f1.validating = False

    def _check_nan(self, loss: torch.Tensor) -> None:
        if not loss.isfinite():
            kind = "NaN" if loss.isnan() else "infinite"
            raise DivergedError(f"The loss became {kind} in epoch {self._epoch}")
