"""The model of a saved run, made again without the data set."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from recbole_rmcen.core.catalogue import Catalogue
from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.rows import Rows
from recbole_rmcen.evaluation.periods import TEST, UNUSED
from recbole_rmcen.files import run_folder
from recbole_rmcen.ops import distributed
from recbole_rmcen.pipeline import saved_events
from recbole_rmcen.pipeline.building import build_model
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset
from recbole_rmcen.plugin.data.protocol import Splits
from recbole_rmcen.plugin.data.seeding import seeded
from recbole_rmcen.plugin.registry.catalogue import is_users_own, model_name
from recbole_rmcen.plugin.scoring.evaluator import ModelEvaluator
from recbole_rmcen.plugin.scoring.list_metrics import Metrics
from recbole_rmcen.plugin.training.state import from_arrays, load_state

log = logging.getLogger(__name__)

_TOLERANCE = 1e-3  # Of the largest score: far above another device's rounding.
_ROWS_CHECKED_BY_USER = 64


def evaluate(run: str | Path, model: Any = None) -> dict[str, Metrics]:
    """Rebuild a saved model from its weights and score it again. The data set is not needed.

    `model` is needed only for a class of your own: the class, or its name.
    """
    folder = run_folder.RunFolder(run)
    folder.check_sizes()
    if "test" not in folder.arrays(run_folder.DATA):
        raise UserError(
            f"{folder.path} is a saved model, which has no held-out rows to score. To measure "
            "accuracy, use `train`, and evaluate its run folder."
        )
    if folder.stage:
        log.info("The refitted model has seen every row, so this scores the one before it.")
    with distributed.joined():
        scorer, threshold = rebuild(folder, model), folder.calibration().f1_threshold
        if not _is_retrained(folder):
            return scorer.all_metrics(scorer.all_scores(), threshold)
        of_test = scorer.all_metrics({"test": scorer.scores("test")}, threshold)
        scorer = rebuild(folder, model, run_folder.VALIDATED)
        threshold = folder.calibration(run_folder.VALIDATED).f1_threshold
        return scorer.all_metrics({"valid": scorer.scores("valid")}, threshold) | of_test


def _is_retrained(folder: run_folder.RunFolder) -> bool:
    return folder.has(run_folder.VALIDATED + run_folder.WEIGHTS)


def rebuild(folder: run_folder.RunFolder, model: Any = None, stage: str = "") -> ModelEvaluator:
    data, weights = folder.arrays(run_folder.DATA), folder.arrays(stage + run_folder.WEIGHTS)
    settings, ids = folder.settings(), folder.ids()
    if settings.get("gpu_id"):  # The index is one of the machine that trained.
        settings["gpu_id"] = "0"
    if model is not None:
        settings["model"] = model_name(model)
    elif is_users_own(saved := str(settings.get("model"))):
        raise UserError(
            f"{folder.path} was trained with {saved!r}, and a run folder may not choose code to "
            "import. Name the class yourself, with --model or model=."
        )
    of_tested = "retrained" if _is_retrained(folder) else "valid"
    name = {"": of_tested, run_folder.VALIDATED: "valid", run_folder.REFIT: "refit"}[stage]
    try:
        config = RunConfig(run_folder.OF_OLDER_RUNS | settings)
        splits = Splits(*(Rows.from_array(data[name]) for name in Splits._fields))
        rows = data["refit" if stage == run_folder.REFIT else stage + "train"]
        splits = splits._replace(train=Rows.from_array(rows))
        catalogue = Catalogue(ids, data["triples"], {}, data.get("friends"))
        dataset = KnowledgeDataset.of(config, catalogue)
        if "newcomers" in data:
            dataset.newcomers = Rows.from_array(data["newcomers"])
            saved_events.restore(dataset, folder.arrays(run_folder.EVENTS))
            if name != "valid":
                assert dataset.periods
                end = UNUSED if name == "refit" else TEST
                dataset = dataset.with_past(dataset.periods.before(end))
        scorer = _untrained(dataset, splits)
        load_state(scorer.model, from_arrays(weights, config["device"]))
    except UserError:
        raise
    except (KeyError, ValueError, RuntimeError, OSError) as error:
        raise UserError(f"The files in {folder.path} do not belong together: {error}") from error
    if folder.has(run_folder.SCORES):
        _check_scores(folder, scorer, name)
    return scorer


def _untrained(dataset: KnowledgeDataset, splits: Splits) -> ModelEvaluator:
    config, dataset.is_served = dataset.config, True
    with seeded(config["seed"], config["device"]):
        return ModelEvaluator(build_model(dataset, splits).eval(), dataset, splits)


def _check_scores(folder: run_folder.RunFolder, scorer: ModelEvaluator, name: str) -> None:
    # A model that draws as it scores repeats its scores only for the same batch.
    by_user = getattr(scorer.model, "predicts_by_user", False)
    first = slice(_ROWS_CHECKED_BY_USER if by_user else scorer.config["eval_batch_size"])
    saved, rows = folder.arrays(run_folder.SCORES)[name][first], scorer.splits.valid[first]
    found = scorer.scores_of(rows, "valid")
    if found.shape != saved.shape or np.abs(found - saved).max() > _TOLERANCE * np.abs(saved).max():
        raise UserError(
            f"The model rebuilt from {folder.path} does not give the scores that were saved. Its "
            "code or files have changed, or it learns something that is neither in its state_dict "
            "nor a tensor among its other_parameter_name."
        )
