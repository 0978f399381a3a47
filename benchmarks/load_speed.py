"""Time the loading of atomic files beside RecBole's own KnowledgeBasedDataset.

    python benchmarks/load_speed.py lastfm book-crossing ml-1m [--rounds 5] [--KEY=VALUE ...]

The two take turns in one process, with the same settings. RecBole's has only the repairs that let
it run on current pandas. The last column says whether they gave the same ids, rows and triples.
"""

import argparse
import gc
import logging
import statistics
import time
from typing import Any

import numpy as np
from recbole.data.dataset import KnowledgeBasedDataset

from recbole_rmcen.cli.flags import parse_settings
from recbole_rmcen.files.datasets.atomic import LINKS, PAIRS, TRIPLES
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset

COLUMNS = {"inter": [*PAIRS, "label", "rating", "timestamp"], "kg": TRIPLES, "link": LINKS}


def differences(ours: Any, stock: Any) -> list[str]:
    pairs = {
        field: (ours.field2id_token[field], stock.field2id_token[field])
        for field in (ours.uid_field, ours.iid_field, ours.entity_field, ours.relation_field)
    }
    for name in ("inter_feat", "kg_feat"):
        theirs = getattr(stock, name)
        pairs[name] = (getattr(ours, name)[theirs.columns], theirs)
    return [name for name, (own, other) in pairs.items() if not np.array_equal(own, other)]


def compare(dataset: str, flags: dict[str, str], rounds: int) -> str:
    config = RunConfig(resolve([], flags | {"dataset": dataset, "load_col": COLUMNS}))
    times: dict[type, list[float]] = {KnowledgeDataset: [], KnowledgeBasedDataset: []}
    loaded = {}
    for _ in range(rounds):
        for loader, taken in times.items():
            gc.collect()
            start = time.perf_counter()
            loaded[loader] = loader(config)
            taken.append(time.perf_counter() - start)
    own, stock = map(statistics.median, times.values())
    ours, theirs = loaded.values()
    same = f"no: {', '.join(found)}" if (found := differences(ours, theirs)) else "yes"
    cells = [dataset, f"{len(ours):,}", f"{own:.2f} s", f"{stock:.2f} s, {stock / own:.1f}×", same]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--rounds", type=int, default=5)
    arguments, flags = parser.parse_known_args()
    logging.disable(logging.WARNING)
    print("| data set | rows | ours | RecBole's | the same |\n" + "| --- " * 5 + "|")
    for dataset in arguments.datasets:
        print(compare(dataset, parse_settings(flags), arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
