"""RMCENPlus against dense formulas, and what may not reach its features."""

from dataclasses import replace
from itertools import islice
from typing import get_args

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from helpers import LABELLED, QUICK, in_parts, labelled_rows, weights, write_toy
from recbole.data.interaction import Interaction
from recbole.trainer import Trainer
from sklearn.metrics import roc_auc_score
from tiny import (
    FRIENDS,
    N_ENTITIES,
    N_ITEMS,
    N_USERS,
    all_masses,
    path_model,
    random_case,
    tiny_model,
    training_data,
)

import recbole_rmcen
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plus import cache, features, ranker, walks
from recbole_rmcen.plus.head import Head
from recbole_rmcen.plus.holdout import folds
from recbole_rmcen.plus.model import Group
from recbole_rmcen.plus.scorer import RMCENPlusScorer
from recbole_rmcen.plus.training import PathModel
from recbole_rmcen.recommender.scorer import Histories, TrainingData

GROUPS = get_args(Group)


def dense(pairs, shape):
    table = np.zeros(shape)
    table[tuple(np.transpose(pairs))] = 1
    return table


def by_rows(table):
    return table / np.maximum(table.sum(1, keepdims=True), 1)


def kin_step(around):
    shared = around[:, around.sum(0) > 1]
    return by_rows(shared) @ by_rows(shared.T) * (1 - np.eye(N_ITEMS))


def plus(toy, **settings):
    return set_up(resolve([], toy | {"model": "RMCENPlus"} | settings))


def toy_paths(toy):
    model = plus(toy, use_gpu=False).model
    return model.history, model.paths


def pair_features(paths, users, items):
    order, people, own = paths.data.by_user(users, items)
    return paths.current_features().of(people, own)[np.argsort(order)]


