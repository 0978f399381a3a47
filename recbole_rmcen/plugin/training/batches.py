"""An epoch of RecBole's training batches, without its row-by-row collation."""

import math
from collections.abc import Iterator

import torch
from recbole.data.dataloader import TrainDataLoader
from recbole.data.interaction import Interaction

from recbole_rmcen.plugin.base import grown_batch


class Batches:
    """The loader's rows, batch size and negative sampling; only the gathering differs."""

    def __init__(self, loader: TrainDataLoader, fewest: int = 1) -> None:
        """The batches are made smaller if there would be less than `fewest` of them."""
        self.loader, n_rows = loader, len(loader.dataset)
        step = max(loader.step, grown_batch(loader.config, n_rows))
        self.step = min(step, max(n_rows // fewest, 1))

    def __len__(self) -> int:
        return math.ceil(len(self.loader.dataset) / self.step)

    def __iter__(self) -> Iterator[Interaction]:
        loader, dataset = self.loader, self.loader.dataset
        columns = {
            field: dataset.inter_feat[field] for field in (dataset.uid_field, dataset.iid_field)
        }
        order = torch.randperm(len(dataset), generator=loader.generator)
        # Plain negatives do not depend on the weights, so one draw can serve the whole epoch.
        at_once = loader.times == 1 and not loader.neg_sample_args["dynamic"]
        for rows in [order] if at_once else order.split(self.step):
            drawn = loader._neg_sampling(
                Interaction({field: column[rows] for field, column in columns.items()})
            ).to(loader.config["device"])
            if at_once:
                yield from (drawn[at : at + self.step] for at in range(0, len(drawn), self.step))
            else:
                yield drawn
