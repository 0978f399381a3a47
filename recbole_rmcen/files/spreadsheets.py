"""CSV in which no text becomes a formula or an escape code."""

import numpy as np
import pandas as pd

from recbole_rmcen.core.cells import as_cell


def csv_text(table: pd.DataFrame, header: bool = True, separator: str = ",") -> str:
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        codes, texts = pd.factorize(table[name].astype("string"))
        safe[name] = np.array([*map(as_cell, texts.tolist()), None], dtype=object)[codes]
    headings = header and [as_cell(str(name)) for name in table]
    return safe.to_csv(index=False, header=headings, sep=separator, lineterminator="\n")
