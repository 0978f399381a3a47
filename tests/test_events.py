"""Times, ratings, weights and repeats reach a model, through atomic files or without them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import INTER, LABELLED, load_dataset, load_splits, python, write_toy
from recbole.config import Config
from recbole.data import create_dataset

from recbole_rmcen import UserError, import_data
from recbole_rmcen.files.tables.data import TABLE_OPTIONS, read_data
from recbole_rmcen.files.writing import staged, write_whole
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset

ITEMS = pd.DataFrame({"item": ["x", "y"], "genre": "spy"})
ORDERS = """user,item,rating,time,qty
a,x,2,1700000001,3
b,y,1,1700000002,
a,x,5,1700000003,0.5
b,y,2,,-1
a,y,4,1700000004,2
"""
EVENTS = [
    ("a", "x", 1700000001, 3, 2, False),
    ("b", "y", 1700000002, 1, 1, False),
    ("a", "x", 1700000003, 0.5, 5, True),
    ("b", "y", None, -1, 2, False),
    ("a", "y", 1700000004, 2, 4, True),
]


@pytest.fixture(autouse=True)
def _whole_log(caplog):
    caplog.set_level("INFO", "recbole_rmcen")


def saved(text, name="rows.csv"):
    Path(name).write_text(text)
    return name


def listed(events, ids):
    numbers = (events.times, events.weights, events.ratings)
    columns = [np.take(ids["users"], events.users), np.take(ids["items"], events.items)]
    columns += [*(np.where(np.isnan(n), None, n) for n in numbers), events.is_positive]
    return list(zip(*(column.tolist() for column in columns), strict=True))


def events_of(dataset):
    return listed(dataset.events(), dataset.ids())


def under_recbole(name="d", **settings):
    return create_dataset(Config("RMCEN", name, config_dict={"data_path": "dataset"} | settings))


def lines(suffix):
    return Path(f"dataset/d/d.{suffix}").read_text().splitlines()


def test_an_import_keeps_every_row_and_one_for_each_pair_in_the_inter_file(caplog):
    assert import_data("d", saved(ORDERS), item_attributes=ITEMS)["rows"] == 3
    header = INTER + "\trating:float\ttimestamp:float\tweight:float"
    assert lines("inter") == [
        header,
        "a\tx\t5\t1700000003\t0.5",
        "b\ty\t2\t\t-1",
        "a\ty\t4\t1700000004\t2",
    ]
    assert lines("repeats.inter") == [header, "a\tx\t2\t1700000001\t3", "b\ty\t1\t1700000002\t"]
    assert "lines 2, 3: merged 2 repeats of a user and an item. They are kept" in caplog.text
    dataset = load_dataset(dataset="d")
    assert events_of(dataset) == EVENTS[2:] + EVENTS[:2]
    assert (dataset.rating_scale, len(dataset.inter_feat)) == ((1, 5), 3)


@pytest.mark.parametrize("load", [under_recbole, lambda: load_dataset(dataset="d")])
def test_rows_below_an_imports_threshold_are_no_positives(load):
    import_data("d", saved(ORDERS), item_attributes=ITEMS, threshold=3)
    b_is_known = "b" in (dataset := load()).ids()["users"]
    order = [2, 4, 3, 0, 1] if b_is_known else [2, 4, 0]
    assert b_is_known == (load is not under_recbole)
    assert events_of(dataset) == [EVENTS[at] for at in order]


def test_repeats_of_an_earlier_import_do_not_stay_in_force():
    import_data("d", saved("user,item\na,x\na,x\n"), item_attributes=ITEMS)
    assert events_of(load_dataset(dataset="d")) == [("a", "x", None, 1, None, True)] * 2
    with pytest.raises(UserError, match=r"d\.repeats\.inter is from an earlier import"):
        import_data("d", saved("user,item\na,x\n"), item_attributes=ITEMS)


@pytest.mark.parametrize(
    ("headings", "cells", "columns", "weight", "said"),
    [
        ("Play Count,n", "7,8", {}, 7, "weight = Play Count"),
        ("qty,n", "7,8", {"weight": "n"}, 8, "weight = n"),
        ("qty,n", "7,8", {"weight": "none"}, 1, "Not used: qty, n"),
        ("plays,n", "7,8", {"rating": "plays"}, 1, "rating = plays"),
        ("qty,weight", "7,8", {}, 1, "could be 'qty' or 'weight', so none is used"),
        ("weight,n", "2 kg,8", {}, 1, "line 2: '2 kg' is not a number, so 'weight' is not used"),
    ],
)
def test_which_column_gives_the_weights(headings, cells, columns, weight, said, caplog):
    rows = saved(f"user,item,{headings}\na,x,{cells}\n")
    import_data("d", rows, item_attributes=ITEMS, columns=columns)
    assert said in caplog.text
    assert load_dataset(dataset="d").events().weights.tolist() == [weight]


def test_a_chosen_column_of_weights_must_hold_numbers(rmcen):
    ITEMS.to_csv("items.csv")
    tables = ["--interactions", saved("user,item,n\na,x,two\n"), "--item-attributes=items.csv"]
    status, _, err = rmcen("data", "import", "--dataset=d", *tables, "--weight-column=n")
    assert (status, "rows.csv, line 2: weight 'two' is not a number" in err) == (2, True)


ATOMIC = [
    ("a", "i1", 5, 10.5, 2),
    ("a", "i1", 1, 11, ""),
    ("b", "i2", 0, "", 3),
    ("a", "i2", 4, 9, 1),
]
COLUMNS = INTER + "\trating:float\ttimestamp:float\tweight:float"


@pytest.mark.parametrize(
    ("settings", "positives"),
    [
        ({}, [True, True, True, True]),
        ({"rating_scale": [1, 5]}, [True, False, True, True]),
        ({"threshold": {"rating": 5}}, [True, False, False, False]),
    ],
    ids=str,
)
def test_each_row_of_other_peoples_files_is_judged_by_itself(settings, positives):
    dataset = load_dataset(**write_toy(Path("data"), ATOMIC, COLUMNS), **settings)
    rows = [("a", "i1", 10.5, 2, 5), ("a", "i1", 11, 1, 1), ("b", "i2", None, 3, 0)]
    rows += [("a", "i2", 9, 1, 4)]
    assert events_of(dataset) == [(*row, own) for row, own in zip(rows, positives, strict=True)]
    assert dataset.rating_scale == (1, 5)


def test_filtered_rows_are_events_if_their_user_and_item_remain():
    write_toy(Path("dataset"), ATOMIC, COLUMNS)
    columns = {"inter": ["user_id", "item_id", "rating"]}
    dataset = under_recbole("toy", load_col=columns, val_interval={"rating": "[4,inf)"})
    train = dataset.build()[0]
    assert [row[:3] for row in events_of(train)] == [
        ("a", "i1", 10.5),
        ("a", "i1", 11),
        ("a", "i2", 9),
    ]
    assert train.events() is dataset.events()


def test_rows_that_come_split_keep_their_labels_and_their_overlap():
    parts = [[("a", "i1", 1), ("b", "i2", 0)], [("a", "i1", 0), ("a", "i2", 1)], [("b", "i3", 1)]]
    dataset = load_dataset(**write_toy(Path("data"), header=LABELLED, parts=parts))
    assert [(*row[:2], row[5]) for row in events_of(dataset)] == [r for p in parts for r in p]
    assert dataset.rating_scale is None


def test_a_restored_data_set_has_a_catalogue_and_no_events(toy):
    loaded = load_dataset(**toy)
    dataset = KnowledgeDataset.of(loaded.config, loaded.catalogue())
    assert described(dataset.catalogue()) == described(loaded.catalogue())
    assert (len(dataset.events()), dataset.rating_scale) == (0, None)


def described(catalogue):
    """The same for two catalogues that differ in their numbering alone."""
    ids, n_items = catalogue.ids, catalogue.count("items")
    nodes = [*zip(ids["items"], ids["entities"], strict=False)]
    nodes += [("", entity) for entity in ids["entities"][n_items:]]
    friends = catalogue.friendships
    return (
        {kind: (own[0], sorted(own)) for kind, own in ids.items()},
        ids["relations"],
        sorted((nodes[h], ids["relations"][r], nodes[t]) for h, r, t in catalogue.triples),
        catalogue.names,
        None if friends is None else sorted(np.take(ids["users"], friends).tolist()),
    )


def random_tables(seed):
    draw = np.random.default_rng(seed).integers

    def named(prefix, most, size):
        return [f"{prefix}{number}" for number in draw(most, size=size)]

    rows = {"user": named("u", 12, 150), "item": named("i", 20, 150), "plays": draw(9, size=150)}
    rows |= {"rating": draw(6, size=150), "time": 1.7e9 + draw(99, size=150)}
    rows |= {"label": draw(2, size=150)} if seed % 3 == 2 else {}
    kg = {"head": named("e", 25, 60), "relation": named("r", 3, 60), "tail": named("e", 40, 60)}
    items = [f"i{number}" for number in range(4, 26)]
    return {
        "interactions": pd.DataFrame(rows),
        "kg": pd.DataFrame(kg),
        "link": pd.DataFrame({"item": items[:-2], "entity": named("e", 45, 20)}),
        "item_attributes": pd.DataFrame(
            {"item": items[8:], "title": named("Film ", 99, 14), "genre": named("g", 3, 14)}
        ),
        "social": pd.DataFrame({"user": named("u", 14, 20), "friend": named("u", 14, 20)}),
        "names": pd.DataFrame({"entity": ["e1", "e30"], "name": ["One", "Thirty"]}),
        "threshold": 4 if seed % 2 else None,
    }


@pytest.mark.parametrize("seed", range(6))
def test_read_data_gives_what_an_import_would_load(seed, caplog):
    tables, inverses = random_tables(seed), seed < 4
    data = read_data(**tables, inverses=inverses)
    assert not [word for word in ("train", "split", "test row") if word in caplog.text]
    for name, table in random_tables(seed).items():
        assert name == "threshold" or table.equals(tables[name])
    import_data("d", **tables)
    dataset = load_dataset(dataset="d", use_social=True, kg_reverse_r=inverses)
    assert described(data.catalogue) == described(dataset.catalogue())
    assert sorted(listed(data.events, data.catalogue.ids)) == sorted(events_of(dataset))
    assert (data.rating_scale, data.threshold) == (dataset.rating_scale, tables["threshold"])
    assert load_dataset(dataset="d").catalogue().friendships is None


def test_without_repeats_or_dislikes_even_the_numbers_are_the_same():
    tables = random_tables(0)
    tables["interactions"] = tables["interactions"].drop_duplicates(["user", "item"])
    import_data("d", **tables)
    # A split by time numbers users and items by their ids.
    loaded = load_dataset(dataset="d", eval_args={"order": "RO"}).catalogue()
    ours = read_data(**tables).catalogue
    assert (ours.ids, ours.triples.tolist()) == (loaded.ids, loaded.triples.tolist())


def test_repeats_and_weights_change_no_split():
    rows = random_tables(0)["interactions"].drop_duplicates(["user", "item"])
    items = pd.DataFrame({"item": rows["item"].unique(), "kind": "film"})
    again = pd.concat([rows, rows.assign(time=2e9)])
    import_data("d", again, item_attributes=items)
    import_data("plain", rows.drop(columns="plays"), item_attributes=items)
    assert load_splits(dataset="d") == load_splits(dataset="plain")


def test_knowledge_is_optional_and_text_has_no_types():
    data = read_data(saved(ORDERS), names=pd.DataFrame({"item": ["y"], "name": ["Why"]}))
    items = ["[PAD]", "x", "y"]
    assert data.catalogue.ids == {
        "users": ["[PAD]", "a", "b"],
        "items": items,
        "entities": items,
        "relations": ["[PAD]", "[UI-Relation]"],
    }
    assert data.catalogue.triples.shape == (0, 3)
    assert data.catalogue.names == {"items": {"y": "Why"}, "entities": {}}
    assert listed(data.events, data.catalogue.ids) == EVENTS
    assert (data.rating_scale, data.threshold, data.typed_ids) == ((1, 5), None, {})


def test_a_relation_that_repeats_the_interactions_is_left_out(caplog):
    rows = pd.DataFrame({"user": ["ann", "bo"], "item": ["x", "y"]})
    kg = rows.set_axis(["head", "tail"], axis=1).assign(relation="booked")
    relations = read_data(rows, kg, item_attributes=ITEMS).catalogue.ids["relations"]
    assert relations == ["[PAD]", "genre", "genre_r", "[UI-Relation]"]
    assert "'booked' repeats the interactions, and is no knowledge about the items" in caplog.text


@pytest.mark.parametrize(
    ("used", "dtype", "new", "expected", "result"),
    [
        ([7, 3], "int32", 9.0, [7, 3, 9], "int32"),
        ([7, 3], "Int64", "9", [7, 3, 9], "Int64"),
        ([7, 3], "int64[pyarrow]", "9", [7, 3, 9], "int64[pyarrow]"),
        ([7, 3], "float64", 9, [7.0, 3.0, 9.0], "float64"),
        ([7, 3], "category", "9", [7, 3, 9], "category"),
        (["7", " 3"], "string", 9.0, ["7", " 3", "9"], "string"),
        ([7, "3"], "object", 9, [7, "3", 9], "object"),
        ([7, 3], "int64", "009", [7, 3, "009"], "object"),
        ([7, 3], "int8", 300, [7, 3, 300], "object"),
        ([7, 3], "category", "new", [7, 3, "new"], "object"),
    ],
)
def test_ids_come_back_in_the_callers_types(used, dtype, new, expected, result):
    rows = pd.DataFrame({"user": [5, 5, 2], "item": pd.Series([*used, used[0]], dtype=dtype)})
    items = pd.DataFrame({"item": pd.Series([new, 7], dtype=object), "genre": "spy"})
    typed = read_data(rows.set_axis([9, 9, 1]), item_attributes=items).typed_ids
    pd.testing.assert_series_equal(typed["users"], pd.Series([5, 2], [1, 2]))
    assert (typed["items"].tolist(), typed["items"].dtype) == (expected, result)


def test_parquet_ids_have_the_types_that_pandas_reads():
    rows = pd.DataFrame({"user": pd.Categorical(["b", "a"]), "item": np.array([7, 3], "int32")})
    rows.to_parquet("rows.parquet")
    typed = read_data("rows.parquet", item_attributes=saved("item,genre\n9,a\n7,a\n")).typed_ids
    assert (typed["users"].tolist(), typed["users"].dtype) == (["b", "a"], "category")
    assert (typed["items"].tolist(), typed["items"].dtype) == ([7, 3, 9], "int32")


@pytest.mark.parametrize("table", [[("a", "x")], {"user": ["a"]}, np.ones((2, 2)), None])
def test_what_is_no_frame_or_path_is_named(table):
    message = f"interactions must be a pandas DataFrame or the path .*not {type(table).__name__}"
    with pytest.raises(UserError, match=message):
        read_data(table)


def test_an_unknown_option_is_named():
    assert TABLE_OPTIONS[:5] == ("item_attributes", "link", "social", "names", "threshold")
    with pytest.raises(TypeError, match=r"'treshold'\. Did you mean 'threshold'"):
        read_data(saved(ORDERS), treshold=3)


@pytest.mark.parametrize(
    ("module", "heavy"), [("tables.data", {"torch", "recbole"}), ("writing", {"pandas", "pyarrow"})]
)
def test_nothing_heavy_is_imported(module, heavy):
    code = f"import sys, recbole_rmcen.files.{module}; print({heavy} & sys.modules.keys())"
    assert python("-c", code).stdout == "set()\n"


def tree():
    return sorted(path.as_posix() for path in Path().rglob("*"))


def stage(folder, *names):
    with staged(Path(folder)) as scratch:
        for name in names:
            write_whole(scratch / name, b"new")


@pytest.mark.parametrize("exists", [False, True])
def test_a_new_or_empty_folder_appears_in_one_rename(exists, monkeypatch):
    Path("usual").mkdir()
    if exists:
        Path("out").mkdir()
    renamed, rename = [], Path.rename
    monkeypatch.setattr(Path, "rename", lambda path, to: renamed.append(rename(path, to).name))
    stage("out", "a", "b")
    assert (renamed, tree()) == (["out"], ["out", "out/a", "out/b", "usual"])
    assert Path("out").stat().st_mode == Path("usual").stat().st_mode


def test_staged_files_join_others_and_overwrite_none():
    stage(".", "b")
    with pytest.raises(UserError, match=r"b exists\. Remove it, or choose another --out"):
        stage(".", "a", "b")
    with pytest.raises(UserError, match="b is a file, not a folder"):
        stage("b", "a")
    stage(".", "c")
    assert tree() == ["b", "c"]


def test_a_failure_among_the_renames_takes_the_earlier_ones_back(monkeypatch):
    stage("out", "old")
    rename = Path.rename

    def failing(path, to):
        if path.name == "b":
            raise OSError("No space left on device")
        return rename(path, to)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(OSError, match="No space"):
        stage("out", "a", "b")
    assert tree() == ["out", "out/old"]
