"""Which column of a table plays which role, from its heading."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace

from recbole_rmcen.core.errors import UserError

Names = list[set[str]]
"""A role's usual headings. Those of an earlier set win; two of one set are ambiguous."""

NO_COLUMN = "none"
DISPENSABLE = ("weight", "kind")
"""A table is of use without these roles."""


class NoColumnError(UserError):
    """No heading fits a role that the table must have."""


def plain(heading: str) -> str:
    """`User-ID`, `userId` and `user_id:token` are all `userid`."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", heading.strip().casefold())


def _ids(nouns: str, others: str = "") -> Names:
    ends = ("id", "idx", "key", "no", "number", "code")
    numbered = {noun + end for noun in nouns.split() for end in ends}
    return [numbered | {nouns.split()[0], *others.split()}, set(nouns.split())]


def _words(*tiers: str) -> Names:
    return [set(tier.split()) for tier in tiers]


_USER = [
    *_ids("user customer member visitor client reviewer account buyer reader viewer", "uid"),
    {"username"},
]
_ITEM = _ids(
    "item product movie film book artist song track album article business game anime video news "
    "course recipe content",
    "iid sku isbn asin stockcode",
)
# In a table of items, `artist_id` is an attribute if `item_id` or `id` is there.
_LISTED_ITEM = [{"itemid", "item"}, {"id"}, *_ITEM]
_NAME = _words("displayname", "title name itemname productname movietitle booktitle moviename")


@dataclass(frozen=True)
class Kind:
    required: dict[str, Names]
    optional: dict[str, Names] = field(default_factory=dict)
    is_of_features: bool = False
    """Whether the other columns count too, and may be left off the end of a row."""
    is_list: bool = False
    """Its other columns are read too. Spaces separate nothing, since it may have no header."""
    may_be_json: bool = False


PAIRS = Kind({"user": _USER, "item": _ITEM}, may_be_json=True)
LISTS = {
    "user": Kind({"user": [*_USER, {"id"}]}, is_list=True, may_be_json=True),
    "item": Kind(
        {"item": [_LISTED_ITEM[0], *_ITEM, {"id"}]}, {"user": _USER}, is_list=True, may_be_json=True
    ),
}
KINDS = {
    "interactions": Kind(
        PAIRS.required,
        {
            "label": _words("label", "click clicked isclick like liked"),
            "rating": _words("rating ratings", "bookrating userrating stars score overall"),
            "time": _words(
                "timestamp",
                "time date datetime ts createdat eventtime eventtimestamp unixtime unixreviewtime "
                "orderdate purchasedate invoicedate ratedat",
            ),
            "weight": _words("weight quantity qty count plays playcount listens listencount"),
            "kind": _words(
                "kind eventkind eventtype actiontype behaviortype behaviourtype interactiontype "
                "activitytype",
                "event eventname action behavior behaviour interaction activity",
            ),
        },
    ),
    "kg": Kind(
        {
            "head": _words("head headid headentity subject h", "source sourceid src from s"),
            "relation": _words("relation relationid predicate r rel", "property type edge p"),
            "tail": _words("tail tailid tailentity object t", "target targetid dst to value o"),
        }
    ),
    "link": Kind({"item": _LISTED_ITEM, "entity": _ids("entity node kg freebase wikidata", "qid")}),
    "social": Kind(
        {
            "user": [{"sourceid", "source", "user1", "userid1", "user1id", "follower"}, *_USER],
            "friend": _words(
                "friend friendid targetid target user2 userid2 user2id followee trustee"
            ),
        }
    ),
    "names": Kind(
        {"item": [*_LISTED_ITEM, {"entity", "entityid"}], "name": [*_NAME, {"label"}]},
    ),
    "item_attributes": Kind({"item": _LISTED_ITEM}, {"name": _NAME}, is_of_features=True),
}
_FEEDBACK = dict(KINDS["interactions"].optional)
# A history may be a list that `recommend` gave, whose `score` is no rating.
_FEEDBACK["rating"] = [names - {"score"} for names in _FEEDBACK["rating"]]
HISTORIES = replace(LISTS["item"], optional=LISTS["item"].optional | _FEEDBACK)
ROLES = list(dict.fromkeys(role for k in KINDS.values() for role in k.required | k.optional))


def names_users(heading: str) -> bool:
    return any(plain(heading) in names for names in _USER)


@dataclass(frozen=True)
class Headings:
    """Finds the roles of one kind of table. `chosen` has the headings that the user named."""

    kind: Kind
    chosen: Mapping[str, Sequence[str]] = field(default_factory=dict)
    table: str | None = None
    """Its name in flags, or None where the command has no flags for columns."""
    ids: Container[str] = ()
    """A line that is one of these is no header, and neither is any below it."""

    def is_id(self, fields: Sequence[str]) -> bool:
        return len(fields) == 1 and fields[0] in self.ids

    def is_named(self, role: str, headings: Sequence[str]) -> bool:
        """Whether its column was chosen, and not guessed."""
        return any(plain(name) in map(plain, headings) for name in self.chosen.get(role, ()))

    def n_missing(self, headings: Sequence[str]) -> int:
        return sum(not self.candidates(role, headings) for role in self.kind.required)

    def places(self, where: object, headings: Sequence[str]) -> dict[str, int]:
        found: dict[str, int] = {}
        listed = f"Its columns are {', '.join(repr(each[:40]) for each in headings[:50])}."
        for role in self.kind.required | self.kind.optional:
            candidates = self.candidates(role, headings)
            if len(candidates) > 1 and role in DISPENSABLE and not self.is_named(role, headings):
                continue
            if len(candidates) > 1:
                which = " or ".join(repr(headings[place]) for place in candidates)
                raise UserError(
                    f"{where}: the {role} could be {which}. {listed} {self._remedy([role])}"
                )
            if candidates:
                if candidates[0] in found.values():
                    raise UserError(f"{where}: {headings[candidates[0]]!r} is named for two roles.")
                found[role] = candidates[0]
        if missing := [role for role in self.kind.required if role not in found]:
            example = ",".join(self.kind.required)
            raise NoColumnError(
                f"{where}: found no column for the {' or the '.join(missing)}. {listed} "
                + self._remedy(missing)
                + f" If it has no header, give one, as in --header {self.table}={example}."
                * bool(self.table)
            )
        return found

    def _remedy(self, roles: list[str]) -> str:
        if self.table is None and roles[0] in _FEEDBACK:
            return "Leave one out."
        if self.table is None:
            needed = " and one ".join(f"{role}_id" for role in self.kind.required)
            return f"It needs a header with one {needed}."
        return f"Choose with {' and '.join(f'--{role}-column' for role in roles)}."

    def candidates(self, role: str, headings: Sequence[str]) -> list[int]:
        chosen = self.chosen.get(role, ())
        if NO_COLUMN in chosen and role in self.kind.optional:
            return []
        roles = self.kind.required | self.kind.optional
        plains = [plain(heading) for heading in headings]
        of_others = {plain(name) for r in roles.keys() - {role} for name in self.chosen.get(r, ())}
        for name in chosen:
            if name in headings:
                return [place for place, heading in enumerate(headings) if heading == name]
        for names in [*({plain(name)} for name in chosen), *(n - of_others for n in roles[role])]:
            if places := [place for place, name in enumerate(plains) if name and name in names]:
                return places
        return []
