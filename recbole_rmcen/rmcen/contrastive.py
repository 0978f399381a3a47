"""What RMCEN and RMCENPlus share: entities, attention, the contrastive term and friends."""

from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.utils import InputType
from torch import Tensor, nn

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.graph import Subgraph
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.rows import pair_matrix
from recbole_rmcen.ops import losses
from recbole_rmcen.ops.batch_index import BatchIndex, batch_index
from recbole_rmcen.plugin.base import Depth, ModelSettings, Size, TorchRecommender, grown_batch
from recbole_rmcen.plugin.capacity import BYTES_OF_A_WEIGHT, check_fit
from recbole_rmcen.recommender.scorer import TrainingData
from recbole_rmcen.rmcen.attention import TripleAttention
from recbole_rmcen.rmcen.contrast import Contrast, ContrastSettings
from recbole_rmcen.rmcen.suppression import suppression
from recbole_rmcen.rmcen.triple_sums import TripleSums


class ContrastiveSettings(ContrastSettings, ModelSettings):
    n_layers: Depth
    use_attention: bool
    attention_size: Size
    use_social: bool


class ContrastiveRecommender(TorchRecommender):
    settings: ContrastiveSettings
    input_type = InputType.PAIRWISE
    checks_its_memory = trains_distributed = True

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings, size = self.settings, self.settings.embedding_size
        self.history, self.triples = self.read(dataset)
        self.graph = graph = Subgraph.around_items(
            self.triples, self.n_items, self.n_entities, settings.n_layers
        )
        if not getattr(dataset, "is_served", False):
            check_fit(type(self).__name__, self.memory_needs(config), config["device"])
        self.friends = friendships = None
        if settings.use_social:
            if not hasattr(dataset, "friendships"):
                raise UserError("use_social needs the data set that `create_dataset` makes.")
            users, friends = (friendships := dataset.friendships).T
            self.friends = pair_matrix(users, friends, (self.n_users, self.n_users)).astype(float)
        positives = Ragged.of_matrix(self.history)
        self.data = TrainingData(
            self.n_items, self.n_entities, self.triples, positives, friendships
        )

        self.entity_embedding = nn.Embedding(graph.n_entities, size)
        self.attention = (
            TripleAttention(graph, self.n_relations, size, settings.attention_size)
            if settings.use_attention
            else None
        )
        self.triple_sums = TripleSums(graph)
        self.contrast = Contrast(settings)

    def memory_needs(self, config: Any) -> dict[str, float]:
        """Bytes at the peak of training. The factors count the tables that are alive at once."""
        settings, graph, n_rows = self.settings, self.graph, self.history.nnz
        size, hops, n_triples = settings.embedding_size, settings.n_layers + 1, len(graph.heads)
        batch = min(max(config["train_batch_size"], grown_batch(config, n_rows)), n_rows)
        members = min(batch, self.n_users), min(2 * batch, self.n_items)
        tables = 2 * graph.n_heads + (hops + 1) * (self.n_users + self.n_items)
        has_rivals = settings.contrast != "none" and settings.contrast_negatives == "batch"
        return {
            "Lower embedding_size": size * (BYTES_OF_A_WEIGHT * graph.n_entities + 4 * tables),
            "Lower attention_size": 12
            * settings.attention_size
            * n_triples
            * settings.use_attention,
            "Lower train_batch_size": 24 * sum(members) * hops * size
            + 16 * hops * sum(n**2 for n in members) * has_rivals,
            "Lower n_layers, or keep fewer rows with user_inter_num_interval": 100
            * (n_rows + n_triples),
        }

    def entity_tables(self) -> tuple[Tensor, Tensor]:
        return self.triple_sums.tables(self.entity_embedding.weight, self.attention)

    def index(self, users: Tensor, n_users: int, batch: Interaction) -> BatchIndex:
        items = torch.stack([batch[self.ITEM_ID], batch[self.NEG_ITEM_ID]])
        are_rivals = self.settings.contrast_negatives == "batch"
        return batch_index(users, items, n_users, self.n_items, whole=are_rivals)

    def weights(self) -> dict[str, np.ndarray]:
        return {name: each.cpu().numpy().copy() for name, each in self.state_dict().items()}

    def attention_report(self, is_false: np.ndarray) -> dict[str, float] | None:
        if self.attention is None:
            return None
        weights = self.attention(self.entity_embedding.weight).attention.exp().cpu().numpy()
        return suppression(self.graph, weights, self.triples[is_false])

    def joint_loss(self, margins: Tensor, contrast: Tensor, n_rows: int) -> Tensor:
        ranking = losses.bpr(margins, n_rows)
        self.contrast.adapt(contrast, ranking)
        return ranking + contrast

    def adapted_values(self) -> dict[str, float]:
        adapts = self.settings.auto_temperature
        return {"temperature": float(self.contrast.temperature)} if adapts else {}
