"""What models share when a score is a user's vector times an item's."""

from typing import Any, Self

import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import KnowledgeRecommender
from recbole.utils import InputType
from torch import Tensor


class VectorRecommender(KnowledgeRecommender):
    """A subclass gives `forward`, the tables of all users' and all items' vectors."""

    input_type = InputType.PAIRWISE
    other_parameter_name = ("f1_threshold",)

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.f1_threshold: float | None = None
        self._tables: tuple[Tensor, Tensor] | None = None

    def tables(self) -> tuple[Tensor, Tensor]:
        """Users' and items' vectors, computed once for as long as the model stays in eval mode."""
        if self.training:
            return self.forward()
        if self._tables is None:
            with torch.no_grad():
                self._tables = self.forward()
        return self._tables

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
