"""Kinds of event reach a model, through atomic files or without them."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import INTER, load_dataset, write_toy

from recbole_rmcen import UserError, import_data
from recbole_rmcen.files.tables.data import read_data

ITEMS = pd.DataFrame({"item": ["x", "y", "z"], "genre": "spy"})
LOG = """user,item,Event Type,rating,time
a,x,Remove from cart,,1
a,x, VIEW ,,2
a,x,add-to-cart,,3
b,y,view,1,4
b,y,Add to  Cart,2,5
b,x,,5,6
b,z,return,,7
"""
EVENTS = [
    (1, "remove_from_cart", False),
    (2, "view", True),
    (3, "add_to_cart", True),
    (4, "view", False),
    (5, "add_to_cart", False),
    (6, "", True),
    (7, "return", False),
]
NAMES = ("", "add_to_cart", "remove_from_cart", "return", "view")


@pytest.fixture(autouse=True)
def _log(caplog):
    caplog.set_level("INFO", "recbole_rmcen")
    Path("log.csv").write_text(LOG)


def listed(events):
    kinds = [events.kind_names[kind] for kind in events.kinds]
    return sorted(zip(events.times.tolist(), kinds, events.is_positive.tolist(), strict=True))


def read(columns=None, **others):
    size = len(next(iter(others.values())))
    return read_data(pd.DataFrame({"user": "a", "item": range(size), **others}), columns=columns)


def test_fit_gets_every_kind_in_any_order_of_rows(caplog):
    for rows in ("log.csv", pd.read_csv("log.csv")[::-1]):
        events = read_data(rows).events
        assert (listed(events), events.kind_names) == (EVENTS, NAMES)
    assert "are add_to_cart (2), remove_from_cart (1), return (1), view (2)." in caplog.text
    assert "lines 2, 8: kept 2 rows of the kind remove_from_cart or return." in caplog.text


def test_an_import_keeps_every_kind_and_splits_no_row_that_undoes():
    import_data("d", "log.csv", item_attributes=ITEMS)
    rows = Path("dataset/d/d.inter").read_text().splitlines()
    assert rows == [
        f"{INTER}\trating:float\ttimestamp:float\tkind:token",
        "a\tx\t\t2\tview",
        "b\ty\t2\t5\tadd_to_cart",
        "b\tx\t5\t6\t",
    ]
    events = load_dataset(dataset="d").events()
    assert (listed(events), events.kind_names) == (EVENTS, NAMES)


def test_rows_below_a_threshold_keep_their_kinds():
    rows = pd.read_csv("log.csv").assign(rating=[5, 5, 5, 1, 2, 5, 5])
    import_data("d", rows, item_attributes=ITEMS, threshold=4)
    assert listed(load_dataset(dataset="d").events()) == EVENTS


@pytest.mark.parametrize("heading", ["event", "eventType", "Action", "behaviour_type", "kind"])
def test_codes_are_kinds(heading):
    for codes in ([4, None, 1, -1], ["4.0", "NA", "1", "-1"]):
        events = read(**{heading: codes}).events
        assert (events.kinds.tolist(), events.kind_names) == ([3, 0, 2, 1], ("", "-1", "1", "4"))


def test_only_what_plainly_undoes_is_no_positive():
    undoing = ["removeFromCart", "Order Refunded", "cancelled", "thumbs-down", "unlike", "dislike"]
    others = ["return_visit", "like", "unlock", "cart", "follow", "download"]
    assert read(event=undoing + others).events.is_positive.tolist() == [False] * 6 + [True] * 6
    with pytest.raises(UserError, match="is of the kind return, so none is a positive"):
        read(event=["return"])


def test_a_column_is_chosen_or_switched_off(caplog):
    both = {"event": ["a", "b"], "action": ["c", "d"]}
    assert read(**both).events.kind_names == ("",)
    assert "the kind could be 'event' or 'action', so none is used." in caplog.text
    assert read({"kind": "action"}, **both).events.kind_names == ("", "c", "d")
    assert read({"kind": "none"}, event=["return"]).events.is_positive.tolist() == [True]
    assert read(event=[None, None]).events.kinds.tolist() == [0, 0]


def test_very_many_values_are_no_kinds(caplog):
    assert len(read(event=range(100)).events.kind_names) == 101
    assert read(event=range(101)).events.kind_names == ("",)
    assert "'event' has 101 different values" in caplog.text
    with pytest.raises(UserError, match="there can be only 100 kinds of event"):
        read({"kind": "event"}, event=range(101))

    rows = [(f"u{at}", "i1", at) for at in range(101)]
    toy = write_toy(Path("data"), rows, f"{INTER}\tkind:token")
    assert load_dataset(**toy).events().kind_names == ("",)
