"""Types and ranges for the RecBole settings that we use. Each model has a class for its own."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from recbole_rmcen.core.errors import did_you_mean
from recbole_rmcen.evaluation.dates import dates_of

LABELLED_METRICS = ("AUC", "GAUC", "F1")
RANKING_METRICS = (
    "Recall",
    "NDCG",
    "MRR",
    "MAP",
    "Hit",
    "Precision",
    "ItemCoverage",
    "AveragePopularity",
    "GiniIndex",
    "ShannonEntropy",
    "TailPercentage",
)
_NUMBER = r"\s*[-+]?(inf|\d+\.?\d*(e[-+]?\d+)?|\.\d+)\s*"
_INTERVAL = rf"\s*[\[(]{_NUMBER},{_NUMBER}[\])]\s*"


def ranking_metrics(metrics: list[str]) -> list[str]:
    return [metric for metric in metrics if metric not in LABELLED_METRICS]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _metric(name: str) -> str:
    known = LABELLED_METRICS + RANKING_METRICS
    for metric in known:
        if metric.lower() == name.lower():
            return metric
    raise ValueError(f"it should be one of {', '.join(known)}.{did_you_mean(name, known)}")


def _interval(value: Any) -> str:
    if not re.fullmatch(f"{_INTERVAL}(;{_INTERVAL})*", str(value)):
        raise ValueError("it should be an interval such as '[5,inf)'")
    return str(value)


def _ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("it should be the lowest rating and the highest, such as [1, 5]")
    return ends


def _mode(mode: Any) -> dict[str, str]:
    by_phase = mode if isinstance(mode, dict) else {"valid": mode, "test": mode}
    pattern = re.compile(r"full|labeled|(uni|pop)[1-9]\d*")
    if by_phase.keys() != {"valid", "test"} or not all(
        pattern.fullmatch(str(value)) for value in by_phase.values()
    ):
        raise ValueError("it should be full, labeled, uniN or popN, or one each for valid and test")
    return by_phase


Listed = BeforeValidator(_listed)
Count = Annotated[int, Field(ge=1)]
_COUNT = TypeAdapter(Count)


def _batch_size(value: Any) -> int | str:
    try:
        return value if value == "auto" else _COUNT.validate_python(value)
    except ValidationError:
        raise ValueError("it should be auto, or a whole number of 1 or more") from None


def for_recbole(settings: dict[str, Any]) -> dict[str, Any]:
    """RecBole's loaders need a number of rows. training/batches.py raises it for large data."""
    grows = settings["train_batch_size"] == "auto"
    return {"batch_grows": grows} | ({"train_batch_size": 2048} if grows else {})


Interval = Annotated[str, BeforeValidator(_interval)]


def _shares(given: Any) -> Any:
    """RecBole divides any numbers by their sum, dates and Unix times too."""
    try:
        return _RATIOS.validate_python(given)
    except ValidationError:
        raise ValueError(
            "it should be the shares of training, validation and test, such as [0.8, 0.1, 0.1] or "
            "[8, 1, 1], each above 0 and below 100. TS also takes two dates"
        ) from None


_Share = Annotated[float, Field(gt=0, lt=100)]
_RATIOS = TypeAdapter(tuple[_Share, _Share, _Share])
Ratios = Annotated[Any, AfterValidator(_shares)]


def _dates_or_shares(given: Any) -> Any:
    return dates_of({"split": {"TS": given}}) or _shares(given)


class NoOtherKeys(BaseModel, allow_inf_nan=False):
    @model_validator(mode="before")
    @classmethod
    def _no_unknown_key(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}.{did_you_mean(key, cls.model_fields)}")
        return given


class NegativeSampling(NoOtherKeys):
    distribution: Literal["uniform", "popularity"] = "uniform"
    sample_num: Count = 1
    alpha: float = 1.0
    dynamic: bool = False
    candidate_num: NonNegativeInt = 0

    @model_validator(mode="after")
    def _candidates_to_choose_from(self) -> "NegativeSampling":
        if self.dynamic and not self.candidate_num:
            raise ValueError("dynamic sampling needs a candidate_num of 1 or more")
        return self


class _Clipping(NoOtherKeys):
    max_norm: PositiveFloat
    norm_type: PositiveFloat = 2.0


class _Split(NoOtherKeys):
    RS: Ratios | None = None
    TS: Annotated[Any, AfterValidator(_dates_or_shares)] | None = None
    LS: Literal["valid_and_test"] | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> "_Split":
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("it should have one of the keys RS, LS and TS")
        return self


