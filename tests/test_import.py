"""`data import`: every form of a table gives the same data set, or a message that says why not."""

import csv
import gzip
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, load_dataset, load_splits, needs_shared, planted_rows, python
from hypothesis import given, settings
from hypothesis import strategies as st

import recbole_rmcen
from recbole_rmcen import UserError, import_data
from recbole_rmcen.files import fields, text
from recbole_rmcen.files.datasets import atomic

ROWS = [["u1", "007"], ["u1", "Zoë"], ["null", "007"], ["null", "NA"], ["3", "7"]]
TRIPLES = [["007", "genre", "spy"], ["7", "genre", "a, b"], ["Zoë", "by", 'say "hi"']]
CLEAN = "user_id,item_id\n" + "".join(f"{user},{item}\n" for user, item in ROWS)
KG = 'head,relation,tail\n007,genre,spy\n7,genre,"a, b"\nZoë,by,"say ""hi"""\n'
FRAME = pd.DataFrame(ROWS, columns=["user_id", "item_id"])


def save(name, content, encoding="utf-8"):
    Path(name).write_bytes(content.encode(encoding))
    return name


def written(suffix="inter", folder=Path("dataset")):
    lines = (folder / "d" / f"d.{suffix}").read_text(encoding="utf-8").split("\n")
    return [line.split("\t") for line in lines[1:-1]]


def imported(interactions=CLEAN, kg=KG, **options):
    """Text with a line end is the content of a file."""
    for name, table in (options := {"interactions": interactions, "kg": kg} | options).items():
        if isinstance(table, str) and "\n" in table:
            options[name] = save(f"{name}.csv", table)
    import_data("d", **options)
    return written()


def refused(message, *tables, **options):
    with pytest.raises(UserError, match=message):
        imported(*tables, **options)
    assert not Path("dataset").exists()


def quoted(content, separator=","):
    lines = (separator.join(f'"{f}"' for f in line.split(",")) for line in content.splitlines())
    return "\n".join(lines) + "\n"


FORMS = {
    "clean": CLEAN,
    "bom-crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r") + "\n",
    **{repr(s): CLEAN.replace(",", s) for s in ("\t", ";", "|", "::", " ", "   ", " , ", ",\xa0")},
    "quoted": quoted(CLEAN, ";"),
    "spaces-around-quotes": quoted(CLEAN, " , ").replace("\n", " \n"),
    "titles": "sep=,\nUser item report, May\n\n" + CLEAN,
    "blank-rows": CLEAN.replace("\n", "\n,\n \n\n"),
    "trailing-separators": CLEAN.replace("\n", ",,\n"),
    "trailing-in-rows-only": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "no-last-line-end": CLEAN.rstrip(),
    "pandas-index": FRAME.to_csv(),
    "reordered": FRAME.set_axis([" CustomerID", "Product-Id "], axis=1).iloc[:, ::-1].to_csv(),
    "atomic": CLEAN.replace(",", "\t").replace("_id", "_id:token"),
    "two-files-joined": CLEAN.replace("null,007", "\ufeffuser_id,item_id\nnull,007"),
    "repeats": CLEAN + "u1,007\n3, 7\n",
    "line-break-in-a-note": FRAME.assign(review="good,\nreally").to_csv(index=False),
    "id-beats-name": FRAME.assign(product="x", username="y").to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_tables_as_people_save_them_give_one_data_set(form):
    assert imported(FORMS[form]) == ROWS
    assert written("kg") == TRIPLES
    assert written("link") == [[item, item] for item in ("007", "Zoë", "NA", "7") if item != "NA"]


@pytest.mark.parametrize("end", ["gz", "bz2", "xz", "zip", "zst", "tar.gz", "GZ"])
def test_compressed_text(end):
    FRAME.to_csv(f"rows.csv.{end}", index=False)
    assert imported(f"rows.csv.{end}") == ROWS


@pytest.mark.parametrize("kind", ["parquet", "xlsx"])
@pytest.mark.parametrize("compressed", [False, True])
def test_parquet_and_excel(kind, compressed):
    path = Path(f"rows.{kind}")
    FRAME.to_parquet(path) if kind == "parquet" else FRAME.to_excel(path, startrow=2, startcol=1)
    if compressed:
        content, path = gzip.compress(path.read_bytes()), Path(f"{path}.gz")
        path.write_bytes(content)
    assert imported(path) == ROWS


