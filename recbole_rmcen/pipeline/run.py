"""Training one model, and writing its run folder."""

import logging
import statistics
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from recbole_rmcen.core.errors import DivergedError, UserError
from recbole_rmcen.evaluation.calibration import calibrate
from recbole_rmcen.evaluation.split_summary import saved_summary
from recbole_rmcen.files import run_folder
from recbole_rmcen.ops import distributed
from recbole_rmcen.pipeline import resuming, saved_events
from recbole_rmcen.pipeline.building import recboles_failures, set_up, split_summary
from recbole_rmcen.pipeline.record import digest, new_folder, peak_rss_mb, run_log, versions
from recbole_rmcen.pipeline.stages import Stages
from recbole_rmcen.plugin.base import TorchRecommender, scores_by_vectors
from recbole_rmcen.plugin.config.files import ConfigFiles, Settings
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.data.sampling import make_sampler
from recbole_rmcen.plugin.data.seeding import callers_state_kept
from recbole_rmcen.plugin.registry.catalogue import (
    MODELS,
    SCORERS,
    model_class,
    model_name,
    short_name,
)
from recbole_rmcen.plugin.scoring.histories import takes_history
from recbole_rmcen.plugin.training.checkpoint import Checkpoint
from recbole_rmcen.plugin.training.protocol_trainer import ProtocolTrainer
from recbole_rmcen.plugin.training.state import to_arrays
from recbole_rmcen.recommender.saving import event_arrays

log = logging.getLogger(__name__)


