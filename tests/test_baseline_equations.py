"""CKAN, KGIC, COAT, CG-KGR, LKGR and PER against their transcriptions, in double precision."""

import itertools

import literal_baselines
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from recbole.data.interaction import Interaction
from scipy.sparse.linalg import aslinearoperator
from tiny import N_ITEMS, N_USERS, random_case, tiny_model

from recbole_rmcen import UserError
from recbole_rmcen.plugin.baselines.parts import lorentz
from recbole_rmcen.plugin.baselines.parts.metapaths import (
    factorise,
    path_similarity,
    shared_attributes,
)

pytestmark = pytest.mark.usefixtures("double_precision")

DEPTHS, AGGREGATORS = [1, 2], ["sum", "concat", "neighbor"]
CHOICES = {
    "CKAN": {"n_layers": [1, 2, 3], "user_set_size": [2, 3], "item_set_size": [4]},
    "KGIC": {
        "n_layers": DEPTHS,
        "local_set_size": [2],
        "nonlocal_set_size": [3],
        "cl_weight": [0.3],
    },
    "COAT": {"n_layers": DEPTHS, "n_neighbors": [2], "smoothing_steps": [1, 2, 3], "alpha": [0.3]},
    "CGKGR": {
        **{"n_layers": DEPTHS, "n_neighbors": [2], "aggregator": AGGREGATORS, "alpha": [0.3]},
        **{"n_heads": [1, 2, 3, 6, 3], "guide": ["max", "mean", "mix", "max"]},
    },
    "LKGR": {"n_layers": DEPTHS, "n_neighbors": [2], "aggregator": AGGREGATORS},
    "PER": {"n_clusters": [1, 3, 9], "n_paths": [1, 3]},
}
SHARED_ATTRIBUTES = [(1, 1, 10), (2, 1, 10), (3, 2, 11), (4, 2, 11)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", CHOICES)
def test_scores_loss_and_gradients_equal_the_transcription(name, seed):
    torch.manual_seed(seed)
    pairs, triples = random_case(np.random.default_rng(seed))
    triples += SHARED_ATTRIBUTES
    settings = {key: values[seed % len(values)] for key, values in CHOICES[name].items()}
    model = tiny_model(pairs, triples, model=name, embedding_size=6, reg_weight=0.4, **settings)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    literal = getattr(literal_baselines, name)(model.eval(), pairs, triples)

    users = [1, 6]
    with torch.no_grad():
        scores = model.full_sort_predict(Interaction({"user_id": torch.tensor(users)}))
        expected = [literal.score(*pair) for pair in itertools.product(users, range(N_ITEMS))]
    torch.testing.assert_close(scores, torch.stack(expected), rtol=1e-8, atol=1e-9)

    # The third column is a label, or for PER a negative item.
    batch = [(*pair, 1) for pair in pairs[:3]] + [(1, 8, 0), (1, 7, 0), (5, 7, 1)]
    fields = ["user_id", "item_id", "neg_item_id" if name == "PER" else "label"]
    rows = Interaction(dict(zip(fields, torch.tensor(batch).T, strict=True)))
    losses = model.calculate_loss(rows), literal.loss(batch)
    torch.testing.assert_close(*losses, rtol=1e-8, atol=1e-9)
    gradients = [torch.autograd.grad(loss, list(model.parameters())) for loss in losses]
    torch.testing.assert_close(*gradients, rtol=1e-6, atol=1e-8)


# User 1 has items 1 and 2, user 2 has 2 and 3, and user 3 has 4. Item 5 has no user.
PAIRS = [(1, 1), (1, 2), (2, 2), (2, 3), (3, 4)]
CHAINS = [(item, 1, 8 + item) for item in range(1, 6)] + [(9, 2, 14), (10, 2, 15)]


def tails(model, sets):
    return [set(model.attention.triples.tails[hop].tolist()) for hop in sets]


def test_ckans_sets_start_at_a_users_items_and_at_the_items_of_an_items_users():
    model = tiny_model(PAIRS, CHAINS, model="CKAN", n_layers=2, user_set_size=64)
    assert tails(model, model.user_sets[1]) == [{9, 10}, {14, 15}]
    assert tails(model, model.user_sets[3]) == [{12}, {12}]
    assert tails(model, model.user_sets[4]) == [{0}, {0}]
    assert tails(model, model.item_sets[1]) == [{9, 10}, {14, 15}]
    assert tails(model, model.item_sets[2]) == [{9, 10, 11}, {14, 15}]
    assert tails(model, model.item_sets[5]) == [{13}, {13}]


def test_kgics_non_local_graph_starts_at_the_items_of_all_similar_users():
    model = tiny_model(PAIRS, CHAINS, model="KGIC", n_layers=1)
    item_1, item_3 = N_USERS + 1, N_USERS + 3
    assert tails(model, model.local_sets[1]) == [{9, 10}, {14, 15}]
    assert tails(model, model.nonlocal_sets[1]) == [{9, 10, 11}, {14, 15}]
    assert tails(model, model.nonlocal_sets[2]) == [{9, 10, 11}, {14, 15}]
    assert tails(model, model.local_sets[item_1]) == [{9}, {14}]
    assert tails(model, model.nonlocal_sets[item_3]) == [{10, 11}, {15}]
    assert [set(model.nonlocal_seeds[row].tolist()) for row in (2, item_3)] == [{1, 2, 3}, {2, 3}]


def test_the_tripartite_models_sample_a_users_items_and_an_items_users():
    model = tiny_model(PAIRS, CHAINS, model="LKGR", n_neighbors=2)
    assert model.items_of_user.sort().values[:5].tolist() == [
        [0, 0],
        [1, 2],
        [2, 3],
        [4, 4],
        [0, 0],
    ]
    assert model.users_of_item.sort().values[1:6].tolist() == [
        [1, 1],
        [1, 2],
        [2, 2],
        [3, 3],
        [0, 0],
    ]
    assert (model.tree.tails[9].tolist(), model.tree.relations[9].tolist()) == ([14, 14], [2, 2])
    assert (model.tree.tails[6].tolist(), model.tree.relations[6].tolist()) == ([6, 6], [0, 0])


@pytest.mark.parametrize("dropout", ["edge_dropout", "message_dropout"])
def test_each_of_coats_dropouts_acts_in_training_alone(dropout):
    rates = {"edge_dropout": 0, "message_dropout": 0} | {dropout: 0.5}
    model = tiny_model(PAIRS, CHAINS, model="COAT", **rates)
    assert not torch.equal(model.train()()[0], model()[0])
    assert torch.equal(model.eval()()[0], model()[0])


@pytest.mark.parametrize("length", [0.0, 1e-9, 1.0, 8.0])
def test_the_mean_of_a_point_with_itself_is_that_point_with_a_finite_gradient(length):
    vector = torch.tensor([[0.6, 0.8]]).mul(length).requires_grad_()
    point = lorentz.from_tangent(vector)
    found = lorentz.to_tangent(lorentz.weighted_mean(point, point[:, None], torch.ones(1, 1)))
    torch.testing.assert_close(found, vector, rtol=1e-6, atol=1e-15)
    torch.testing.assert_close(
        torch.autograd.grad(found.sum(), vector)[0], torch.ones(1, 2), rtol=1e-3, atol=0
    )


def test_pathsim_and_the_choice_of_paths():
    # Under relation 1, items 1 and 2 share one of their two and three attributes.
    triples = [(1, 1, 10), (1, 1, 11), (2, 1, 10), (2, 1, 12), (2, 1, 13), (3, 1, 14)]
    triples += [(item, 2, 15) for item in (1, 2, 3)] + [(1, 3, 9), (2, 3, 8), (9, 4, 1), (8, 4, 1)]
    paths = shared_attributes(np.array(triples), n_items=4, most=5)
    found = [path_similarity(path).matmat(np.eye(4))[1:, 1:].tolist() for path in paths]
    assert found == [[[1, 1, 1]] * 3, [[1, 0.4, 0], [0.4, 1, 0], [0, 0, 1]]]
    assert len(shared_attributes(np.array(triples), n_items=4, most=1)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_pathsim_equals_its_formula(seed):
    attributes = (np.random.default_rng(seed).random((12, 6)) < 0.3).astype(float)
    counts = attributes.sum(1)
    expected = 2 * attributes @ attributes.T / np.maximum(counts[:, None] + counts, 1)
    found = path_similarity(sp.csr_array(attributes)).matmat(np.eye(12))
    np.testing.assert_allclose(found, expected, atol=1e-14)


def test_nmf_recovers_a_product_of_non_negative_factors():
    generator = np.random.default_rng(0)
    matrix = generator.random((9, 2)) @ generator.random((2, 7))
    left, right = factorise(aslinearoperator(matrix), 2, 3000, generator)
    assert min(left.min(), right.min()) >= 0
    np.testing.assert_allclose(left @ right.T, matrix, atol=2e-3)


def test_pers_factors_are_those_of_the_diffused_histories_and_its_clusters_follow_taste():
    pairs = [(1, 1), (2, 1), (3, 3), (4, 3), (4, 4)]
    triples = [(1, 1, 10), (2, 1, 10), (2, 1, 11), (3, 1, 12), (4, 1, 12)]
    model = tiny_model(pairs, triples, model="PER", embedding_size=2, n_clusters=2, nmf_steps=500)
    diffused = model.user_factors[1:5, 0] @ model.item_factors[1:5, 0].T
    expected = [[1, 2 / 3, 0, 0], [1, 2 / 3, 0, 0], [0, 0, 1, 1], [0, 0, 2, 2]]
    torch.testing.assert_close(diffused, torch.tensor(expected))
    together = torch.block_diag(torch.ones(2, 2), torch.ones(2, 2))
    torch.testing.assert_close(model.memberships[1:5] @ model.memberships[1:5].T, together)


def test_per_says_when_the_graph_has_no_path():
    with pytest.raises(UserError, match="PER needs two items that share an attribute"):
        tiny_model(PAIRS, CHAINS, model="PER")


@pytest.mark.parametrize("name", ["CKAN", "KGIC", "COAT", "CGKGR", "LKGR"])
def test_the_l2_weight_is_divided_by_the_training_positives_unless_told_otherwise(name):
    pairs, triples = random_case(np.random.default_rng(0))
    scaled, fixed = (
        tiny_model(pairs, triples, model=name, embedding_size=8, reg_weight=0.5, **more).reg_weight
        for more in ({}, {"scale_reg_weight": False})
    )
    assert (scaled, fixed) == (0.5 / len(set(pairs)), 0.5)