@pytest.mark.parametrize("name", ["rows.csv.gz", "rows.parquet", "rows.xlsx", "rows.csv.zip"])
def test_a_truncated_file_is_named(name):
    {"parquet": FRAME.to_parquet, "xlsx": FRAME.to_excel}.get(name[5:], FRAME.to_csv)(name)
    Path(name).write_bytes(Path(name).read_bytes()[:-30])
    refused(f"Cannot read {name}", name)


def test_a_workbook_names_its_rows_and_asks_which_sheet():
    with pd.ExcelWriter("rows.xlsx") as book:
        pd.DataFrame({"about": ["orders"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="May", index=False)
        FRAME.replace("NA", None).to_excel(book, sheet_name="June", startrow=1)
    refused(r"sheets \['May', 'June'\].*--sheet interactions=May", "rows.xlsx")
    refused("rows.xlsx, sheet June, row 6: item is missing", "rows.xlsx", sheet="June")
    assert imported("rows.xlsx", sheet={"interactions": "May"}) == ROWS


@pytest.mark.parametrize("kind", ["frame", "parquet", "xlsx"])
def test_typed_columns_keep_their_values(kind):
    times = pd.to_datetime(["1970-01-02 00:00:01", None])
    table = pd.DataFrame({"user": [1, 2], "item": [7.0, 12e10], "rating": [4.5, 3], "date": times})
    if kind != "frame":
        (table.to_parquet if kind == "parquet" else table.to_excel)(f"rows.{kind}")
    rows = imported(table if kind == "frame" else f"rows.{kind}")
    assert rows == [["1", "7", "4.5", "86401"], ["2", "120000000000", "3", ""]]


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.astype("category"),
        FRAME.set_index("user_id"),
        FRAME.set_axis([0] * 5),
        FRAME.astype(object).replace({"3": 3, "7": 7.0}),
        FRAME.reindex([0, 1, 9, 2, 3, 4]),
    ],
    ids=["categories", "named-index", "repeated-index", "mixed-types", "blank-row"],
)
def test_data_frames_are_read_and_left_unchanged(frame):
    before = frame.copy()
    assert imported(frame, pd.DataFrame(TRIPLES, columns=["h", "r", "t"])) == ROWS
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("ids", [np.array([7, 2**53 + 1], float), np.array([7, 2**24 + 1], "f")])
def test_ids_that_a_float_has_rounded_are_refused(ids):
    refused("row 2: the item .* is rounded", pd.DataFrame({"user": ["a", "b"], "item": ids}))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_an_encoding_must_be_named_and_spares_utf8_files(encoding):
    save("rows.csv", CLEAN, encoding)
    refused("rows.csv is not UTF-8 text.*--encoding", "rows.csv")
    assert imported("rows.csv", encoding=encoding) == ROWS
    assert written("kg") == TRIPLES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n \n", "interactions.csv is empty"),
        ("user,item\n,\n", "interactions.csv has no rows"),
        ("user,item\na,7\n\nb,\n,7\n", "line 4: item is missing.\n.*line 5: user is missing"),
        ('user,item,note\na,7,"x\ny"\nb,,z\n', "line 4: item is missing"),
        ("user,item\na,7,8\n", "line 2: 3 fields, but there should be 2"),
        ("user,item,rating\na,7,1\nb,5\n", "line 3: 2 fields, but there should be 3"),
        ('user,item\na,7\nb,"8\nc,9\n', "line 3: a quote is not closed.*--quoting=false"),
        ('user,item,note\na,7,"x\nb,7,y"\n', "line 2: a quote opens here and closes in line 3"),
        ('user,item\na,"7\t8"\n', "line 2: the item '7.t8' is a list, or holds a tab"),
        ("user,item\n[PAD],7\n", "line 2: RecBole keeps the id"),
        ("a;b\n1;7\n", "the user or the item. Its columns are 'a', 'b'.*--user-column and --item"),
        ("u1,7\n", "--header interactions=user,item"),
        ("user_id,customer_id,item\n1,2,7\n", "'user_id' or 'customer_id'.*--user-column"),
        ("user,item,item\n1,2,7\n", "the item could be 'item' or 'item'"),
        ("user,item,rating\na,7,good\n", "line 2: rating 'good' is not a number"),
        ("user;item;rating\na;7;1,234\n", "line 2: rating '1,234' is not a number"),
        ("user;item;rating\na;7;1,5\nb;7;1.200\n", "line 3: rating '1.200' is not a number"),
        ("user,item\na,7\nb\0,7\n", "Its line 3 holds a NUL character"),
        ('user,item\n"a" "b",7\n', "line 2: a quote is not closed, or text follows it"),
        ("user,item,label\na,7,2\n", "line 2: label is 2, not 0 or 1"),
        ("user,item,date\na,7,01/02/2024\n", "line 2: '01/02/2024' may have.*--time-format"),
        ("user,item,date\na,7,2024-01-01\nb,7,May\n", "line 3: cannot read the time 'May'"),
        ("user,item\na,7.0\n", "No item is linked.*such as '7.0'.*such as '007', '7'.*--link"),
    ],
)
def test_a_bad_table_is_named_with_its_line_and_nothing_is_written(content, message):
    refused(message, content)


