"""Reading atomic files."""

import logging

import pytest
from helpers import INTER, KG, LINK, in_parts, load_dataset, planted_rows, write_table, write_toy
from recbole.config import Config
from recbole.data import create_dataset
from recbole.data.dataset import KnowledgeBasedDataset

from recbole_rmcen import UserError

ROWS = [("ann", "01"), ("ann", "1"), ("null", "NA"), ("null", "Zoë"), ("bo", "01")]
TRIPLES = [("a", "by", '"Q'), ("b", "by", "N/A"), ("c", "in", "x, y"), ("d", "in", "a")]
LINKS = [("01", "a"), ("1", "b"), ("NA", "c"), ("Zoë", "d")]


@pytest.fixture
def folder(tmp_path):
    for suffix, header, rows in [
        ("inter", INTER, ROWS),
        ("kg", KG, TRIPLES),
        ("link", LINK, LINKS),
    ]:
        write_table(tmp_path / "d" / f"d.{suffix}", header, rows)
    return tmp_path / "d"


def read(folder, **settings):
    """Rows, triples and items. An entity that is an item appears as `item ID`."""
    dataset = load_dataset(dataset="d", data_path=folder.parent, kg_reverse_r=False, **settings)
    ids = dataset.ids()
    names = [f"item {item}" for item in ids["items"]] + ids["entities"][len(ids["items"]) :]
    rows = [(ids["users"][u], ids["items"][i]) for u, i in dataset.inter_feat.to_numpy()]
    triples = [(names[h], ids["relations"][r], names[t]) for h, r, t in dataset.kg_feat.to_numpy()]
    return rows, triples, ids["items"][1:]


CLEAN = (
    ROWS,
    [
        ("item 01", "by", '"Q'),
        ("item 1", "by", "N/A"),
        ("item NA", "in", "x, y"),
        ("item Zoë", "in", "item 01"),
    ],
    ["01", "1", "NA", "Zoë"],
)


def rewrite(folder, change, encoding="utf-8", pattern="*"):
    for path in folder.glob(pattern):
        path.write_bytes(change(path.read_text(encoding="utf-8")).encode(encoding))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\t\t\n"),
        lambda text: text.replace("\n", "\t\n").replace("\t\n", "\n", 1),
        lambda text: "\n" + text.replace("\n", "\n\n \t\n"),
        lambda text: text.replace("\t", " \t "),
        str.rstrip,
        lambda text: text + "\ufeff" + text,
    ],
    ids=["clean", "bom-crlf", "cr", "tabs", "tab-in-rows", "blanks", "spaces", "no-end", "twice"],
)
def test_files_as_people_save_them_read_alike(folder, change):
    rewrite(folder, change)
    assert read(folder) == CLEAN


@pytest.mark.parametrize("separator", [";", "||"])
def test_other_separators(folder, separator):
    rewrite(folder, lambda text: text.replace("\t", separator))
    assert read(folder, field_separator=separator) == CLEAN


def test_nan_is_a_missing_number_but_an_ordinary_id(folder):
    write_table(
        folder / "d.inter", INTER + "\ttimestamp:float", [("NaN", "01", "NaN"), ("a", "1", 2)]
    )
    dataset = load_dataset(dataset="d", data_path=folder.parent)
    assert dataset.ids()["users"][1:] == ["NaN", "a"]
    with pytest.raises(UserError, match="line 2: timestamp is missing"):
        read(folder, threshold={"timestamp": 1})


def test_another_encoding_must_be_named(folder):
    rewrite(folder, str, "cp1252")
    with pytest.raises(UserError, match=r"d\.inter is not UTF-8 text.*--encoding"):
        read(folder)
    assert read(folder, encoding="cp1252") == CLEAN


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("d.kg", "c\tin\tx, y", "c\tin", r"d\.kg, line 4: 2 fields, but there should be 3"),
        ("d.inter", "ann\t1\n", "\n\t1\n", r"d\.inter, line 4: user_id is missing"),
        ("d.inter", "bo\t01", "bo\t01\t5", r"d\.inter, line 6: 3 fields, but there should be 2"),
        ("d.inter", ":token", "", "the heading 'user_id' is not of the form name:token"),
        ("d.inter", "user_id", "user", r"d\.inter has no column user_id"),
        ("d.inter", "user_id:token", "user_id:float", "user_id holds ids, so its type must be"),
        ("d.link", "NA\tc", "1\tc", "line 4: item '1' is linked to both 'b' and 'c'"),
        ("d.inter", "bo\t", "[PAD]\t", "line 6: RecBole keeps the id"),
        ("d.link", "\t", "\tm.", "has no column entity_id"),
    ],
)
def test_a_bad_file_is_named_with_its_line(folder, file, old, new, message):
    rewrite(folder, lambda text: text.replace(old, new), pattern=file)
    with pytest.raises(UserError, match=message):
        read(folder)


def test_a_file_with_no_rows_is_refused(folder):
    write_table(folder / "d.inter", INTER, [])
    with pytest.raises(UserError, match=r"d\.inter has no rows"):
        read(folder)


def test_links_that_match_no_entity_are_refused(folder):
    write_table(folder / "d.link", LINK, [("01", "elsewhere")])
    with pytest.raises(UserError, match="No item is linked to an entity of the KG"):
        read(folder)


