"""What RMCEN and RMCENPlus share: entities, attention, the contrastive term and friends."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from recbole.data.interaction import Interaction
from recbole.utils import InputType
from torch import Tensor, nn

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.graph import Subgraph
from recbole_rmcen.core.rows import pair_matrix
from recbole_rmcen.ops import losses
from recbole_rmcen.ops.batch_index import Members, members
from recbole_rmcen.ops.sparse import row_means
from recbole_rmcen.plugin.base import Depth, ModelSettings, Size, TorchRecommender, grown_batch
from recbole_rmcen.plugin.capacity import BYTES_OF_A_WEIGHT, check_fit
from recbole_rmcen.rmcen.attention import TripleAttention
from recbole_rmcen.rmcen.contrast import Contrast, ContrastSettings
from recbole_rmcen.rmcen.tracing import Tracer
from recbole_rmcen.rmcen.triple_sums import TripleSums


class ContrastiveSettings(ContrastSettings, ModelSettings):
    n_layers: Depth
    use_attention: bool
    attention_size: Size
    use_social: bool


class ContrastiveRecommender(TorchRecommender):
    settings: ContrastiveSettings
    input_type = InputType.PAIRWISE

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings, size = self.settings, self.settings.embedding_size
        self.history, self.triples = self.read(dataset)
        self.graph = graph = Subgraph.around_items(
            self.triples, self.n_items, self.n_entities, settings.n_layers
        )
        if not getattr(dataset, "is_restored", False):
            check_fit(type(self).__name__, self.memory_needs(config), config["device"])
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

    def members(self, users: Tensor, n_users: int, batch: Interaction) -> Members:
        items = torch.stack([batch[self.ITEM_ID], batch[self.NEG_ITEM_ID]])
        are_rivals = self.settings.contrast_negatives == "batch"
        return members(users, items, n_users, self.n_items, whole=are_rivals)

    def history_scores(self, history: np.ndarray) -> Tensor:
        """The score of every item, for someone new who has these items."""
        raise NotImplementedError

    def parts(self, user: int, history: np.ndarray, item: int) -> pd.DataFrame:
        """The parts of one score; see nn/parts.py. User 0 is someone new."""
        raise NotImplementedError

    def inherit(self, trained: Self) -> None:
        """Take over what a model has learnt whose catalogue is the start of this one's.

        A new item's own embedding is a mean of those of the known items that share its entities.
        """
        n_known, n_new = trained.n_items, self.n_items - trained.n_items
        learnt = trained.entity_embedding.weight.detach().cpu().numpy()
        table = np.zeros((self.n_entities, learnt.shape[1]), learnt.dtype)
        places = trained.graph.entities
        table[places + n_new * (places >= n_known)] = learnt

        heads, _, tails = self.triples.T
        edges = pair_matrix(heads, tails, (self.n_entities, self.n_entities))
        around = (edges + edges.T + sp.eye_array(self.n_entities, dtype=bool)).astype(float)
        kin = row_means(around[n_known : self.n_items] @ row_means(around[:, :n_known]))
        table[n_known : self.n_items] = kin @ table[:n_known]
        self.entity_embedding.load_state_dict({"weight": torch.tensor(table[self.graph.entities])})
        if self.attention is not None and trained.attention is not None:
            self.attention.load_state_dict(trained.attention.state_dict())

    @cached_property
    def tracer(self) -> Tracer:
        """For a model that has finished training."""
        entities = self.entity_embedding.weight.detach().cpu().numpy()
        return Tracer(self.graph, entities, self.triple_weights())

    def triple_weights(self) -> np.ndarray | None:
        """exp(ρ) for each triple of `graph`, if the model has attention."""
        if self.attention is None:
            return None
        return self.attention(self.entity_embedding.weight).attention.exp().cpu().numpy()

    def joint_loss(self, margins: Tensor, contrast: Tensor, n_rows: int) -> Tensor:
        ranking = losses.bpr(margins, n_rows)
        self.contrast.adapt(contrast, ranking)
        return ranking + contrast

    def adapted_values(self) -> dict[str, float]:
        adapts = self.settings.auto_temperature
        return {"temperature": float(self.contrast.temperature)} if adapts else {}
