"""One model's search with Optuna. It never scores a test row."""

import logging
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna.samplers import TPESampler
from optuna.trial import FrozenTrial, TrialState
from recbole.evaluator import smaller_metrics

from recbole_rmcen.pipeline.building import recboles_failures, set_up
from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.plugin.config.resolve import Sources
from recbole_rmcen.plugin.registry.catalogue import short_name
from recbole_rmcen.studies.fingerprints import check_data_unchanged
from recbole_rmcen.studies.running.failures import reason
from recbole_rmcen.studies.tuning import storage
from recbole_rmcen.studies.tuning.space import Space

log = logging.getLogger(__name__)

_SPREAD_TRIALS = 4
# The median alone would prune every low learning rate, which starts slowly and ends well, and
# every deep graph model, which rests at the level of popularity for its first epochs.
_PATIENCE, _WARM_UP_EPOCHS = 5, 20
_ERROR, _OWNER, _PLACE = "error", "owner", "place"


@dataclass(frozen=True)
class Search:
    name: str
    database: Path | str
    """A file of ours, or the URL of a database that other commands may be using too."""
    settings: Settings
    space: Space
    data: str
    n_trials: int
    owner: str = ""
    """Which command a trial is of, in a database that several use."""

    def resume(self) -> optuna.Study:
        """The search so far. If all its trials failed, it starts again: the cause may be gone."""
        study = self.open()
        self.close_running(study)
        if study.get_trials(states=[TrialState.COMPLETE, TrialState.RUNNING]):
            return study
        if self.trials(study):
            optuna.delete_study(study_name=self.name, storage=storage.open_storage(self.database))
        return self.open()

    def trials(self, study: optuna.Study) -> list[FrozenTrial]:
        """Those that count toward the budget. One that was interrupted does not."""
        return [*filter(_counts, study.get_trials(deepcopy=False))][: self.n_trials]

    def best(self, study: optuna.Study) -> FrozenTrial | None:
        choose = max if study.direction == optuna.study.StudyDirection.MAXIMIZE else min
        complete = [trial for trial in self.trials(study) if trial.state == TrialState.COMPLETE]
        return choose(complete, key=lambda trial: trial.values[0], default=None)

    def close_running(self, study: optuna.Study, error: str | None = None) -> bool:
        """End the trial that a dead process of ours left, if any. With `error`, it counts."""
        running = study.get_trials(states=[TrialState.RUNNING])
        ours = [trial for trial in running if trial.user_attrs.get(_OWNER, "") == self.owner]
        for frozen in ours:
            if error:
                optuna.Trial(study, frozen._trial_id).set_user_attr(_ERROR, error)
            study.tell(frozen.number, state=TrialState.FAIL)
        return bool(ours)

    def run(self) -> None:
        """Run the trials that are missing: the defaults, some spread over the space, then TPE's."""
        study, seed = self.open(), self.settings["seed"]
        first = [self.space.params(self.settings), *self.space.spread(_SPREAD_TRIALS, seed)]
        while len(self.trials(study)) < self.n_trials:
            optuna.storages.fail_stale_trials(study)
            if (place := len(_holders(study))) >= self.n_trials:  # Others are running the rest.
                time.sleep(storage.POLL_SECONDS)
            else:
                check_data_unchanged(self.settings, self.data)
                self._fill(study, place, first)

    def _fill(self, study: optuna.Study, place: int, first: list[dict[str, Any]]) -> None:
        """Run the trial for this place in the search, unless another command is quicker."""
        # A seed per trial makes a resumed search the same as an unbroken one.
        seed = (self.settings["seed"] + place) % 2**32
        study.sampler = TPESampler(n_startup_trials=len(first), seed=seed)
        planned = place if place < len(first) else None
        if planned is not None and not study.get_trials(states=[TrialState.WAITING]):
            study.enqueue_trial(first[place], {_PLACE: place})
        sources, claimed = Sources((), self.settings), []

        def objective(trial: optuna.Trial) -> float:
            self.space.suggest(trial)
            trial.set_user_attr(_OWNER, self.owner)
            is_ours = trial.number in _holders(study)[place:][:1]
            if not is_ours or trial.user_attrs.get(_PLACE) != planned:
                raise _NoScore("Another command was quicker.")
            claimed.append(trial.number)
            return self._train(trial, place, sources)

        try:  # Optuna's heartbeat runs only in `optimize`, not between `ask` and `tell`.
            study.optimize(objective, n_trials=1, catch=_NoScore)
        except Exception:
            # Optuna refuses the outcome of a trial that went stale, as when a machine slept.
            if not claimed or study.trials[claimed[0]].state != TrialState.FAIL:
                raise

    def open(self) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        metric = self.settings["valid_metric"].lower().partition("@")[0]
        return optuna.create_study(
            storage=storage.open_storage(self.database),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=_WARM_UP_EPOCHS),
            study_name=self.name,
            direction="minimize" if metric in smaller_metrics else "maximize",
            load_if_exists=True,
        )

    def _train(self, trial: optuna.Trial, place: int, sources: Sources) -> float:
        def report(epoch: int, score: float) -> None:
            trial.report(score, epoch + 1)
            if trainer.cur_step >= _PATIENCE and trial.should_prune():
                raise _Pruned

        def show(outcome: str) -> None:
            chosen = ", ".join(f"{key}={_short(value)}" for key, value in trial.params.items())
            title = f"{short_name(sources.model)}, trial {place + 1} of {self.n_trials}"
            log.info("%s: %s (%s)", title, outcome, chosen)

        try:
            trainer = set_up(sources.settings(sources.model, self.space.settings(trial.params)))
            with recboles_failures(trainer.config):
                trainer.run(report)
        except _Pruned:
            show(f"pruned in epoch {len(trainer.history)}")
            raise optuna.TrialPruned from None
        except Exception as error:
            trial.set_user_attr(_ERROR, reason(error))
            show(f"failed. {reason(error)}")
            raise _NoScore from error
        show(f"validation {self.settings['valid_metric']} {trainer.best_valid_score:.4f}")
        return trainer.best_valid_score


class _Pruned(BaseException):
    """It passes through every handler of errors, as it is none."""


class _NoScore(Exception):
    """It fails the trial, and the search goes on."""


def _holders(study: optuna.Study) -> list[int]:
    """The numbers of the trials that count, or will."""

    def is_alive(trial: FrozenTrial) -> bool:
        """Optuna never finds a trial stale whose process died before the first heartbeat."""
        started = trial.datetime_start.timestamp() if trial.datetime_start else 0
        return _OWNER in trial.user_attrs or time.time() - started < storage.GRACE_SECONDS

    return [
        trial.number
        for trial in study.get_trials(deepcopy=False)
        if _counts(trial) or (trial.state == TrialState.RUNNING and is_alive(trial))
    ]


def _counts(trial: FrozenTrial) -> bool:
    return trial.state in (TrialState.COMPLETE, TrialState.PRUNED) or bool(error_of(trial))


def error_of(trial: FrozenTrial) -> str | None:
    return trial.user_attrs.get(_ERROR)


def _short(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
