"""The columns beside a user and an item, in the interactions and in a history alike."""

from dataclasses import replace

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.problems import note
from recbole_rmcen.files.rules.kinds import as_kinds, surplus
from recbole_rmcen.files.tables.headings import DISPENSABLE, Headings
from recbole_rmcen.files.tables.reading import Table
from recbole_rmcen.files.values import non_numbers, read_times, to_labels, to_numbers


def with_sure_columns(table: Table, finder: Headings) -> Table:
    """Nobody asked for a column that is only guessed, so a doubt about it is no error."""
    for role in (role for role in DISPENSABLE if role in finder.kind.optional):
        found = [repr(table.headings[at]) for at in finder.candidates(role, table.headings)]
        if len(found) > 1:
            remedy = f"Choose with --{role}-column." if finder.table else "Leave one out."
            doubt = f"the {role} could be {' or '.join(found)}, so none is used."
            note(f"{table.origin}: {doubt} {remedy}", loss=False)
        elif found and role == "kind":
            table = _with_kinds(table, found[0], finder.is_named(role, table.headings))
        elif found and not finder.is_named(role, table.headings):
            table = _with_sure_weights(table, found[0])
    return table


def _with_kinds(table: Table, heading: str, is_named: bool) -> Table:
    kinds = as_kinds(table.rows["kind"])
    if not (why := surplus(kinds)):
        return replace(table, rows=table.rows.assign(kind=kinds))
    if is_named:
        raise UserError(f"{table.origin}: {heading} {why}.")
    note(f"{table.origin}: {heading} {why}, so it is not used.", loss=False)
    return _without(table, "kind")


def _with_sure_weights(table: Table, heading: str) -> Table:
    if not len(texts := non_numbers(table.rows["weight"])):
        return table
    where, text = table.origin.at(texts.index[0]), str(texts.iloc[0])[:60]
    note(f"{where}: {text!r} is not a number, so {heading} is not used as weights.", loss=False)
    return _without(table, "weight")


def _without(table: Table, role: str) -> Table:
    places = {name: at for name, at in table.places.items() if name != role}
    return replace(table, rows=table.rows.drop(columns=role), places=places)


def with_numbers(
    table: Table, time_format: str | None, has_flags: bool, needs_ratings: bool = False
) -> Table:
    """What is no number or time is a fault of the table's origin."""
    rows, origin = table.rows.copy(deep=False), table.origin
    if "label" in rows:
        flags = "Pass --label-column=none, or take it as ratings with --rating-column."
        remedy = flags if has_flags else "Leave that column out."
        rows["label"] = to_labels(origin, rows["label"], remedy)
    if "rating" in rows:
        rows["rating"] = to_numbers(origin, rows["rating"], needs_ratings)
    if "time" in rows:
        rows["time"], time_format = read_times(origin, rows["time"], time_format, has_flags)
    if "weight" in rows:
        rows["weight"] = to_numbers(origin, rows["weight"])
    return replace(table, rows=rows, time_format=time_format)
