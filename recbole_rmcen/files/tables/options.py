"""What the user says about the tables of an import, checked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any, TypeAlias, TypedDict, TypeVar

from recbole_rmcen.core.errors import UserError, did_you_mean
from recbole_rmcen.files.tables.headings import ROLES
from recbole_rmcen.files.tables.reading import Format, Source

Value = TypeVar("Value")
ByTable: TypeAlias = Value | Mapping[str, Value] | None
"""One value for all tables, or a mapping from a table's name, or from `*` for the others."""

OTHER_TABLES = "*"
_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " "}


class TableOptions(TypedDict, total=False):
    """The keywords of `import_data` and `read_data`. Each table is a data frame or a path."""

    item_attributes: Source | None
    """Items, with a column for each attribute."""
    link: Source | None
    """Items and their entities in the KG. Without it, an item is the entity of the same id."""
    social: Source | None
    """Users and their friends."""
    names: Source | None
    """Items or entities, and their display names."""
    threshold: float | None
    """Lower ratings are dislikes. The default is the middle of their scale."""
    columns: Mapping[str, str | Sequence[str]] | None
    """The heading of a role such as `user`, or `none` to leave an optional role out."""
    time_format: str | None
    """Such as `%d/%m/%Y`, where dates are ambiguous."""
    attributes: str | Sequence[str] | None
    """The columns of `item_attributes` that become triples. The default is all."""
    list_separator: str
    """What separates the values within an attribute. The default is a bar."""
    header: ByTable[str | Sequence[str]]
    """The header that a file lacks."""
    encoding: ByTable[str]
    """Of the files that are not UTF-8."""
    separator: ByTable[str]
    """Needed if it is none of tab, comma, semicolon, bar, `::` and space."""
    escape: ByTable[str]
    """The character that escapes quotes."""
    quoting: ByTable[bool]
    """False if quotes are ordinary characters."""
    sheet: ByTable[str]
    """The sheet of a workbook."""


TABLE_OPTIONS = tuple(TableOptions.__annotations__)


def listed(names: str | Sequence[str]) -> list[str]:
    return [str(name).strip() for name in (names.split(",") if isinstance(names, str) else names)]


def formats(tables: Iterable[str], keywords: Mapping[str, Any]) -> dict[str, Format]:
    """A header without a table's name is that of the interactions, since no two are alike."""
    options = {field.name: keywords.get(field.name) for field in fields(Format)}
    if options["header"] is not None and not isinstance(options["header"], Mapping):
        options["header"] = {OTHER_TABLES: options["header"]}
    found: dict[str, dict[str, Any]] = {table: {} for table in tables}
    for option, given in options.items():
        by_table = given if isinstance(given, Mapping) else {OTHER_TABLES: given}
        for name in by_table.keys() - found.keys() - {OTHER_TABLES}:
            raise UserError(f"{option} names the table {name!r}; those given are {list(found)}.")
        for table, own in found.items():
            shared = option != "header" or table == "interactions"
            value = by_table.get(table, by_table.get(OTHER_TABLES) if shared else None)
            if value is not None:
                own[option] = _checked(option, value)
    for own in found.values():
        if "escape" in own and own["escape"] in (own.get("separator"), *'\t;,| "'):
            raise UserError(f"The escape {own['escape']!r} is a separator or a quote.")
    return {table: Format(**own) for table, own in found.items()}


def _checked(option: str, value: Any) -> Any:
    if option == "header":
        return listed(value)
    if option == "quoting":
        if str(value).lower() not in ("true", "false"):
            raise UserError(f"quoting is {value!r}; it should be true or false.")
        return str(value).lower() == "true"
    if option == "separator":
        value = _SEPARATOR_NAMES.get(value, value)
    if option in ("separator", "escape") and (not value or set(value) & set('\r\n"')):
        raise UserError(f"The {option} cannot be empty, a quote or a line end: {value!r}.")
    if option == "escape" and len(value.encode()) > 1:
        raise UserError(f"The escape is {value!r}; it should be one character, of ASCII.")
    return str(value)


def chosen_columns(columns: Mapping[str, str | Sequence[str]] | None) -> dict[str, list[str]]:
    for role in (columns or {}).keys() - set(ROLES):
        raise UserError(f"{role!r} is none of the roles {ROLES}.{did_you_mean(role, ROLES)}")
    return {
        role: [
            str(name).strip() for name in (names if isinstance(names, list | tuple) else [names])
        ]
        for role, names in (columns or {}).items()
    }
