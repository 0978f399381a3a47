"""Turning what is wrong with settings into a message that names the key and the remedy."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from recbole_rmcen.core.errors import UserError, did_you_mean
from recbole_rmcen.plugin.config.files import Settings

Schema = TypeVar("Schema", bound=BaseModel)

# The paper's symbols, which no spelling distance would lead to our keys.
_SYMBOLS = {
    "d": "embedding_size",
    "dim": "embedding_size",
    "depth": "n_layers",
    "eps": "noise_eps",
    "epsilon": "noise_eps",
    "tau": "temperature",
    "lambda1": "cl_weight",
    "lambda2": "reg_weight",
    "lr": "learning_rate",
}


def unknown_key(key: object, known: Iterable[str]) -> UserError:
    hint = did_you_mean(_SYMBOLS.get(str(key), key), known)
    return UserError(f"Unknown setting {key!r}.{hint}")


def validated(schema: type[Schema], settings: Settings) -> Schema:
    """Check the keys that `schema` has; leave the others alone."""
    try:
        return schema.model_validate(settings)
    except ValidationError as error:
        raise UserError("\n".join(map(_explain, error.errors()))) from None


def checked(settings: Settings, *schemas: type[BaseModel]) -> Settings:
    """The values of the schemas' keys, converted to plain ones."""
    found = (validated(schema, settings).model_dump(mode="json") for schema in schemas)
    return {key: value for own in found for key, value in own.items()}


def _explain(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    value, context = problem["input"], problem.get("ctx", {})
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if not key:
        return f"Bad settings: {reason}."
    if problem["type"] == "missing":
        return f"The setting {key} needs a value."
    hint = ""
    if problem["type"] == "literal_error":
        hint = did_you_mean(value, re.findall("'(.*?)'", context["expected"]))
    elif bounds := [context[side] for side in ("ge", "le") if side in context]:
        hint = f" The nearest allowed value is {bounds[0]}."
    elif "gt" in context:
        hint = f" The nearest allowed values are just above {context['gt']}."
    elif "lt" in context:
        hint = f" The nearest allowed values are just below {context['lt']}."
    stop = "" if reason.endswith((".", "?")) else "."
    return f"Bad setting {key}={value!r}: {reason}{stop}{hint}"
