"""From settings to data, a model and its trainer. Nothing is written."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from recbole.utils import init_seed

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.evaluation.split_summary import SplitSummary, summarise
from recbole_rmcen.plugin.capacity import BYTES_OF_A_WEIGHT, check_fit
from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset
from recbole_rmcen.plugin.data.protocol import Splits, split
from recbole_rmcen.plugin.scoring.evaluator import ModelEvaluator
from recbole_rmcen.plugin.training.protocol_trainer import ProtocolTrainer, protocol_trainer

log = logging.getLogger(__name__)


def set_up(settings: Settings) -> ProtocolTrainer:
    return trainer_for(*load_data(RunConfig(settings)))


def trainer_for(dataset: KnowledgeDataset, splits: Splits) -> ProtocolTrainer:
    config = dataset.config
    _check_embeddings_fit(dataset)
    init_seed(config["seed"], config["reproducibility"])
    # The first optimizer of a process imports much of torch, which is no model's training time.
    torch.optim.SGD([torch.zeros(1)])
    started = time.perf_counter()
    with recboles_failures(config):
        return protocol_trainer(
            ModelEvaluator(build_model(dataset, splits), dataset, splits), started
        )


def _check_embeddings_fit(dataset: KnowledgeDataset) -> None:
    """The least that a model needs. Some know more, and check by themselves."""
    config = dataset.config
    size = config["embedding_size"]
    if isinstance(size, int) and not getattr(config.model_class, "checks_its_memory", False):
        needs = BYTES_OF_A_WEIGHT * size * dataset.item_num
        check_fit(config["model"], {"Lower embedding_size": needs}, config["device"])


def load_dataset(config: RunConfig) -> KnowledgeDataset:
    try:
        return KnowledgeDataset(config)
    except UserError:
        raise
    except ValueError as error:
        # RecBole's word for a setting that does not fit the data.
        raise UserError(f"Cannot load {config['data_path']}: {error}") from error


def load_data(config: RunConfig) -> tuple[KnowledgeDataset, Splits]:
    dataset = load_dataset(config)
    if config["use_social"]:
        friendships = dataset.friendships
        log.info(
            f"{len(friendships) // 2:,} friendships among {len(set(friendships[:, 0])):,} users."
        )
    splits = split(dataset)
    log.info(
        f"{config['dataset']}: {dataset.user_num - 1:,} users, {dataset.item_num - 1:,} items, "
        f"{len(dataset.kg_feat):,} triples{' with inverses' * config['kg_reverse_r']}; "
        f"{len(splits.train):,} training positives, {len(splits.valid):,} validation and "
        f"{len(splits.test):,} test rows; on {config['device']}."
    )
    return dataset, splits


def split_summary(dataset: KnowledgeDataset, splits: Splits, phase: str = "test") -> SplitSummary:
    config, rows = dataset.config, splits.test if phase == "test" else splits.valid
    summary = summarise(config, rows.users, dataset.shares_left_out[phase])
    if dataset.newcomers is not None:
        summary["repeats_count"] = config["repeatable"]
        summary["new_users"] = len(set(dataset.newcomers.users))
        summary["validation_fitted"] = dataset.dates is not None
    return summary


def build_model(dataset: KnowledgeDataset, splits: Splits) -> Any:
    config = dataset.config
    seen = dataset.with_pairs(splits.train.users, splits.train.items)
    return config.model_class(config, seen).to(config["device"])


@contextmanager
def recboles_failures(config: RunConfig) -> Iterator[None]:
    """RecBole's models check few of their settings, and some import packages as they go.

    A failure in one of them becomes a message. In other code, the traceback is what helps.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, UserError) or not config.model_class.__module__.startswith("recbole."):
            raise
        name = f"RecBole's {config['model']}"
        if isinstance(error, ModuleNotFoundError):
            raise UserError(f"{name} needs the module {error.name}; install it.") from error
        raise UserError(f"{name} failed with these settings and data: {error!r}") from error
