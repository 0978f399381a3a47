"""CSV in which no text becomes a formula."""

import pandas as pd

_FORMULA = r"[=+\-@\t\r]"
_NUMBER = r"-\d+(?:\.\d+)?"


def csv_text(table: pd.DataFrame, header: bool = True) -> str:
    """A spreadsheet would run a cell that starts like a formula, unless a quote comes first."""
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        texts = table[name].astype("string")
        safe[name] = texts.mask(
            texts.str.match(_FORMULA, na=False) & ~texts.str.fullmatch(_NUMBER, na=False),
            "'" + texts,
        )
    return safe.to_csv(index=False, header=header, lineterminator="\n")
