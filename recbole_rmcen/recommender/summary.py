"""An explanation, cut down to what a person reads."""

import pandas as pd

from recbole_rmcen.core.errors import counted
from recbole_rmcen.core.escaping import printable


def title(parts: pd.DataFrame) -> str:
    user = parts.attrs["user_id"]
    whom = "this history" if user is None else f"user {user}"
    if (rating := parts.attrs["rating"]) is not None:
        whom += f", {'which rates' if user is None else 'who rated'} it {rating:g}"
    return printable(f"{parts.attrs['item']} scores {parts.attrs['score']:.4f} for {whom}")


def largest(parts: pd.DataFrame, top: int) -> list[tuple[str, float]]:
    """Sentences with their contributions, which still sum to the score."""
    shown, rest = parts.iloc[:top], parts.iloc[top:]
    lines = [
        (printable(path if pd.isna(weight) else f"{path} (attention {weight:.3f})"), value)
        for path, weight, value in shown[["path", "attention", "contribution"]].to_numpy()
    ]
    if len(rest) or not lines:
        lines.append((counted(len(rest), "smaller part"), rest["contribution"].sum()))
    return lines
