"""A relation that repeats the interactions reaches no model, and no other is taken for one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import KG, LINK, QUICK, SHARED, load_dataset, needs_shared, write_table, write_toy
from recbole.config import Config
from recbole.data import create_dataset

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.files.rules.leaks import repeated_interactions

GENERATOR = np.random.default_rng(0)
ROWS = pd.DataFrame(
    [(str(user), f"i{item}") for user in range(100) for item in GENERATOR.choice(80, 8, False)],
    columns=["user", "item"],
)
ITEMS = [f"i{item}" for item in range(80)]
GENRES = pd.DataFrame(
    {"head": ITEMS, "relation": "genre", "tail": [f"g{n % 5}" for n in range(80)]}
)


def triples(heads, tails, relation="booked"):
    return pd.DataFrame({"head": list(heads), "relation": relation, "tail": list(tails)})


def leaking(more, rows=ROWS):
    kg = pd.concat([GENRES, more], ignore_index=True)
    return kg[repeated_interactions(rows, kg, pd.Series(ITEMS, ITEMS))]


NAMED = ROWS.assign(user="guest" + ROWS["user"])
LEAKS = {
    "user to item": (triples(ROWS["user"], ROWS["item"]), ROWS),
    "item to user": (triples(ROWS["item"], ROWS["user"]), ROWS),
    "a fifth of the rows": (triples(NAMED["user"], NAMED["item"])[::5], NAMED),
    "half of the rows, by number": (triples(ROWS["user"], ROWS["item"])[::2], ROWS),
    "with a prefix": (triples("http://x/user/" + ROWS["user"], ROWS["item"])[::2], ROWS),
    "under other ids": (
        triples(ROWS["user"].map(lambda u: f"{int(u) * 7919:x}z"), ROWS["item"]),
        ROWS,
    ),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_found(name):
    more, rows = LEAKS[name]
    assert leaking(more, rows).values.tolist() == more.values.tolist()


def test_a_relation_that_is_mostly_knowledge_loses_only_its_leaking_triples():
    more = triples(NAMED["item"], NAMED["user"], "genre")[:120:2]
    assert leaking(more, NAMED).values.tolist() == more.values.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_entities_that_share_the_users_numbers_are_no_leak(seed):
    generator = np.random.default_rng(seed)
    tails = generator.integers(100, size=800).astype(str)
    assert leaking(triples(generator.choice(ITEMS, 800), tails, "tag").drop_duplicates()).empty


def test_user_3_may_like_all_of_genre_3():
    rows = pd.DataFrame(
        [(str(user), item) for user in range(60) for item in ITEMS[user % 4 :: 4][user % 3 :: 2]],
        columns=["user", "item"],
    )
    assert leaking(triples(ITEMS, (np.arange(80) % 4).astype(str), "kind"), rows).empty


def test_an_import_sets_the_relation_aside_and_says_so(caplog):
    recbole_rmcen.import_data("d", ROWS, pd.concat([GENRES, LEAKS["item to user"][0]]))
    message = "the relation 'booked' repeats the interactions"
    assert message in caplog.text
    assert len(Path("dataset/d/d.leaks.kg").read_text().splitlines()) == 1 + 800
    report = recbole_rmcen.check_data(dataset="d")
    assert (report.sizes["triples"], [message in each for each in report.problems]) == (80, [True])


def test_a_kg_of_nothing_else_is_refused():
    with pytest.raises(UserError, match="only repeats the interactions, in 'booked'"):
        recbole_rmcen.import_data("d", ROWS, LEAKS["user to item"][0])


@pytest.fixture
def atomic_files():
    toy = write_toy(Path("data"), ROWS.values.tolist())
    write_table(Path("data/toy/toy.kg"), KG, pd.concat([GENRES, LEAKS["user to item"][0]]).values)
    write_table(Path("data/toy/toy.link"), LINK, zip(ITEMS, ITEMS, strict=True))
    return toy


def test_atomic_files_with_a_leak_give_chance_on_random_rows(atomic_files, caplog):
    result = recbole_rmcen.train(**atomic_files | QUICK, model="RMCENPlus")
    assert result["test"]["auc"] == pytest.approx(0.5, abs=0.1)
    assert "No model gets these 800 triples" in caplog.text
    assert "booked" not in load_dataset(**atomic_files).ids()["relations"]


def test_nor_does_run_recbole_give_it_to_our_models(atomic_files):
    dataset = create_dataset(Config("RMCEN", "toy", config_dict={"data_path": "data"}))
    assert "booked" not in dataset.field2token_id["relation_id"]


@needs_shared
def test_the_shared_case():
    case = SHARED / "inputs/cases/interactions-inside-kg"
    assert recbole_rmcen.import_data("d", case / "bookings.csv", case / "kg.csv")["triples"] == 4


def test_ml_100k_has_its_own_titles_genres_and_years():
    dataset = load_dataset(dataset="ml-100k")
    ids, names = dataset.ids(), dataset.display_names()["items"]
    assert [names[item] for item in ("1", "50", "242")] == ["Toy Story", "Star Wars", "Kolya"]
    found = dataset.triples()[dataset.triples()[:, 0] == ids["items"].index("1")]
    assert sorted(ids["entities"][tail] for tail in found[:, 2]) == [
        *("genre:Animation", "genre:Children's", "genre:Comedy", "year:1995")
    ]
