"""MovieLens's ml-latest-small, with every rating and its time."""

from pathlib import Path

from recbole_rmcen.files.benchmarks.columns import read_columns
from recbole_rmcen.files.benchmarks.described import described
from recbole_rmcen.files.datasets.atomic import PAIRS, Tables
from recbole_rmcen.files.fields import Dialect
from recbole_rmcen.files.problems import Origin
from recbole_rmcen.files.tables.names import names_of
from recbole_rmcen.files.values import to_numbers

_CSV = Dialect(",", True)
_NO_GENRE = "(no genres listed)"


def read_latest_small(source: Path) -> Tables:
    """The tags stay out of the KG, since people write them after they rate."""
    path, fields = source / "ratings.csv", [*PAIRS, "rating", "timestamp"]
    rows = read_columns(path, fields, [*PAIRS, "timestamp"], _CSV, header=True)
    with Origin(path) as origin:
        rows["rating"] = to_numbers(origin, rows["rating"], required=True)
    films = read_columns(source / "movies.csv", ["id", "name", "genres"], ["id"], _CSV, header=True)
    films = films[films["id"].isin(rows["item_id"])].set_index("id", drop=False)
    genres = films["genres"].astype(object).str.split("|").explode()
    years = films["name"].astype(object).str.extract(r"\((\d{4})\)$", expand=False).dropna()
    attributes = {"genre": genres[genres != _NO_GENRE], "year": years}
    attributes["decade"] = years.str[:3] + "0s"
    names = names_of("item", films["id"], films["name"])
    return {"inter": rows, **described(rows["item_id"], attributes), "names": names}
