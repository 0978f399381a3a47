"""Results go to standard output; everything else goes to standard error."""

import logging
import sys
from collections.abc import Mapping
from typing import Any

_TITLES = {
    title.lower(): title for title in ("AUC", "GAUC", "F1", "F1_at_half", "NDCG", "MRR", "MAP")
}


class StderrHandler(logging.Handler):
    """It looks up sys.stderr for each line, so that lines appear above a live progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def print_metrics(result: Mapping[str, Any]) -> None:
    print(f"{'metric':<22}{'valid':>10}{'test':>10}")
    for key in result["test"]:
        name, at, k = key.partition("@")
        title = _TITLES.get(name, name.capitalize()) + at + k
        values = (result[phase][key] for phase in ("valid", "test"))
        cells = ("n/a" if value is None else f"{value:.4f}" for value in values)
        print(f"{title:<22}" + "".join(f"{cell:>10}" for cell in cells))
