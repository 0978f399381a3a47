"""Online Retail: a year of a shop's order lines."""

import logging
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.benchmarks.described import described
from recbole_rmcen.files.datasets.atomic import FIELDS, PAIRS, REPEATS, Tables
from recbole_rmcen.files.rules.repeats import are_repeats
from recbole_rmcen.files.tables.headings import Headings, Kind
from recbole_rmcen.files.tables.names import names_of
from recbole_rmcen.files.tables.reading import Format, read_table
from recbole_rmcen.files.values import read_times, require_filled, to_numbers

log = logging.getLogger(__name__)

_FILES = "[Oo]nline?[Rr]etail.*"
_HEADINGS = {
    "user": "customerid",
    "item": "stockcode",
    "time": "invoicedate",
    "weight": "quantity",
    "name": "description",
    "price": "unitprice",
}
_ORDER_LINES = Kind({role: [{heading}] for role, heading in _HEADINGS.items()})
_PRICES = (0, 0.5, 1, 2, 4, 8, 16, np.inf)
"""The ends of the bands. They are fixed, since quantiles would depend on later products."""


def read_online_retail(source: Path) -> Tables:
    """The rows that have a customer and a positive quantity, repeats included."""
    lines = _purchases(source)
    rows = lines[["user", "item", "time", "weight"]].rename(columns=FIELDS)
    is_repeat = are_repeats(rows, PAIRS, [lines["time"]])
    # A later description or price would tell of the future.
    first = lines.sort_values("time", kind="stable").drop_duplicates("item").set_index("item")
    words = first["name"].astype(object).str.lower().str.findall(r"[^\W\d_]{2,}").explode()
    bands = [f"{low:g}-{high:g}".replace("-inf", "+") for low, high in pairwise(_PRICES)]
    prices = pd.cut(first["price"], _PRICES, right=False, labels=bands)
    return {
        "inter": rows[~is_repeat],
        REPEATS: rows[is_repeat],
        **described(lines["item"], {"word": words, "price": prices}),
        "names": names_of("item", first.index.to_series(), first["name"]).dropna(),
    }


def _purchases(source: Path) -> pd.DataFrame:
    if not (paths := sorted(source.glob(_FILES))):
        raise UserError(f"{source} has neither `Online Retail.xlsx` nor online-retail.csv.")
    table = read_table(paths[0], Headings(_ORDER_LINES), Format())
    lines = table.rows
    with table.origin as origin:
        require_filled(origin, lines, ["item", "time"])
        lines["time"], _ = read_times(origin, lines["time"])
        for role in ("weight", "price"):
            lines[role] = to_numbers(origin, lines[role], required=True)
    kept = lines[lines["user"].notna() & (lines["weight"] > 0)]
    if kept.empty:
        raise UserError(f"{origin} has no row with a customer and a positive quantity.")
    log.info(f"Of {len(lines):,} rows, {len(kept):,} have a customer and a positive quantity.")
    # Copies that went through a column of floats have 17850.0 for 17850.
    return kept.assign(user=kept["user"].str.removesuffix(".0"))
