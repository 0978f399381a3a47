"""The users and the items, with what is known of them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Catalogue:
    """Rows are numbered as in RecBole: row 0 of each kind is padding, and item i is entity i."""

    ids: dict[str, list[str]]
    """The `users`, `items`, `entities` and `relations`. The last are the padding, the relations,
    their inverses if there are any, and RecBole's own relation between users and items."""
    triples: np.ndarray
    """Rows of head, relation and tail, with the inverses."""
    names: dict[str, dict[str, str]]
    """Of `items` and of `entities`: the display name of each id that has one."""
    friendships: np.ndarray | None = None
    """Pairs of users, in both directions."""

    def count(self, kind: str) -> int:
        return len(self.ids[kind])
