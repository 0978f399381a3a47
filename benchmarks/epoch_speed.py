"""Time a training epoch of RMCEN beside RecBole's KGIN, on the same rows and triples.

    python benchmarks/epoch_speed.py lastfm book-crossing [--epochs 9] [--KEY=VALUE ...]

Further flags are RMCEN's settings. The models take turns, so both meet the same machine load.
KGIN is timed twice: as it runs beside this package, and in torch's anomaly mode, which stock
RecBole switches on for every knowledge model.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from recbole.config import Config
from recbole.data.dataloader import KnowledgeBasedDataLoader
from recbole.sampler import KGSampler
from recbole.utils import get_model, get_trainer

from recbole_rmcen.cli.flags import parse_settings
from recbole_rmcen.compat import without_tensorboard
from recbole_rmcen.config.resolve import resolve
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.training.determinism import repeatable
from recbole_rmcen.training.memory import reusing_memory

SHARED = ("embedding_size", "train_batch_size", "kg_reverse_r", "use_gpu", "seed")


def kgin_epoch(ours: Any) -> Callable[[], object]:
    """KGIN as shipped, on RecBole's own trainer and loader."""
    shared = {key: ours.config[key] for key in SHARED} | {"checkpoint_dir": "."}
    config = Config("KGIN", ours.config["dataset"], config_dict=shared)
    config["device"] = ours.device
    rows = ours.loader.dataset
    loader = KnowledgeBasedDataLoader(config, rows, ours.loader._sampler, KGSampler(rows), True)
    model = get_model("KGIN")(config, rows).to(ours.device)
    with without_tensorboard():
        trainer = get_trainer(config["MODEL_TYPE"], "KGIN")(config, model)
    return lambda: trainer._train_epoch(loader, 0)


def seconds(epoch: Callable[[], object]) -> float:
    start = time.perf_counter()
    epoch()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def compare(dataset: str, flags: dict[str, str], epochs: int) -> str:
    ours = set_up(resolve([], flags | {"dataset": dataset, "show_progress": False}))
    kgin = kgin_epoch(ours)

    def stock_kgin() -> None:
        with torch.autograd.set_detect_anomaly(True):
            kgin()

    def rmcen() -> None:
        with repeatable(ours.config):
            ours._train_epoch(ours.loader, 0)

    contestants = (rmcen, kgin, stock_kgin)
    with reusing_memory():  # Our trainer does this for itself; here KGIN gains from it too.
        rounds = [[seconds(epoch) for epoch in contestants] for _ in range(epochs + 1)]
    own, *peers = map(statistics.median, zip(*rounds[1:], strict=True))  # Round 0 warms up.
    shape = [ours.config[key] for key in ("embedding_size", "train_batch_size", "n_layers")]
    times = [f"{own:.3f} s", *(f"{peer:.3f} s, {peer / own:.1f}×" for peer in peers)]
    return f"| {' | '.join(map(str, [dataset, *shape, *times]))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--epochs", type=int, default=9)
    arguments, flags = parser.parse_known_args()
    del sys.argv[1:]  # RecBole's Config would hand them to KGIN.
    print("| data set | d | batch | L | RMCEN | KGIN | KGIN in stock RecBole |")
    print("| --- " * 7 + "|")
    for dataset in arguments.datasets:
        print(compare(dataset, parse_settings(flags), arguments.epochs), flush=True)


if __name__ == "__main__":
    main()
