"""RecBole's sequential models, through the adapter."""

import re
import shutil

import numpy as np
import pytest
import torch
from helpers import INTER, write_toy
from recbole.model.sequential_recommender import GRU4Rec

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.core.events import Events
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin.baselines.parts.sequences import Sequences
from recbole_rmcen.plugin.baselines.sequential import NEEDS
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.registry.catalogue import is_sequential, named_models
from recbole_rmcen.plugin.scoring.histories import histories_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:recbole")

TIMED = INTER + "\ttimestamp:float"
NEXT_ITEM = {"split": {"LS": "valid_and_test"}, "order": "TO", "group_by": "user"}
QUICK = {"eval_args": NEXT_ITEM, "epochs": 1, "MAX_ITEM_LIST_LENGTH": 5, "show_progress": False}
COMMON = ["SASRec", "BERT4Rec", "SHAN"]
"""One for each kind of transform."""


class Mine(GRU4Rec):
    pass


@pytest.fixture
def chains(tmp_path):
    """Each user goes through 7 items in the order of their numbers."""
    rows = [(f"u{user}", f"i{(user + at) % 48}", at) for user in range(48) for at in range(7)]
    return write_toy(tmp_path / "data", rows, TIMED) | QUICK


def test_an_epoch_has_each_event_but_the_first_once_with_the_items_before_it(tmp_path):
    orders = {"a": [5, 3, 5, 9, 3, 20, 21], "b": [7, 22, 23], "c": [2, 1, 24, 25]}
    rows = [(user, f"i{item}", at) for user, own in orders.items() for at, item in enumerate(own)]
    settings = write_toy(tmp_path, rows[::-1], TIMED) | QUICK | {"MAX_ITEM_LIST_LENGTH": 3}
    settings |= {"model": "GRU4Rec", "train_batch_size": 1, "repeatable": True}
    trainer, seen = set_up(resolve([], settings)), []
    network, ids = trainer.model.network, trainer.scorer.dataset.ids()["items"]
    loss = network.calculate_loss

    def watched(batch):
        columns = (batch[key].tolist() for key in ("item_id_list", "item_length", "item_id"))
        for items, length, target in zip(*columns, strict=True):
            seen.append((" ".join(ids[item] for item in items), length, ids[target]))
        return loss(batch)

    network.calculate_loss = watched
    trainer.run()
    assert sorted(seen) == [
        ("i2 [PAD] [PAD]", 1, "i1"),
        ("i3 i5 i9", 3, "i3"),
        ("i5 [PAD] [PAD]", 1, "i3"),
        ("i5 i3 [PAD]", 2, "i5"),
        ("i5 i3 i5", 3, "i9"),
    ]


def test_a_history_is_scored_by_its_latest_positives_and_an_empty_one_by_popularity(chains):
    model = set_up(resolve([], chains | {"model": "SASRec"})).model.eval()
    items = [9, 8, 7, 6, 5, 4, 3, 2]
    events = Events.of([0] * 8, items, times=range(8), is_positive=np.array(items) != 4)
    found = model.history_scores(histories_of(events, 2))
    with torch.no_grad():
        latest = torch.tensor([[7, 6, 5, 3, 2]], device=model.device)
        vector = model.network(latest, torch.tensor([5], device=model.device))
        expected = (vector @ model.network.item_embedding.weight.T)[0]
    np.testing.assert_allclose(found[0], expected.cpu(), atol=1e-6)
    assert found[1].tolist() == [0] + [1] * 48


def test_the_events_of_a_moment_are_shuffled_by_the_seed_whoever_is_beside_them():
    users, items = np.indices((600, 4)).reshape(2, -1)
    people = histories_of(Events.of(users, items + 1, times=items > 0), 600)
    first, again, other = (Sequences.of(people, seed).items for seed in (1, 1, 2))
    orders, counts = np.unique(first.values.reshape(-1, 4), axis=0, return_counts=True)
    assert orders[:, 0].tolist() == [1] * 6
    assert 70 < counts.min() <= counts.max() < 130
    assert first.values.tolist() == again.values.tolist() != other.values.tolist()
    some = np.arange(599, 0, -7)
    assert Sequences.of(people.rows(some), 1).items.values.tolist() == [*first.rows(some).values]


def test_the_test_item_is_found_after_the_validation_item(chains):
    settings = {"epochs": 12, "learning_rate": 0.02, "topk": [1], "dropout_prob": 0}
    settings |= {"embedding_size": 32, "hidden_size": 32, "train_batch_size": 48}
    result = recbole_rmcen.train(
        "run", model=Mine, **chains | settings | {"MAX_ITEM_LIST_LENGTH": 1}
    )
    assert (result["valid"]["recall@1"], result["test"]["recall@1"]) == (1, 1)


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name not in COMMON))
        for name in filter(is_sequential, named_models())
        if name not in NEEDS
    ],
)
def test_every_sequential_model_trains_and_opens_again(chains, model):
    chains |= {"reranker_CAN_NUM": 10} if model.endswith("CPR") else {}  # There are 48 items.
    result = recbole_rmcen.train("run", model=model, **chains)
    shutil.rmtree(chains["data_path"])
    assert recbole_rmcen.evaluate("run") == {phase: result[phase] for phase in ("valid", "test")}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "SASRecF"}, "SASRecF needs the features of items"),
        ({"model": "KSR"}, "KSR needs pretrained vectors of entities"),
        (
            {"eval_args": {"split": {"RS": [6, 2, 2]}, "order": "RO"}},
            "SASRec learns from the order of events, so it needs times and a split by time",
        ),
        ({"eval_args": {"split": {"RS": [1, 4, 4]}, "order": "TO", "group_by": "user"}}, "two"),
        ({"n_heads": 5}, "RecBole's SASRec failed with these settings"),
        ({"MAX_ITEM_LIST_LENGTH": 0}, "The nearest allowed value is 1"),
        ({"loss_type": "ce"}, "Did you mean 'CE'?"),
    ],
)
def test_a_mistake_with_a_sequential_model_is_named(chains, settings, message):
    with pytest.raises(UserError, match=re.escape(message)):
        recbole_rmcen.train(**chains | {"model": "SASRec"} | settings)
