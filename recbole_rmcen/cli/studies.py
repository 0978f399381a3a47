"""The commands that train many runs."""

from collections.abc import Callable
from typing import Any

import click

from recbole_rmcen.cli.flags import MODEL, PATH, parse_grid, parse_seeds, with_settings
from recbole_rmcen.cli.output import print_study, print_tuning

_JOBS = click.option("--jobs", default=1, show_default=True, help="Models to train at once.")
_CLUSTER = click.option(
    "--cluster", help="Train on Dask (tcp://HOST:PORT) or Ray (ray://HOST:PORT)."
)
_SPACE = click.option("--space", type=PATH, help="A YAML search space, in place of the default.")
_STORAGE = click.option("--storage", metavar="URL", help="An Optuna database to share.")


def _of_a_study(folder: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    options = [
        click.option(
            "--seeds", type=parse_seeds, metavar="N", help="1 to N, or a list: 4,7.  [default: 3]"
        ),
        click.option("--tune", type=int, help="First give each model this many tuning trials."),
        *(_SPACE, _STORAGE, _JOBS, _CLUSTER),
        click.option("--dry-run", "--dry_run", is_flag=True, help="Only list the runs."),
        click.option("--out", type=PATH, help=f"The folder.  [default: runs/{folder}-DATASET]"),
    ]

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


@with_settings
@click.option("--models", help="Names, separated by commas.  [default: ours and 9 to 11 baselines]")
@_of_a_study("compare")
def compare(**given: Any) -> None:
    """Train several models on the same rows, and report on them.

    A setting such as --embedding_size=32 goes to every model that has it. Running the command
    again trains only what is missing, has failed or has changed.
    """
    from recbole_rmcen.studies import short_forms

    print_study(short_forms.compare(**given))


@with_settings
@MODEL
@_of_a_study("ablate")
def ablate(**given: Any) -> None:
    """Train a model whole and without each of its parts, as the paper does."""
    from recbole_rmcen.studies import short_forms

    print_study(short_forms.ablate(**given))


@with_settings
@MODEL
@click.option(
    "--grid",
    multiple=True,
    metavar="KEY=A,B",
    help="Values to try. Several give every combination.  [default: the paper's ε, τ, L and d]",
)
@_of_a_study("sweep")
def sweep(grid: tuple[str, ...], **given: Any) -> None:
    """Train a model with each of some values of its settings."""
    from recbole_rmcen.studies import short_forms

    print_study(short_forms.sweep(grid=parse_grid(grid), **given))


@with_settings
@click.argument("experiment")
@click.option("--models", help="Names, separated by commas, in place of the file's.")
@_of_a_study("EXPERIMENT")
def run(**given: Any) -> None:
    """Run EXPERIMENT: a YAML file, or one of the paper's studies.

    Those are comparison, ablation, sensitivity, sparsity and knowledge. To learn whether your KG
    is worth keeping: rmcen run knowledge --dataset NAME.
    """
    from recbole_rmcen.studies import engine

    outcome = engine.run_experiment(**given)
    for each in outcome.comparisons.values() or [outcome.results]:
        print_study(each)


@with_settings
@MODEL
@click.option("--models", help="Several models, separated by commas.")
@click.option(
    "--trials", default=20, show_default=True, help="For each model, earlier ones included."
)
@_SPACE
@_STORAGE
@_JOBS
@_CLUSTER
@click.option("--out", type=PATH, help="The folder.  [default: runs/tune-MODEL-DATASET]")
def tune(**given: Any) -> None:
    """Search a model's settings on validation data, and write the best as a config file.

    A setting that you give stays fixed. Running the command again goes on where it stopped.
    """
    from recbole_rmcen.studies.tuning import tuner

    print_tuning(tuner.tune(**given))
