"""What keeps large data affordable: pruned tables, candidates, growing batches and refusals."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import OURS, QUICK, write_social_toy
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.quick_start import run_recbole
from recbole.trainer import Trainer
from tiny import FRIENDS, N_USERS, all_masses, path_model, random_case, training_data

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.core.graph import distinct_rows
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.rows import pair_matrix
from recbole_rmcen.core.top import Scored
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin import base, capacity
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.training.trainer import RMCENTrainer
from recbole_rmcen.plus import pruning
from recbole_rmcen.recommender.scorer import TrainingData


def by_rows(table):
    return table / np.maximum(table.sum(1, keepdims=True), 1)


def random_matrix(seed, shape):
    return sp.random_array(shape, density=0.4, format="csr", dtype=np.float32, random_state=seed)


@pytest.mark.parametrize("seed", range(6))
def test_the_channels_equal_their_dense_formulas(seed):
    paths = path_model(training_data(*random_case(np.random.default_rng(seed)), FRIENDS))
    found = dict(zip((c.name for c in paths.features.listed), all_masses(paths), strict=True))

    history = paths.data.history.toarray()
    friends = pair_matrix(*np.transpose(FRIENDS), (N_USERS, N_USERS)).toarray()
    shares, step = by_rows(history), paths.kg.steps["K"]
    walk, near = by_rows(history.T) @ shares, by_rows(friends) @ shares
    kin, rare = (step.there @ step.back.T).toarray(), shares / (history.sum(0) + 1)
    others = kin - np.diag(kin.diagonal())
    expected = {"C": shares @ walk, "C from the item": shares @ walk, "CC": shares @ walk @ walk}
    expected |= {"CK": shares @ walk @ kin, "KC": shares @ kin @ walk, "C rare": rare @ walk}
    expected |= {"K shares": shares @ others, "K rare": rare @ others}
    expected |= {"friends": near, "friends C": near @ walk}
    popularity = history.sum(0)
    lifts = np.log(np.maximum(walk * popularity.sum() / np.maximum(popularity, 1), 1))
    np.testing.assert_allclose(found["lift"] * 9 / 1e-3, shares @ lifts, atol=1e-5)
    heads = np.argsort(-popularity, kind="stable")
    reached = (walk @ walk)[:, heads] / np.maximum(popularity[heads], 1)
    once = paths.usage.communities[:, 0]
    best = reached > reached.max(1, keepdims=True) - 1e-6  # Of equal ones, rounding picks one.
    assert (once <= walk @ best + 1e-6).all()
    np.testing.assert_allclose(once.sum(1), popularity > 0, atol=1e-6)
    back = (once / np.maximum(popularity @ once, 1)).T * popularity
    expected["communities C"] = shares @ walk @ once @ back @ walk
    expected["communities K"] = shares @ (once + kin @ once) @ back @ others
    for name, table in expected.items():
        np.testing.assert_allclose(found[name], table, atol=2e-5, err_msg=name)


@pytest.mark.parametrize("seed", range(5))
def test_a_pruned_product_keeps_each_rows_largest_entries(seed, monkeypatch):
    monkeypatch.setattr(pruning, "_ENTRIES_AT_ONCE", 40)
    left, right = random_matrix(seed, (12, 5)), random_matrix(seed + 9, (5, 11))
    whole, weights = (left @ right).toarray(), np.linspace(1, 3, 11)
    third = np.sort(whole * weights)[:, -3:-2]
    found = pruning.pruned_product(left, right, 3, weights)
    np.testing.assert_array_equal(found.toarray(), whole * (whole * weights >= third))


@pytest.mark.slow
def test_a_hub_user_and_a_hub_entity_add_entries_in_proportion_to_their_size():
    n_items, items = 20_001, np.arange(1, 20_001)
    triples = np.c_[items, np.ones_like(items), np.full_like(items, n_items)]
    data = TrainingData(n_items, n_items + 1, triples, Ragged.of([[], items]))
    features = path_model(data).current_features()
    sizes = [len(table.values) for table in features.channels[0].tables.values()]
    assert max(sizes) == 20_000 * 253  # Each 79th item of the hub.
    assert np.isfinite(features.of(data.histories(np.array([1, 0])), Ragged.of([[5], [6]]))).all()


@pytest.mark.parametrize(("limit", "is_exact"), [(None, True), (34_343, True), (34_342, False)])
def test_the_channels_are_exact_up_to_the_limit(toy, limit, is_exact):
    model = set_up(resolve([], toy | {"model": "RMCENPlus", "exact_channels_up_to": limit})).model
    sizes = model.n_users, model.history.nnz, len(model.triples), model.n_items
    assert (sizes, model.paths.is_exact) == ((61, 322, 192, 49), is_exact)


def test_a_run_with_exact_channels_learns_and_is_served(trained):
    folder = trained("RMCENPlus", use_social=True, exact_channels_up_to=None)
    run = recbole_rmcen.load(folder)
    assert run.result["test"]["auc"] > 0.85
    assert recbole_rmcen.evaluate(folder)["test"] == pytest.approx(run.result["test"])
    best = run.recommend("u1", k=3, include_seen=True)
    assert run.predict(best)["score"].tolist() == pytest.approx(best["score"].tolist(), abs=1e-4)


@pytest.mark.parametrize("latent_weight", [0, 0.3])
def test_the_candidates_have_the_true_scores_of_the_likely_items(toy, latent_weight):
    given = {"model": "RMCENPlus", "latent_weight": latent_weight, "candidates": 9}
    trainer = set_up(resolve([], toy | given))
    trainer.run()
    scorer = trainer.model.scorer()
    people = scorer.data.histories(np.arange(1, 61))
    whole, short = scorer.all_scores(people), scorer.shortlist(people, people.items, 3)
    assert short.lists.sizes.tolist() == [9] * 60
    np.testing.assert_allclose(short.scores, whole[short.lists.owners, short.items], atol=1e-4)
    assert Scored.of_table(whole, people.items).top(3).lists.is_in(short.lists).mean() > 0.85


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
