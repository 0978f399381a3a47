"""Search spaces: for each setting, a list of choices or a range."""

import json
from pathlib import Path
from typing import Any, NoReturn, Self

from optuna import Trial
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import BaseModel, ValidationError
from scipy.stats import qmc

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.plugin.config.files import Settings, model_section, packaged, read_settings
from recbole_rmcen.plugin.config.model_schema import model_schema, with_numbers
from recbole_rmcen.plugin.config.schema import TUNABLE_KEYS, RunSettings
from recbole_rmcen.plugin.registry.catalogue import family


class _Range(BaseModel, extra="forbid", allow_inf_nan=False):
    low: int | float
    high: int | float
    log: bool = False


class Space:
    """Optuna's choices must be plain values, so every choice is held as its JSON."""

    def __init__(self, distributions: dict[str, BaseDistribution]) -> None:
        self.distributions = distributions

    @classmethod
    def of(cls, model: str, written: Settings | None = None, by_time: bool = False) -> Self:
        """The space in `written`, or else the model's default one for that kind of split."""
        own = {key: value for key, value in (written or {}).items() if key != "models"}
        own |= model_section(written or {}, model)
        return cls(
            {
                key: _distribution(model, key, value)
                for key, value in (own or _default(model, by_time)).items()
            }
        )

    def suggest(self, trial: Trial) -> None:
        """Fill in the trial's `params`."""
        for key, each in self.distributions.items():
            if isinstance(each, CategoricalDistribution):
                trial.suggest_categorical(key, each.choices)
            elif isinstance(each, IntDistribution):
                trial.suggest_int(key, each.low, each.high, log=each.log)
            elif isinstance(each, FloatDistribution):
                trial.suggest_float(key, each.low, each.high, log=each.log)

    def settings(self, params: dict[str, Any]) -> Settings:
        return {
            key: json.loads(value) if isinstance(value, str) else value
            for key, value in params.items()
        }

    def params(self, settings: Settings) -> dict[str, Any]:
        """The point of the space that is nearest to `settings`, in Optuna's terms. A setting that
        has no value, or none among the choices, is left out.
        """
        params: dict[str, Any] = {}
        for key, distribution in self.distributions.items():
            value, ends = settings.get(key), _ends(distribution)
            if isinstance(distribution, CategoricalDistribution):
                params.update((key, choice) for choice in ends if json.loads(choice) == value)
            elif isinstance(value, int | float):
                params[key] = min(max(value, ends[0]), ends[1])
        return params

    def spread(self, n_points: int, seed: int) -> list[dict[str, Any]]:
        """A Latin hypercube. So few independent draws would often fall close together."""
        points = qmc.LatinHypercube(len(self.distributions), seed=seed).random(n_points)
        return [
            dict(zip(self.distributions, map(_at, self.distributions.values(), point), strict=True))
            for point in points.tolist()
        ]

    def extremes(self) -> list[Settings]:
        """Every choice and each end of each range, one at a time."""
        return [
            self.settings({key: value})
            for key, distribution in self.distributions.items()
            for value in _ends(distribution)
        ]


def read_space(space: str | Path | Settings | None) -> Settings | None:
    if isinstance(space, str | Path):
        return read_settings(Path(space)) or _refuse(f"{space} is empty.")
    return space


def _default(model: str, by_time: bool) -> Settings:
    spaces = read_settings(packaged("properties", "search_spaces"))
    space = dict(spaces[name if (name := str(family(model))) in spaces else "any other model"])
    of_events = space.pop("by time", {})
    return {k: v for k, v in (space | of_events).items() if v} if by_time else space


def _distribution(model: str, key: str, written: Any) -> BaseDistribution:
    if key in RunSettings.model_fields.keys() - TUNABLE_KEYS:
        _refuse(f"{key} cannot be tuned: it is not a setting of the model or of its optimizer.")
    if isinstance(written, list) and written:
        return CategoricalDistribution(
            [json.dumps(with_numbers(part), default=str) for part in written]
        )
    try:
        bounds = _Range.model_validate(written)
    except ValidationError:
        _refuse(f"{key} is {written!r}; it should be a list, or {{low: A, high: B, log: true}}.")
    if bounds.low > bounds.high:
        _refuse(f"{key}: `low <= high` must hold, but they are {bounds.low} and {bounds.high}.")
    if bounds.log and bounds.low <= 0:
        _refuse(f"{key}: `low > 0` must hold with `log: true`, but it is {bounds.low}.")
    field = (RunSettings.model_fields | model_schema(model).model_fields).get(key)
    whole = (
        isinstance(bounds.low + bounds.high, int) and getattr(field, "annotation", 0) is not float
    )
    kind: Any = IntDistribution if whole else FloatDistribution
    return kind(bounds.low, bounds.high, log=bounds.log)


def _at(distribution: Any, share: float) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[int(share * len(distribution.choices))]
    low, high = distribution.low, distribution.high
    value = low * (high / low) ** share if distribution.log else low + (high - low) * share
    return round(value) if isinstance(distribution, IntDistribution) else value


def _ends(distribution: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices
    return distribution.low, distribution.high


def _refuse(problem: str) -> NoReturn:
    raise UserError(f"Bad search space: {problem}")
