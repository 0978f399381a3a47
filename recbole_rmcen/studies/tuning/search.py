"""One model's search with Optuna. It never scores a test row."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from optuna.samplers import TPESampler
from optuna.trial import FrozenTrial, TrialState
from recbole.evaluator import smaller_metrics
from sqlalchemy.exc import SQLAlchemyError

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.pipeline.building import recboles_failures, set_up
from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.plugin.config.resolve import Sources
from recbole_rmcen.plugin.registry.catalogue import short_name
from recbole_rmcen.studies.fingerprints import check_data_unchanged
from recbole_rmcen.studies.running.worker import reason
from recbole_rmcen.studies.tuning.space import Space

log = logging.getLogger(__name__)

_SPREAD_TRIALS = 4
# The median alone would prune every low learning rate, which starts slowly and ends well, and
# every deep graph model, which rests at the level of popularity for its first epochs.
_PATIENCE, _WARM_UP_EPOCHS = 5, 20
_ERROR, _OWNER, _PLACE, _ALIVE = "error", "owner", "place", "alive"
_SECONDS_BETWEEN_LOOKS, _SECONDS_OF_SILENCE = 2, 300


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
            optuna.delete_study(study_name=self.name, storage=self._storage())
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
        study, sources, seed = self.open(), Sources((), self.settings), self.settings["seed"]
        first = [self.space.params(self.settings), *self.space.spread(_SPREAD_TRIALS, seed)]
        while len(self.trials(study)) < self.n_trials:
            if (done := len(_holders(study))) >= self.n_trials:  # Others are running the rest.
                time.sleep(_SECONDS_BETWEEN_LOOKS)
                continue
            check_data_unchanged(self.settings, self.data)
            if (trial := self._claim(study, done, first)) is None:
                continue
            with _showing_life(trial):
                outcome = self._attempt(study, trial, sources)
            chosen = ", ".join(f"{key}={_short(value)}" for key, value in trial.params.items())
            title = f"{short_name(sources.model)}, trial {done + 1} of {self.n_trials}"
            log.info("%s: %s (%s)", title, outcome, chosen)

    def _claim(
        self, study: optuna.Study, place: int, first: list[dict[str, Any]]
    ) -> optuna.Trial | None:
        """The trial for this place in the search, unless another command was quicker."""
        # A seed per trial makes a resumed search the same as an unbroken one.
        seed = (self.settings["seed"] + place) % 2**32
        study.sampler = TPESampler(n_startup_trials=len(first), seed=seed)
        planned = place if place < len(first) else None
        if planned is not None and not study.get_trials(states=[TrialState.WAITING]):
            study.enqueue_trial(first[place], {_PLACE: place})
        trial = study.ask(self.space.distributions)
        trial.set_user_attr(_OWNER, self.owner)
        if trial.user_attrs.get(_PLACE) == planned and trial.number in _holders(study)[place:][:1]:
            return trial
        study.tell(trial, state=TrialState.FAIL)
        return None

    def open(self) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        metric = self.settings["valid_metric"].lower().partition("@")[0]
        return optuna.create_study(
            storage=self._storage(),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=_WARM_UP_EPOCHS),
            study_name=self.name,
            direction="minimize" if metric in smaller_metrics else "maximize",
            load_if_exists=True,
        )

    def _storage(self) -> optuna.storages.RDBStorage:
        if isinstance(self.database, str):
            return _shared_storage(self.database)
        # A path inside the URL would have to be quoted, differently for each SQLAlchemy.
        connect = partial(sqlite3.connect, self.database, timeout=60, check_same_thread=False)
        return optuna.storages.RDBStorage("sqlite:///trials.db", {"creator": connect})

    def _attempt(self, study: optuna.Study, trial: optuna.Trial, sources: Sources) -> str:
        def report(epoch: int, score: float) -> None:
            trial.report(score, epoch + 1)
            if trainer.cur_step >= _PATIENCE and trial.should_prune():
                raise _Pruned

        try:
            trainer = set_up(sources.settings(sources.model, self.space.settings(trial.params)))
            with recboles_failures(trainer.config):
                trainer.run(report)
        except _Pruned:
            study.tell(trial, state=TrialState.PRUNED)
            return f"pruned in epoch {len(trainer.history)}"
        except Exception as error:
            trial.set_user_attr(_ERROR, reason(error))
            study.tell(trial, state=TrialState.FAIL)
            return f"failed. {reason(error)}"
        study.tell(trial, trainer.best_valid_score)
        return f"validation {self.settings['valid_metric']} {trainer.best_valid_score:.4f}"


class _Pruned(BaseException):
    """It passes through every handler of errors, as it is none."""


def _shared_storage(url: str) -> optuna.storages.RDBStorage:
    with suppress(SQLAlchemyError, ImportError, ValueError):  # Another may be making the tables.
        return optuna.storages.RDBStorage(url)
    time.sleep(_SECONDS_BETWEEN_LOOKS)
    try:
        return optuna.storages.RDBStorage(url)
    except (SQLAlchemyError, ImportError, ValueError) as error:
        # The URL may hold a password, so it is not repeated.
        cause = reason(error.__cause__ or error).replace(url, "the URL")
        raise UserError(f"Cannot open the database of --storage. {cause}") from None


def _holders(study: optuna.Study) -> list[int]:
    """The numbers of the trials that count, or will. One that has gone silent will not."""

    def is_alive(trial: FrozenTrial) -> bool:
        started = trial.datetime_start.timestamp() if trial.datetime_start else 0
        return time.time() - trial.user_attrs.get(_ALIVE, started) < _SECONDS_OF_SILENCE

    return [
        trial.number
        for trial in study.get_trials(deepcopy=False)
        if _counts(trial) or (trial.state == TrialState.RUNNING and is_alive(trial))
    ]


@contextmanager
def _showing_life(trial: optuna.Trial) -> Iterator[None]:
    ended = threading.Event()

    def beat() -> None:
        with suppress(RuntimeError):  # The trial has just finished.
            while not ended.wait(_SECONDS_OF_SILENCE / 10):
                trial.set_user_attr(_ALIVE, time.time())

    trial.set_user_attr(_ALIVE, time.time())
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _counts(trial: FrozenTrial) -> bool:
    return trial.state in (TrialState.COMPLETE, TrialState.PRUNED) or bool(error_of(trial))


def error_of(trial: FrozenTrial) -> str | None:
    return trial.user_attrs.get(_ERROR)


def _short(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
