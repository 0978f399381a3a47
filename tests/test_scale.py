"""What keeps large data affordable: bounded channels, shortlists, growing batches and refusals."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from helpers import OURS, QUICK, write_social_toy
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.quick_start import run_recbole
from recbole.trainer import Trainer
from tiny import N_ENTITIES, N_ITEMS, N_USERS, random_case

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.core.graph import distinct_rows
from recbole_rmcen.core.rows import pair_matrix
from recbole_rmcen.ops.top import top
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin import base, capacity
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.training.trainer import RMCENTrainer
from recbole_rmcen.plus import model, pruning
from recbole_rmcen.plus.bounded import BoundedChannels
from recbole_rmcen.plus.kg_paths import Kinship

GROUPS = ["cooccurrence", "neighbours", "knowledge", "spectrum", "taste", "traits"]
BOUNDED = {"model": "RMCENPlus", "exact_channels_up_to": 0}


def by_rows(table):
    return table / np.maximum(table.sum(1, keepdims=True), 1)


def random_matrix(seed, shape):
    return sp.random_array(shape, density=0.4, format="csr", dtype=np.float32, random_state=seed)


@pytest.mark.parametrize("seed", range(6))
def test_bounded_channels_equal_their_formulas_by_table_and_by_pair(seed):
    pairs, triples = random_case(np.random.default_rng(seed))
    history = pair_matrix(*np.transpose(pairs), (N_USERS, N_ITEMS)).astype(float)
    friends = pair_matrix([1, 2, 2, 3], [2, 1, 3, 2], (N_USERS, N_USERS)).astype(float)
    kinship = Kinship(np.array(triples), N_ITEMS, N_ENTITIES)
    channels = BoundedChannels(history, kinship, friends, GROUPS)
    channels.fit_basis(0)
    evidence = channels.of_users(np.arange(N_USERS))
    tables = torch.stack(evidence.channels).mT

    shares = by_rows(history.toarray())
    walk, near = by_rows(history.toarray().T) @ shares, by_rows(friends.toarray()) @ shares
    there, back = (end.toarray() for end in kinship.by_any.ends)
    kin, rare = there @ back.T, shares / (history.sum(0) + 1)
    expected = {0: shares @ walk, 1: shares @ walk, 2: shares @ walk @ walk}
    expected |= {-8: shares @ walk @ kin, -7: shares @ kin @ walk, -6: rare @ walk}
    expected |= {3: shares @ (kin - np.diag(kin.diagonal())), -5: near, -4: near @ walk}
    for place, table in expected.items():
        np.testing.assert_allclose(tables[place], table, atol=2e-5)

    users, items = np.divmod(np.arange(N_USERS * N_ITEMS), N_ITEMS)
    masses, tastes = channels.masses(np.arange(N_USERS), users, items)
    np.testing.assert_allclose(masses, tables.flatten(1), atol=1e-6)
    np.testing.assert_allclose(tastes, evidence.tastes[:, users], atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_a_pruned_product_keeps_each_rows_largest_entries(seed, monkeypatch):
    monkeypatch.setattr(pruning, "_ENTRIES_AT_ONCE", 40)
    left, right = random_matrix(seed, (12, 5)), random_matrix(seed + 9, (5, 11))
    whole, weights = (left @ right).toarray(), np.linspace(1, 3, 11)
    third = np.sort(whole * weights)[:, -3:-2]
    found = pruning.pruned_product(left, right, 3, weights)
    np.testing.assert_array_equal(found.toarray(), whole * (whole * weights >= third))


@pytest.mark.parametrize("seed", range(5))
def test_products_of_rows_do_not_depend_on_how_many_are_spread_out(seed, monkeypatch):
    monkeypatch.setattr(pruning, "_ENTRIES_AT_ONCE", 15)
    left, right = random_matrix(seed, (8, 7)), random_matrix(seed + 9, (7, 7))
    rows, others = np.divmod(np.sort(np.random.default_rng(seed).integers(56, size=30)), 7)
    for given, table in ((right, left @ right.T), (None, left)):
        found = pruning.row_products(left, rows, given, others)
        np.testing.assert_allclose(found, table.toarray()[rows, others], rtol=1e-6)


@pytest.mark.slow
def test_a_hub_user_and_a_hub_entity_add_entries_in_proportion_to_their_size():
    n_items, items = 20_001, np.arange(1, 20_001)
    history = pair_matrix(np.ones_like(items), items, (2, n_items)).astype(float)
    triples = np.c_[items, np.ones_like(items), np.full_like(items, n_items)]
    channels = BoundedChannels(history, Kinship(triples, n_items, n_items + 1), None, GROUPS)
    matrices = [m for each in channels._meetings for m in each[2:] if m is not None]
    assert max(matrix.nnz for matrix in matrices) == 20_000 * 253  # Each 79th item of the hub.
    assert channels.of_pairs(np.array([1, 0]), np.array([5, 6])).isfinite().all()


@pytest.mark.parametrize(("limit", "is_bounded"), [(None, False), (34_343, False), (34_342, True)])
def test_the_channels_are_bounded_past_the_limit_and_the_log_says_so(
    toy, caplog, limit, is_bounded
):
    caplog.set_level("INFO")
    model = set_up(resolve([], toy | BOUNDED | {"exact_channels_up_to": limit})).model
    assert (model.n_users, model.history.nnz, len(model.triples), model.n_items) == (
        61,
        322,
        192,
        49,
    )
    assert model.paths.is_bounded == ("channels are bounded" in caplog.text) == is_bounded


def test_a_run_with_bounded_channels_learns_and_is_served(trained):
    folder = trained("RMCENPlus", exact_channels_up_to=0, use_social=True)
    run = recbole_rmcen.load(folder)
    assert run.result["test"]["auc"] > 0.85
    assert recbole_rmcen.evaluate(folder)["test"] == pytest.approx(run.result["test"])
    best = run.recommend("u1", k=3, include_seen=True)
    assert run.predict(best)["score"].tolist() == pytest.approx(best["score"].tolist(), abs=1e-4)
    parts = run.explain("u1", best["item_id"][0])
    assert parts["contribution"].sum() == pytest.approx(best["score"][0], abs=1e-3)


@pytest.mark.parametrize("latent_weight", [0, 0.3])
def test_a_shortlist_has_the_true_scores_of_the_likely_items(toy, monkeypatch, latent_weight):
    trainer = set_up(resolve([], toy | BOUNDED | {"latent_weight": latent_weight}))
    trainer.run()
    scorer, users = trainer.scorer, np.arange(1, 61)
    whole = scorer.scores_to_rank(users, 8).cpu()
    trainer.model.settings.rank_all_items_up_to = 10
    monkeypatch.setattr(model, "SHORTLIST", 1)
    short = scorer.scores_to_rank(users, 8).cpu()
    listed = short.isfinite()
    assert 8 <= listed.sum(1).min() <= listed.sum(1).max() <= 32
    torch.testing.assert_close(short[listed], whole[listed], atol=1e-3, rtol=1e-3)
    whole[trainer.model.history[users].nonzero()] = -torch.inf
    assert listed.gather(1, whole.topk(3).indices).float().mean() > 0.85


@pytest.mark.parametrize("shape", [(3, 5), (4, 160), (2, 1003)])
def test_top_equals_topk(shape):
    scores = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    scores[0, -1] = 2
    torch.testing.assert_close(top(scores, 7), tuple(scores.topk(min(7, shape[1]))))


@pytest.mark.parametrize("n_rows", [0, 1, 50])
def test_distinct_rows_equals_unique(n_rows):
    table = np.random.default_rng(0).integers(0, [5, 2, 3], (n_rows, 3))
    np.testing.assert_array_equal(distinct_rows(table), np.unique(table, axis=0))


@pytest.mark.parametrize(
    ("size", "n_rows", "expected"),
    [("auto", 60_000, 2048), ("auto", 640_000, 20_000), (2048, 640_000, 2048)],
)
def test_only_an_automatic_batch_grows(toy, size, n_rows, expected):
    given = toy | {"train_batch_size": size}
    trainer = set_up(resolve([], given))
    for config in (trainer.config, Config("RMCEN", config_dict=given)):
        assert max(config["train_batch_size"], base.grown_batch(config, n_rows)) == expected
    trainer.loader.step = 1
    assert trainer._batches(trainer.loader).step == (11 if size == "auto" else 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train_batch_size": "big"}, "it should be auto, or a whole number"),
        ({"train_batch_size": "auto", "model": "BPR"}, "BPR needs a number"),
    ],
)
def test_a_bad_batch_size_is_named(settings, message):
    with pytest.raises(UserError, match=message):
        resolve([], settings)


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"embedding_size": 4096, "train_batch_size": 1}, "Lower embedding_size"),
        ({"attention_size": 4096}, "Lower attention_size"),
        ({"model": "RMCENPlus"}, "Lower head_examples"),
        ({"model": "BPR", "embedding_size": 4096}, "Lower embedding_size"),
    ],
)
def test_a_job_that_cannot_fit_is_refused_with_its_estimate(toy, monkeypatch, settings, remedy):
    monkeypatch.setattr(capacity, "_room", lambda device: 1e6)
    with pytest.raises(UserError, match=rf"would need about [\d.]+ GB more .*\. {remedy}"):
        recbole_rmcen.train("run", **toy | settings)
    assert not Path("run").exists()


def test_run_recbole_refuses_too_and_serving_does_not(toy, trained, monkeypatch):
    folder = trained("RMCEN")
    monkeypatch.setattr(capacity, "_room", lambda device: 0)
    with pytest.raises(UserError, match=re.escape("there is room for 0 GB")):
        run_recbole("RMCEN", config_dict=toy)
    assert len(recbole_rmcen.load(folder).explain("u1", "i5")) > 1


@pytest.mark.parametrize("model", OURS)
def test_under_run_recbole_our_ranking_gives_the_metrics_of_recboles(model, monkeypatch):
    metrics = ["Recall", "NDCG", "MRR", "Hit", "MAP", "Precision", "ItemCoverage", "GiniIndex"]
    given = write_social_toy(Path("data")) | QUICK | {"metrics": metrics, "topk": [1, 10]}
    config = Config(model, config_dict=given | {"metric_decimal_place": 12})
    train, valid, test = data_preparation(config, create_dataset(config))
    ours = RMCENTrainer(config, config.model_class(config, train._dataset).to(config["device"]))
    ours.fit(train, valid)
    expected = Trainer.evaluate(ours, test)
    monkeypatch.delattr(Trainer, "_full_sort_batch_eval")
    assert ours.evaluate(test) == pytest.approx(expected)
    assert len(expected) == 16
