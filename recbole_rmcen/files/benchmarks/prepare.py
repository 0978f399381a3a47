"""Public benchmarks, from their published files to atomic files."""

import logging
from pathlib import Path

from recbole_rmcen.core.errors import UserError, did_you_mean
from recbole_rmcen.files.benchmarks.catalogue import ANY_OF_KGATS, BENCHMARKS
from recbole_rmcen.files.benchmarks.download import fetch
from recbole_rmcen.files.datasets.atomic import dataset_folder, sizes, write_dataset

log = logging.getLogger(__name__)


def prepare_data(
    name: str, source: str | Path | None = None, data_path: str | Path = "dataset"
) -> dict[str, int]:
    """Write `data_path/name/` from the files in `source`, and return the data set's counts.

    Without `source`, the files are downloaded and cached. The name `kgat` stands for any data set
    in KGAT's format, which takes the name of `source`.
    """
    if name not in BENCHMARKS:
        raise UserError(
            f"Unknown benchmark {name!r}; choose from {', '.join(BENCHMARKS)}."
            + did_you_mean(name, BENCHMARKS)
        )
    benchmark = BENCHMARKS[name]
    if source is None and not benchmark.downloads:
        raise UserError(
            f"{name} has no download. {benchmark.where}, then name its folder in --source."
        )
    files = fetch(name, benchmark.downloads, benchmark.terms) if source is None else Path(source)
    folder = dataset_folder(data_path, files.resolve().name if name == ANY_OF_KGATS else name)
    tables = benchmark.read(files)
    write_dataset(tables, folder)
    log.info("Wrote %s. %s", folder, benchmark.terms)
    counts = sizes(tables)
    for (what, size), published in zip(counts.items(), benchmark.counts, strict=False):
        if size != published:
            log.warning(f"These files give {size:,} {what}; the published data has {published:,}.")
    return counts
