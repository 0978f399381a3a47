"""The sparse model against the literal transcription, in double precision."""

import numpy as np
import pytest
import torch
from literal import LiteralRMCEN
from recbole.data.interaction import Interaction
from tiny import N_ITEMS, N_USERS, random_case, tiny_model

from recbole_rmcen import UserError
from recbole_rmcen.rmcen import attention, views

CHOICES = {
    "n_layers": [1, 2, 3],
    "neighbourhood": ["walks", "sets"],
    "item_hop0": ["own", "seeds", "sum"],
    "use_attention": [True, True, False],
    "contrast": ["both", "both", "users", "items", "none"],
    "contrast_negatives": ["hops", "batch"],
    "view": ["noise", "gaussian", "dropout"],
}
NUMBERS = {
    "embedding_size": 6,
    "attention_size": 5,
    "cl_weight": 0.3,
    "reg_weight": 0.02,
    "noise_eps": 0.2,
    "view_dropout": 0.25,
    "temperature": 0.4,
}


pytestmark = pytest.mark.usefixtures("double_precision")


def build(pairs, triples, **settings):
    return tiny_model(pairs, triples, **NUMBERS | settings)


def as_interaction(batch):
    columns = torch.tensor(batch).T
    return Interaction(dict(zip(["user_id", "item_id", "neg_item_id"], columns, strict=True)))


def record_draws(monkeypatch):
    """The random numbers of the next loss, so that the transcription can use the same."""
    recorded, draws = [], views.draws

    def recording(*arguments):
        recorded.append(draws(*arguments))
        return recorded[-1].clone()

    monkeypatch.setattr(views, "draws", recording)
    return recorded


