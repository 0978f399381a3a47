"""Training a run's model again on more rows, for as many epochs as validation chose."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recbole_rmcen.core.events import Events
from recbole_rmcen.core.rows import Rows
from recbole_rmcen.evaluation.calibration import calibrate, rows_to_calibrate_on
from recbole_rmcen.evaluation.periods import UNUSED, rows_of
from recbole_rmcen.files import run_folder
from recbole_rmcen.files.run_folder import Calibration
from recbole_rmcen.pipeline.building import trainer_for
from recbole_rmcen.plugin.data.protocol import Splits
from recbole_rmcen.plugin.training.checkpoint import Checkpoint
from recbole_rmcen.plugin.training.protocol_trainer import ProtocolTrainer

log = logging.getLogger(__name__)


class Lesson(NamedTuple):
    """What a model learns from."""

    rows: Rows
    past: Events | None = None

    @classmethod
    def of(cls, past: Events) -> "Lesson":
        return cls(rows_of(past).positives(), past)


class Stages:
    def __init__(
        self, first: ProtocolTrainer, checkpoint_of: Callable[[str], Checkpoint | None]
    ) -> None:
        self._first, self._checkpoint_of = first, checkpoint_of
        self._dataset, self._splits = first.scorer.dataset, first.scorer.splits
        self._keeps_its_scale = getattr(first.model, "keeps_its_scale", False)
        past = self._dataset.past_at_test
        self.retrained = Lesson.of(past) if past and self._dataset.dates else None
        """Of the model that a split by date tests."""

    @cached_property
    def everything(self) -> Lesson:
        if periods := self._dataset.periods:
            return Lesson.of(periods.before(UNUSED))
        first, *others = self._dataset.positives_by_split
        return Lesson(sum(others, first))

    def retrain(self) -> ProtocolTrainer:
        assert self.retrained
        what = f"the {len(self.retrained.rows):,} positives before the test"
        return self._trained(run_folder.RETRAINED, self._splits, self.retrained, what)

    def refit(self, tested: Calibration) -> tuple[ProtocolTrainer, np.ndarray, Calibration]:
        """Its trainer, its scores of the validation rows, and its calibration."""
        stand_in = None if self._keeps_its_scale else self._stand_in()
        what = f"all {len(self.everything.rows):,} positives"
        trainer = self._trained(run_folder.REFIT, self._splits, self.everything, what)
        scores = trainer.scorer.scores("valid")
        return trainer, scores, self.carried(*stand_in, scores) if stand_in else tested

    def carried(self, curve: Calibration, own: np.ndarray, other: np.ndarray) -> Calibration:
        """Over to another training, by both models' scores of the validation rows."""
        if self._keeps_its_scale:
            return curve
        is_negative = self._splits.valid.labels == 0
        return curve.carried_over(own[is_negative], other[is_negative])

    def _stand_in(self) -> tuple[Calibration, np.ndarray]:
        """Scores grow with the rows, and a refitted model leaves none to measure that on. So a
        model with all but a few is calibrated. Its scores of the validation rows come with that.
        """
        dataset, rows = self._dataset, self.everything.rows
        held = rows_to_calibrate_on(
            self._splits.test, dataset.splits_by_time, dataset.config["seed"]
        )
        if dataset.periods:
            lesson = Lesson.of(dataset.periods.ahead_of(held.positives(), dataset.cuts_each_user))
        else:
            lesson = Lesson(rows[~held.matrix(self._first.scorer.shape)[rows.users, rows.items]])
        splits = self._splits._replace(test=held)
        what = f"{len(lesson.rows):,} positives to calibrate"
        scores = self._trained(run_folder.CALIBRATING, splits, lesson, what).scorer.all_scores()
        return calibrate(held.labels, scores["test"]), scores["valid"]

    def _trained(self, stage: str, splits: Splits, lesson: Lesson, what: str) -> ProtocolTrainer:
        epochs, dataset = self._first.best_epoch, self._dataset
        log.info(f"Training again on {what}, up to epoch {epochs}.")
        dataset = dataset if lesson.past is None else dataset.with_past(lesson.past)
        trainer = trainer_for(dataset, splits._replace(train=lesson.rows))
        trainer.use(self._checkpoint_of(stage))
        trainer.run_for(epochs)
        return trainer
