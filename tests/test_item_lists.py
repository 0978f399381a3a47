"""Lists of users, histories, and allowed and banned items; and output that stays text."""

import csv
import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from helpers import QUICK, SHARED, needs_shared, planted_rows, toy_attributes
from hypothesis import given, settings
from hypothesis import strategies as st

import recbole_rmcen
from recbole_rmcen import UserError, load
from recbole_rmcen.core.cells import as_cell
from recbole_rmcen.files.spreadsheets import csv_text
from recbole_rmcen.studies.reports import markup

TITLES = ["Scary Movie", "Toy Story", "Star Wars", "Movie", "Scary", "Game, The", "Thing, The"]
ODD_ITEMS = ["=1+1", "'=1+1", "-x", "a\x1b[2Jb", "c\x9b0m"]
ODD_USERS = ["@alice", "+4412345", "'@alice"]
ITEMS = ["1", "2", "55", "66", "Amélie", *TITLES, *ODD_ITEMS]
USERS = ["bo", "ann", "1", *ODD_USERS]
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    ids = {f"i{at}": item for at, item in enumerate(ITEMS)}
    ids |= {f"u{at}": user for at, user in enumerate(USERS)}
    rows = pd.DataFrame(planted_rows(), columns=["user", "item"]).replace(ids)
    items = toy_attributes().replace(ids)
    items["title"] = "\x1b]0;" + items["item"]
    recbole_rmcen.import_data("d", rows, item_attributes=items, data_path=folder)
    recbole_rmcen.train(folder / "run", dataset="d", data_path=folder, **QUICK)
    return folder / "run"


def by_user(table):
    return table.groupby("user_id", sort=False)["item_id"].agg(set).to_dict()


@pytest.fixture
def banned(run, rmcen):
    """What bo and ann do not get, with files of these contents."""

    def ask(*contents, flags=()):
        for at, content in enumerate(contents):
            Path(f"list{at}").write_bytes(content.encode())
        files = [f"--ban-file=list{at}" for at in range(len(contents))]
        asked = ["--user=bo", "--user=ann", "-k99", "--include-seen", "--format=json"]
        status, out, err = rmcen("recommend", run, *asked, *files, *flags)
        if status:
            return err
        catalogue = set(json.loads((run / "ids.json").read_text())["items"][1:])
        return [catalogue - items for items in by_user(pd.DataFrame(json.loads(out))).values()]

    return ask


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,product_id,reason\n1,55,recalled\n2,66,recalled\n", {"55", "66"}),
        ("id;product\n1;55\n2;66\n", {"55", "66"}),
        ("id,sku\n55,A-1\n66,A-2\n", {"55", "66"}),
        ("id,product_id\n1,gone\n2,lost\n", set()),
        ("Scary Movie\nToy Story\nStar Wars\n", set(TITLES[:3])),
        ("item id\nScary Movie\nToy Story\n", set(TITLES[:2])),
        ("item_id\n55.0\n066\nAme\u0301lie\n", {"55", "Amélie"}),
        ("Movie\n55\n", {"Movie", "55"}),
        ("55\nFilm\n66\n", {"55", "66"}),
        ("Game, The\nThing, The\n", {"Game, The", "Thing, The"}),
        ("Scary Night\n55\n", {"55"}),
        ("user_id,item_id\n,55\n,66\n", {"55", "66"}),
        ("item_id\n'=1+1\n'-x\na\\x1b[2Jb\n", {"=1+1", "-x", "a\x1b[2Jb"}),
    ],
)
def test_a_file_bans_its_items_for_everyone(banned, content, expected):
    assert banned(content) == [expected, expected]


def test_a_table_with_users_bans_for_each_alone_and_files_add_up(banned):
    assert banned("user_id,item_id\nbo,55\n") == [{"55"}, set()]
    assert banned("item,Customer\n55,bo\n66,ann\n2,nobody\n") == [{"55"}, {"66"}]
    both = banned("user,item\nbo,55\n", "66\n", "user,item\nbo,2\n", flags=["--ban=1"])
    assert both == [{"1", "2", "55", "66"}, {"1", "66"}]


