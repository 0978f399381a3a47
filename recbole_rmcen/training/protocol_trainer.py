"""Training under our protocol: nothing is written, and the best weights stay in memory."""

import logging
import time
from typing import Any

from recbole.data.dataloader import TrainDataLoader
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from recbole_rmcen.compat import without_tensorboard
from recbole_rmcen.data.sampling import make_sampler
from recbole_rmcen.evaluation.scorer import Scorer
from recbole_rmcen.training.trainer import RMCENTrainer

log = logging.getLogger(__name__)


class ProtocolTrainer(RMCENTrainer):
    def __init__(self, scorer: Scorer, started: float) -> None:
        """`started` is the `perf_counter` time that the history counts from."""
        config, positives = scorer.config, scorer.splits.train
        config["checkpoint_dir"] = "."  # RecBole would create the folder that this names.
        with without_tensorboard():
            super().__init__(config, scorer.model)
        self.scorer, self.started = scorer, started
        self.history: list[dict[str, Any]] = []
        self.epoch_seconds: list[float] = []
        self.best_epoch = 0
        self._best_weights: dict[str, Any] = {}

        sampling = config["train_neg_sample_args"]
        self.loader = TrainDataLoader(
            config,
            scorer.dataset.with_pairs(positives.users, positives.items),
            make_sampler(scorer.dataset, positives, sampling["distribution"], sampling["alpha"]),
            shuffle=True,
        )
        self._progress = Progress(
            TextColumn("Epoch"),
            MofNCompleteColumn(),
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
            console=Console(stderr=True),
            auto_refresh=False,
            redirect_stdout=False,
            disable=not config["show_progress"],
        )
        self._bar = self._progress.add_task("", total=self.epochs)

    def run(self) -> None:
        """Train until validation stops improving; leave the best weights, in eval mode."""
        with self._progress:
            self.fit(self.loader, self.scorer, verbose=False)
            self._progress.update(self._bar, total=len(self.history))
        self.model.load_state_dict(self._best_weights)
        self.model.eval()

    def _train_epoch(self, train_data: Any, epoch_idx: int, show_progress: bool = False) -> float:
        start = time.perf_counter()
        loss = super()._train_epoch(train_data, epoch_idx)
        now = time.perf_counter()
        self.epoch_seconds.append(now - start)
        self.history.append(
            {
                "epoch": epoch_idx + 1,
                "seconds": now - self.started,
                "loss": loss / len(train_data),
                "valid_auc": None,
            }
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
        self._best_weights = {
            name: weight.clone() for name, weight in self.model.state_dict().items()
        }
        best = f"best {self.valid_metric} {self.best_valid_score:.4f} in epoch {self.best_epoch}"
        self._progress.update(self._bar, description=best, refresh=True)
