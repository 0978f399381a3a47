"""The baselines' equations, for one pair at a time, with loops and no sharing of work.

Each class reads a model's parameters and its fixed samples, and nothing else of it.
"""

import numpy as np
import torch
from torch.nn.functional import cosine_similarity, leaky_relu, softplus


def attend(logits, vectors):
    weights = torch.stack(logits).softmax(0)
    return sum(weight * vector for weight, vector in zip(weights, vectors, strict=True))


def cos(left, right):
    return cosine_similarity(left, right, dim=0)


class Literal:
    def __init__(self, model, pairs, triples):
        self.model, self.settings = model, model.settings
        self.pairs, self.triples = set(pairs), [(0, 0, 0), *sorted(set(triples))]
        self.weights = dict(model.named_parameters())
        self.entities = self.weights.get("entity_embedding.weight")

    def items_of(self, user):
        return [item for owner, item in self.pairs if owner == user]

    def mean(self, entities):
        return sum((self.entities[e] for e in entities), 0 * self.entities[0]) / (
            len(entities) or 1
        )

    def linear(self, name, vector):
        return self.weights[f"{name}.weight"] @ vector + self.weights.get(f"{name}.bias", 0)

    def children(self, entity):
        tree = self.model.tree
        return list(zip(tree.relations[entity].tolist(), tree.tails[entity].tolist(), strict=True))

    def activation(self, layer):
        return torch.tanh if layer == self.settings.n_layers else torch.relu

    def fit(self, batch):
        return sum(softplus((1 - 2 * y) * self.score(u, i)) for u, i, y in batch) / len(batch)

    def loss(self, batch):
        squared_norm = sum((weight**2).sum() for weight in self.weights.values())
        n_rows = 1 if type(self).__name__ == "PER" else len(set(self.pairs))
        return self.fit(batch) + self.settings.reg_weight / n_rows * squared_norm


class CKAN(Literal):
    def pi(self, joined):
        first = self.linear("attention.network.0", joined).relu()
        second = self.linear("attention.network.2", first).relu()
        return self.linear("attention.network.4", second).sigmoid()[0]

    def hops(self, sets):
        relations, vectors = self.weights["attention.relation_embedding.weight"], []
        for numbers in sets.tolist():
            hop = [self.triples[number] for number in numbers]
            logits = [self.pi(torch.cat([self.entities[h], relations[r]])) for h, r, _ in hop]
            vectors.append(attend(logits, [self.entities[t] for _, _, t in hop]))
        return vectors

    def score(self, user, item):
        of_user = [self.mean(self.items_of(user)), *self.hops(self.model.user_sets[user])]
        of_item = [self.entities[item], *self.hops(self.model.item_sets[item])]
        return torch.cat(of_user) @ torch.cat(of_item)


class KGIC(CKAN):
    def pi(self, joined):
        hidden = self.linear("attention.network.0", joined).sigmoid()
        return self.linear("attention.network.2", hidden).sigmoid()[0]

    def graphs(self, row, seeds):
        model = self.model
        return [
            [self.mean(seeds), *self.hops(model.local_sets[row])],
            [self.mean(model.nonlocal_seeds[row].tolist()), *self.hops(model.nonlocal_sets[row])],
        ]

    def of_user(self, user):
        return self.graphs(user, self.items_of(user))

    def of_item(self, item):
        return self.graphs(self.model.n_users + item, [item])

    def score(self, user, item):
        graphs = zip(self.of_user(user), self.of_item(item), strict=True)
        return sum(a[hop] @ b[hop] for a, b in graphs for hop in range(self.settings.n_layers + 1))

    def contrast(self, own, other):
        depth, tau = self.settings.n_layers, self.settings.temperature
        likeness = [torch.exp(cos(own[0], own[hop]) / tau) for hop in range(1, depth + 2)]
        total = -torch.log(sum(likeness[:depth]) / sum(likeness))
        for k in range(depth + 1):
            likeness = [torch.exp(cos(own[k], other[hop]) / tau) for hop in range(depth + 1)]
            total = total - torch.log(likeness[k] / sum(likeness))
        return total

    def fit(self, batch):
        graphs = [self.of_user(user) for user in {row[0] for row in batch}]
        graphs += [self.of_item(item) for item in {row[1] for row in batch}]
        contrast = sum(self.contrast(a, b) + self.contrast(b, a) for a, b in graphs)
        return super().fit(batch) + self.settings.cl_weight * contrast


