"""RecBole's atomic files: a `name:type` header, one separator, no quoting. Ids stay text."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_rmcen.core.cells import LIST_JOINT
from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.cells import column_text
from recbole_rmcen.files.fields import Dialect, first_lines, take_columns
from recbole_rmcen.files.problems import Origin
from recbole_rmcen.files.text import NAME_THE_ENCODING, read_text
from recbole_rmcen.files.values import require_ids, to_numbers
from recbole_rmcen.files.writing import staged

PAIRS = ["user_id", "item_id"]
TRIPLES = ["head_id", "relation_id", "tail_id"]
LINKS = ["item_id", "entity_id"]
FRIENDS = ["source_id", "target_id"]
FIELDS = {"user": "user_id", "item": "item_id", "time": "timestamp"}
"""The roles whose field has another name."""

# What an import writes beside the files that RecBole reads, by the end of the file's name.
SETTINGS, LEAKS = "rmcen.yaml", "leaks.kg"
DISLIKES, REPEATS = "dislikes.inter", "repeats.inter"

Tables = dict[str, pd.DataFrame]
"""By the end of their file's name: `kg`, `link`, `net`, `names`, and `inter` or `train.inter`."""

_TYPES = ("token", "float", "token_seq", "float_seq")
_FLOATS = ("label", "rating", "timestamp", "weight")
_ROWS_AT_ONCE = 1 << 20


def read_atomic(
    origin: Origin,
    ids: Sequence[str],
    separator: str = "\t",
    encoding: str = "utf-8",
    wanted: Callable[[str], bool] = lambda name: False,
    required: Sequence[str] = (),
    as_text: Sequence[str] = (),
) -> pd.DataFrame:
    """The columns `ids`, and the token and float columns that are `wanted`.

    Those in `required` may have no gaps, if the file has them. Those in `as_text` are not checked,
    and may be sequences, whose values are then joined as a list's.
    """
    text, dialect = read_text(Path(origin.name), encoding, NAME_THE_ENCODING), Dialect(separator)
    first = [(line, dialect.fields(content)) for line, content in first_lines(text, 10)]
    header = next((row for row in first if row[1]), None)
    if header is None:
        raise UserError(f"{origin} is empty.")
    kinds = _kinds(origin, *header, separator)
    for name in ids:
        if name not in kinds:
            raise UserError(f"{origin} has no column {name}, only {', '.join(kinds)}.")
        if kinds[name] != "token":
            raise UserError(f"{origin}: {name} holds ids, so its type must be token.")
    places = {
        name: place
        for place, (name, kind) in enumerate(kinds.items())
        if name in (*ids, *as_text) or (wanted(name) and not kind.endswith("_seq"))
    }
    # In a row of features, an editor that trims lines leaves the last ones out.
    table = take_columns(origin, dialect.blocks(origin, text), header, places, len(ids) < 2)
    require_ids(origin, table, ids)
    for name in places:
        if name in as_text:
            if kinds[name].endswith("_seq"):
                table[name] = table[name].str.replace(" +", LIST_JOINT, regex=True)
        elif kinds[name] == "float" or name in required:
            table[name] = to_numbers(origin, table[name], name in required)
    origin.require_rows(table)
    return table


def _kinds(origin: Origin, line: int, headings: list[str], separator: str) -> dict[str, str]:
    kinds = {}
    for heading in headings:
        name, _, kind = (part.strip() for part in heading.partition(":"))
        if kind not in _TYPES:
            raise UserError(
                f"{origin.at(line)}: the heading {heading[:100]!r} is not of the form name:token "
                f"or name:float. Fields are separated by {separator!r} (the setting "
                "field_separator). `rmcen data import` converts ordinary tables."
            )
        if name in kinds:
            raise UserError(f"{origin} has two columns named {name}.")
        kinds[name] = kind
    return kinds


def dataset_folder(data_path: str | Path, name: str) -> Path:
    if name in ("", ".", "..") or Path(name).name != name:
        raise UserError(f"{name!r} is no name for a data set. Its folder goes in data_path.")
    folder = Path(data_path, name).expanduser()
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, not a folder. Change dataset or data_path.")
    return folder


def write_dataset(tables: Tables, folder: Path, settings: str | None = None) -> None:
    """All of the files or none. Nothing is overwritten; the same files again are no error."""
    with staged(folder, "change dataset or data_path", allow_equal=True) as scratch:
        for suffix, table in tables.items():
            _write_atomic(scratch / f"{folder.name}.{suffix}", table)
        if settings is not None:
            (scratch / f"{folder.name}.{SETTINGS}").write_bytes(settings.encode())
        for suffix in (DISLIKES, REPEATS, SETTINGS):
            name = f"{folder.name}.{suffix}"
            if (folder / name).exists() and not (scratch / name).exists():
                raise UserError(f"{folder / name} is from an earlier import. Remove it.")


def _write_atomic(path: Path, table: pd.DataFrame) -> None:
    headings = (f"{name}:{'float' if name in _FLOATS else 'token'}" for name in table)
    tab = pa.scalar("\t", pa.large_string())
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write("\t".join(headings) + "\n")
        for start in range(0, len(table), _ROWS_AT_ONCE):
            rows = table.iloc[start : start + _ROWS_AT_ONCE]
            columns = (pa.array(column_text(rows[name])) for name in rows)
            lines = pc.binary_join_element_wise(*columns, tab, null_handling="replace")
            file.write("\n".join(lines.to_numpy(zero_copy_only=False)) + "\n")


def sizes(tables: Tables) -> dict[str, int]:
    """`items` counts those that have a row or a link, and `rows` no repeats."""
    parts = [table for end, table in tables.items() if end.endswith("inter") and end != REPEATS]
    kg, link = tables["kg"], tables["link"]

    def n_distinct(*columns: pd.Series) -> int:
        return pd.concat(column_text(column.drop_duplicates()) for column in columns).nunique()

    return {
        "users": n_distinct(*(part["user_id"] for part in parts)),
        "items": n_distinct(*(table["item_id"] for table in [*parts, link])),
        "rows": sum(map(len, parts)),
        "entities": n_distinct(kg["head_id"], kg["tail_id"], link["entity_id"]),
        "relations": n_distinct(kg["relation_id"]),
        "triples": len(kg),
    }
