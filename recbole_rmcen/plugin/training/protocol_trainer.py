"""Training under our protocol. The best weights stay in memory; only a checkpoint is written."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from recbole.utils import get_trainer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from recbole_rmcen.ops import distributed
from recbole_rmcen.plugin.base import TorchRecommender
from recbole_rmcen.plugin.repairs import without_tensorboard
from recbole_rmcen.plugin.scoring.evaluator import ModelEvaluator, Rankings
from recbole_rmcen.plugin.training.checkpoint import Checkpoint
from recbole_rmcen.plugin.training.determinism import repeatable
from recbole_rmcen.plugin.training.loaders import training_loader
from recbole_rmcen.plugin.training.ract import AllStagesTrainer
from recbole_rmcen.plugin.training.state import State, load_state, state_of
from recbole_rmcen.plugin.training.trainer import CheckedTrainer

log = logging.getLogger(__name__)

_TRAINING_PER_SAVING = 20
"""A checkpoint waits until training has run this many times as long as the last one took."""


def protocol_trainer(scorer: ModelEvaluator, started: float) -> "ProtocolTrainer":
    """The trainer that RecBole has for the model, with our validation in place of its own."""
    kind, name = scorer.config["MODEL_TYPE"], scorer.config["model"]
    own = AllStagesTrainer if name == "RaCT" else get_trainer(kind, name)
    return type(own.__name__, (ProtocolTrainer, own), {})(scorer, started)


class ProtocolTrainer(CheckedTrainer):
    def __init__(self, scorer: ModelEvaluator, started: float) -> None:
        """`started` is the `perf_counter` time that the history counts from."""
        config = scorer.config
        config["checkpoint_dir"] = "."  # RecBole would create the folder that this names.
        with without_tensorboard():
            super().__init__(config, scorer.model)
        # A model that needs no training gets one epoch, whatever the settings say.
        self.eval_step = min(config["eval_step"], self.epochs)
        self.scorer, self.started = scorer, started
        self.history: list[dict[str, Any]] = []
        self.epoch_seconds: list[float] = []
        self.best_epoch = 0
        self.best_state: State = {}
        self.best_valid_scores: Any = None
        """Of the validation rows, from a model that would take long to give them again."""
        self.best_valid_rankings = Rankings()
        """Likewise."""
        self.train_seconds, self.has_finished = 0.0, False
        self._checkpoint: Checkpoint | None = None
        self._next_saving = 0.0

        self.loader = training_loader(scorer.dataset, scorer.splits.train)
        self._progress = Progress(
            TextColumn("Epoch"),
            MofNCompleteColumn(),
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
            console=Console(stderr=True),
            auto_refresh=False,
            redirect_stdout=False,
            disable=not config["show_progress"] or distributed.rank > 0,
        )
        self._bar = self._progress.add_task("", total=self.epochs)

    def use(self, checkpoint: Checkpoint | None) -> None:
        """Go on from it if its file exists, and keep it up to date."""
        self._checkpoint = checkpoint
        if checkpoint and distributed.of_first(checkpoint.path.exists):
            checkpoint.restore(self)
            self.start_epoch = len(self.history)
            log.info("Resuming from %s, after epoch %d.", checkpoint.path, self.start_epoch)

    def run(self, on_validation: Callable[[int, float], None] | None = None) -> None:
        """Train until validation stops improving; leave the best weights, in eval mode."""
        self._fit(self.scorer, on_validation)

    def run_for(self, epochs: int) -> None:
        """Train with no validation, and leave the last weights."""
        self.epochs = epochs
        self._fit(None, None)

    def _fit(self, validation: ModelEvaluator | None, callback: Any) -> None:
        self._setup_seconds = time.perf_counter() - self.started
        self.started -= self.train_seconds
        if not self.has_finished:
            self._progress.update(self._bar, total=self.epochs, completed=self.start_epoch)
            with self._progress, repeatable(self.config):
                self.fit(self.loader, validation, verbose=False, callback_fn=callback)
                self._progress.update(self._bar, total=len(self.history))
            self.has_finished = True
            self._save_progress()
        load_state(self.model, self.best_state)
        self.model.eval()

    def _save_progress(self) -> None:
        """The clock stands still meanwhile, so that times compare with other models'."""
        start = time.perf_counter()
        self.train_seconds = start - self.started - self._setup_seconds
        if (
            self._checkpoint
            and distributed.rank == 0
            and (self.has_finished or start >= self._next_saving)
        ):
            self._checkpoint.save(self)
            taken = time.perf_counter() - start
            self.started += taken
            self._next_saving = start + taken * (1 + _TRAINING_PER_SAVING)

    def _train_epoch(self, train_data: Any, epoch_idx: int, *args: Any, **kwargs: Any) -> Any:
        if epoch_idx > self.start_epoch:  # RecBole has only now judged the epoch before.
            self._save_progress()
        start = time.perf_counter()
        loss = super()._train_epoch(train_data, epoch_idx)
        now = time.perf_counter()
        self.epoch_seconds.append(now - start)
        self.history.append(
            {
                "epoch": epoch_idx + 1,
                "seconds": now - self.started,
                "loss": _total(loss) / len(self._batches(train_data)),
                "valid_auc": None,
            }
            | (self.model.adapted_values() if isinstance(self.model, TorchRecommender) else {})
        )
        self._progress.update(self._bar, advance=1, refresh=True)
        return loss

    def _valid_epoch(self, valid_data: Any, show_progress: bool = False) -> Any:
        self.model.eval()
        found = self.scorer.stopping_metrics(self.valid_metric)
        entry = self.history[-1]
        entry |= {f"valid_{name}": value for name, value in found.items()}
        entry["seconds"] = time.perf_counter() - self.started
        figures = ", ".join(f"{name} {value:.4f}" for name, value in found.items())
        log.info(f"Epoch {entry['epoch']}: loss {entry['loss']:.4f}, validation {figures}")
        return found[self.valid_metric], found

    def _save_checkpoint(self, epoch: int, verbose: bool = True, **kwargs: Any) -> None:
        self.best_epoch = epoch + 1
        self.best_state = {}  # Not two copies at once.
        self.best_state = state_of(self.model)
        # Otherwise one pass over the users serves validation and the test.
        is_apart = self.scorer.tasks.people("valid") or self.scorer.dataset.dates
        if is_apart or getattr(self.model, "predicts_by_user", False):
            self.best_valid_scores = self.scorer.latest_valid_scores
            self.best_valid_rankings = self.scorer.latest_valid_rankings
        if math.isfinite(score := self.best_valid_score):
            best = f"best {self.valid_metric} {score:.4f} in epoch {self.best_epoch}"
            self._progress.update(self._bar, description=best, refresh=True)


def _total(loss: Any) -> float:
    """Some trainers give the loss as a tuple of terms, or of tuples."""
    return sum(map(_total, loss)) if isinstance(loss, tuple) else loss