class EvalArgs(NoOtherKeys):
    split: Annotated[
        dict[str, Any],
        AfterValidator(lambda split: _Split(**split).model_dump(mode="json", exclude_none=True)),
    ]
    group_by: Annotated[Literal["user", "none"], BeforeValidator(lambda key: _lower(key or "none"))]
    order: Literal["RO", "TO"]
    mode: Annotated[dict[str, str], BeforeValidator(_mode)]

    @model_validator(mode="after")
    def _time_split_in_order(self) -> "EvalArgs":
        """On shuffled rows, RecBole's TS takes the right number from each user, but at random."""
        if "TS" in self.split:
            self.order = "TO"
        return self


class TrainingSettings(BaseModel, allow_inf_nan=False):
    """Checked wherever our models are trained, `run_recbole` included."""

    seed: int = Field(ge=0, le=2**32 - 1)
    epochs: NonNegativeInt
    train_batch_size: Annotated[Any, AfterValidator(_batch_size)]
    learner: Annotated[
        Literal["adam", "adamw", "sgd", "adagrad", "rmsprop"], BeforeValidator(_lower)
    ]
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    train_neg_sample_args: NegativeSampling
    stopping_step: NonNegativeInt
    kg_reverse_r: bool


class RunSettings(TrainingSettings, coerce_numbers_to_str=True):
    """Everything that `rmcen train` acts on, beside the model's own settings."""

    model: str
    dataset: str
    data_path: Path | None
    epochs: Count
    eval_step: Count
    eval_batch_size: Count
    tuning_trials: NonNegativeInt
    clip_grad_norm: _Clipping | None
    reproducibility: bool
    use_gpu: bool
    gpu_id: str = Field(pattern=r"^\d*$")
    enable_amp: bool
    enable_scaler: bool
    show_progress: bool
    refit: bool

    drop_interactions: float = Field(ge=0, lt=1)
    kg: Annotated[
        Literal["original", "none", "shuffled"], BeforeValidator(lambda how: how or "none")
    ]
    false_triples: float = Field(ge=0, le=10)

    eval_args: EvalArgs
    repeatable: bool
    metrics: Annotated[list[Annotated[str, AfterValidator(_metric)]], Listed]
    topk: Annotated[list[Annotated[int, Field(ge=1, le=10_000)]], Listed] = Field(min_length=1)
    valid_metric: str

    encoding: str
    field_separator: str = Field(min_length=1)
    USER_ID_FIELD: str
    ITEM_ID_FIELD: str
    LABEL_FIELD: str
    TIME_FIELD: str
    HEAD_ENTITY_ID_FIELD: str
    RELATION_ID_FIELD: str
    TAIL_ENTITY_ID_FIELD: str
    ENTITY_ID_FIELD: str
    benchmark_filename: Annotated[list[str], Field(min_length=3, max_length=3)] | None
    threshold: Annotated[dict[str, float], Field(min_length=1, max_length=1)] | None
    rating_scale: Annotated[tuple[float, float], AfterValidator(_ascending)] | None
    item_knowledge: dict[str, str] | None
    item_name: str | None
    load_col: dict[str, list[str] | Literal["*"]] | None
    rm_dup_inter: Literal["first", "last"] | None
    val_interval: dict[str, list[str] | Interval] | None
    filter_inter_by_user_or_item: bool
    user_inter_num_interval: Interval | None
    item_inter_num_interval: Interval | None
    entity_kg_num_interval: Interval | None
    relation_kg_num_interval: Interval | None


UNCHANGED = {"drop_interactions": 0, "kg": "original", "false_triples": 0}
"""The settings that change the data on purpose, with the values that leave it alone."""
OF_IMPORTS = frozenset({"rating_scale", "threshold", "eval_args"})
"""What a data set's own file may set. It may not choose code to import."""
CHANGE_KEYS = frozenset(UNCHANGED)
INERT_KEYS = frozenset({"data_path", "show_progress", "eval_batch_size", "tuning_trials", "refit"})
"""These change no metric."""
MACHINE_KEYS = frozenset({"use_gpu", "gpu_id", "enable_amp", "enable_scaler"})
TUNABLE_KEYS = frozenset(
    {
        "clip_grad_norm",
        "learner",
        "learning_rate",
        "train_batch_size",
        "train_neg_sample_args",
        "weight_decay",
    }
)
"""Beside a model's own settings, these are what tuning may choose."""
PROTOCOL_KEYS = frozenset(
    RunSettings.model_fields.keys()
    - TUNABLE_KEYS
    - {"model", "tuning_trials", "show_progress", "eval_batch_size", "reproducibility", "refit"}
    - MACHINE_KEYS
)
"""These decide the rows, the stopping and the metrics, so compared models must agree on them."""
