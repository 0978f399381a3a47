"""The benchmarks that have an order or dates."""

from pathlib import Path

import pandas as pd
import pooch
import pytest
from helpers import SHARED, load_dataset, needs_shared

from recbole_rmcen import UserError, prepare_data
from recbole_rmcen.files.benchmarks.catalogue import BENCHMARKS

ORDERS = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country
2,A,"MUG, SALE",3,1970-01-02 00:00:00,0.2,7.0,UK
1,A,RED T-LIGHT MUG 2,6,1970-01-01 00:01:00,2.0,7.0,UK
1,B,RED BAG,1,1970-01-01 00:01:00,16,8.0,UK
C3,A,MUG,-6,1970-01-03 00:00:00,2.0,7.0,UK
4,C,HAT,1,1970-01-03 00:00:00,1.0,,UK
"""


def rows(name, suffix):
    lines = Path(f"dataset/{name}/{name}.{suffix}").read_text().splitlines()
    return [line.replace("\t", " ") for line in lines[1:]]


def test_a_position_is_the_time_and_attributes_are_the_kg(tmp_path):
    (tmp_path / "Beauty.txt").write_text("1 3 1 2\n2 2 3\n")
    (tmp_path / "Beauty_item2attributes.json").write_text('{"3": [1, 2], "1": [], "9": [1]}')
    prepare_data("beauty", tmp_path)
    assert rows("beauty", "inter") == ["1 3 1", "1 1 2", "1 2 3", "2 2 1", "2 3 2"]
    assert rows("beauty", "kg") == ["3 attribute attribute:1", "3 attribute attribute:2"]
    assert rows("beauty", "link") == ["3 3"]

    (tmp_path / "Beauty_item2attributes.json").write_text("[1, 2]")
    with pytest.raises(UserError, match="is not JSON that maps each item to a list of numbers"):
        prepare_data("beauty", tmp_path)


@pytest.mark.parametrize("as_workbook", [False, True])
def test_a_shop_keeps_its_repeats_and_describes_a_product_as_it_first_was(tmp_path, as_workbook):
    (path := tmp_path / "online-retail.csv").write_text(ORDERS)
    if as_workbook:
        orders = pd.read_csv(path, parse_dates=["InvoiceDate"])
        orders.to_excel(tmp_path / "Online Retail.xlsx", index=False)
        path.unlink()
    prepare_data("online-retail", tmp_path)
    assert rows("online-retail", "inter") == ["7 A 60 6", "8 B 60 1"]
    assert rows("online-retail", "repeats.inter") == ["7 A 86400 3"]
    assert rows("online-retail", "kg") == [
        *(f"A word word:{word}" for word in ("red", "light", "mug")),
        *(f"B word word:{word}" for word in ("red", "bag")),
        "A price price:2-4",
        "B price price:16+",
    ]
    assert rows("online-retail", "names") == ["item A RED T-LIGHT MUG 2", "item B RED BAG"]


def test_a_benchmark_with_no_download_says_where_to_get_it(tmp_path):
    with pytest.raises(UserError, match=r"no download\. Get .* https://archive\.ics\.uci\.edu"):
        prepare_data("online-retail")
    with pytest.raises(UserError, match=r"has neither `Online Retail\.xlsx` nor"):
        prepare_data("online-retail", tmp_path)


def test_every_rating_of_latest_small_is_a_positive(tmp_path):
    ratings = "userId,movieId,rating,timestamp\n1,10,0.5,30\n1,20,5.0,20\n"
    films = '10,"Net, The (1995) ",Crime|Drama\n20,Babylon 5,(no genres listed)\n30,X (2000),War\n'
    (tmp_path / "ratings.csv").write_text(ratings)
    (tmp_path / "movies.csv").write_text("movieId,title,genres\n" + films)
    prepare_data("ml-latest-small", tmp_path)
    tails = ["genre genre:Crime", "genre genre:Drama", "year year:1995", "decade decade:1990s"]
    assert rows("ml-latest-small", "kg") == [f"10 {tail}" for tail in tails]
    assert rows("ml-latest-small", "names") == ["item 10 Net, The (1995)", "item 20 Babylon 5"]
    events = load_dataset(dataset="ml-latest-small").events()
    assert (events.ratings.tolist(), events.times.tolist()) == ([0.5, 5], [30, 20])
    assert events.is_positive.tolist() == [True, True]


@needs_shared
@pytest.mark.parametrize("name", ["beauty", "sports", "toys", "ml-latest-small"])
def test_the_pinned_checksums_are_those_of_the_published_files(name):
    folder = SHARED / "data" / (name if name.startswith("ml") else "next-item")
    for each in BENCHMARKS[name].downloads:
        assert pooch.file_hash(str(folder / each.name)) == each.checksum
