"""Whether some models had equal tuning."""

from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.studies.roles import UNTUNED
from recbole_rmcen.studies.tuning.space import Space


def tuning_budgets(of_models: list[Settings]) -> set[int]:
    """The numbers of trials that the models had. Those with nothing to tune do not count, nor
    do those on their defaults that are meant to face tuned baselines so.
    """
    return {
        each["tuning_trials"]
        for each in of_models
        if Space.of(each["model"]).distributions
        and (each["tuning_trials"] or each["model"] not in UNTUNED)
    }
