"""What a person did with an item, in words: "you bought X last week"."""

import re

import numpy as np

from recbole_rmcen.core.events import Events
from recbole_rmcen.files.tables.layout import Layout

_DAY = 86_400
_UNIX_SECONDS = 1e8, 1e11
"""From 1973 on. Smaller times are positions or days, and larger ones have a finer unit."""
_OF_A_SHOP = re.compile("quantity|qty|invoice|purchase|order.?date", re.IGNORECASE)
_VERBS = {
    "purchase|buy|bought|order|transaction|checkout|sale": "bought {}",
    "(page|product|detail)?view|pv": "viewed {}",
    "click": "clicked {}",
    "(addto|add)?(cart|basket)": "put {} in your cart",
    "fav|favou?rite|(addto)?wishlist|save|bookmark": "saved {}",
    "like": "liked {}",
    "dislike": "disliked {}",
    "play|listen|stream": "played {}",
    "watch": "watched {}",
    "return|refund": "returned {}",
    "remove(from)?(cart|basket)": "took {} out of your cart",
}


class EventWords:
    def __init__(
        self,
        ratings: dict[int, float],
        events: Events | None,
        now: float | None,
        layout: Layout | None = None,
    ) -> None:
        """`events` are those that the score goes by, oldest first. `now` is the time that it is
        for, if they came with times. The headings in `layout` may show that they are purchases.
        """
        columns = (layout or {}).get("columns", {})
        headings = " ".join([*columns.get("weight", ()), *columns.get("time", ())])
        self._usual_kind = "purchase" if _OF_A_SHOP.search(headings) else ""
        self._ratings, self._events = ratings, events
        self._now = now if now and _UNIX_SECONDS[0] < now < _UNIX_SECONDS[1] else None

    def of(self, item: int, label: str) -> str:
        """Of an item's events, the latest is named, and those of its kind are counted."""
        rating = self._ratings.get(item)
        deed = f"had {label}" if rating is None else f"rated {label} {rating:g}"
        if (events := self._events) is None:
            return f"you {deed}"
        own = np.flatnonzero(events.items == item)
        own = own[events.kinds[own] == events.kinds[own[-1]]]
        if rating is None and (
            kind := events.kind_names[events.kinds[own[-1]]] or self._usual_kind
        ):
            deed = _verb(kind, label)
        time, count = events.times[own[-1]], len(set(events.times[own].tolist()))
        is_repeat = count > 1 and rating is None
        deed += f" {count} times" * is_repeat
        if self._now and time > _UNIX_SECONDS[0]:
            pause = ", most recently" if is_repeat else "," * (rating is not None)
            return f"you {deed}{pause} {_ago(int(self._now // _DAY - time // _DAY))}"
        return f"you {'just ' * bool(time == events.times[-1] and not is_repeat)}{deed}"


def _verb(kind: str, label: str) -> str:
    plain = re.sub(r"[\W_]", "", kind)
    known = (verb for names, verb in _VERBS.items() if re.fullmatch(f"({names})(e?d|s)?", plain))
    return verb.format(label) if (verb := next(known, None)) else f"had {label} ({kind})"


def _ago(days: int) -> str:
    if days < 2:
        return "yesterday" if days else "today"
    for unit, length, below in (("day", 1, 7), ("week", 7, 30), ("month", 30, 365)):
        if days < below:
            return f"last {unit}" if days < 2 * length else f"{days // length} {unit}s ago"
    return "a year ago" if days < 730 else f"{days // 365} years ago"
