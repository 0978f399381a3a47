"""Time RMCEN and RMCENPlus beside RecBole's knowledge models, on the same rows and triples.

    python benchmarks/speed.py [DATASET ...] [--budget SECONDS] [--epochs-only] [--KEY=VALUE ...]

The default is all five data sets; `generated` is made on the spot. Further flags, such as
--data_path or --use_gpu, go to every model. Each contestant has a new process. Ours run twice:
through `rmcen train`, and like the peers, through the steps of `run_recbole`.

A peer trains until it stops by itself or its budget is spent. ≥ marks a time that was cut short,
and ~ one that is scaled up from a part of the work.
"""

import argparse
import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import generated
from arithmetic import epoch_operations
from contestants import Times, through_recbole, through_rmcen

from recbole_rmcen.cli.flags import parse_settings

DATASETS = ["lastfm", "book-crossing", "ml-1m", "amazon-book", "generated"]
PEERS = ["KGCN", "KGIN", "KGAT", "RippleNet"]
_RANK_BUDGET = 10


def alone(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def against(title: str, mark: str, peer: float, ours: list[float | None]) -> None:
    cells = ("never" if own is None else f"{own:.3g} s, {mark}{peer / own:.1f}×" for own in ours)
    row(title, f"{mark}{peer:.4g} s", *cells)


def reaches(times: Times, auc: float) -> float | None:
    return next((seconds for seconds, own in times.aucs if own >= auc), None)


def compare(data: dict[str, Any], peers: list[str], budget: float, epochs_only: bool) -> None:
    def ours(model: str, **own: Any) -> list[Times]:
        by_command = alone(through_rmcen, model, data, own)
        return [by_command, alone(through_recbole, model, data, own, float("inf"), 1)]

    print(f"\n{data['dataset']}\n")
    row("what", "the peer", "ours, by `rmcen`", "ours, by `run_recbole`")
    row(*["---"] * 4)
    same = {"train_batch_size": 2048, "embedding_size": 64}
    rmcen = ours("RMCEN", epochs=2 if epochs_only else 7, **same)
    plus, wholes = [] if epochs_only else ours("RMCENPlus"), []
    for name in peers:
        rank_budget = _RANK_BUDGET if name == "KGIN" or not epochs_only else 0
        try:
            peer = alone(through_recbole, name, data, {}, budget, rank_budget)
        except (BrokenProcessPool, MemoryError, RuntimeError) as error:
            row(name, f"failed: {type(error).__name__}", "", "")
            continue
        marks = {part: "~" * (part in peer.cut) for part in ("epoch", "rank")}
        against(f"epoch: {name}, RMCEN", marks["epoch"], peer.epoch, [t.epoch for t in rmcen])
        if name == "KGIN":
            against("ranking: KGIN, RMCEN", marks["rank"], peer.rank, [t.rank for t in rmcen])
        if plus and peer.aucs:
            seconds, auc = max(peer.aucs, key=lambda entry: entry[1])
            title = f"to {name}'s best AUC{' so far' * ('train' in peer.cut)}, {auc:.4f}: RMCENPlus"
            against(title, "", seconds, [reaches(each, auc) for each in plus])
        wholes.append((peer.whole, name, "≥" if "train" in peer.cut else marks["rank"]))
    if plus and wholes:
        seconds, name, mark = min(wholes)
        against(f"whole run: {name}, RMCENPlus", mark, seconds, [each.whole for each in plus])

    operations, rate = alone(epoch_operations, data | same)
    own_rate = operations / rmcen[0].epoch
    print(
        f"\nRMCEN's epoch: {operations / 1e9:.1f} GFLOP at {own_rate / 1e9:.0f} GFLOP/s, which is "
        f"{own_rate / rate:.0%} of the {rate / 1e9:.0f} GFLOP/s of a matrix product.",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("datasets", nargs="*", default=DATASETS)
    parser.add_argument("--budget", type=float, default=120, help="For each peer's training.")
    parser.add_argument("--peers", type=lambda text: text.split(","), default=PEERS)
    parser.add_argument("--epochs-only", action="store_true", help="Leave out RMCENPlus.")
    arguments, flags = parser.parse_known_args()
    multiprocessing.set_forkserver_preload(["contestants", "recbole_rmcen.pipeline.run"])
    for name in arguments.datasets:
        data: dict[str, Any] = {"seed": 1} | parse_settings(flags) | {"dataset": name}
        with tempfile.TemporaryDirectory() as folder:
            if name == "generated":
                generated.write_dataset(Path(folder, name), generated.SIZES["medium"])
                data["data_path"] = folder
            compare(data, arguments.peers, arguments.budget, arguments.epochs_only)


if __name__ == "__main__":
    main()
