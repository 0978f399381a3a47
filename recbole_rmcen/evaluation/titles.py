"""How tables and plots spell the metrics."""

_TITLES = {
    title.lower(): title for title in ("AUC", "GAUC", "F1", "F1_at_half", "NDCG", "MRR", "MAP")
}


def metric_title(key: str) -> str:
    name, at, k = key.partition("@")
    return _TITLES.get(name, name.capitalize()) + at + k
