"""Training one model, and writing its run folder."""

import logging
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from recbole_rmcen import artifacts
from recbole_rmcen.config.files import ConfigFiles, Settings
from recbole_rmcen.config.resolve import resolve
from recbole_rmcen.evaluation.calibration import calibrate
from recbole_rmcen.evaluation.scorer import Scorer
from recbole_rmcen.models.base import scores_by_vectors
from recbole_rmcen.pipeline.building import recboles_failures, set_up
from recbole_rmcen.pipeline.record import digest, new_folder, peak_rss_mb, run_log, versions
from recbole_rmcen.registry.catalogue import short_name
from recbole_rmcen.training.protocol_trainer import ProtocolTrainer
from recbole_rmcen.training.state import to_arrays

log = logging.getLogger(__name__)


def train(
    out: str | Path | None = None, config_files: ConfigFiles = (), **settings: Any
) -> dict[str, Any]:
    """Train and evaluate one model, and write its run folder.

    `settings` are any settings, `model` and `dataset` included. The default `out` is a new folder
    in ./runs. Returns the content of result.json, with the folder's path under "run".
    """
    start = time.perf_counter()
    with run_log() as write_log_to:
        resolved = resolve(config_files, settings)
        folder = Path(out or new_folder(short_name(resolved["model"]), resolved["dataset"]))
        artifacts.check_free(folder)
        trainer = set_up(resolved)
        with artifacts.claimed(folder):
            write_log_to(folder / artifacts.LOG)
            result = _finish(trainer, resolved, folder, time.perf_counter() - start)
            log.info("Wrote %s.", folder)
    return result | {"run": str(folder)}


def _finish(
    trainer: ProtocolTrainer, settings: Settings, folder: Path, setup_seconds: float
) -> dict[str, Any]:
    scorer, start = trainer.scorer, time.perf_counter()
    with recboles_failures(scorer.config):
        trainer.run()
        train_seconds = time.perf_counter() - start
        scores = scorer.all_scores()
        calibration = calibrate(scorer.splits.valid.labels, scores["valid"])
        metrics = scorer.all_metrics(scores, calibration.f1_threshold)

    ids, data = scorer.dataset.ids(), _data(scorer)
    result = {
        "format": artifacts.FORMAT,
        **{key: settings[key] for key in ("model", "dataset", "seed")},
        "epochs": len(trainer.history),
        "best_epoch": trainer.best_epoch,
        **metrics,
        "seconds": {
            "setup": setup_seconds,
            "epoch": statistics.median(trainer.epoch_seconds),
            "train": train_seconds,
            "rank_all": scorer.ranking_seconds,
        },
        "history": trainer.history,
        "peak_rss_mb": peak_rss_mb(),
        "versions": versions(),
        "threads": torch.get_num_threads(),
        "data_sha256": digest(ids, *data.values()),
    }
    if scorer.config["use_social"]:  # Not in the digest, which all compared models share.
        data["friends"] = scorer.dataset.friendships.astype(np.int32)
    arrays = {
        artifacts.DATA: data,
        artifacts.WEIGHTS: to_arrays(trainer.best_state),
        artifacts.SCORES: scores | scorer.ranking_by_user,
    }
    if scores_by_vectors(scorer.model):
        users, items = (table.cpu().numpy() for table in scorer.model.tables())
        arrays[artifacts.VECTORS] = {"users": users, "items": items}
    artifacts.write_run(folder, settings, ids, calibration, arrays, result)
    return result


def _data(scorer: Scorer) -> artifacts.Arrays:
    data = {name: rows.to_array() for name, rows in scorer.splits._asdict().items()}
    data["triples"] = scorer.dataset.triples()
    return {name: table.astype(np.int32) for name, table in data.items()}
