"""The history of a request keeps its order, and is read as the interactions are."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from recbole_rmcen import UserError
from recbole_rmcen.core.events import COLUMNS
from recbole_rmcen.core.ids import IdMap
from recbole_rmcen.files.tables.data import read_data
from recbole_rmcen.files.tables.list_file import ListFile
from recbole_rmcen.recommender.item_lists import ListReader, visitor_ids

ORDER = ["c", "a", "c", "b"]
PAIRS = pd.DataFrame({"user": "bo", "item": ORDER})
DAYS = ["1970-01-03", "1970-01-02", "1970-01-04", None]
SECONDS = [172_800, 86_400, 259_200, np.nan]


def histories(given, layout=None, **settings):
    users, items = IdMap("user_id", ["[PAD]"], {}), IdMap("item_id", ["[PAD]", *"abc"], {})
    found = ListReader(users, items, layout).histories(given, {"threshold": None} | settings)
    return {user: history.events for user, history in found.items()}


def events_of(given, layout=None, **settings):
    (events,) = histories(given, layout, **settings).values()
    return events


def saved(text, name="history.csv"):
    Path(name).write_text(text)
    return ListFile(Path(name))


@pytest.mark.parametrize(
    "given",
    [
        ORDER,
        np.array(ORDER),
        pd.Series(ORDER, [9, 3, 5, 1]),
        {"bo": ORDER},
        PAIRS,
        PAIRS.set_index("user")["item"],
        pd.Series([ORDER[:1], ORDER[1:]], ["bo", "bo"]),
    ],
    ids=["list", "array", "series", "mapping", "frame", "series by user", "series of lists"],
)
def test_order_and_repeats_are_kept(given):
    events = events_of(given)
    assert (events.items.tolist(), np.isnan(events.times).all()) == ([3, 1, 3, 2], True)


def test_each_visitor_keeps_their_order_and_a_set_gets_one():
    found = histories(PAIRS.assign(user=["bo", "ann", "ann", "bo"]))
    assert [(user, own.items.tolist()) for user, own in found.items()] == [
        ("bo", [3, 2]),
        ("ann", [1, 3]),
    ]
    assert events_of(set(ORDER)).items.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "times",
    [
        DAYS,
        ["3 Jan 1970", "2 Jan 1970", "4 Jan 1970", "NA"],
        pd.to_datetime(DAYS),
        pd.to_datetime(DAYS).as_unit("ms").tz_localize("UTC").tz_convert("Asia/Tokyo"),
        pd.to_datetime(DAYS).date,
        SECONDS,
    ],
    ids=["ISO", "words", "datetime64", "zone", "dates", "Unix"],
)
def test_columns_are_read_as_fit_reads_them(times):
    rows = PAIRS.assign(
        date=times, qty=[2, None, 1, 3], stars=[5, 1, None, 4], event=["View", "buy", "return", ""]
    )
    rows.to_csv("rows.csv", index=False)
    for given in (rows, [ListFile(Path("rows.csv"))]):
        events = events_of(given, rating_scale=[1, 5])
        np.testing.assert_array_equal(events.times, SECONDS)
        assert events.weights.tolist() == [2, 1, 1, 3]
        assert events.kinds.tolist() == [3, 1, 2, 0]
        assert events.kind_names == ("", "buy", "return", "view")
        assert events.is_positive.tolist() == [True, False, False, True]
        for name in COLUMNS[2:]:
            expected = getattr(read_data(rows).events, name)
            np.testing.assert_array_equal(getattr(events, name), expected)


def test_a_history_may_be_laid_out_as_the_interactions_were():
    rows = pd.DataFrame({"name": 7, "what": ORDER[:2], "score": [1, 5], "event": "return"})
    rows["when"] = ["02/01/1970", "13/01/1970"]
    columns = {"user": "name", "item": "what", "time": "when", "kind": "none"}
    layout = json.loads(json.dumps(read_data(rows, columns=columns).layout))
    events = histories(rows[:1], layout)["7"]
    assert (events.times.tolist(), events.ratings.tolist()) == ([86_400], [1])
    assert events.kind_names == ("",)
    assert visitor_ids(rows, ["7"]).tolist() == [7]

    assert events_of(pd.DataFrame({"item": ["a"], "time": DAYS[:1]}), layout).times[0] == 172_800
    top = pd.DataFrame({"item_id": ["a"], "rank": 1, "score": 0.3, "name": "Alien"})
    assert np.isnan(histories(top, layout)[None].ratings).all()


def test_a_label_outweighs_a_scale_but_not_a_threshold():
    rows = PAIRS.assign(label=[1, 1, 0, 0], rating=[1, 5, 1, 5])
    assert events_of(rows, rating_scale=[1, 5]).is_positive.tolist() == [True, True, False, False]
    found = events_of(rows, threshold={"rating": 4}).is_positive.tolist()
    assert found == read_data(rows, threshold=4).events.is_positive.tolist() == [0, 1, 0, 0]


def test_ids_after_a_file_are_not_older_than_its_rows():
    events = events_of(["c", saved("item,time,event\na,9,view\nb,5,buy\n"), "c"])
    assert (events.items.tolist(), events.kinds.tolist()) == ([3, 1, 2, 3], [0, 2, 1, 0])
    np.testing.assert_array_equal(events.times, [np.nan, 9, 5, 9])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,date\na,01/02/2024\n", "line 2: '01/02/2024' may have the day .* Write all times"),
        ("item,date\na,2024-01-01\nb,soon\n", "line 3: cannot read the time 'soon'. Write"),
        ("item,date,time\na,1,2\n", "the time could be 'date' or 'time'.* Leave one out"),
        ("item,time\na,1\nz,2\n", r"does not know the item_id 'z' \(line 3\)"),
        ("user,item\nbo,a\n", "others have no user_id"),
    ],
)
def test_a_history_with_no_clear_meaning_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        histories([saved(text), "c"])


def test_the_command_line_gives_ids_and_files_in_its_own_order(rmcen, monkeypatch):
    def recommend(items, **_):
        return pd.DataFrame({"row": events_of(items).items})

    model = SimpleNamespace(recommend=recommend)
    monkeypatch.setattr("recbole_rmcen.pipeline.loading.load", lambda *_: model)
    saved("b\na\n")
    flags = ["--items=c,c", "--items-file=history.csv", "--items", "b"]
    assert rmcen("recommend", "run", *flags)[:2] == (0, "row\n3\n3\n2\n1\n2\n")