@needs_shared
def test_the_shared_lists(banned):
    def of(name):
        return banned((SHARED / "inputs/cases/lists" / name).read_text())

    assert of("ban-table.csv") == [{"55", "66"}] * 2
    assert of("ban-titles.txt") == [set(TITLES[:3])] * 2
    assert of("ban-per-user.csv") == [{"55"}, set()]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("55,66\n", "line 1: '55,66' is no id, but holds one"),
        ("bo 55\n", "line 1: 'bo 55' is no id, but holds one"),
        ("what,why\n55,recalled\n", "line 2: '55,recalled' is no id"),
        ("bo\t55\n", "line 1: 2 fields, but there should be 1"),
        ("id,artist_id\n55,66\n", "the item could be 'id' or 'artist_id'"),
        ("movie_id,book_id\n55,66\n", "the item could be 'movie_id' or 'book_id'"),
        ("user_id,item_id\nbo,55\n,66\n", "line 3: user is missing"),
        ("shopper,item_id\nbo,55\n", "the column 'shopper' holds users"),
    ],
)
def test_a_file_with_no_clear_meaning_is_refused(banned, content, message):
    assert message in banned(content)


PAIRS = pd.DataFrame({"user_id": ["bo", "bo", "ann"], "item_id": [55, 2, 66]})


@pytest.mark.parametrize(
    "own",
    [
        {"bo": [55, "2"], "ann": "66"},
        PAIRS,
        PAIRS.set_axis(["userId", "movie"], axis=1),
        PAIRS.set_index("user_id")["item_id"],
        PAIRS.groupby("user_id")["item_id"].agg(list),
    ],
    ids=["mapping", "frame", "other headings", "series", "series of lists"],
)
def test_each_user_has_their_own_items(run, own, caplog):
    saved, expected = load(run), {"bo": {"55", "2"}, "ann": {"66"}}
    asked = {"users": ["bo", "ann", "1"], "k": 99, "include_seen": True}
    assert by_user(saved.recommend(**asked, allow=own)) == expected
    assert "leave nothing to recommend to 1 user, such as '1'" in caplog.text
    whole, rest = (by_user(saved.recommend(**asked, ban=ban)) for ban in (None, own))
    assert {user: whole[user] - rest[user] for user in whole} == expected | {"1": set()}

    visitors = saved.recommend(items=own, k=5, ban={"ann": "1"})
    for user, items in expected.items():
        alone = saved.recommend(items=items, k=5, ban=["1"] * (user == "ann"))
        found = visitors[visitors["user_id"] == user]
        assert (
            found[["item_id", "score"]].values.tolist()
            == alone[["item_id", "score"]].values.tolist()
        )
    with pytest.raises(UserError, match="is for one history, not 2"):
        saved.explain(item="1", items=own)


def test_a_users_ban_holds_under_any_spelling_that_finds_the_user(run):
    ban = pd.DataFrame({"user_id": ["'+4412345", "1.0"], "item_id": ["55", "66"]})
    top = load(run).recommend(["+4412345", "1"], allow=["55", "66"], ban=ban, include_seen=True)
    assert by_user(top) == {"+4412345": {"66"}, "1": {"55"}}