def test_one_error_has_the_faults_of_every_file_up_to_a_limit():
    message = r"line 11: item is missing.\n.*has 20 more faults.\nkg.csv, line 5: tail is missing"
    refused(message, "user,item\n" + "a,\n" * 30, KG + "a,b,\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"rating": "stars"}}, "--rating-column is 'stars', which fits no table"),
        ({"columns": {"usr": "x"}}, "Did you mean 'user'"),
        ({"columns": {"user": "item_id"}}, "found no column for the item"),
        ({"threshold": 4}, "has no ratings for the threshold"),
        ({"header": "user,item"}, "line 1 is a header already"),
        ({"encoding": {"link": "cp1252"}}, "encoding names the table 'link'"),
        ({"escape": "ab"}, "one character"),
        ({"kg": None}, "give --kg, --item-attributes or both"),
        ({"social": "user,friend\na,b\n"}, "joins no two users"),
        ({"link": "item,entity\n7,a\n7,b\n"}, "line 3: item '7' is linked to both 'a' and 'b'"),
        ({"interactions": "absent.csv"}, "Cannot read absent.csv: No such file"),
    ],
)
def test_bad_options_are_named(options, message):
    refused(message, **options)


def test_flags_name_columns_a_missing_header_and_an_escape(rmcen):
    save("rows.dat", "".join(f'"{user}";"x\\"y";"{item}"\n' for user, item in ROWS))
    save("kg.csv", KG.replace("head,relation,tail", "von,wie,nach"))
    files = ["data", "import", "--dataset=d", "--interactions=rows.dat", "--kg=kg.csv"]
    flags = ["--header=user,note,item", "--head-column=von", "--relation_column=WIE"]
    flags += ["--tail-column", "nach"]
    status, _, err = rmcen(*files, *flags)
    assert (status, "--escape='\\'" in err) == (2, True)
    status, out, err = rmcen(*files, *flags, "--escape", "interactions=\\")
    assert (status, out.split()[:6]) == (0, ["users", "3", "items", "4", "rows", "5"])
    assert "rows.dat: user = user, item = item. Not used: note." in err
    assert (written(), written("kg")) == (ROWS, TRIPLES)


def test_movielens_files_with_no_header():
    movies = '1::"Toy" Story, The::Animation|Comedy|Drama\n2::Heat::Crime\n'
    headers = {"interactions": "user,item,rating,time", "item_attributes": "item,title,genre"}
    rows = imported("1::1::5::978300760\n", None, item_attributes=movies, header=headers)
    assert rows == [["1", "1", "5", "978300760"]]
    assert written("names") == [["item", "1", '"Toy" Story, The'], ["item", "2", "Heat"]]


def test_a_separator_that_is_not_ascii_may_be_quoted():
    assert imported('user§item\n"a§b"§7\n', separator={"interactions": "§"}) == [["a§b", "7"]]


def test_rows_of_several_widths_keep_their_order_and_their_lines():
    table = 'user,item,note\na,7,,\nb,7,"x\ny, z",,\nc,7,\nd,7,,\n'
    refused("line 7: item is missing", table + "e,,,,\n")
    assert imported(table) == [[user, "7"] for user in "abcd"]


def test_tab_separated_text_may_have_stray_quotes():
    imported(kg='head\trelation\ttail\n7\tby\t"Weird Al" Y\n007\tin\t"spy\n')
    assert written("kg") == [["7", "by", '"Weird Al" Y'], ["007", "in", '"spy']]


