"""Settings given as flags."""

from collections.abc import Sequence

from recbole_rmcen.errors import UserError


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
