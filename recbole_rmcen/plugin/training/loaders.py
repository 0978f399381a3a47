"""RecBole's own training loader for a model, over the training positives alone."""

from typing import Any

from recbole.data.dataloader import KnowledgeBasedDataLoader, TrainDataLoader
from recbole.data.utils import get_dataloader
from recbole.sampler import KGSampler

from recbole_rmcen.core.rows import Rows
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset
from recbole_rmcen.plugin.data.sampling import make_sampler
from recbole_rmcen.plugin.registry.catalogue import MODELS


def training_loader(dataset: KnowledgeDataset, positives: Rows) -> Any:
    config, seen = dataset.config, dataset.with_pairs(positives.users, positives.items)
    how = [config["train_neg_sample_args"][key] for key in ("distribution", "alpha")]
    # Our models hold their triples, and need no batches of them.
    loader = TrainDataLoader if config["model"] in MODELS else get_dataloader(config, "train")
    samplers = [make_sampler(dataset, positives, *how)]
    if loader is KnowledgeBasedDataLoader:
        samplers.append(KGSampler(seen, *how))
    return loader(config, seen, *samplers, shuffle=True)
