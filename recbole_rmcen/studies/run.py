"""One run of a study: a model, in one variant, on one seed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.evaluation.split_summary import SplitSummary, saved_summary
from recbole_rmcen.files import run_folder
from recbole_rmcen.plugin.config.files import Settings


@dataclass(frozen=True)
class Run:
    settings: Settings
    folder: Path
    error: str | None = None
    variant: str = ""
    varied: Settings = field(default_factory=dict)
    is_usual: bool = True
    """Whether the varied settings have the values that they would have had anyway."""

    @property
    def name(self) -> str:
        """Of the run's row in a table."""
        return f"{self.model}, {self.variant}" if self.variant else self.model

    @property
    def model(self) -> str:
        return self.settings["model"]

    @property
    def seed(self) -> int:
        return self.settings["seed"]

    @cached_property
    def saved(self) -> run_folder.RunFolder:
        return run_folder.RunFolder(self.folder)

    @cached_property
    def result(self) -> dict[str, Any]:
        return self.saved.result()

    @cached_property
    def split(self) -> SplitSummary:
        return saved_summary(self.saved)

    def checked(self) -> "Run":
        """A damaged folder costs its own row, not the report."""
        if self.error:
            return self
        try:
            self.saved.calibration()
            for name in (run_folder.DATA, run_folder.SCORES):
                self.saved.arrays(name)
        except UserError as error:
            return replace(self, error=f"{error} Delete the folder to train it again.")
        return self
