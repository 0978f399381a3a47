"""The defaults and the schema of a model's own settings, whoever wrote the model."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    create_model,
)

from recbole_rmcen.plugin.config.files import Settings, packaged, read_settings
from recbole_rmcen.plugin.config.schema import Count
from recbole_rmcen.plugin.registry.catalogue import (
    family,
    is_sequential,
    is_users_own,
    model_class,
    recbole_folder,
)

_Share = Annotated[float, Field(ge=0, lt=1)]
_Number = Annotated[int | float, Field(union_mode="left_to_right")]
_OF_KGCN = {
    "n_iter": Count,
    "aggregator": Literal["sum", "neighbor", "concat"],
    "neighbor_sample_size": Count,
}
# RecBole states no ranges. A setting that is not here takes the type of its default.
_OF_ANY_MODEL = {
    "embedding_size": Count,
    "kg_embedding_size": Count,
    "MAX_ITEM_LIST_LENGTH": Count,
    "require_pow": bool,
}
_OF_TRANSFORMERS = {
    **dict.fromkeys(["n_layers", "n_heads", "hidden_size", "inner_size"], Count),
    **dict.fromkeys(["hidden_dropout_prob", "attn_dropout_prob"], _Share),
    "loss_type": Literal["CE", "BPR"],
}
_OF_BASELINES: dict[str, dict[str, Any]] = {
    "BERT4Rec": _OF_TRANSFORMERS,
    "CKE": {"reg_weights": tuple[NonNegativeFloat, NonNegativeFloat]},
    "GRU4Rec": {
        **dict.fromkeys(["hidden_size", "num_layers"], Count),
        "dropout_prob": _Share,
        "loss_type": Literal["CE", "BPR"],
    },
    "KGAT": {
        "layers": list[Count],
        "mess_dropout": _Share,
        "aggregator_type": Literal["bi", "gcn", "graphsage"],
    },
    "KGCN": _OF_KGCN,
    "KGIN": {
        "context_hops": Count,
        "n_factors": Count,
        "node_dropout_rate": _Share,
        "mess_dropout_rate": _Share,
        "ind": Literal["cosine", "distance", "mi"],
        "temperature": PositiveFloat,
    },
    "KGNNLS": _OF_KGCN,
    "LightGCN": {"n_layers": NonNegativeInt},
    "RippleNet": {"n_hop": Count, "n_memory": Count},
    "SASRec": _OF_TRANSFORMERS,
}
_FROM_RECBOLES_OVERALL = {"LightGCN": ["require_pow"], "SimpleX": ["require_pow"]}


def default_files(model: str) -> list[Path]:
    """RecBole's file of defaults for the model, then ours, as far as they exist."""
    paths = [packaged("properties", "sequential")] if is_sequential(model) else []
    if (name := family(model)) is not None:
        paths += [recbole_folder("properties") / "model" / f"{name}.yaml"]
        paths += [packaged("properties", name)]
    return [path for path in paths if path.is_file()]


def model_schema(model: str) -> type[BaseModel]:
    own = getattr(model_class(model), "settings_class", None)
    return own or _inferred_schema(family(model), tuple(default_files(model)))


def takes_any_setting(model: str) -> bool:
    """A user's class reads what it likes, unless it has a `settings_class` of its own."""
    return is_users_own(model) and "settings_class" not in vars(model_class(model))


def with_numbers(value: Any) -> Any:
    """YAML takes 1e-5, and a flag takes every number, for text. No schema says otherwise here."""
    if isinstance(value, list):
        return [with_numbers(part) for part in value]
    if not isinstance(value, str):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if re.fullmatch(r"[-+]?(0|[1-9]\d*)", value):  # Not '01', which is one of DMF's choices.
        return int(value)
    is_float = re.fullmatch(r"[-+]?(\d+\.\d*|\.\d+|\d+(?=e))(e[-+]?\d+)?", value.lower())
    return float(value) if is_float else value


@cache
def _inferred_schema(name: str | None, files: tuple[Path, ...]) -> type[BaseModel]:
    defaults: Settings = dict.fromkeys(_FROM_RECBOLES_OVERALL.get(name or "", ()))
    for path in files:
        defaults |= read_settings(path)
    defaults.pop("transform", None)  # It is part of the model, and the adapter applies it.
    known = _OF_ANY_MODEL | _OF_BASELINES.get(name or "", {})
    fields: dict[str, Any] = {
        key: (known.get(key) or _type_of(with_numbers(value)), ...)
        for key, value in defaults.items()
    }
    return create_model("Settings", __config__=ConfigDict(allow_inf_nan=False), **fields)


def _type_of(default: Any) -> Any:
    if isinstance(default, list):
        return list[_type_of(default[0]) if default else Any]  # type: ignore[misc]
    # A whole number as the default does not rule out a fraction.
    types: dict[type, Any] = {bool: bool, int: _Number, float: NonNegativeFloat, str: str | None}
    return types.get(type(default), Any)
