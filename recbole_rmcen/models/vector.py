"""What models share when a score is a user's vector times an item's."""

from typing import Any, Self

import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import KnowledgeRecommender
from recbole.utils import InputType
from torch import Tensor


class VectorRecommender(KnowledgeRecommender):
    """A subclass gives `forward`, the tables of all users' and all items' vectors, and
    `batch_loss`, its loss without the term `reg_weight` · ‖Θ‖².
    """

    reg_weight: float
    input_type = InputType.PAIRWISE
    other_parameter_name = ("f1_threshold",)

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.f1_threshold: float | None = None
        self._tables: tuple[Tensor, Tensor] | None = None

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        self._tables = None
        squared_norm = sum(parameter.square().sum() for parameter in self.parameters())
        return self.batch_loss(interaction) + self.reg_weight * squared_norm

    def tables(self) -> tuple[Tensor, Tensor]:
        """Users' and items' vectors, computed once for as long as the model stays in eval mode."""
        if self.training:
            return self.forward()
        if self._tables is None:
            with torch.no_grad():
                self._tables = self.forward()
        return self._tables

    def distinct(self, batch: Interaction) -> tuple[Tensor, Tensor, Tensor]:
        """A training batch's distinct users and items. Counting through both, in that order, the
        third result has the places of each row's user, positive item and negative item.
        """
        shifted = (batch[field] + self.n_users for field in (self.ITEM_ID, self.NEG_ITEM_ID))
        ids = torch.stack([batch[self.USER_ID], *shifted])
        present = ids.new_zeros(self.n_users + self.n_items).index_fill_(0, ids.ravel(), 1)
        users, items = (
            side.nonzero().ravel() for side in present.split([self.n_users, self.n_items])
        )
        return users, items, present.cumsum(0).take(ids) - 1

    def predict(self, interaction: Interaction) -> Tensor:
        users, items = self.tables()
        return (users[interaction[self.USER_ID]] * items[interaction[self.ITEM_ID]]).sum(1)

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        users, items = self.tables()
        return (users[interaction[self.USER_ID]] @ items.T).ravel()

    # A change of mode, weights or device makes the tables stale.

    def train(self, mode: bool = True) -> Self:
        self._tables = None
        return super().train(mode)

    def _load_from_state_dict(self, *args: Any) -> None:
        self._tables = None
        super()._load_from_state_dict(*args)

    def _apply(self, *args: Any, **kwargs: Any) -> Self:
        self._tables = None
        return super()._apply(*args, **kwargs)