@pytest.mark.parametrize("seed", range(10))
def test_the_exact_channels_equal_their_dense_formulas(seed):
    generator = np.random.default_rng(seed)
    pairs, triples = random_case(generator)
    liked = dense(pairs, (N_USERS, N_ITEMS))
    friends = dense(FRIENDS, (N_USERS, N_USERS))
    paths = path_model(training_data(pairs, triples, FRIENDS), is_exact=True)
    is_walk = [not each.name.startswith("communities") for each in paths.features.listed]
    users, found = np.arange(N_USERS), all_masses(paths)[is_walk]

    edges = dense([(h, t) for h, _, t in triples], (N_ENTITIES, N_ENTITIES))
    around = np.sign(edges + edges.T + np.eye(N_ENTITIES))[:N_ITEMS]
    kin, by_relation = kin_step(around), []
    for relation in sorted({relation for _, relation, _ in triples}):
        own = dense([(h, t) for h, r, t in triples if r == relation], edges.shape)[:N_ITEMS]
        by_relation += [kin_step(own)] * bool(kin_step(own).any())
    by_relation.sort(key=lambda step: -step.any(1).sum())
    root = np.sqrt(liked.sum(0) + 1)
    cosines = liked / np.sqrt(np.maximum(liked.sum(1, keepdims=True), 1))
    values, basis = np.linalg.svd(cosines / root)[1:]
    rank = paths.usage.basis.shape[1]
    assert rank == 5 * liked.sum() // (N_USERS + N_ITEMS)
    for user in users:
        start, others = by_rows(liked)[user], users != user
        walk = by_rows(liked.T) * others @ by_rows(liked)
        near = by_rows(friends)[user]
        expected = [start @ walk, start @ walk @ walk, start @ walk @ walk @ walk]
        expected += [start @ kin, start / root**2 @ kin, *(start @ step for step in by_relation)]
        expected += [start @ walk @ kin, start @ kin @ walk, start @ kin @ walk @ kin]
        for masses, power in [(start, 4), (start / root, 2), (start @ (walk + kin), 3)]:
            votes = (cosines @ masses * others) ** power @ cosines
            expected += [votes / (votes.sum() or 1)]
        for kept in (rank // 8, 3 * rank // 8, rank):
            tied = kept and np.isclose(values[kept - 1], values[kept])  # Then any basis is right.
            projected = start / root @ basis[:kept].T @ basis[:kept] * root / 1000
            expected += [found[len(expected), user] if tied else projected]
        expected += [near @ by_rows(liked), near @ by_rows(friends) * others @ by_rows(liked)]
        expected += [near @ by_rows(liked) @ walk]
        np.testing.assert_allclose(found[:, user], expected, atol=5e-5)


@pytest.mark.parametrize("is_exact", [False, True])
def test_a_hidden_positive_leaves_no_trace_in_its_own_features(toy, is_exact):
    """Its features are those of data in which nobody had the hidden positives."""
    history, paths = toy_paths(toy)
    data = replace(paths.data, friendships=np.array([(u, u % 60 + 1) for u in range(1, 61)]))
    paths = path_model(data, is_exact)
    for fold in islice(folds(history, data.friendships, 10**6, np.random.default_rng(0)), 4):
        without = history.toarray()
        without[fold.users[fold.is_positive], fold.items[fold.is_positive]] = 0
        positives = Ragged.of_matrix(sp.csr_array(without))
        never_liked = path_model(
            replace(data, positives=positives, friendships=fold.friendships), is_exact, 3
        )
        found = paths.fold_features(fold, 3)
        np.testing.assert_array_equal(found, pair_features(never_liked, fold.users, fold.items))
        assert (found != pair_features(paths, fold.users, fold.items)).any(1).all()


@pytest.mark.slow
def test_the_head_finds_nothing_in_noise():
    """Any trace of a hidden positive would tell it from a negative, even in random data."""
    generator = np.random.default_rng(0)
    history = sp.csr_array(1.0 * (generator.random((400, 300)) < 0.03) * (np.arange(300) > 0))
    triples = np.c_[np.arange(1, 300), np.ones(299, int), generator.integers(300, 330, 299)]
    paths = path_model(TrainingData(300, 330, triples, Ragged.of_matrix(history)))
    hidden = list(islice(folds(history, None, 10**6, generator), 10))
    labels = np.concatenate([fold.is_positive for fold in hidden])

    def separation(features_of):
        found = np.concatenate([features_of(fold) for fold in hidden])
        return max(abs(roc_auc_score(labels, feature) - 0.5) for feature in found.T)

    assert separation(lambda fold: paths.fold_features(fold, 0)) < 0.025
    assert separation(lambda fold: pair_features(paths, fold.users, fold.items)) > 0.08


@pytest.mark.parametrize(("most", "times"), [(10**6, 2), (322, 1)])
def test_the_folds_hide_each_positive_in_turn_and_draw_no_positive(toy, most, times):
    history, hidden = toy_paths(toy)[0], np.zeros((61, 49))
    for fold in folds(history, None, most, np.random.default_rng(1)):
        users, items = fold.users, fold.items
        assert not fold.history[users, items].any()
        assert history[users, items].tolist() == fold.is_positive.tolist()
        assert items.min() >= 1
        hidden[users[fold.is_positive], items[fold.is_positive]] += 1
    assert history.nnz == 322
    assert (hidden == times * history.toarray()).all()


def test_the_folds_end_when_they_have_had_enough_users(toy):
    found = folds(toy_paths(toy)[0], None, 10**6, np.random.default_rng(1), most_users=100)
    assert sum(len(set(fold.users)) for fold in found) == pytest.approx(100, abs=12)


def test_the_head_learns_nothing_from_validation_rows(tmp_path):
    train, valid, test = in_parts(labelled_rows())
    flipped = [(user, item, 1 - label) for user, item, label in valid]
    for name, rows in {"a": valid, "b": flipped}.items():
        data = write_toy(tmp_path / name, header=LABELLED, parts=[train, rows, test])
        recbole_rmcen.train(name, **data, **QUICK | {"epochs": 1}, model="RMCENPlus")
    assert weights(tmp_path.cwd() / "a") == weights(tmp_path.cwd() / "b")


@pytest.mark.usefixtures("double_precision")
@pytest.mark.parametrize("seed", range(5))
def test_the_vectors_and_the_loss_leave_the_target_out_of_its_history(seed):
    pairs, triples = random_case(np.random.default_rng(seed))
    settings = {"latent_weight": 1, "n_layers": 2, "embedding_size": 5, "reg_weight": 0.7}
    model = tiny_model(pairs, triples, model="RMCENPlus", **settings)
    embedded = torch.nn.init.normal_(model.entity_embedding.weight).detach().numpy()
    entities = np.zeros((N_ENTITIES, 5))
    entities[model.graph.entities] = embedded
    steps = sum(dense([(h, t)], (N_ENTITIES,) * 2) for h, _, t in set(triples))
    items = (entities + by_rows(steps) @ entities + by_rows(steps @ steps) @ entities)[:N_ITEMS]

    def user(who, without=None):
        own = sorted({item for other, item in pairs if other == who} - {without})
        return items[own].sum(0) / max(len(own), 1) ** 0.75

    with torch.no_grad():
        scores = model.eval().full_sort_predict(Interaction({"user_id": torch.arange(N_USERS)}))
    expected, tables = np.ravel([items @ user(who) for who in range(N_USERS)]), model.tables()
    np.testing.assert_allclose((tables[0] @ tables[1].T).ravel(), expected)
    np.testing.assert_allclose(scores, expected, atol=1e-5)  # They are served in float32.

    batch = dict(zip(["user_id", "item_id"], torch.tensor(pairs).T, strict=True))
    loss = model.train().calculate_loss(Interaction(batch | {"neg_item_id": torch.full((14,), 8)}))
    margins = [user(who, item) @ (items[item] - items[8]) for who, item in pairs]
    penalty = 0.7 / len(set(pairs)) * (embedded**2).sum()
    assert loss.item() == pytest.approx(np.logaddexp(0, np.negative(margins)).mean() + penalty)


def test_a_score_is_the_weighted_mean_of_the_two_parts(toy):
    trainer = plus(toy, latent_weight=0.2)
    trainer.run()
    model, rows = trainer.model, trainer.scorer.splits.test
    users, items = model.tables()
    found = pair_features(model.paths, rows.users, rows.items)
    of_head = users.new_tensor(model.scorer().ranker(found))
    torch.testing.assert_close(
        of_head, model.paths.head(users.new_tensor(found).T), atol=1e-4, rtol=0
    )
    parts = of_head, (users[rows.users] * items[rows.items])
    expected = (0.8 * parts[0] + 0.2 * parts[1].sum(1)).tolist()
    assert trainer.scorer.scores("test").tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("limit", [0, None])
def test_scores_do_not_depend_on_the_size_of_a_block(toy, monkeypatch, limit):
    model = plus(toy, use_gpu=False, exact_channels_up_to=limit).model.eval()
    model.paths.fit(100)
    scorer, users = model.scorer(), np.array([9, 3, 60, 3, 0, 17, 41])
    whole = scorer.all_scores(scorer.data.histories(users))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(features, "_PAIRS_AT_ONCE", 120)
    monkeypatch.setattr(ranker, "_PAIRS_AT_ONCE", 9)
    monkeypatch.setattr(walks, "_FLOATS_IN_A_TABLE", 61)
    np.testing.assert_allclose(scorer.all_scores(scorer.data.histories(users)), whole, atol=1e-4)
    items = np.array([5, 48, 1, 2, 7, 7, 30])
    np.testing.assert_allclose(scorer.of_pairs(users, items), whole[range(7), items], atol=1e-4)


def test_the_channels_serve_a_history_that_was_never_in_training(toy):
    trainer = plus(toy, use_gpu=False)
    trainer.run()
    names = trainer.scorer.dataset.ids()["items"]
    history = Ragged.of([np.flatnonzero(np.isin(names, ["i2", "i6", "i10"]))])
    best = trainer.model.scorer().shortlist(Histories(np.array([0]), history), history, 6).top(6)
    assert [int(names[item][1:]) % 4 for item in best.items] == [2] * 6


@pytest.mark.slow
@pytest.mark.parametrize("channels", [[], *([group] for group in GROUPS)])
def test_any_group_of_channels_works_alone(toy, channels):
    result = recbole_rmcen.train(**toy, model="RMCENPlus", channels=channels, latent_weight=0)
    assert result["epochs"] == 1
    finds_genres = channels not in ([], ["taste"], ["length"], ["traits"])
    assert (result["test"]["auc"] > 0.8) == finds_genres


@pytest.mark.slow
@pytest.mark.parametrize("negatives", ["hops", "batch"])
def test_attention_and_the_contrastive_term_can_be_switched_on(toy, negatives):
    def gradients(**settings):
        trainer = plus(toy, use_attention=True, contrast_negatives=negatives, **settings)
        trainer.model.batch_loss(next(iter(trainer.loader)).to(trainer.device)).backward()
        named = trainer.model.named_parameters()
        return {name: each.grad for name, each in named if each.requires_grad}

    weak, strong = (gradients(contrast="both", cl_weight=weight) for weight in (0, 1))
    assert {name.partition(".")[0] for name in weak} == {"entity_embedding", "attention"}
    assert all(weak[name].any() and not torch.equal(weak[name], strong[name]) for name in weak)


def test_recboles_plain_trainer_fits_the_head_too(toy):
    ours = plus(toy)
    Trainer(ours.config, ours.model)._train_epoch(ours.loader, 0)
    ours.model.eval()
    assert ours.scorer.stopping_metrics("auc")["auc"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("room", "passes"), [(1 << 28, 2), (10, 4)])
def test_validation_takes_each_heads_scores_once_if_they_fit(toy, monkeypatch, room, passes):
    monkeypatch.setattr(cache, "_MOST_NUMBERS", room)
    trainer, calls = plus(toy, epochs=4), []
    of_head = RMCENPlusScorer.head_scores
    monkeypatch.setattr(
        RMCENPlusScorer, "head_scores", lambda *given: calls.append(1) or of_head(*given)
    )
    trainer.run()
    assert len(calls) == passes
    assert trainer.model._cache is None


@pytest.mark.parametrize(
    ("settings", "examples"),
    [({"epochs": 3}, [1000, 5000]), ({"epochs": 1}, [5000]), ({"latent_weight": 0}, [5000])],
)
def test_the_head_is_rough_only_in_a_first_epoch_of_several(toy, monkeypatch, settings, examples):
    fitted = []
    monkeypatch.setattr(PathModel, "fit", lambda paths, most: fitted.append(most))
    plus(toy, head_examples=5000, **settings).run()
    assert fitted == examples


def test_an_epoch_on_small_data_has_twenty_steps_or_more(toy):
    trainer = plus(toy, train_batch_size=2048)
    batches = trainer._batches(trainer.loader)
    assert [len(batch) for batch in batches] == [16] * 20 + [2]
    assert len(batches) == 21


@pytest.mark.parametrize(
    ("pairs", "triples"),
    [
        ([(1, 1)], [(1, 1, 9)]),
        ([(1, 1), (2, 2), (3, 3)], [(1, 1, 9), (2, 1, 10)]),
        ([(user, 1) for user in range(1, N_USERS)], [(9, 1, 10)]),
        ([(1, item) for item in range(1, N_ITEMS - 1)], [(1, 1, 2), (1, 1, 1)]),
    ],
    ids=["one row", "nothing shared", "one item", "one user"],
)
def test_degenerate_data_gives_finite_scores(pairs, triples):
    torch.manual_seed(0)
    model = tiny_model(pairs, triples, model="RMCENPlus")
    model.paths.fit(100)
    assert (
        model.eval()
        .full_sort_predict(Interaction({"user_id": torch.arange(N_USERS)}))
        .isfinite()
        .all()
    )


def test_the_head_ignores_a_feature_that_never_varied():
    torch.manual_seed(0)
    network, ones = Head(2, 8, 8), torch.ones(50, 2)
    network.fit(ones * torch.tensor([1, 7]), ones * torch.tensor([-1, 7]), 100, 5)
    scores = network(torch.tensor([[1.0, 1.0, -1.0], [7.0, -500.0, 7.0]]))
    assert scores[0] == scores[1] > 3
    assert scores[2] < -3


def test_the_head_gives_log_odds_however_its_negatives_are_drawn():
    torch.manual_seed(0)
    network, counts = Head(1, 16, 16), torch.tensor([[100, 300, 600], [8900, 1000, 100]])
    kinds = torch.arange(3.0)
    network.fit(*(kinds.repeat_interleave(row)[:, None] for row in counts), 400, 50)
    expected = [np.log(0.1 / 0.89), np.log(0.3 / 0.1), np.log(0.6 / 0.01)]
    assert network(kinds[None]).tolist() == pytest.approx(expected, abs=0.15)
