"""The trainer that RecBole picks for our models."""

from collections import OrderedDict
from functools import reduce
from typing import Any

import torch
from recbole.trainer import Trainer
from tqdm import tqdm

from recbole_rmcen.core.errors import DivergedError
from recbole_rmcen.ops import distributed
from recbole_rmcen.plugin.base import TorchRecommender
from recbole_rmcen.plugin.data.sampling import quicker
from recbole_rmcen.plugin.repairs.patching import replaced
from recbole_rmcen.plugin.scoring import f1_metric, full_sort, lists
from recbole_rmcen.plugin.training.batches import Batches


class CheckedTrainer(Trainer):
    """A loss that is not finite ends training with a message."""

    _epoch = 0

    def _train_epoch(self, train_data: Any, epoch_idx: int, *args: Any, **kwargs: Any) -> Any:
        self._epoch = epoch_idx + 1
        return super()._train_epoch(train_data, epoch_idx, *args, **kwargs)

    def _batches(self, loader: Any) -> Any:
        return loader

    def _check_nan(self, loss: torch.Tensor) -> None:
        if not loss.isfinite():
            kind = "NaN" if loss.isnan() else "infinite"
            raise DivergedError(f"The loss became {kind} in epoch {self._epoch}")


class RMCENTrainer(CheckedTrainer):
    def __init__(self, config: Any, model: Any) -> None:
        f1_metric.register()  # A Config that comes from a checkpoint has not done it.
        super().__init__(config, model)
        self._f1 = self.evaluator.metric_class.get("f1") or f1_metric.F1(config)
        self._f1.model = model
        if not model.learns_by_epochs:
            self.epochs = self.eval_step = min(config["epochs"], 1)

    def fit(self, train_data: Any, *args: Any, **kwargs: Any) -> Any:
        # The model holds its triples, so the batches of triples that RecBole adds are not needed.
        rows = getattr(train_data, "general_dataloader", train_data)
        with replaced(rows, "_sampler", quicker(rows._sampler)):
            return super().fit(rows, *args, **kwargs)

    def _build_optimizer(self, **kwargs: Any) -> torch.optim.Optimizer:
        optimizer = super()._build_optimizer(**kwargs)
        # λ‖Θ‖² adds 2λΘ to the gradient, which an optimizer's weight decay does at no cost.
        self._penalty_is_decay = (
            type(self.model).calculate_loss is TorchRecommender.calculate_loss
            and not isinstance(optimizer, torch.optim.AdamW)
            and not self.clip_grad_norm
        )
        for group in optimizer.param_groups:
            if self._penalty_is_decay:
                group["weight_decay"] += 2 * self.model.reg_weight
            if isinstance(optimizer, torch.optim.Adam | torch.optim.AdamW):
                group["fused"] = True
        return optimizer

    def _batches(self, loader: Any) -> Any:
        # With several processes, RecBole's loader gives each its share of the rows.
        return Batches(loader, self.model.fewest_steps) if self.config["single_spec"] else loader

    def _train_epoch(
        self, train_data: Any, epoch_idx: int, loss_func: Any = None, show_progress: bool = False
    ) -> Any:
        """RecBole's epoch, but the loss is read once, at the end: a GPU never has to wait."""
        model = self.model
        loss_func = loss_func or (
            model.batch_loss if self._penalty_is_decay else model.calculate_loss
        )
        if not self.config["single_spec"]:
            return super()._train_epoch(train_data, epoch_idx, loss_func, show_progress)
        self._epoch = epoch_idx + 1
        model.train()
        model.begin_epoch(epoch_idx, is_last=self._epoch >= self.epochs)
        scaler = torch.amp.GradScaler("cuda", enabled=self.enable_scaler)
        batches, title = self._batches(train_data), f"Train {epoch_idx:>5}"
        shown = tqdm(batches, title, ncols=100) if show_progress else batches
        total = torch.zeros((), device=self.device)
        for batch in shown:
            total += self._step(batch, loss_func, scaler)
        self._check_nan(distributed.total(total))
        return total.item()

    def _step(self, batch: Any, loss_func: Any, scaler: Any) -> Any:
        self.optimizer.zero_grad()
        with torch.autocast(self.device.type, enabled=self.enable_amp):
            loss = loss_func(batch)
        loss = reduce(torch.add, loss) if isinstance(loss, tuple) else loss
        scaler.scale(loss).backward()
        if distributed.size > 1:
            distributed.add_gradients(self.model.parameters())
        if self.clip_grad_norm:
            scaler.unscale_(self.optimizer)
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), **self.clip_grad_norm)
        scaler.step(self.optimizer)
        scaler.update()
        return loss.detach().sum()  # RecBole's own loss terms have the shape [1].

    def evaluate(
        self,
        eval_data: Any,
        load_best_model: bool = True,
        model_file: str | None = None,
        show_progress: bool = False,
    ) -> Any:
        collector = self.eval_collector
        if not (self.config["single_spec"] and full_sort.can_rank(eval_data, collector)):
            return super().evaluate(eval_data, load_best_model, model_file, show_progress)
        if load_best_model:
            path = model_file or self.saved_model_file
            checkpoint = torch.load(path, map_location=self.device, weights_only=False)
            self.model.load_state_dict(checkpoint["state_dict"])
            self.model.load_other_parameter(checkpoint.get("other_parameter"))
        result = OrderedDict[str, Any]()
        for topk in lists.lengths_ranked_together(self.model.eval(), collector.topk):
            full_sort.collect(self.model, eval_data, collector, max(topk))
            collector.model_collect(self.model)
            result |= lists.evaluated(self.evaluator, collector.get_data_struct(), topk)
        result = OrderedDict(lists.by_metric(result))
        self.wandblogger.log_eval_metrics(result, head="eval")
        return result

    def _valid_epoch(self, valid_data: Any, show_progress: bool = False) -> Any:
        self._f1.validating = True
        try:
            return super()._valid_epoch(valid_data, show_progress)
        finally:
            self._f1.validating = False