class COAT(Literal):
    def collaborative(self):
        n_users, n_items = self.model.n_users, self.model.n_items
        adjacency = torch.eye(n_users + n_items)
        for user, item in self.pairs:
            adjacency[user, n_users + item] = adjacency[n_users + item, user] = 1
        step = adjacency / adjacency.sum(1, keepdim=True)
        nodes = torch.cat([self.weights["user_embedding.weight"], self.entities[:n_items]])
        smooth = step.matrix_power(self.settings.smoothing_steps) @ nodes
        return nodes + torch.stack([leaky_relu(self.linear("convolution", s), 0.2) for s in smooth])

    def vector(self, u, entity, layer):
        if layer == 0:
            return self.entities[entity]
        h, logits, tails = self.vector(u, entity, layer - 1), [], []
        for relation, tail in self.children(entity):
            r, t = (
                self.weights["relation_embedding.weight"][relation],
                self.vector(u, tail, layer - 1),
            )
            hidden = leaky_relu(self.linear("of_sum", u + h + r + t), 0.2)
            hidden = hidden + leaky_relu(self.linear("of_product", u * h * r * t), 0.2)
            logits.append(self.linear("attention", hidden)[0])
            tails.append(t)
        mixed = self.linear(f"layers.{layer - 1}.linear", h + attend(logits, tails))
        return self.activation(layer)(mixed)

    def score(self, user, item):
        u, nodes = self.weights["user_embedding.weight"][user], self.collaborative()
        knowledge = sum(self.vector(u, item, layer) for layer in range(self.settings.n_layers + 1))
        alpha = self.settings.alpha
        return nodes[user] @ (alpha * nodes[self.model.n_users + item] + (1 - alpha) * knowledge)


class CGKGR(Literal):
    def att(self, queries, vectors):
        width = self.settings.embedding_size // self.settings.n_heads
        heads = []
        for start in range(0, self.settings.embedding_size, width):
            part = slice(start, start + width)
            logits = [q[part] @ x[part] / width**0.5 for q, x in zip(queries, vectors, strict=True)]
            heads.append(attend(logits, [x[part] for x in vectors]))
        return torch.cat(heads)

    def agg(self, name, own, *others):
        joined = {
            "sum": own + sum(others),
            "neighbor": sum(others),
            "concat": torch.cat([own, *others]),
        }
        return self.linear(f"{name}.linear", joined[self.settings.aggregator])

    def score(self, user, item):
        users, k = self.weights["user_embedding.weight"], self.settings.n_neighbors
        u, i = users[user], self.entities[item]
        liked = [self.entities[j] for j in self.model.items_of_user[user]]
        fans = [users[v] for v in self.model.users_of_item[item]]
        v_user = self.agg(
            "user_layer", u, self.att([self.linear("interaction", u)] * k, liked)
        ).tanh()
        s_item = self.att([self.linear("interaction", i)] * k, fans)
        v_item, alpha = self.agg("item_layer", i, s_item).tanh(), self.settings.alpha
        g = {
            "max": torch.maximum(v_user, v_item),
            "mean": (v_user + v_item) / 2,
            "mix": alpha * v_user + (1 - alpha) * v_item,
        }[self.settings.guide]

        def vector(entity, layer):
            if layer == 0:
                return self.entities[entity]
            h, children = vector(entity, layer - 1), self.children(entity)
            queries = [self.weights["relations.weight"][r] @ (g * h) for r, _ in children]
            gathered = self.att(queries, [vector(t, layer - 1) for _, t in children])
            others = [s_item, gathered] if layer == self.settings.n_layers else [gathered]
            return self.activation(layer)(self.agg(f"layers.{layer - 1}", h, *others))

        return v_user @ vector(item, self.settings.n_layers)