def train(
    out: str | Path | None = None,
    config_files: ConfigFiles = (),
    *,
    resume: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train and evaluate one model, and write its run folder.

    `settings` are any settings, `model` and `dataset` included. The default `out` is a new folder
    in ./runs. `resume` goes on with the run in `out`, with its settings. Returns the content of
    result.json, with the folder's path under "run".
    """
    start = time.perf_counter()
    if resume and out is None:
        raise UserError("--resume needs the folder of the run, in --out.")
    with callers_state_kept(), distributed.joined(), run_log() as write_log_to, ExitStack() as held:
        if out and resume and distributed.of_first(Path(out, run_folder.RESULT).exists):
            return distributed.of_first(lambda: _finished(Path(out), config_files, settings))
        folder, resolved = distributed.of_first(lambda: _plan(out, config_files, resume, settings))
        run = _Run(folder, resolved)

        def claim() -> None:
            held.enter_context(run_folder.claimed(folder))
            goes_on = (folder / run_folder.CHECKPOINT).exists()
            if goes_on:
                resuming.check_same_settings(folder, resolved, is_finished=False)
            else:
                run_folder.remove_checkpoints(folder)
            write_log_to(folder / run_folder.LOG, goes_on)

        distributed.of_first(claim)
        result = run.finish(time.perf_counter() - start)
        log.info("Wrote %s.", folder)
    return result | {"run": str(folder)}


def _plan(
    out: str | Path | None, config_files: ConfigFiles, resume: bool, flags: Settings
) -> tuple[Path, Settings]:
    if out and resume:
        settings = resuming.resumed_settings(Path(out), config_files, flags)
    else:
        settings = resolve(config_files, flags)
    if distributed.size > 1:
        able = [name for name in MODELS if model_class(name).trains_distributed]
        if settings["model"] not in able:
            raise UserError(
                f"torchrun can share the training of {' and '.join(able)} only. "
                f"Train {settings['model']} in one process."
            )
        log.info("%d processes share the work.", distributed.size)
    folder = Path(out or new_folder(short_name(settings["model"]), settings["dataset"]))
    run_folder.check_free(folder)
    return folder, settings


def _finished(folder: Path, config_files: ConfigFiles, flags: Settings) -> dict[str, Any]:
    saved = run_folder.RunFolder(folder)
    saved.check_sizes()
    if "test" not in saved.arrays(run_folder.DATA):
        raise UserError(f"{folder} is a saved model, and no run to resume. Choose another --out.")
    if config_files or flags:
        settings = resuming.resumed_settings(folder, config_files, flags)
        resuming.check_same_settings(folder, settings, is_finished=True)
    log.info("%s is finished already.", folder)
    return saved.result() | {"split": saved_summary(saved), "run": str(folder)}


class _Run:
    def __init__(self, folder: Path, settings: Settings) -> None:
        """Whatever can be wrong with the data shows here, before anything is written."""
        self.folder, self.settings = folder, settings
        self.trainer = set_up(settings)
        dataset, splits = self.trainer.scorer.dataset, self.trainer.scorer.splits
        self.ids, self.names = dataset.ids(), dataset.display_names()

        data = {name: rows.to_array() for name, rows in splits._asdict().items()}
        self.data = _compact(data | {"triples": dataset.triples()})
        # All compared models share this digest, so it leaves out what only some of them use.
        past = dataset.past_at_test
        of_past = {} if past is None else event_arrays(past, None)
        self.data_sha256 = digest(self.ids, *self.data.values(), *of_past.values())
        if self.data_sha256 != distributed.of_first(lambda: self.data_sha256):
            raise UserError(f"Process {distributed.rank} finds other data than the first does.")
        _, valid, _ = dataset.positives_by_split
        more = {"unscored": valid[~np.isin(valid.users, splits.valid.users)].to_array()}
        if dataset.config["use_social"]:
            more["friends"] = dataset.friendships
        if dataset.newcomers is not None:
            more["newcomers"] = dataset.newcomers.to_array()
        self.stages = Stages(self.trainer, self._checkpoint)
        if retrained := self.stages.retrained:
            more[run_folder.VALIDATED + "train"] = data["train"]
            more["train"] = retrained.rows.to_array()
        self.data |= _compact(more)
        self.checkpoint = self._checkpoint("")
        self.events = saved_events.arrays_of(dataset)

        if settings["refit"]:
            all_rows = self.stages.everything.rows
            self.data |= _compact({"refit": all_rows.to_array()})
            make_sampler(dataset, all_rows, settings["train_neg_sample_args"]["distribution"])

    def finish(self, setup_seconds: float) -> dict[str, Any]:
        self.trainer.use(self.checkpoint)
        distributed.of_first(lambda: run_folder.write_settings(self.folder, self.settings))
        try:
            with recboles_failures(self.trainer.scorer.config):
                self.trainer.run()
                tested, metrics, contents = self._tested()
                if self.settings["refit"]:
                    contents |= self._refitted(contents)
        except DivergedError:
            run_folder.remove_checkpoints(self.folder)  # They would lead to the same end.
            raise
        except (KeyboardInterrupt, distributed.LostProcessError):
            log.warning("Stopped. To go on: rmcen train --resume --out %s", self.folder)
            raise

        contents |= {
            run_folder.IDS: self.ids,
            run_folder.DATA: self.data,
            run_folder.EVENTS: self.events,
        }
        if self.names:
            contents[run_folder.NAMES] = self.names
        result = self._result(tested, metrics, setup_seconds)
        write = partial(run_folder.write_run, self.folder, contents, result, len(self.settings))
        return distributed.of_first(write)

    def _tested(self) -> tuple[ProtocolTrainer, dict[str, Any], dict[str, Any]]:
        """The trainer of the model that is tested; the metrics; and the files so far."""
        trainer, valid = self.trainer, self.trainer.best_valid_scores
        scores = {"valid": trainer.scorer.scores("valid") if valid is None else valid}
        calibration = calibrate(trainer.scorer.splits.valid.labels, scores["valid"])
        metrics, contents, due = dict[str, Any](), dict[str, Any](), dict(scores)
        rankings = trainer.best_valid_rankings
        if self.stages.retrained:
            metrics |= trainer.scorer.all_metrics(due, calibration.f1_threshold, rankings)
            contents[run_folder.VALIDATED + run_folder.WEIGHTS] = to_arrays(trainer.best_state)
            contents[run_folder.VALIDATED + run_folder.CALIBRATION] = calibration
            trainer, due = self.stages.retrain(), {}
            scores["retrained"] = trainer.scorer.scores("valid")
            calibration = self.stages.carried(calibration, scores["valid"], scores["retrained"])
        scorer = trainer.scorer
        scores["test"] = due["test"] = scorer.scores("test")
        metrics |= scorer.all_metrics(due, calibration.f1_threshold, rankings)
        if self.settings["false_triples"]:
            metrics["attention"] = _attention_report(trainer.model, scorer.dataset.is_false)
        contents |= _of_model(trainer, "", is_served=not self.settings["refit"])
        contents[run_folder.CALIBRATION] = calibration
        contents[run_folder.SCORES] = scores | scorer.ranking_by_user
        return trainer, metrics, contents

    def _refitted(self, so_far: dict[str, Any]) -> dict[str, Any]:
        trainer, scores, calibration = self.stages.refit(so_far[run_folder.CALIBRATION])
        return _of_model(trainer, run_folder.REFIT, is_served=True) | {
            run_folder.REFIT + run_folder.CALIBRATION: calibration,
            run_folder.SCORES: so_far[run_folder.SCORES] | {"refit": scores},
        }

    def _checkpoint(self, stage: str) -> Checkpoint | None:
        """Other models and their trainers may keep state that we cannot see."""
        if self.settings["model"] not in MODELS:
            return None
        path = self.folder / (stage + run_folder.CHECKPOINT)
        return Checkpoint(path, digest(self.data_sha256, *self.data.values()))

    def _result(
        self, tested: ProtocolTrainer, metrics: dict[str, Any], setup_seconds: float
    ) -> dict[str, Any]:
        trainer, scorer = self.trainer, tested.scorer
        split = split_summary(scorer.dataset, scorer.splits)
        if scorer.dataset.splits_by_time:
            split["validation_as_history"] = takes_history(tested.model)
        return {
            "format": run_folder.FORMAT,
            **{key: self.settings[key] for key in ("model", "dataset", "seed")},
            "epochs": len(trainer.history),
            "best_epoch": trainer.best_epoch,
            "split": split,
            **metrics,
            "seconds": {
                "setup": setup_seconds,
                "epoch": statistics.median(trainer.epoch_seconds),
                "train": trainer.train_seconds,
                "rank_all": scorer.ranking_seconds,
            }
            | ({} if tested is trainer else {"retrain": tested.train_seconds}),
            "history": trainer.history,
            "peak_rss_mb": peak_rss_mb(),
            "versions": versions(),
            "threads": torch.get_num_threads(),
            "processes": distributed.size,
            "data_sha256": self.data_sha256,
        }


def _of_model(trainer: ProtocolTrainer, stage: str, is_served: bool) -> dict[str, Any]:
    model, contents = trainer.model, dict[str, Any]()
    if is_served and model_name(type(model)) in SCORERS:
        contents |= model.scorer().files(has_users=True)
    elif scores_by_vectors(model):
        users, items = (table.cpu().numpy() for table in model.tables())
        contents[run_folder.VECTORS] = {"users": users, "items": items}
    contents[run_folder.WEIGHTS] = to_arrays(trainer.best_state)
    return {stage + name: content for name, content in contents.items()}


def _attention_report(model: Any, is_false: np.ndarray) -> dict[str, float] | None:
    return model.attention_report(is_false) if isinstance(model, TorchRecommender) else None


def _compact(tables: run_folder.Arrays) -> run_folder.Arrays:
    return {name: table.astype(np.int32) for name, table in tables.items()}
