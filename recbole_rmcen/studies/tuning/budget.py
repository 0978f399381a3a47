"""Whether some models had equal tuning."""

from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.plugin.config.resolve import is_by_time
from recbole_rmcen.studies.roles import UNTUNED
from recbole_rmcen.studies.tuning.space import Space


def tuning_budgets(of_models: list[Settings]) -> set[int]:
    """The numbers of trials that the models had. Those with nothing to tune do not count, nor
    do those on their defaults that are meant to face tuned baselines so.
    """
    return {
        each["tuning_trials"]
        for each in of_models
        if _has_a_space(each) and (each["tuning_trials"] or each["model"] not in UNTUNED)
    }


def _has_a_space(settings: Settings) -> bool:
    """Telling the kind of split may take reading files, so it is asked only if it decides."""
    always, by_time = (Space.of(settings["model"], by_time=each) for each in (False, True))
    return bool(always.distributions or (by_time.distributions and is_by_time(settings)))