def test_a_threshold_sets_rows_aside_with_a_count_and_a_repeat_keeps_its_best(caplog):
    caplog.set_level("INFO", "recbole_rmcen")
    table = "user;item;rating;time\na;7;2;1\nb;7;3,5;2\na;7;5;4\nc;7;4,5;3\na;7;5;3\n"
    assert imported(table, threshold=4) == [["c", "7", "4.5", "3"], ["a", "7", "5", "3"]]
    assert "lines 2, 4: merged 2 repeats of a user and an item. They are kept" in caplog.text
    assert "1 dislike, rated below 4, of 3 rows" in caplog.text
    assert written("dislikes.inter") == [["b", "7", "3.5", "2"]]
    assert written("repeats.inter") == [["a", "7", "2", "1"], ["a", "7", "5", "4"]]


def test_labels_are_kept():
    assert imported("user,item,Clicked\na,7,TRUE\nb,7,0\n") == [["a", "7", "1"], ["b", "7", "0"]]


@pytest.mark.parametrize(
    ("times", "form"),
    [
        (["86400", "1.1232e6"], None),
        (["1970-01-02", "1970-01-14T01:00:00+01:00"], None),
        (["1970/01/02", "1970/01/14"], None),
        (["02.01.1970", "14.01.1970"], None),
        (["1/2/1970 0:00", "1/14/1970 0:00"], None),
        (["2 Jan 1970", "14 Jan 1970"], None),
        (["020170", "140170"], "%d%m%y"),
    ],
)
def test_times_become_unix_seconds(times, form):
    rows = imported("user,item,date\na,7,{}\nb,7,{}\n".format(*times), time_format=form)
    assert [row[2] for row in rows] == ["86400", "1123200"]


def test_imported_dates_split_by_time():
    table = pd.DataFrame(planted_rows(), columns=["user", "item"])
    table["date"] = pd.date_range("2024-01-01", periods=len(table), freq="s")[::-1]
    items = pd.DataFrame({"item": table["item"].unique(), "kind": "film"})
    imported(table.to_csv(), None, item_attributes=items)
    how = {"split": {"LS": "valid_and_test"}, "order": "TO"}
    _, _, test = load_splits(dataset="d", eval_args=how)
    assert {row[:2] for row in test if row[2]} == set(planted_rows()[::9])


ITEMS = ",movieId,title,genres,year\n0,007,Dr. No,Action| Spy|,7\n1,7,Se7en,,1995\n2,new,,Spy,\n"


@pytest.mark.parametrize("kind", ["text", "lists", "parquet", "written-lists"])
def test_attributes_become_triples_and_titles_become_names(kind):
    items = pd.read_csv(io.StringIO(ITEMS), dtype={"movieId": str, "year": "Int64"})
    items["genres"] = [["Action", "Spy"], [], ["Spy"]]
    items.to_parquet("items.parquet")
    forms = {"text": ITEMS, "lists": items, "parquet": "items.parquet"}
    imported(kg=None, item_attributes=forms.get(kind, items.to_csv(index=False)))
    assert written("kg") == [
        ["007", "genres", "genres:Action"],
        ["007", "genres", "genres:Spy"],
        ["new", "genres", "genres:Spy"],
        ["007", "year", "year:7"],
        ["7", "year", "year:1995"],
    ]
    assert written("link") == [["007", "007"], ["7", "7"], ["new", "new"]]
    assert written("names") == [["item", "007", "Dr. No"], ["item", "7", "Se7en"]]
    assert load_dataset(dataset="d").ids()["items"][1:] == ["007", "Zoë", "NA", "7", "new"]


def test_attributes_join_a_linked_kg_without_taking_an_entity_of_the_same_id():
    imported(item_attributes=ITEMS, link="item,entity\n007,spy\n", attributes="year")
    assert written("kg")[3:] == [["spy", "year", "year:7"], ["item:7", "year", "year:1995"]]
    assert written("link") == [["007", "spy"], ["7", "item:7"], ["new", "item:new"]]


def test_friends_and_names(caplog):
    names = 'id,name\n007,"Dr.\n No"\nspy,Espionage\nother,x\n007,again\n'
    imported(social="user_id,friend_id\nu1,null\nu1,nobody\n3,3\n", names=names)
    assert written("net") == [["u1", "null"]]
    assert written("names") == [["item", "007", "Dr. No"], ["entity", "spy", "Espionage"]]
    for line in ("3: left out 1 row with an unknown", "4: left out 1 row with one user twice"):
        assert f"social.csv, line {line}" in caplog.text
    assert "names.csv, line 5: left out 1 row whose id is not in the data set" in caplog.text


