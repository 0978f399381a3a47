"""The command that turns tables into a model."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from recbole_rmcen.cli.data import table_keywords, table_options
from recbole_rmcen.cli.flags import PATH, with_settings


@partial(with_settings, names_a_dataset=False)
@click.option("--out", type=PATH, required=True, help="The folder to save the model in.")
@click.option("--model", help="RMCEN or RMCENPlus.  [default: RMCENPlus]")
@click.option("--no-histories", is_flag=True, help="Save no user's id, rows or friends.")
@table_options
def fit(out: Path, no_histories: bool, **given: Any) -> None:
    """Learn a model from all rows of your own tables, and save it.

    The tables and their flags are those of `data import`, but knowledge is optional. Any setting of
    the model or of its training is a flag too, such as --seed=1.
    """
    from recbole_rmcen.files.run_folder import check_unused

    check_unused(out)
    from recbole_rmcen.pipeline.fitting import fit
    from recbole_rmcen.plugin.training.memory import reusing_memory

    tables = table_keywords(given)
    with reusing_memory():
        model = fit(**tables, **given)
    model.save(out, histories=not no_histories)
