"""What a training run learns, and what it must not depend on."""

import copy

import numpy as np
import pytest
import torch
from helpers import INTER, LABELLED, QUICK, in_parts, labelled_rows, weights, write_toy
from recbole.data.dataloader import FullSortEvalDataLoader
from recbole.sampler import Sampler
from recbole.trainer import Trainer

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.data.sampling import PairSampler
from recbole_rmcen.plugin.training.batches import Batches
from recbole_rmcen.plugin.training.determinism import repeatable

SAMPLING = [
    {},
    {"sample_num": 3},
    {"distribution": "popularity"},
    {"dynamic": True, "candidate_num": 2},
]


@pytest.mark.slow
@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("distribution", ["uniform", "popularity"])
def test_the_test_rows_change_no_weight(tmp_path, labelled, distribution):
    train, valid, test = in_parts([row for row in labelled_rows() if labelled or row[2]])
    # Three items occur in the test file alone, so that their order there could matter.
    train, valid = ([r for r in p if r[1] not in ("i1", "i2", "i3")] for p in (train, valid))
    variants = [
        test,
        [(user, item, 1 - label) for user, item, label in reversed(test)],
        [("new", "i3", 1), *((u, f"i{(int(i[1:]) + 5) % 48}", y) for u, i, y in test[:40])],
    ]
    found = []
    for number, rows in enumerate(variants):
        parts = [[row[: 2 + labelled] for row in part] for part in (train, valid, rows)]
        data = write_toy(
            tmp_path / f"{number}", header=LABELLED if labelled else INTER, parts=parts
        )
        run, sampling = tmp_path / f"run{number}", {"distribution": distribution}
        result = recbole_rmcen.train(run, **data, **QUICK, train_neg_sample_args=sampling)
        found.append((weights(run), result["valid"], (run / "calibration.json").read_text()))
    assert found[0] == found[1] == found[2]


def test_label_0_training_rows_change_no_weight(tmp_path):
    train, valid, test = in_parts(labelled_rows())
    positives, negatives = ([row for row in train if row[2] == label] for label in (1, 0))
    for name, rows in {"with": positives + negatives, "without": positives}.items():
        data = write_toy(tmp_path / name, header=LABELLED, parts=[rows, valid, test])
        recbole_rmcen.train(tmp_path / name / "run", **data, **QUICK)
    assert weights(tmp_path / "with/run") == weights(tmp_path / "without/run")


@pytest.mark.parametrize("metric", ["AUC", "GAUC", "F1", "Recall@5"])
def test_the_best_epoch_is_the_one_kept(toy, metric):
    settings = toy | {"epochs": 40, "learning_rate": 0.2, "stopping_step": 2}
    result = recbole_rmcen.train(**settings, valid_metric=metric)
    history = [entry[f"valid_{metric.lower()}"] for entry in result["history"]]
    assert result["epochs"] == len(history) == result["best_epoch"] + 3
    assert result["valid"][metric.lower()] == history[result["best_epoch"] - 1] == max(history)


@pytest.mark.parametrize("phase", ["valid", "test"])
def test_ranking_metrics_equal_those_of_recboles_own_evaluation(toy, phase):
    metrics = ["Recall", "NDCG", "MRR", "MAP", "Hit", "Precision", "AveragePopularity"]
    ours = set_up(resolve([], toy | {"metrics": metrics, "topk": [1, 5, 20]}))
    ours.run()
    scorer, phases = ours.scorer, ["train", "valid", "test"]
    positives = [rows.positives() for rows in scorer.splits]
    parts = [scorer.dataset.with_pairs(rows.users, rows.items) for rows in positives]
    sampler = Sampler(phases, parts).set_phase(phase)
    loader = FullSortEvalDataLoader(ours.config, parts[phases.index(phase)], sampler)
    stock = Trainer(ours.config, ours.model)
    stock.eval_collector.data_collect(ours.loader)
    expected = dict(stock.evaluate(loader, load_best_model=False))

    found = scorer.all_metrics(scorer.all_scores(), 0.0)[phase]
    assert len(expected) == 21
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert found["popularity@20"] == pytest.approx(expected["averagepopularity@20"])


def test_sampled_ranking_is_easier_repeatable_and_leaves_training_alone(toy, tmp_path):
    full = recbole_rmcen.train(tmp_path / "full", **toy)
    sampled = recbole_rmcen.train(tmp_path / "sampled", **toy, eval_args={"mode": "uni2"})
    assert weights(tmp_path / "full") == weights(tmp_path / "sampled")
    assert sampled["test"]["ndcg@5"] > full["test"]["ndcg@5"]
    assert recbole_rmcen.evaluate(tmp_path / "sampled")["test"] == sampled["test"]


@pytest.mark.parametrize(
    "settings", [{}, {"learner": "sgd"}, {"learner": "adamw"}, {"clip_grad_norm": {"max_norm": 99}}]
)
def test_our_trainer_takes_the_steps_of_recboles_trainer_on_the_whole_loss(toy, settings):
    given = toy | settings | {"reg_weight": 0.1, "weight_decay": 0.01, "use_gpu": False}
    ours = set_up(resolve([], given))
    stock = Trainer(ours.config, copy.deepcopy(ours.model))
    order = ours.loader.generator.get_state()
    for trainer, batches in ((ours, ours.loader), (stock, Batches(ours.loader))):
        ours.loader.generator.set_state(order)
        torch.manual_seed(0)
        np.random.seed(0)
        trainer._train_epoch(batches, 0)
    torch.testing.assert_close(ours.model.state_dict(), stock.model.state_dict())


@pytest.mark.parametrize("sampling", SAMPLING)
def test_batches_have_the_rows_and_sizes_of_recboles_loader(toy, sampling):
    trainer = set_up(resolve([], toy | {"train_neg_sample_args": sampling, "use_gpu": False}))
    trainer.loader.get_model(trainer.model)
    ours, stock = list(Batches(trainer.loader)), list(trainer.loader)

    def pairs(batches, item):
        return sorted(
            p for b in batches for p in zip(b.user_id.tolist(), b[item].tolist(), strict=True)
        )

    assert list(map(len, ours)) == list(map(len, stock))
    assert pairs(ours, "item_id") == pairs(stock, "item_id")
    assert not set(pairs(ours, "neg_item_id")) & set(pairs(ours, "item_id"))


@pytest.mark.parametrize("distribution", ["uniform", "popularity"])
def test_our_sampler_draws_what_recboles_draws(toy, distribution):
    rows = set_up(resolve([], toy)).loader.dataset
    stock = Sampler("train", rows, distribution, 0.75).set_phase("train")
    drawn = []
    for sampler in (PairSampler(rows, distribution, 0.75), stock):
        np.random.seed(0)
        drawn.append(sampler.sample_by_user_ids(rows.inter_feat.user_id.numpy(), None, 3).tolist())
    assert drawn[0] == drawn[1]


def test_a_user_who_has_every_item_is_named(tmp_path):
    train, valid, test = in_parts(labelled_rows())
    train += [("glutton", f"i{item}", 1) for item in range(48)]
    with pytest.raises(UserError, match="User 'glutton' has every item"):
        recbole_rmcen.train(**write_toy(tmp_path, header=LABELLED, parts=[train, valid, test]))


def test_a_class_named_like_one_of_ours_is_made_repeatable_too(toy):
    own = type("CKAN", (recbole_rmcen.CKAN,), {"__module__": __name__})
    for model, expected in ((own, True), ("CKAN", False)):
        with repeatable(RunConfig(resolve([], toy | {"model": model, "use_gpu": False}))):
            assert torch.are_deterministic_algorithms_enabled() == expected
