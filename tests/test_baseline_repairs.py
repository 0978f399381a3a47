"""Each repair to one of RecBole's models, beside the fault in an untouched copy of it."""

import importlib.util
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from recbole.data.interaction import Interaction
from tiny import N_ENTITIES, N_ITEMS, N_USERS, tiny_data, tiny_model

from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.registry.catalogue import model_class
from recbole_rmcen.plugin.repairs import baselines
from recbole_rmcen.plugin.training.state import load_state, state_of

pytestmark = pytest.mark.filterwarnings("ignore:::stock")

PAIRS = [(1, 1), (1, 2), (2, 1), (3, 1), (3, 4)]
TRIPLES = [(1, 1, 9), (1, 1, 10), (1, 2, 9), (2, 1, 10), (9, 2, 11), (10, 2, 11), (4, 1, 12)]
USERS = Interaction({"user_id": torch.arange(N_USERS)})


def stock_model(name, pairs=PAIRS, **settings):
    """Its file is run again under another name, which no repair is waiting for."""
    source = sys.modules[model_class(name).__module__].__file__
    spec = importlib.util.spec_from_file_location("stock", source)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, name)(*tiny_data(pairs, TRIPLES, model=name, **settings))


def repaired_model(name, pairs=PAIRS, **settings):
    return tiny_model(pairs, TRIPLES, model=name, **settings)


@pytest.fixture
def torch_scatter(monkeypatch):
    """So that the untouched KGIN and MCCLK get as far as their other faults."""
    functions = {
        name: getattr(baselines, f"_{name}") for name in ("scatter_mean", "scatter_softmax")
    }
    monkeypatch.setitem(sys.modules, "torch_scatter", SimpleNamespace(**functions))


@pytest.mark.parametrize(
    "name", ["KGAT", "KGIN", "KGCN", "RippleNet", "CKE", "KGNNLS", "BPR", "LightGCN", "Pop"]
)
def test_the_class_is_recboles_own_and_gets_inverse_edges(name):
    assert type(repaired_model(name)).__module__.startswith("recbole.model.")
    assert resolve([], {"model": name})["kg_reverse_r"] is True


def test_kgat_needs_no_dgl_for_its_sum_of_row_normalised_matrices(monkeypatch):
    monkeypatch.setitem(sys.modules, "dgl", None)
    with pytest.raises(ModuleNotFoundError, match="dgl"):
        stock_model("KGAT")

    by_relation = np.zeros((4, N_USERS + N_ENTITIES, N_USERS + N_ENTITIES))
    for head, relation, tail in TRIPLES:
        by_relation[relation, N_USERS + head, N_USERS + tail] = 1
    for user, item in PAIRS:
        by_relation[3, user, N_USERS + item] = by_relation[3, N_USERS + item, user] = 1
    expected = (by_relation / np.maximum(by_relation.sum(2, keepdims=True), 1)).sum(0)
    assert expected[N_USERS + 1, N_USERS + 9] == 1.5
    np.testing.assert_allclose(repaired_model("KGAT").A_in.to_dense(), expected, rtol=1e-6)


@pytest.mark.parametrize("repaired", [False, True])
@torch.no_grad()
def test_kgats_attention_is_in_its_checkpoint(repaired):
    trained, loaded = (repaired_model("KGAT").eval() for _ in range(2))
    if not repaired:  # The untouched class cannot be built, so this takes the repair back.
        trained.other_parameter_name.remove("A_in")
    trained.update_attentive_A()
    load_state(loaded, state_of(trained))
    assert torch.equal(loaded()[0], trained()[0]) == repaired


@pytest.mark.parametrize("name", ["KGIN", "MCCLK"])
@pytest.mark.usefixtures("torch_scatter")
@torch.no_grad()
def test_kgin_and_mcclk_drop_edges_in_training_alone(name):
    def distinct_outputs(model):
        np.random.seed(0)
        return len({torch.cat(model()[:2]).numpy().tobytes() for _ in range(4)})

    settings = {"mess_dropout_rate": 0} | ({"k": 2} if name == "MCCLK" else {})
    assert distinct_outputs(stock_model(name, **settings).eval()) > 1
    assert distinct_outputs(repaired_model(name, **settings).eval()) == 1
    assert distinct_outputs(repaired_model(name, **settings).train()) > 1


