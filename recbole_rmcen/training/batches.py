"""An epoch of RecBole's training batches, without its row-by-row collation."""

from collections.abc import Iterator

import torch
from recbole.data.dataloader import TrainDataLoader
from recbole.data.interaction import Interaction


class Batches:
    """The loader's rows, batch size and negative sampling; only the gathering differs."""

    def __init__(self, loader: TrainDataLoader) -> None:
        self.loader = loader

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Interaction]:
        loader, dataset = self.loader, self.loader.dataset
        columns = {
            field: dataset.inter_feat[field] for field in (dataset.uid_field, dataset.iid_field)
        }
        order = torch.randperm(len(dataset), generator=loader.generator)
        # Plain negatives do not depend on the weights, so one draw can serve the whole epoch.
        at_once = loader.times == 1 and not loader.neg_sample_args["dynamic"]
        for rows in [order] if at_once else order.split(loader.step):
            drawn = loader._neg_sampling(
                Interaction({field: column[rows] for field, column in columns.items()})
            )
            for start in range(0, len(drawn), loader._batch_size):
                yield drawn[start : start + loader._batch_size]
