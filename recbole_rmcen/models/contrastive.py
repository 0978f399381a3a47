"""What RMCEN and RMCENPlus share: entities, attention, the contrastive term and friends."""

from typing import Any

from recbole.utils import InputType
from torch import Tensor, nn

from recbole_rmcen.data.rows import pair_matrix
from recbole_rmcen.errors import UserError
from recbole_rmcen.models.base import Depth, ModelSettings, Recommender, Size
from recbole_rmcen.nn import losses
from recbole_rmcen.nn.attention import TripleAttention
from recbole_rmcen.nn.contrast import Contrast, ContrastSettings
from recbole_rmcen.nn.graph import Subgraph


class ContrastiveSettings(ContrastSettings, ModelSettings):
    n_layers: Depth
    use_attention: bool
    attention_size: Size
    use_social: bool


class ContrastiveRecommender(Recommender):
    settings: ContrastiveSettings
    input_type = InputType.PAIRWISE

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings, size = self.settings, self.settings.embedding_size
        self.history, self.triples = self.read(dataset)
        self.graph = graph = Subgraph.around_items(
            self.triples, self.n_items, self.n_entities, settings.n_layers
        )
        self.friends = None
        if settings.use_social:
            if not hasattr(dataset, "friendships"):
                raise UserError("use_social needs the data set that `create_dataset` makes.")
            users, friends = dataset.friendships.T
            self.friends = pair_matrix(users, friends, (self.n_users, self.n_users)).astype(float)

        self.entity_embedding = nn.Embedding(graph.n_entities, size)
        self.attention = (
            TripleAttention(graph, self.n_relations, size, settings.attention_size)
            if settings.use_attention
            else None
        )
        self.contrast = Contrast(settings)

    def triple_weights(self) -> Tensor | None:
        """exp(ρ) for each triple. ρ lies in (0, 1), so this needs no guard against overflow."""
        entities = self.entity_embedding.weight
        return None if self.attention is None else self.attention(entities).exp()

    def joint_loss(self, margins: Tensor, contrast: Tensor) -> Tensor:
        ranking = losses.bpr(margins)
        self.contrast.adapt(contrast, ranking)
        return ranking + contrast

    def adapted_values(self) -> dict[str, float]:
        adapts = self.settings.auto_temperature
        return {"temperature": float(self.contrast.temperature)} if adapts else {}