def test_nothing_is_overwritten():
    assert imported() == imported() == ROWS
    with pytest.raises(UserError, match=r"d\.kg exists and differs"):
        imported(kg=KG + "a,b,c\n", social="user,friend\nu1,3\n")
    assert sorted(path.name for path in Path("dataset/d").iterdir()) == [
        "d.inter",
        "d.kg",
        "d.link",
    ]
    assert written("kg") == TRIPLES


def test_a_failed_write_leaves_nothing(monkeypatch):
    def write(path, table):
        path.write_text("half")
        if path.suffix == ".link":
            raise OSError("No space left on device")

    monkeypatch.setattr(atomic, "_write_atomic", write)
    with pytest.raises(OSError, match="No space"):
        imported()
    assert list(Path("dataset").iterdir()) == []


@pytest.mark.parametrize("name", ["../d", "a/b", "", ".."])
def test_a_data_set_cannot_be_named_out_of_its_folder(name):
    with pytest.raises(UserError, match="is no name for a data set"):
        import_data(name, FRAME, FRAME)


@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz"])
def test_a_file_past_the_limit_is_refused(name, monkeypatch):
    pd.concat([FRAME] * 100).to_csv(name)
    monkeypatch.setattr(text, "MAX_BYTES", 1000)
    refused(f"{name} holds more than", name)


IDS = st.text('07aé ,;|:"\\#=', min_size=1, max_size=4).filter(lambda id_: id_ == id_.strip())


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    rows=st.lists(st.tuples(IDS, IDS), min_size=1, max_size=6, unique=True),
    separator=st.sampled_from("\t,;|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_ids_that_a_csv_writer_writes_come_back(rows, separator, quoting):
    with tempfile.TemporaryDirectory() as scratch:
        path, table = Path(scratch, "rows"), pd.DataFrame(rows, columns=["user", "item"])
        table.to_csv(path, sep=separator, quoting=quoting, index=False)
        kg = pd.DataFrame({"head": table["item"], "relation": "r", "tail": "t"})
        import_data("d", path, kg, data_path=scratch)
        assert written(folder=Path(scratch)) == [list(row) for row in rows]


@pytest.mark.parametrize("quote", ["", '"'])
def test_lines_are_counted_across_the_pieces_of_a_large_file(quote, monkeypatch):
    monkeypatch.setattr(fields, "_BYTES_AT_ONCE", 50)
    table = "user,item\n" + "".join(f"{quote}u{at}{quote},7\n\n" for at in range(100))
    refused("line 202: item is missing", table + "x,\n")
    refused("line 202: 3 fields.*\n.*line 203: 1 field", table + "x,7,8\ny\n")
    assert imported(table) == [[f"u{at}", "7"] for at in range(100)]


def test_two_files_and_two_commands_give_a_model_that_scores_a_new_item(rmcen):
    pd.DataFrame(planted_rows(), columns=["Customer", "SKU"]).to_csv("orders.csv", index=False)
    save("items.csv", "SKU,genres\n" + "".join(f"i{i},g{i % 4}|all\n" for i in range(52)))
    tables = ["--interactions", "orders.csv", "--item-attributes", "items.csv"]
    done = python(
        "-X", "importtime", "-m", "recbole_rmcen", "data", "import", "--dataset=d", *tables
    )
    assert (done.returncode, " torch\n" in done.stderr) == (0, False)
    assert rmcen("train", "--dataset=d", "--model=RMCENPlus", "--epochs=2", "--out=run")[0] == 0
    pairs = pd.DataFrame({"user_id": "u1", "item_id": ["i48", "i49", "i50", "i51"]})
    assert recbole_rmcen.predict("run", pairs)["score"].idxmax() == 1


@needs_shared
def test_the_raw_book_crossing_file_imports_whole():
    raw = SHARED / "data/book-crossing/raw"
    header = {"interactions": "user,item,rating", "kg": "head,relation,tail", "link": "item,entity"}
    rows = imported(
        raw / "BX-Book-Ratings-slice.csv",
        raw / "kg.txt",
        link=raw / "item_index2entity_id.txt",
        header=header,
        encoding="latin-1",
        escape="\\",
    )
    assert len(rows) == 39_268
    assert (rows[12_803][1], rows[38_356][1]) == ('"8804501367"', "393ß704064")
