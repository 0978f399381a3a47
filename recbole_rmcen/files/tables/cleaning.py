"""Reading each table and checking its values. Repeats are merged, but for the interactions'."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import pandas as pd

from recbole_rmcen.core.cells import LIST_JOINT
from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.cells import ROUNDED
from recbole_rmcen.files.rules.linking import one_entity_each
from recbole_rmcen.files.rules.ratings import Scale
from recbole_rmcen.files.rules.repeats import merge_repeats
from recbole_rmcen.files.tables.event_columns import with_numbers, with_sure_columns
from recbole_rmcen.files.tables.feedback import rating_scale
from recbole_rmcen.files.tables.headings import KINDS, NO_COLUMN, Headings, plain
from recbole_rmcen.files.tables.reading import Format, Source, Table, read_table
from recbole_rmcen.files.values import holds, require_ids

log = logging.getLogger(__name__)


@dataclass
class Cleaner:
    sources: Mapping[str, Source]
    formats: Mapping[str, Format]
    columns: Mapping[str, list[str]]
    threshold: float | None
    time_format: str | None
    scale: Scale | None = None
    """Of the ratings, once the interactions are read."""
    _read: dict[str, Table] = field(default_factory=dict)

    def table(self, name: str) -> Table:
        with self._checked(name) as table:
            if name == "interactions":
                table = self._with_numbers(table)
            rows, origin = table.rows, table.origin
            if name == "link":
                rows = one_entity_each(origin, rows, "item", "entity")
        if name == "interactions":
            self.scale = rating_scale(table)
        elif name in ("kg", "social"):
            rows = merge_repeats(origin, rows, list(rows), "a triple" if name == "kg" else "a pair")
        return replace(table, rows=rows)

    def check_columns_were_found(self) -> None:
        """A misspelt flag must not leave the choice to the usual names."""
        tables = self._read.values()
        for role, names in self.columns.items():
            used = {plain(t.headings[t.places[role]]) for t in tables if role in t.places}
            for name in names:
                if name != NO_COLUMN and plain(name) not in used:
                    listed = " ".join(f"{t.origin} has {t.headings}." for t in tables)
                    raise UserError(f"--{role}-column is {name!r}, which fits no table. {listed}")

    @contextmanager
    def _checked(self, name: str) -> Iterator[Table]:
        kind, chosen = KINDS[name], dict(self.columns)
        if first := self._read.get("interactions"):  # Its heading for items is a likely one.
            chosen["item"] = [*chosen.get("item", ()), first.headings[first.places["item"]]]
        finder = Headings(kind, chosen, name)
        table = with_sure_columns(
            read_table(self.sources[name], finder, self.formats[name]), finder
        )
        self._read[name] = replace(table, rows=table.rows.iloc[:0])
        roles = [f"{role} = {table.headings[place]}" for role, place in table.places.items()]
        unused = [h for at, h in enumerate(table.headings) if h and at not in table.places.values()]
        rest = f" Not used: {', '.join(unused)}." if unused and not kind.is_of_features else ""
        log.info(f"{table.origin}: {', '.join(roles)}.{rest}")
        with table.origin as origin:
            origin.require_rows(table.rows)
            for role in kind.required.keys() - {"name"}:
                _check_ids(table, role)
            yield table

    def _with_numbers(self, table: Table) -> Table:
        needs_ratings = self.threshold is not None
        if needs_ratings and "rating" not in table.rows:
            raise UserError(
                f"{table.origin} has no ratings for the threshold. Its columns are "
                f"{table.headings}. Choose one with --rating-column."
            )
        return with_numbers(table, self.time_format, has_flags=True, needs_ratings=needs_ratings)


def _check_ids(table: Table, role: str) -> None:
    origin, ids = table.origin, table.rows[role]
    require_ids(origin, table.rows, [role])
    distinct = ids.drop_duplicates()

    def matching(pattern: str) -> pd.Series:
        return ids[ids.isin(distinct[holds(distinct.str.contains(pattern))])]

    origin.fault(
        matching(f"[\t\n\r\\x00{LIST_JOINT}]"),
        lambda text: f"the {role} {text[:60]!r} is a list, or holds a tab or a line break.",
    )
    if role in ("user", "item", "friend"):
        rounded = matching(f"^{ROUNDED}$")
        if table.is_typed:
            origin.fault(rounded, lambda text: f"the {role} {text} is rounded. Store ids as text.")
        else:
            origin.note(rounded.index, f"a spreadsheet may have rounded the {role} in {{}}.")
