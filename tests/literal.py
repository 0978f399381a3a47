"""The paper's equations, transcribed with loops over sets. Slow, and shares no code with ours."""

from collections import defaultdict

import torch
from torch.nn.functional import leaky_relu


class LiteralRMCEN:
    """It reads the fast model's parameters, so both put their gradients in the same place."""

    def __init__(self, model, pairs, triples):
        self.model, self.settings = model, model.settings
        self.pairs, self.triples = set(pairs), set(triples)
        self.rows = {entity: row for row, entity in enumerate(model.graph.entities.tolist())}
        self.zero = torch.zeros(self.settings.embedding_size)

    def entity(self, entity):
        return self.model.entity_embedding.weight[self.rows[entity]]

    def items_of(self, user):
        return {item for other, item in self.pairs if other == user}

    def users_of(self, item):
        return {user for user, other in self.pairs if other == item}

    def user_seeds(self, user):
        """Eq. 1. A set is a mapping from each member to its weight."""
        return dict.fromkeys(self.items_of(user), 1.0)

    def item_seeds(self, item):
        """Eq. 2."""
        seeds = defaultdict(float)
        for user in self.users_of(item):
            for other in self.items_of(user):
                seeds[other] += 1 / (len(self.items_of(user)) * len(self.users_of(other)))
        return self.as_set(seeds or {item: 1.0})

    def as_set(self, weights):
        return dict.fromkeys(weights, 1.0) if self.settings.neighbourhood == "sets" else weights

    def rho(self, head, relation, tail):
        """Eq. 5-6."""
        if not self.settings.use_attention:
            return torch.zeros(())
        net = self.model.attention
        triple = [self.entity(head), net.relation_embedding.weight[relation], self.entity(tail)]
        c0 = leaky_relu(net.first.weight @ torch.cat(triple) + net.first.bias)
        c1 = leaky_relu(net.second.weight @ c0 + net.second.bias)
        return torch.sigmoid(net.output.weight[0] @ c1)

    def seed_mean(self, seeds):
        if not seeds:
            return None
        return sum(weight * self.entity(e) for e, weight in seeds.items()) / sum(seeds.values())

    def later_hops(self, entities):
        """Eq. 3-4 and 7-8. None stands for an empty hop."""
        hops = []
        for _ in range(self.settings.n_layers):
            neighbours = [triple for triple in self.triples if triple[0] in entities]
            weights = [entities[h] * torch.exp(self.rho(h, r, t)) for h, r, t in neighbours]
            terms = [
                weight / sum(weights) * self.entity(tail)
                for weight, (_, _, tail) in zip(weights, neighbours, strict=True)
            ]
            hops.append(sum(terms) if terms else None)
            tails = defaultdict(float)
            for head, _, tail in neighbours:
                tails[tail] += entities[head]
            entities = self.as_set(tails)
        return hops

    def user_hops(self, user):
        seeds = self.user_seeds(user)
        return [self.seed_mean(seeds), *self.later_hops(seeds)]

    def item_hops(self, item):
        seeds = self.item_seeds(item)
        own, mean = self.entity(item), self.seed_mean(seeds)
        hop0 = {"own": own, "seeds": mean, "sum": own + mean}[self.settings.item_hop0]
        return [hop0, *self.later_hops(seeds)]

    def view(self, hop, draw):
        """Eq. 9-10. `draw` is the random vector I, or the dropout mask."""
        if hop is None:
            return None
        if self.settings.view == "dropout":
            return hop * draw / (1 - self.settings.view_dropout)
        return hop + self.settings.noise_eps * draw / draw.norm() * torch.sign(hop.detach())

    def final(self, hops, views):
        """Eq. 12-16."""
        original = torch.cat([self.zero if hop is None else hop for hop in hops])
        second = torch.cat([self.zero if hop is None else hop for hop in [hops[0], *views[1:]]])
        return original + second

    def info_nce(self, hops, views):
        """Eq. 11, for one side. Both arguments map each user or item to its list of hops."""
        terms = []
        for row, own in hops.items():
            for k, hop in enumerate(own):
                if hop is None:
                    continue
                by_hop = self.settings.contrast_negatives == "hops"
                others = views[row] if by_hop else [other[k] for other in views.values()]
                total = sum(self.likeness(hop, other) for other in others if other is not None)
                terms.append(-torch.log(self.likeness(hop, views[row][k]) / total))
        return sum(terms) / max(len(terms), 1)

    def likeness(self, a, b):
        cosine = a @ b / (a.norm().clamp_min(1e-8) * b.norm().clamp_min(1e-8))
        return torch.exp(cosine / self.settings.temperature)

    def loss(self, batch, draws):
        """Eq. 17-19. `draws` has a row for each distinct user, then item, in order of id."""
        users = sorted({user for user, _, _ in batch})
        items = sorted({item for _, *pair in batch for item in pair})
        sides = {
            "users": ({user: self.user_hops(user) for user in users}, draws[: len(users)]),
            "items": ({item: self.item_hops(item) for item in items}, draws[len(users) :]),
        }
        finals, contrast = {}, 0
        for side, (hops, side_draws) in sides.items():
            views = hops
            if self.settings.contrast in (side, "both"):
                views = {
                    row: [self.view(*pair) for pair in zip(hops[row], row_draws, strict=True)]
                    for row, row_draws in zip(hops, side_draws, strict=True)
                }
                contrast = contrast + self.info_nce(hops, views)
            finals[side] = {row: self.final(hops[row], views[row]) for row in hops}

        def score(user, item):
            return finals["users"][user] @ finals["items"][item]

        bpr = sum(-torch.log(torch.sigmoid(score(u, i) - score(u, j))) for u, i, j in batch)
        norm = sum((parameter**2).sum() for parameter in self.model.parameters())
        return (
            bpr / len(batch) + self.settings.cl_weight * contrast + self.settings.reg_weight * norm
        )