def test_items_with_no_knowledge_are_kept(folder):
    write_table(folder / "d.link", LINK, [("01", "a"), ("1", "not in the KG"), ("Zoë", "d")])
    rows, triples, items = read(folder)
    assert (rows, items) == (CLEAN[0], CLEAN[2])
    assert [head for head, _, _ in triples] == ["item 01", "b", "c", "item Zoë"]


def test_two_items_on_one_entity_share_its_knowledge(folder):
    write_table(folder / "d.link", LINK, [("01", "a"), ("1", "a"), ("NA", "c"), ("Zoë", "d")])
    rows, triples, _ = read(folder)
    assert rows == ROWS
    assert set(triples) - set(CLEAN[1]) == {
        ("b", "by", "N/A"),
        ("item 1", "by", '"Q'),
        ("item Zoë", "in", "item 1"),
    }


@pytest.mark.parametrize("already_split", [False, True])
def test_a_linked_item_with_no_rows_joins_the_catalogue(tmp_path, already_split):
    rows = [row for row in planted_rows() if row[1] != "i5"]
    toy = write_toy(tmp_path, rows, parts=in_parts(rows) if already_split else None)
    dataset = load_dataset(**toy)
    assert (dataset.item_num - 1, dataset.ids()["items"][-1]) == (48, "i5")
    assert dataset.ids()["entities"][48] == "e5"


def test_an_item_that_a_filter_removed_does_not_return_through_its_link(folder):
    assert read(folder, item_inter_num_interval="[2,inf)")[2] == ["01"]


def test_clean_linked_files_get_the_ids_and_rows_that_recbole_gives(toy):
    ours = load_dataset(**toy, load_col={"inter": "*", "kg": "*", "link": "*"})
    stock = KnowledgeBasedDataset(ours.config)
    for field in ("user_id", "item_id", "relation_id", "entity_id"):
        assert ours.field2id_token[field].tolist() == stock.field2id_token[field].tolist()
    assert ours.inter_feat.to_numpy().tolist() == stock.inter_feat.to_numpy().tolist()
    assert ours.kg_feat.to_numpy().tolist() == stock.kg_feat.to_numpy().tolist()


@pytest.mark.parametrize(
    ("setting", "value", "note"),
    [
        ("item_inter_num_interval", "[2,inf)", "d.inter, lines 3, 4, 5: left out 3 rows by user_"),
        ("val_interval", {"user_id": ["ann"]}, "d.inter, lines 4, 5, 6: left out 3 rows by val_"),
        ("relation_kg_num_interval", "[2,inf)", "d.kg, line 6: left out 1 row by entity_kg_num"),
    ],
)
def test_each_filter_counts_the_rows_that_it_drops(folder, caplog, setting, value, note):
    caplog.set_level(logging.INFO, "recbole_rmcen")
    write_table(folder / "d.kg", KG, [*TRIPLES, ("a", "near", "b")])
    read(folder, **{setting: value})
    assert note in caplog.text


def test_a_filter_that_leaves_nothing_is_named(folder):
    with pytest.raises(UserError, match=r"No row of .*d\.inter passes user_inter_num_interval"):
        read(folder, user_inter_num_interval="[9,inf)")


def test_repeats_do_not_count_toward_a_filter(folder):
    write_table(folder / "d.inter", INTER, [*ROWS, ("bo", "01")])
    assert read(folder, user_inter_num_interval="[2,inf)")[0] == ROWS[:4]


def test_a_split_by_time_needs_every_time(folder):
    write_table(folder / "d.inter", INTER + "\ttimestamp:float", [("a", "1", 2), ("b", "1", "")])
    with pytest.raises(UserError, match="line 3: timestamp is missing"):
        read(folder, eval_args={"order": "TO"})


def recboles_split(toy, **settings):
    dataset = create_dataset(Config("RMCEN", toy.pop("dataset"), config_dict=toy | settings))
    users, items = (dataset.field2id_token[field] for field in ("user_id", "item_id"))
    tables = (part.inter_feat.numpy() for part in dataset.build())
    return [list(zip(users[t["user_id"]], items[t["item_id"]], strict=True)) for t in tables]


@pytest.mark.parametrize("already_split", [False, True])
def test_no_pair_is_in_two_splits_under_run_recbole(tmp_path, already_split):
    rows = planted_rows()
    parts = [rows[:300] * 2, rows[290:400], rows[200:]] if already_split else None
    train, valid, test = recboles_split(write_toy(tmp_path, rows * 2, parts=parts))
    assert sorted(train + valid + test) == sorted(rows)
    assert not already_split or (train, valid, test) == (rows[:300], rows[300:400], rows[400:])


def test_times_a_second_apart_keep_their_order_under_run_recbole(tmp_path):
    rows = [(*pair, 1_700_000_000 - at) for at, pair in enumerate(planted_rows())]
    toy = write_toy(tmp_path, rows, INTER + "\ttimestamp:float")
    how = {"split": {"LS": "valid_and_test"}, "order": "TO"}
    assert set(recboles_split(toy, eval_args=how)[2]) == set(planted_rows()[::9])


def test_a_test_file_that_repeats_the_validation_file_is_refused(tmp_path):
    train, valid, _ = in_parts(planted_rows())
    with pytest.raises(UserError, match=r"Every row of .*toy\.test\.inter is in an earlier split"):
        load_dataset(**write_toy(tmp_path, parts=[train, valid, valid]))
