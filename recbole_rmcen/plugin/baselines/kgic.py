"""KGIC: Zou, Wei, Wang, Mao, Zhu, Fang and Chen, CIKM 2022.

Each user and item has two graphs. The local one starts at the user's items, or at the item. The
non-local one starts at all items of the users who share one of those. In each, z_0 is the mean of
the seeds, and z_l comes from a sample of hop l's triples, as in CKAN:

    π(h, r) = σ(w σ(W [h ‖ r]))
    vector  = [z_0 ‖ ... ‖ z_L of the local graph ‖ z_0 ‖ ... ‖ z_L of the non-local graph]
    intra   = -log(Σ_(1≤l≤L) exp(cos(z_0, z_l) / τ) / Σ_(1≤l≤L+1) exp(cos(z_0, z_l) / τ))
    inter   = Σ_k -log softmax_l(cos(z_k, z'_l) / τ)[k],  with z' from the other graph
    loss    = cross-entropy + λ1 Σ (intra + inter),  over both graphs of a batch's users and items
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import NonNegativeFloat, PositiveFloat
from recbole.data.interaction import Interaction
from recbole.model.init import xavier_uniform_initialization
from torch import Tensor, nn

from recbole_rmcen.core.rows import item_baskets, row_means
from recbole_rmcen.ops import losses
from recbole_rmcen.ops.sparse import SparseMatrix
from recbole_rmcen.plugin.base import BaselineSettings, Depth, Size, VectorRecommender
from recbole_rmcen.plugin.baselines.parts.neighbours import Triples, reached, sample_columns
from recbole_rmcen.plugin.baselines.parts.set_attention import SetAttention, weighted_sums


class KGICSettings(BaselineSettings):
    n_layers: Depth
    local_set_size: Size
    nonlocal_set_size: Size
    temperature: PositiveFloat
    cl_weight: NonNegativeFloat


class KGIC(VectorRecommender):
    settings_class = KGICSettings
    settings: KGICSettings
    # Each has a row for every user, then a row for every item.
    local_sets: Tensor
    nonlocal_sets: Tensor
    nonlocal_seeds: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings, size = self.settings, self.settings.embedding_size
        history, triples = self.read(dataset)
        graph, generator = Triples(triples, self.n_entities), np.random.default_rng(config["seed"])
        local = sp.vstack([history, sp.eye_array(self.n_items)], format="csr")
        baskets, hops = item_baskets(history), settings.n_layers + 1

        seeds, sets = [], []
        for block in reached(local, baskets.T.tocsr(), baskets):
            seeds.append(sample_columns(block, settings.nonlocal_set_size, generator))
            sets.append(graph.sample_hops(block, hops, settings.nonlocal_set_size, generator))
        self.register_buffer("nonlocal_seeds", torch.cat(seeds))
        self.register_buffer("nonlocal_sets", torch.cat(sets))
        local_sets = graph.sample_hops(local, hops, settings.local_set_size, generator)
        self.register_buffer("local_sets", local_sets)
        self.local_mean = SparseMatrix(row_means(local))

        self.entity_embedding = nn.Embedding(self.n_entities, size)
        network = nn.Sequential(
            *(nn.Linear(2 * size, size, bias=False), nn.Sigmoid()),
            *(nn.Linear(size, 1, bias=False), nn.Sigmoid()),
        )
        self.attention = SetAttention(graph, self.n_relations, size, network)
        self.apply(xavier_uniform_initialization)

    def encode(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        return self._vectors(self._graphs(users, items), len(users))

    def batch_loss(self, interaction: Interaction) -> Tensor:
        users, items, places = self.distinct(interaction)
        graphs = self._graphs(users, items)
        fit = self.cross_entropy(interaction, *self._vectors(graphs, len(users)), places)
        return fit + self.settings.cl_weight * self._contrast(graphs)

    def _graphs(self, users: Tensor, items: Tensor) -> Tensor:
        """Rows by the two graphs by hops 0 to L + 1 by size."""
        rows, entities = torch.cat([users, items + self.n_users]), self.entity_embedding.weight
        catalogue, sampled = entities[: self.n_items], self.nonlocal_seeds[rows].long()
        shares = entities.new_full(sampled.shape, 1 / sampled.shape[1])
        seeds = [
            self.local_mean(catalogue).index_select(0, rows),
            weighted_sums(sampled, shares, catalogue),
        ]
        hops = self.attention(entities, self.local_sets[rows], self.nonlocal_sets[rows])
        return torch.cat([torch.stack(seeds, dim=1)[:, :, None], torch.stack(hops, dim=1)], dim=2)

    def _vectors(self, graphs: Tensor, n_users: int) -> tuple[Tensor, Tensor]:
        vectors = graphs[:, :, :-1].flatten(1)  # The last hop only serves as a negative.
        return vectors[:n_users], vectors[n_users:]

    def _contrast(self, graphs: Tensor) -> Tensor:
        depth, temperature = self.settings.n_layers, self.settings.temperature
        intra = losses.contrast_with_first(graphs.flatten(0, 1), depth, temperature)
        own = graphs[:, :, :-1].flatten(0, 1)
        other = graphs[:, :, :-1].flip(1).flatten(0, 1)
        filled = own.new_ones(own.shape[:2], dtype=torch.bool)
        return intra.sum() + losses.contrast_hops(own, other - own, filled, temperature).sum()
