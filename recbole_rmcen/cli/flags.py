"""Settings given as flags."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click
import yaml

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.strict_yaml import parse_yaml

PATH = click.Path(path_type=Path)
MODEL = click.option("--model", help="A model's name, or module:Class.  [default: RMCEN]")
OWN_CLASS = click.option("--model", help="For a run of your own class: its module:Class.")
EITHER_SPELLING = {"token_normalize_func": lambda name: name.replace("-", "_")}


def with_settings(function: Callable[..., None], names_a_dataset: bool = True) -> click.Command:
    """Makes a command that takes any setting as a flag. It gets what the user gave, alone."""

    @click.option(
        "--config_files", multiple=True, help="YAML files, separated by spaces. Later ones win."
    )
    @click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar="[--KEY=VALUE]...")
    @wraps(function)
    def call(config_files: Sequence[str], flags: Sequence[str], **options: Any) -> None:
        given = {key: value for key, value in options.items() if value is not None}
        function(**parse_settings(flags) | given, config_files=parse_files(config_files))

    dataset = click.option("--dataset", help="A folder in --data_path.  [default: ml-100k]")
    context = {"ignore_unknown_options": True} | ({} if names_a_dataset else EITHER_SPELLING)
    command = click.command(context_settings=context)(dataset(call) if names_a_dataset else call)
    # Another argument comes before the flags.
    command.params.sort(key=lambda parameter: parameter.name == "flags")
    return command


def parse_settings(flags: Sequence[str]) -> dict[str, str]:
    """`--key=value` or `--key value`. The values stay text until the settings are checked."""
    settings: dict[str, str] = {}
    remaining = list(flags)
    while remaining:
        flag = remaining.pop(0)
        key, has_value, value = flag.removeprefix("--").partition("=")
        if not flag.startswith("--") or not key:
            raise UserError(f"Unexpected argument {flag!r}. Write a setting as --key=value.")
        if not has_value:
            if not remaining or remaining[0].startswith("--"):
                raise UserError(f"{flag} has no value. Write a setting as {flag}=value.")
            value = remaining.pop(0)
        if settings.setdefault(key, value) != value:
            raise UserError(f"--{key} is given twice, as {settings[key]!r} and as {value!r}.")
    return settings


def parse_files(values: Sequence[str]) -> list[str]:
    """RecBole separates files by spaces, but a file's own name may hold some."""
    return [
        file for given in values for file in ([given] if Path(given).exists() else given.split())
    ]


def parse_seeds(text: str) -> int | list[int]:
    """A count such as `5`, or a list such as `4,7` or `[4]`."""
    try:
        if text.strip().isdecimal():
            return int(text)
        return [int(seed) for seed in text.strip("[] ").split(",") if seed.strip()]
    except ValueError:
        # click 8.2 would drop the message of a UserError, as of any ValueError.
        raise click.BadParameter(f"{text!r}; give a count, or a list such as 4,7.") from None


def parse_grid(texts: Sequence[str]) -> dict[str, list[Any]]:
    """Each is `key=a,b` or `key=[a, b]`. Values that are lists need the second form."""
    grid = {}
    for text in texts:
        key, _, values = text.partition("=")
        if key in grid:
            raise UserError(f"--grid gives {key} twice. List all of its values in one.")
        try:
            grid[key] = parse_yaml(values if values.startswith("[") else f"[{values}]")
        except yaml.YAMLError:
            grid[key] = None
        if not grid[key]:
            raise UserError(f"--grid is {text[:200]!r}; write it as --grid n_layers=1,2,3.")
    return grid
