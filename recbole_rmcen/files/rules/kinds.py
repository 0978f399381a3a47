"""What a column of kinds of event means: view, cart, purchase, return."""

import re
import unicodedata

import numpy as np
import pandas as pd

from recbole_rmcen.files.values import NO_VALUE

MOST_KINDS = 100
"""A column with more values holds ids or free text."""

_THING = "(item|product|order|purchase|cart|basket|wishlist)?"
_UNDOING = (
    "remov(ed?|al)|deleted?|return(s|ed)?|refund(s|ed)?|cancel(l?ed|l?ation)?|chargeback|"
    "un(like|follow|subscribe|save|star|favou?rite|fav)(e?d)?|dislike[ds]?|thumbs?down|"
    "downvoted?|reject(ed)?|dismiss(ed)?|skip(ped)?|hide|notinterested"
)
# The whole name must fit, since `return_visit` undoes nothing.
_UNDOES = re.compile(f"{_THING}({_UNDOING})(from.+|{_THING})")


def as_kinds(cells: pd.Series) -> pd.Categorical:
    """The categories are sorted, so the order of the rows has no say. An empty cell has none."""
    codes, distinct = pd.factorize(cells)
    return pd.Categorical([_name(cell) for cell in distinct.tolist()]).take(codes, allow_fill=True)


def _name(cell: str) -> str | None:
    """`Add to Cart` and `add-to-cart` are `add_to_cart`; 2.0, as pandas may write it, is 2."""
    text = unicodedata.normalize("NFC", cell.replace("\0", " ")).strip().casefold()
    name = re.sub(r"(?<=\S)[\s_-]+", "_", re.sub(r"^(-?\d+)[.,]0+$", r"\1", text))
    return None if name in ("", *NO_VALUE) else name


def surplus(kinds: pd.Categorical) -> str:
    """Why these are no kinds, if they are too many."""
    if (count := len(kinds.categories)) <= MOST_KINDS:
        return ""
    return f"has {count:,} different values, and there can be only {MOST_KINDS} kinds of event"


def undoes(kinds: pd.Categorical) -> np.ndarray:
    """For each event, whether it plainly takes something back or rejects it."""
    found = [bool(_UNDOES.fullmatch(name.replace("_", ""))) for name in kinds.categories]
    return np.array([*found, False])[kinds.codes]
