"""The parts of a score in the user's own ids, each with a sentence."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recbole_rmcen.core import kernels
from recbole_rmcen.core.ids import IdMap
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.files.tables.attributes import value_entity
from recbole_rmcen.recommender.event_words import EventWords
from recbole_rmcen.recommender.fitted import Fitted
from recbole_rmcen.recommender.item_lists import rating_cuts
from recbole_rmcen.recommender.known_users import History, visitors

_SMALL_HISTORY = 30
_COLUMNS = [
    *("contribution", "path", "kind", "item_id", "head_id", "relation_id", "tail_id"),
    *("friend_id", "hop", "attention"),
]
_SENTENCES = {
    "likeness": ("{x} is like {y}", "{x} is unlike {y}"),
    "users": ("the other users who have it lead to {y}", "its other users speak against {y}"),
    "order": (
        "{y} often comes before or after it",
        "what comes before and after it speaks against {y}",
    ),
    "repeat": ("that speaks for having it again", "that speaks against having it again"),
    "mixed": (
        "other users and the KG together lead from it to {y}",
        "its paths through other users and the KG speak against {y}",
    ),
    "taste": (
        "how popular and well linked it is speaks for {y}",
        "how popular and well linked it is speaks against {y}",
    ),
}
"""For a part above zero, and for one below."""


def explain(model: Fitted, user: int, history: History, item: int) -> pd.DataFrame:
    """User 0 is a visitor."""
    scorer, scale = model.scorer, model.rating_scale
    if not user and not model.settings["rating_scale"]:
        scale = (-np.inf, np.inf) if rating_cuts(model.settings) else None
    people = model.scorer.data.histories(np.array([user])) if user else visitors(scorer, [history])
    with kernels.request(len(history.positives) <= _SMALL_HISTORY and not scorer.reads_events):
        parts = scorer.parts(people, item)
        (score,) = scorer.scores(people, Ragged.of([[item]]))
    relations, ratings = model.catalogue.ids["relations"], history.ratings(scale)
    events = now = None
    if people.timelines:
        events, is_dated = people.timelines.events, not np.isnan(history.events.times).all()
        now = scorer.now(people.timelines)[0] if is_dated and scorer.reads_events else None
    words = EventWords(ratings, events, now, model.result.get("layout"))
    table = Explainer(
        model.users, model.items, model.entities, relations, model.settings["kg_reverse_r"], words
    ).table(parts, item, scorer.data.triples)
    table.attrs = {
        "score": float(score),
        "user_id": model.users.value(user) if user else None,
        "item_id": model.items.value(item),
        "item": model.items.label(item),
        "rating": ratings.get(item),
    }
    return table


class Triple(NamedTuple):
    head: int
    relation: int
    tail: int

    def other(self, end: int) -> int:
        return self.tail if self.head == end else self.head


class Explainer:
    def __init__(
        self,
        users: IdMap,
        items: IdMap,
        entities: IdMap,
        relations: list[str],
        has_inverses: bool,
        words: EventWords,
    ) -> None:
        self._words = words
        self.users, self.items, self.entities, self.relations = users, items, entities, relations
        # RecBole lists the padding, the relations, their inverses, and one of its own.
        self._n_written = (len(relations) - 2) // (2 if has_inverses else 1)

    def table(self, parts: pd.DataFrame, item: int, triples: np.ndarray) -> pd.DataFrame:
        """The largest parts come first, whatever their sign."""
        parts = parts[parts["contribution"] != 0]
        ends = np.append(parts["item"].unique(), item)
        links: dict[tuple[int, int], list[Triple]] = {}
        for row in triples[np.isin(triples[:, ::2], ends).any(axis=1)].tolist():
            triple = self._as_written(*row)
            for pair in {(triple.head, triple.tail), (triple.tail, triple.head)}:
                links.setdefault(pair, []).append(triple)
        rows = [self._row(part, item, links) for part in parts.itertuples(index=False)]
        table = pd.DataFrame(rows, columns=_COLUMNS, dtype=object)
        table = table.astype({"contribution": float, "attention": float, "hop": "Int64"})
        return table.sort_values(
            "contribution", key=lambda c: -c.abs(), kind="stable", ignore_index=True
        )

    def _as_written(self, head: int, relation: int, tail: int) -> Triple:
        if relation > self._n_written:
            return Triple(tail, relation - self._n_written, head)
        return Triple(head, relation, tail)

    def _row(self, part: Any, item: int, links: dict[tuple[int, int], list[Triple]]) -> list[Any]:
        y, is_against, triple = self.items.label(item), part.contribution < 0, None
        if part.kind == "prior":
            path = f"what {y} scores by its own popularity and links"
        elif part.kind == "friend":
            verb = "speaks against" if is_against else "leads to"
            path = f"the taste of your friend {self.users.label(part.friend)} {verb} {y}"
        else:
            x = self.items.label(part.item)
            if part.kind in _SENTENCES:
                reason = _SENTENCES[part.kind][is_against].format(x=x, y=y)
            else:
                triple, reason = self._through_the_kg(part, item, links)
            path = f"{self._words.of(part.item, x)}; {reason}"
        triple_ids: list[str | None] = [None] * 3
        if triple:
            ends = self.entities.texts[[triple.head, triple.tail]]
            triple_ids = [ends[0], self.relations[triple.relation], ends[1]]
        item_id = None if part.item < 0 else self.items.value(part.item)
        ids = [item_id, *triple_ids, None if part.friend < 0 else self.users.value(part.friend)]
        hop = None if part.hop < 0 else part.hop
        return [part.contribution, path, part.kind, *ids, hop, part.attention]

    def _through_the_kg(
        self, part: Any, item: int, links: dict[tuple[int, int], list[Triple]]
    ) -> tuple[Triple, str]:
        liked, verb = part.item, "does not suit" if part.contribution < 0 else "suits"
        x, y = self.items.label(liked), self.items.label(item)
        if part.kind == "shared":
            # An item counts as next to itself.
            middle = item if part.entity == liked else part.entity
            own = links[liked, middle]
        else:
            own = [self._as_written(part.head, part.relation, part.tail)]
            middle = own[0].other(liked)
        if part.hop > 1:
            steps = "1 step" if part.hop == 2 else f"{part.hop - 1} steps"
            return own[0], f"{self._clause(own[0])}, and what lies {steps} on {verb} {y}"
        if middle == item:
            return own[0], self._clause(own[0])
        theirs = links.get((item, middle), [])
        for triple in own:
            relation, z = self.relations[triple.relation], self._label(middle, triple)
            if triple.head == liked and triple._replace(head=item) in theirs:
                return triple, f"{x} and {y} share {relation} {z}"
            if triple.tail == liked and triple._replace(tail=item) in theirs:
                return triple, f"{z} has {relation} {x} and {y}"
        ending = f"and {self._clause(theirs[0])}" if theirs else f"which {verb} {y}"
        return own[0], f"{self._clause(own[0])}, {ending}"

    def _clause(self, triple: Triple) -> str:
        head, tail = (self._label(end, triple) for end in (triple.head, triple.tail))
        return f"{head} has {self.relations[triple.relation]} {tail}"

    def _label(self, entity: int, triple: Triple) -> str:
        is_named = self.entities.texts[entity] in self.entities.names
        if entity < len(self.items) and (
            self.items.texts[entity] in self.items.names or not is_named
        ):
            return self.items.label(entity)
        prefix = value_entity(self.relations[triple.relation], "")
        return self.entities.label(entity).removeprefix(prefix)
