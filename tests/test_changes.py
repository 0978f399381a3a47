"""The settings that damage the data on purpose."""

from collections import Counter

import numpy as np
import pytest
import torch
from helpers import load_dataset, load_splits

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.evaluation.changes import changed_triples
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.registry.catalogue import MODELS


def triples(toy, **settings):
    return [
        *map(tuple, load_dataset(**toy | {"kg_reverse_r": False} | settings).triples().tolist())
    ]


def test_dropping_removes_ever_more_of_the_same_training_rows_and_no_others(toy):
    whole, *rest = (load_splits(**toy, drop_interactions=share) for share in (0, 0.1, 0.5, 0.9999))
    assert [len(train) for train, *_ in (whole, *rest)] == [322, 290, 161, 1]
    assert set(whole[0]) > set(rest[0][0]) > set(rest[1][0])
    assert all(splits[1:] == whole[1:] for splits in rest)


def test_shuffling_keeps_each_relations_heads_and_tails(toy):
    before, after = triples(toy), triples(toy, kg="shuffled")
    for part in (slice(0, 2), slice(1, 3)):
        assert Counter(t[part] for t in before) == Counter(t[part] for t in after)
    assert len(set(before) & set(after)) < len(before) / 3
    assert after == triples(toy, kg="shuffled") != triples(toy, kg="shuffled", seed=1)


def test_without_a_kg_each_item_is_linked_to_itself_alone(toy):
    assert triples(toy, kg="none") == [(item, 1, item) for item in range(1, 49)]


@pytest.mark.parametrize(("share", "count"), [(0.25, 24), (1, 96)])
def test_false_triples_are_new_and_plausible_and_get_inverses(toy, share, count):
    true, dataset = triples(toy), load_dataset(**toy, false_triples=share)
    forward, inverse = np.split(dataset.triples()[dataset.is_false], 2)
    false = set(map(tuple, forward.tolist()))
    assert (len(false), false & set(true)) == (count, set())
    assert {t[1:] for t in false} <= {t[1:] for t in true}
    assert inverse[:, ::-1].tolist() == np.add(forward, [0, 2, 0]).tolist()
    assert [*map(tuple, dataset.triples()[~dataset.is_false][:96].tolist())] == true


def test_a_kg_with_no_room_for_false_triples_is_named():
    with pytest.raises(UserError, match="no room for 2 false triples"):
        changed_triples(np.array([[1, 1, 3], [2, 1, 3]]), 3, "original", 1, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [*sorted(MODELS.keys() - {"PER"}), "KGAT", "KGIN", "KGCN", "KGNNLS", "RippleNet", "CKE"],
)
def test_every_knowledge_model_runs_with_no_kg_and_users_with_no_rows(toy, model):
    given = toy | {"model": model, "epochs": 1, "kg": "none", "drop_interactions": 0.8}
    result = recbole_rmcen.train("run", **given)
    assert recbole_rmcen.evaluate("run")["test"] == pytest.approx(result["test"])


def test_suppression_compares_the_weights_of_false_and_true_triples(toy, monkeypatch):
    trainer = set_up(resolve([], toy | {"false_triples": 0.5, "n_layers": 2, "use_gpu": False}))
    model, dataset = trainer.model, trainer.scorer.dataset
    graph, true = model.graph, set(triples(toy, kg_reverse_r=True))
    reached = zip(
        graph.entities[graph.heads], graph.relations, graph.entities[graph.tails], strict=True
    )
    layers = model.attention(model.entity_embedding.weight)
    ideal = layers._replace(attention=torch.tensor([1.0 * (each in true) for each in reached]))
    monkeypatch.setattr(model.attention, "forward", lambda entities: ideal)
    assert model.attention_report(dataset.is_false) == pytest.approx(
        {"true": np.e, "false": 1, "auc": 1}
    )
