"""Amazon's Beauty, Sports and Toys, in the form that the authors of S3-Rec gave them."""

from pathlib import Path

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.benchmarks.columns import read_baskets
from recbole_rmcen.files.benchmarks.described import described
from recbole_rmcen.files.datasets.atomic import Tables
from recbole_rmcen.files.text import read_text

_ATTRIBUTES = TypeAdapter(dict[int, list[int]])


def file_names(category: str) -> tuple[str, str]:
    return f"{category}.txt", f"{category}_item2attributes.json"


def read_next_item(category: str, source: Path) -> Tables:
    """The files have no dates, so an item's time is its position in the user's line."""
    of_rows, of_attributes = (source / name for name in file_names(category))
    rows = read_baskets(of_rows)
    rows["timestamp"] = rows.groupby("user_id").cumcount() + 1
    try:
        listed = _ATTRIBUTES.validate_json(read_text(of_attributes))
    except ValidationError as error:
        raise UserError(
            f"{of_attributes} is not JSON that maps each item to a list of numbers."
        ) from error
    attributes = pd.Series(listed, dtype=object).explode()
    return {"inter": rows} | described(rows["item_id"], {"attribute": attributes})
