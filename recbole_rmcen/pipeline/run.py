"""Training a run, and scoring a saved one again."""

import logging
import secrets
import statistics
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recbole.utils import init_seed

from recbole_rmcen import artifacts
from recbole_rmcen.config.files import Settings
from recbole_rmcen.config.resolve import resolve
from recbole_rmcen.config.run_config import RunConfig
from recbole_rmcen.data.dataset import KnowledgeDataset
from recbole_rmcen.data.rows import Rows
from recbole_rmcen.errors import UserError
from recbole_rmcen.evaluation.calibration import calibrate
from recbole_rmcen.evaluation.protocol import Splits, split
from recbole_rmcen.evaluation.scorer import Metrics, Scorer
from recbole_rmcen.pipeline.record import peak_rss_mb, run_log, versions
from recbole_rmcen.training.protocol_trainer import ProtocolTrainer

log = logging.getLogger(__name__)


def train(
    out: str | Path | None = None,
    config_files: str | Path | Sequence[str | Path] = (),
    **settings: Any,
) -> dict[str, Any]:
    """Train and evaluate one model, and write its run folder.

    `settings` are any settings, `model` and `dataset` included. The default `out` is a new folder
    in ./runs. Returns the content of result.json, with the folder's path under "run".
    """
    start = time.perf_counter()
    files = [config_files] if isinstance(config_files, str | Path) else config_files
    with run_log() as write_log_to:
        resolved = resolve([Path(file) for file in files], settings)
        folder = _default_folder(resolved) if out is None else Path(out)
        artifacts.check_free(folder)
        trainer = set_up(resolved)
        with artifacts.claimed(folder):
            write_log_to(folder / artifacts.LOG)
            result = _finish(trainer, resolved, folder, time.perf_counter() - start)
            log.info("Wrote %s.", folder)
    return result | {"run": str(folder)}


def evaluate(run: str | Path) -> dict[str, Metrics]:
    """Rebuild a saved model from its weights and score it again. The data set is not needed."""
    folder = artifacts.RunFolder(run)
    data, weights = folder.arrays(artifacts.DATA), folder.arrays(artifacts.WEIGHTS)
    settings, ids = folder.settings(), folder.ids()
    try:
        dataset = KnowledgeDataset.restore(RunConfig(settings), ids, data["triples"])
        splits = Splits(*(Rows.from_array(data[name]) for name in Splits._fields))
        model = _build_model(dataset, splits)
        model.load_state_dict({name: torch.tensor(weight) for name, weight in weights.items()})
    except (KeyError, ValueError, RuntimeError) as error:
        raise UserError(f"The files in {folder.path} do not belong together: {error}") from error
    return _metrics(Scorer(model.eval(), dataset, splits), folder.calibration().f1_threshold)


def set_up(settings: Settings) -> ProtocolTrainer:
    """Load and split the data, and build the model and its trainer. Nothing is written."""
    config = RunConfig(settings)
    dataset, splits = load_data(config)
    init_seed(config["seed"], config["reproducibility"])
    started = time.perf_counter()
    return ProtocolTrainer(Scorer(_build_model(dataset, splits), dataset, splits), started)


def load_data(config: RunConfig) -> tuple[KnowledgeDataset, Splits]:
    try:
        dataset = KnowledgeDataset(config)
    except UserError:
        raise
    except (
        ValueError
    ) as error:  # RecBole's word for a missing file or a filter that leaves nothing.
        raise UserError(f"Cannot load {config['data_path']}: {error}") from error
    splits = split(dataset)
    log.info(
        f"{config['dataset']}: {dataset.user_num - 1:,} users, {dataset.item_num - 1:,} items, "
        f"{len(dataset.kg_feat):,} triples{' with inverses' * config['kg_reverse_r']}; "
        f"{len(splits.train):,} training positives, {len(splits.valid):,} validation and "
        f"{len(splits.test):,} test rows; on {config['device']}."
    )
    return dataset, splits


def _build_model(dataset: KnowledgeDataset, splits: Splits) -> Any:
    config = dataset.config
    seen = dataset.with_pairs(splits.train.users, splits.train.items)
    return config.model_class(config, seen).to(config["device"])


def _finish(
    trainer: ProtocolTrainer, settings: Settings, folder: Path, setup_seconds: float
) -> dict[str, Any]:
    start = time.perf_counter()
    trainer.run()
    train_seconds = time.perf_counter() - start

    scorer = trainer.scorer
    calibration = calibrate(scorer.splits.valid.labels, scorer.scores("valid"))
    result = {
        "format": artifacts.FORMAT,
        **{key: settings[key] for key in ("model", "dataset", "seed")},
        "epochs": len(trainer.history),
        "best_epoch": trainer.best_epoch,
        **_metrics(scorer, calibration.f1_threshold),
        "seconds": {
            "setup": setup_seconds,
            "epoch": statistics.median(trainer.epoch_seconds),
            "train": train_seconds,
            "rank_all": scorer.ranking_seconds,
        },
        "history": trainer.history,
        "peak_rss_mb": peak_rss_mb(),
        "versions": versions(),
    }
    ids = scorer.dataset.ids()
    artifacts.write_run(folder, settings, ids, calibration, _arrays(scorer), result)
    return result


def _metrics(scorer: Scorer, f1_threshold: float) -> dict[str, Metrics]:
    return {
        "valid": scorer.all_metrics("valid", f1_threshold),
        "test": scorer.all_metrics("test", f1_threshold),
    }


def _arrays(scorer: Scorer) -> dict[str, artifacts.Arrays]:
    data = {name: rows.to_array() for name, rows in scorer.splits._asdict().items()}
    data["triples"] = scorer.dataset.triples()
    vectors = dict(zip(("users", "items"), scorer.model.tables(), strict=True))
    tensors = {artifacts.WEIGHTS: scorer.model.state_dict(), artifacts.VECTORS: vectors}
    return {artifacts.DATA: {name: table.astype(np.int32) for name, table in data.items()}} | {
        file: {name: tensor.cpu().numpy() for name, tensor in named.items()}
        for file, named in tensors.items()
    }


def _default_folder(settings: Settings) -> Path:
    # The random part keeps apart runs that start in the same second.
    when = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    return Path("runs", f"{settings['model']}-{settings['dataset']}-{when}")