@pytest.mark.parametrize("seed", range(60))
def test_vectors_loss_and_gradients_equal_the_transcription(seed, monkeypatch):
    generator = np.random.default_rng(seed)
    torch.manual_seed(seed)
    monkeypatch.setattr(attention, "_FLOATS_IN_CACHE", 20)  # Several blocks, as on real data.
    settings = {key: values[generator.integers(len(values))] for key, values in CHOICES.items()}
    pairs, triples = random_case(generator)
    model = build(pairs, triples, **settings)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    literal = LiteralRMCEN(model, pairs, triples)

    users, items = model()
    for table, hops_of in ((users, literal.user_hops), (items, literal.item_hops)):
        hops = [hops_of(row) for row in range(len(table))]
        expected = torch.stack([literal.final(own, own) for own in hops])
        torch.testing.assert_close(table, expected, rtol=1e-10, atol=1e-12)

    batch = [(*pair, int(generator.integers(1, N_ITEMS))) for pair in pairs[:6]]
    batch += [(6, 7, 8), (1, 7, 7)]
    draws = record_draws(monkeypatch)
    loss = model.calculate_loss(as_interaction(batch))
    expected = literal.loss(batch, draws[0] if draws else [])
    torch.testing.assert_close(loss, expected, rtol=1e-10, atol=1e-12)
    gradients = [torch.autograd.grad(value, list(model.parameters())) for value in (loss, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize(
    ("neighbourhood", "item_hop1", "hop2"), [("sets", 200, 2500), ("walks", 175, 3000)]
)
def test_a_case_worked_by_hand(neighbourhood, item_hop1, hop2):
    # Item 1's seeds weigh 1 and 2 as 3/4 to 1/2. Entity 9 is reached twice and 10 once.
    pairs = [(1, 1), (1, 2), (2, 1)]
    triples = [(1, 1, 9), (1, 2, 9), (2, 1, 10), (9, 1, 11), (10, 1, 12)]
    model = build(
        pairs, triples, n_layers=2, embedding_size=1, use_attention=False, item_hop0="own",
        neighbourhood=neighbourhood,
    )  # fmt: skip
    values = {1: 10, 2: 30, 9: 100, 10: 400, 11: 4000, 12: 1000}
    with torch.no_grad():
        for row, entity in enumerate(model.graph.entities):
            model.entity_embedding.weight[row] = values.get(entity, 0)
    users, items = model()
    assert (users[1] / 2).tolist() == pytest.approx([20, 200, hop2])
    assert (items[1] / 2).tolist()[:2] == pytest.approx([10, item_hop1])


@pytest.mark.parametrize("neighbourhood", ["walks", "sets"])
def test_a_graph_with_no_triple_in_reach_gives_empty_hops_and_finite_gradients(neighbourhood):
    model = build([(1, 1), (2, 2)], [(12, 1, 13)], n_layers=2, neighbourhood=neighbourhood)
    users, items = model()
    assert users[:, 6:].abs().sum() == items[:, 6:].abs().sum() == 0
    model.calculate_loss(as_interaction([(1, 1, 2)])).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def noise(vectors, length, view="noise"):
    return views.noise(vectors, views.draws(view, vectors, len(vectors), 0), length)


@pytest.mark.parametrize("view", ["noise", "gaussian"])
def test_noise_has_length_epsilon_and_leaves_an_empty_hop_empty(view):
    torch.manual_seed(0)
    vectors = torch.randn(5, 3, 7)
    vectors[0, 1] = 0
    expected = torch.full((5, 3), 0.1)
    expected[0, 1] = 0
    torch.testing.assert_close(noise(vectors, 0.1, view).norm(dim=2), expected)


def test_uniform_noise_is_uniform_fresh_and_keeps_each_sign():
    torch.manual_seed(0)
    vectors = torch.randn(1, 1, 100_001)
    first, second = (noise(vectors, 1.0) * vectors.sign() for _ in range(2))
    levels = torch.tensor([0, 0.1, 0.5, 0.9])
    torch.testing.assert_close((first / first.max()).quantile(levels), levels, atol=0.005, rtol=0)
    assert torch.corrcoef(torch.cat([first[0], second[0]]))[0, 1].abs() < 0.02


@pytest.mark.parametrize("training", [True, False])
def test_predict_and_full_sort_predict_agree(training):
    model = build(*random_case(np.random.default_rng(0)), n_layers=2).train(training)
    users, items = torch.cartesian_prod(torch.arange(N_USERS), torch.arange(N_ITEMS)).T
    one_by_one = model.predict(Interaction({"user_id": users, "item_id": items}))
    at_once = model.full_sort_predict(Interaction({"user_id": torch.arange(N_USERS)}))
    torch.testing.assert_close(one_by_one, at_once)


def test_there_is_no_noise_outside_training():
    case, batch = random_case(np.random.default_rng(0)), as_interaction([(1, 1, 2), (5, 7, 3)])
    noisy, quiet = build(*case).eval(), build(*case, noise_eps=0)
    quiet.load_state_dict(noisy.state_dict())
    assert noisy.calculate_loss(batch) == quiet.calculate_loss(batch)


def test_loading_weights_drops_the_cached_vectors():
    case = random_case(np.random.default_rng(0))
    first, second = build(*case).eval(), build(*case).eval()
    assert not torch.equal(first.tables()[1], second.tables()[1])
    first.load_state_dict(second.state_dict())
    assert torch.equal(first.tables()[1], second.tables()[1])


def test_sets_past_the_limit_are_refused_and_walks_are_not(monkeypatch):
    monkeypatch.setattr("recbole_rmcen.rmcen.neighbourhood.MAX_SET_ENTRIES", 10)
    case = random_case(np.random.default_rng(0))
    with pytest.raises(UserError, match=r"the limit is 10\. Use neighbourhood=walks"):
        build(*case, neighbourhood="sets")
    assert build(*case, neighbourhood="walks")()[1].isfinite().all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("neighbourhood", ["walks", "sets"])
def test_cuda_gives_the_loss_and_gradients_of_the_cpu(neighbourhood):
    pairs, triples = random_case(np.random.default_rng(0))
    model = build(pairs, triples, n_layers=2, neighbourhood=neighbourhood, noise_eps=0)
    found = []
    for device in ("cpu", "cuda"):
        batch = as_interaction([(*pair, 8) for pair in pairs]).to(device)
        loss = model.to(device).calculate_loss(batch)
        found.append([loss, *torch.autograd.grad(loss, list(model.parameters()))])
    torch.testing.assert_close(*found, check_device=False)
