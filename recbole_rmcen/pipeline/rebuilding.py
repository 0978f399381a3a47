"""The model of a saved run, made again without the data set."""

from pathlib import Path
from typing import Any

import numpy as np

from recbole_rmcen import artifacts
from recbole_rmcen.config.run_config import RunConfig
from recbole_rmcen.data.dataset import KnowledgeDataset
from recbole_rmcen.data.rows import Rows
from recbole_rmcen.data.seeding import seeded
from recbole_rmcen.errors import UserError
from recbole_rmcen.evaluation.protocol import Splits
from recbole_rmcen.evaluation.scorer import Metrics, Scorer
from recbole_rmcen.pipeline.building import build_model
from recbole_rmcen.registry.catalogue import is_users_own, model_name
from recbole_rmcen.training.state import from_arrays, load_state

_TOLERANCE = 1e-3  # Of the largest score: far above another device's rounding.
_ROWS_CHECKED_BY_USER = 64
# Settings that release 0.2 and earlier did not save.
_OF_RUNS_WITHOUT_THEM = {"use_social": False, "social_weight": 1.0, "auto_temperature": False}


def evaluate(run: str | Path, model: Any = None) -> dict[str, Metrics]:
    """Rebuild a saved model from its weights and score it again. The data set is not needed.

    `model` is needed only for a class of your own: the class, or its name.
    """
    folder = artifacts.RunFolder(run)
    scorer = rebuild(folder, model)
    return scorer.all_metrics(scorer.all_scores(), folder.calibration().f1_threshold)


def rebuild(folder: artifacts.RunFolder, model: Any = None) -> Scorer:
    data, weights = folder.arrays(artifacts.DATA), folder.arrays(artifacts.WEIGHTS)
    settings, ids = folder.settings(), folder.ids()
    if model is not None:
        settings["model"] = model_name(model)
    elif is_users_own(name := str(settings.get("model"))):
        raise UserError(
            f"{folder.path} was trained with {name!r}, and a run folder may not choose code to "
            "import. Name the class yourself, with --model or model=."
        )
    try:
        config = RunConfig(_OF_RUNS_WITHOUT_THEM | settings)
        dataset = KnowledgeDataset.restore(config, ids, data["triples"])
        if config["use_social"]:
            dataset.friendships = data["friends"]
        splits = Splits(*(Rows.from_array(data[name]) for name in Splits._fields))
        with seeded(config["seed"], config["device"]):
            rebuilt = build_model(dataset, splits)
        load_state(rebuilt, from_arrays(weights, config["device"]))
    except UserError:
        raise
    except (KeyError, ValueError, RuntimeError, OSError) as error:
        raise UserError(f"The files in {folder.path} do not belong together: {error}") from error
    scorer = Scorer(rebuilt.eval(), dataset, splits)
    if folder.has(artifacts.SCORES):
        _check_scores(folder, scorer)
    return scorer


def _check_scores(folder: artifacts.RunFolder, scorer: Scorer) -> None:
    # A model that draws as it scores repeats its scores only for the same batch.
    by_user = getattr(scorer.model, "predicts_by_user", False)
    first = slice(_ROWS_CHECKED_BY_USER if by_user else scorer.config["eval_batch_size"])
    saved, rows = folder.arrays(artifacts.SCORES)["valid"][first], scorer.splits.valid[first]
    found = scorer.predict(rows.users, rows.items)
    if found.shape != saved.shape or np.abs(found - saved).max() > _TOLERANCE * np.abs(saved).max():
        raise UserError(
            f"The model rebuilt from {folder.path} does not give the scores that were saved. Its "
            "code or files have changed, or it learns something that is neither in its state_dict "
            "nor a tensor among its other_parameter_name."
        )