@pytest.mark.parametrize("name", ["KGIN", "MCCLK"])
@pytest.mark.parametrize(("build", "forgets"), [(stock_model, False), (repaired_model, True)])
@pytest.mark.usefixtures("torch_scatter")
@torch.no_grad()
def test_kgin_and_mcclk_rank_with_the_checkpoint_that_was_loaded(name, build, forgets):
    settings = {"node_dropout_rate": 0} | ({"k": 2} if name == "MCCLK" else {})
    best, last = (build(name, **settings).eval() for _ in range(2))
    stale = last.full_sort_predict(USERS)
    load_state(last, state_of(best))
    assert torch.equal(last.full_sort_predict(USERS), stale) != forgets


def test_scatter_softmax_normalises_within_each_index():
    logits = torch.tensor([[1.0], [3.0], [7.0], [0.0]]).log() + 100
    found = baselines._scatter_softmax(logits, torch.tensor([2, 2, 0, 2]), dim=0)
    assert found.ravel().tolist() == pytest.approx([0.25, 0.75, 1, 0], abs=1e-5)


def test_ripplenets_second_hop_starts_at_the_tails_of_its_first():
    def hops(model):
        return [[set(part.tolist()) for part in hop] for hop in model.ripple_set[2]]

    first = [{1}, {1, 2}, {9, 10}]
    np.random.seed(0)
    assert hops(stock_model("RippleNet")) == [first, first]
    assert hops(repaired_model("RippleNet")) == [first, [{9, 10}, {2}, {11}]]


def test_ripplenet_scores_a_user_with_no_training_row():
    with pytest.raises(IndexError):
        stock_model("RippleNet").full_sort_predict(USERS)
    scores = repaired_model("RippleNet").full_sort_predict(USERS)
    assert int(scores.isfinite().sum()) == N_USERS * N_ITEMS


@pytest.mark.parametrize(("build", "label"), [(stock_model, 0.5), (repaired_model, 1.0)])
def test_kgnnls_finds_the_labels_of_users_whose_keys_pass_32_bits(build, label):
    model = build("KGNNLS", neighbor_sample_size=1)
    model.n_entities, model.batch_size = 99_999, 3
    users, liked = torch.tensor([21_474, 21_475, 10**9]), torch.tensor([2, 2, 2])
    model.interaction_table, model.offset = model.get_interaction_table(users, liked, torch.ones(3))
    # The liked item is the one neighbour of item 1, which so gets its label, or 0.5 for none.
    ones = torch.ones(3, 1, dtype=torch.long)
    found = model.label_smoothness_predict(torch.ones(3, 64), users, [ones, 2 * ones], [ones])
    assert found.tolist() == [1.0, label, label]


@pytest.mark.parametrize(
    ("build", "counts"), [(stock_model, [2, 2, 0, 2, 2]), (repaired_model, [3, 1, 0, 1, 0])]
)
def test_pop_counts_each_training_positive_once(build, counts):
    items, labels = [item for _, item in PAIRS] + [5] * 5, [1] * 5 + [0] * 5
    model = build("Pop")
    for _ in range(2):
        model.calculate_loss(Interaction({"item_id": items, "label": labels})).backward()
    assert model.item_cnt[1:6, 0].tolist() == counts
    assert model.max_cnt.tolist() == [max(counts)]


def test_pop_does_not_count_the_label_0_rows_that_recboles_data_sets_keep():
    config, dataset = tiny_data(PAIRS, TRIPLES, model="Pop")
    dataset.inter_feat["label"] = torch.tensor([1.0, 0.0, 0.0, 1.0, 1.0])
    assert config.model_class(config, dataset).item_cnt[1:5, 0].tolist() == [2, 0, 0, 1]


@pytest.mark.parametrize("name", ["DiffRec", "LDiffRec"])
@torch.no_grad()
def test_the_diffusion_models_give_one_score_per_row(name):
    model, rows = repaired_model(name).eval(), Interaction({"user_id": [1, 3], "item_id": [4, 2]})
    table = model.full_sort_predict(rows).view(2, N_ITEMS)
    assert model.predict(rows).tolist() == [table[0, 4], table[1, 2]]