class Hyperboloid:
    """The points x with <x, x> = -K, time coordinate first, by the textbook's formulas."""

    def __init__(self, curvature, size):
        self.k = 1 / curvature
        self.origin = torch.cat([self.k.sqrt(), torch.zeros(size)])

    def inner(self, x, y):
        return x[1:] @ y[1:] - x[0] * y[0]

    def exp(self, x, v):
        if self.inner(v, v) < 1e-20:
            return x + v
        turn = (self.inner(v, v) / self.k).sqrt()
        return turn.cosh() * x + turn.sinh() * v / turn

    def log(self, x, y):
        direction = y + self.inner(x, y) / self.k * x
        if self.inner(direction, direction) < 1e-10:
            return direction
        distance = self.k.sqrt() * torch.acosh(-self.inner(x, y) / self.k)
        return distance * direction / self.inner(direction, direction).sqrt()

    def lift(self, vector):
        return self.exp(self.origin, torch.cat([torch.zeros(1), vector]))

    def drop(self, point):
        return self.log(self.origin, point)[1:]

    def add(self, x, y):
        v, o = self.log(self.origin, y), self.origin
        transported = v + self.inner(x, v) / (self.k - self.inner(o, x)) * (o + x)
        return self.exp(x, transported)


class LKGR(Literal):
    def score(self, user, item):
        m = Hyperboloid(self.weights["log_curvature"].exp(), self.settings.embedding_size)
        users, w_ui = self.weights["user_embedding.weight"], self.weights["interaction.weight"]

        def gather(x, neighbours):
            logits = [(w @ m.drop(x)) @ m.drop(y) for w, y in neighbours]
            return m.exp(x, attend(logits, [m.log(x, y) for _, y in neighbours]))

        def update(name, activation, x, *others):
            if self.settings.aggregator == "concat":
                joined = torch.cat([m.drop(point) for point in (x, *others)])
            else:
                total, *rest = (x, *others) if self.settings.aggregator == "sum" else others
                for point in rest:
                    total = m.add(total, point)
                joined = m.drop(total)
            weight, bias = (self.weights[f"{name}.linear.{part}"] for part in ("weight", "bias"))
            return m.lift(activation(m.drop(m.add(m.lift(weight @ joined), m.lift(bias)))))

        def point(entity, layer):
            if layer == 0:
                return m.lift(self.entities[entity])
            x, w = point(entity, layer - 1), self.weights["relations.weight"]
            others = [gather(x, [(w[r], point(t, layer - 1)) for r, t in self.children(entity)])]
            if layer == self.settings.n_layers:
                fans = [(w_ui, m.lift(users[v])) for v in self.model.users_of_item[item]]
                others.append(gather(point(item, 0), fans))
            return update(f"layers.{layer - 1}", self.activation(layer), x, *others)

        u, liked = (
            m.lift(users[user]),
            [(w_ui, point(j, 0)) for j in self.model.items_of_user[user]],
        )
        of_user = update("user_layer", torch.tanh, u, gather(u, liked))
        return m.drop(of_user) @ m.drop(point(item, self.settings.n_layers))


class PER(Literal):
    def score(self, user, item):
        model, theta = self.model, self.weights["path_weights"]
        return sum(
            model.memberships[user, k]
            * theta[k, q]
            * (model.user_factors[user, q] @ model.item_factors[item, q])
            for k, q in np.ndindex(*theta.shape)
        )

    def fit(self, batch):
        terms = [softplus(self.score(u, j) - self.score(u, i)) for u, i, j in batch]
        return sum(terms) / len(batch)