def test_candidates_leave_out_each_users_own_ban(trained):
    saved = load(trained("RMCENPlus"))
    whole = saved.recommend(["u1", "u2"], 48)
    first = whole.query("user_id == 'u1' and rank <= 4")["item_id"]
    found = saved.recommend(["u1", "u2"], 3, ban={"u1": first})
    expected = whole.query("user_id == 'u1' and 4 < rank <= 7 or user_id == 'u2' and rank <= 3")
    assert found["item_id"].tolist() == expected["item_id"].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ban": {"55": "recalled"}}, "with the key '55', does not"),
        ({"ban": {"1": "recalled"}}, "with the key '1', does not"),
        ({"allow": {"1": True}}, "Among the allowed items is a bool"),
        ({"ban": pd.Series([True, False])}, "Among the banned items is a bool"),
        ({"ban": [["55"], ["66"]]}, "Among the banned items is a list"),
        ({"ban": Path("ban.csv")}, "Path, which is no id"),
        ({"ban": {"bo": {"55": 1}}}, "Give the banned items as a list of ids, not a dict"),
        ({"ban": pd.DataFrame({"x": [55]})}, "found no column for the item"),
        ({"users": {"bo": ["55"]}}, "Give the user_ids as a list of ids, not a dict"),
        ({"items": [["55"], ["66"]]}, "is a list, which is no id"),
        ({"items": ["55"], "ban": {"bo": "66"}}, "this history has no user_id"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_has_no_meaning_is_refused(run, options, message):
    with pytest.raises(UserError, match=message):
        load(run).recommend(**options)


@pytest.mark.parametrize("form", ["csv", "json"])
def test_what_recommend_writes_predict_and_recommend_read(run, rmcen, form):
    users = [f"--user={user}" for user in ODD_USERS]
    out = rmcen("recommend", run, *users, "-k99", "--include-seen", "--format", form)[1]
    Path("top").write_text(out, encoding="utf-8")
    expected = load(run).recommend(ODD_USERS, 99, include_seen=True)
    found = recbole_rmcen.predict(run, "top")
    assert found.iloc[:, :2].values.tolist() == expected.iloc[:, :2].values.tolist()
    assert found["score"].tolist() == pytest.approx(expected["score"].tolist(), abs=1e-5)

    Path("scored").write_text(rmcen("predict", run, "top")[1], encoding="utf-8")
    assert recbole_rmcen.predict(run, "scored").equals(found)
    flags = ["--users-file=top", "--allow-file=top", "-k99", "--include-seen", "--format", form]
    assert rmcen("recommend", run, *flags)[1] == out


@pytest.mark.parametrize("form", ["csv", "json"])
def test_an_empty_list_is_read_too(run, rmcen, form):
    Path("top").write_text(rmcen("recommend", run, "--all", "--allow=", "--format", form)[1])
    assert rmcen("predict", run, "top")[:2] == (0, "user_id\titem_id\tscore\tprobability\n")


def test_our_csv_in_a_data_frame_is_read_too(run, rmcen):
    out = rmcen("recommend", run, "--user=+4412345", "--allow=-x", "--include-seen")[1]
    table = pd.read_csv(io.StringIO(out))
    assert load(run).predict(table)["score"][0] == pytest.approx(table["score"][0], abs=1e-5)


def test_no_output_has_a_formula_or_an_escape_code(run, rmcen):
    Path("pairs").write_text("user,item\n+4412345,-x\nbo,a\x1b[2Jb\n", encoding="utf-8")
    rows = list(csv.reader(rmcen("predict", run, "pairs")[1].splitlines(), delimiter="\t"))
    assert [row[:2] for row in rows[1:]] == [["'+4412345", "'-x"], ["bo", "a\\x1b[2Jb"]]
    Path("\x1b[1m.csv").write_text("user,item,\x1b[2J\nbo,55,1\nbo,55,1\n")
    Path("kg.csv").write_text("head,relation,tail\n55,r,t\n")
    explain = ["explain", run, "--user=bo", "--item=c\x9b0m"]
    outputs = [
        rmcen(*command)
        for command in (
            ["recommend", run, "--all"],
            ["recommend", run, "--all", "--format=json"],
            [*explain, "--plot=why.svg"],
            [*explain, "--format=json"],
            ["export", run, "--out=index"],
            ["data", "import", "--dataset=e", "--interactions=\x1b[1m.csv", "--kg=kg.csv"],
            ["predict", run, "\x1b[2J"],
        )
    ]
    assert [status for status, *_ in outputs] == [0] * 6 + [2]
    files = [Path("why.svg"), Path("index/ids.json"), run / "ids.json", run / "names.json"]
    texts = [out + err for _, out, err in outputs] + [f.read_text("utf-8") for f in files]
    assert [CONTROL.findall(text) for text in texts] == [[]] * len(texts)
    assert json.loads(outputs[3][1])["item_id"] == "c\x9b0m"
    assert r"\textbackslash{}x1b" in markup.latex(markup.Table("\x1b", ["a"], [], []))


def test_headings_are_cells_too():
    assert csv_text(pd.DataFrame({"=x": ["@a", None], "n": [-1, 2]})) == "'=x,n\n'@a,-1\n,2\n"


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.sets(st.text("'=+-@ 1a\t\r", max_size=4), max_size=30))
def test_no_cell_starts_a_formula_and_no_two_texts_are_written_alike(texts):
    cells = set(map(as_cell, texts))
    assert len(cells) == len(texts)
    assert not [c for c in cells if re.match(r"\t|\r| *[=+@-]", c) and not re.fullmatch("-1+", c)]
