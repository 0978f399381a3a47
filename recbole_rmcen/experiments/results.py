"""The runs of a comparison, and the figures that follow from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_rmcen import artifacts
from recbole_rmcen.config.files import Settings
from recbole_rmcen.errors import UserError
from recbole_rmcen.experiments.significance import against_best_baseline
from recbole_rmcen.experiments.space import Space
from recbole_rmcen.experiments.study import table_of, uses_friends
from recbole_rmcen.registry.catalogue import is_users_own, short_name

CONTENDERS = ("RMCENPlus", "RMCEN")
COSTS = ["train_seconds", "rank_seconds", "peak_rss_mb"]
_HEADLINE_K = 20


@dataclass(frozen=True)
class Run:
    settings: Settings
    folder: Path
    error: str | None = None

    @property
    def model(self) -> str:
        return self.settings["model"]

    @property
    def seed(self) -> int:
        return self.settings["seed"]

    @cached_property
    def saved(self) -> artifacts.RunFolder:
        return artifacts.RunFolder(self.folder)

    @cached_property
    def result(self) -> dict[str, Any]:
        return self.saved.result()

    def checked(self) -> "Run":
        """A damaged folder costs its own row, not the report."""
        if self.error:
            return self
        try:
            self.saved.calibration()
            for name in (artifacts.DATA, artifacts.SCORES):
                self.saved.arrays(name)
        except UserError as error:
            return replace(self, error=f"{error} Delete the folder to train it again.")
        return self


def tuning_budgets(of_models: list[Settings]) -> set[int]:
    """The numbers of trials that the models had. Those with nothing to tune do not count, nor
    does RMCENPlus on its defaults: it is meant to face tuned baselines so.
    """
    return {
        each["tuning_trials"]
        for each in of_models
        if Space.of(each["model"]).distributions
        and (each["model"], each["tuning_trials"]) != ("RMCENPlus", 0)
    }


class Comparison:
    """`results` has a row for each run, `summary` for each model, and `significance` for each
    model and headline metric.
    """

    def __init__(self, folder: Path, runs: list[Run]) -> None:
        self.folder = folder
        self.models = list(dict.fromkeys(run.model for run in runs))
        self.runs = sorted(runs, key=lambda run: self.models.index(run.model))
        self.finished = [run for run in self.runs if not run.error]
        self.settings = {run.model: run.settings for run in runs}
        self.protocol = runs[0].settings
        self.seeds = list(dict.fromkeys(run.seed for run in runs))
        self._check_same_rows()
        self.results = table_of([self._row(run) for run in self.runs])

    @cached_property
    def metrics(self) -> list[str]:
        """The headline ones: AUC, GAUC, F1, and two ranking metrics at the K nearest to 20."""
        k = min(self.protocol["topk"], key=lambda k: abs(k - _HEADLINE_K))
        by_user = self.finished[0].saved.arrays(artifacts.SCORES)
        ranked = [name for name in self.results if name.endswith(f"@{k}") and name in by_user]
        labelled = [name for name in ("auc", "gauc", "f1") if self.results[name].notna().any()]
        return labelled + ranked[:2]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The columns are pairs of a figure and `mean`, `std`, `max` or `count` over seeds."""
        figures = self.results[[*self.finished[0].result["test"], *COSTS]].astype(float)
        return figures.groupby(self.results["model"], sort=False).agg(
            ["mean", "std", "max", "count"]
        )

    @cached_property
    def contenders(self) -> list[str]:
        """The models under test: the user's own, or else ours. The rest are baselines."""
        tested = list(filter(is_users_own, self.models)) or list(CONTENDERS)
        return tested if any(run.model not in tested for run in self.finished) else []

    @cached_property
    def significance(self) -> pd.DataFrame:
        saved: dict[str, dict[int, artifacts.RunFolder]] = {}
        for run in self.finished:
            saved.setdefault(run.model, {})[run.seed] = run.saved
        baselines = [model for model in saved if model not in self.contenders]
        return against_best_baseline(saved, baselines, self.metrics)

    @cached_property
    def versions(self) -> list[str]:
        of_runs = (run.result["versions"].items() for run in self.finished)
        return sorted({", ".join(map(" ".join, versions)) for versions in of_runs})

    def label(self, model: str) -> str:
        short = short_name(model)
        name = short if [*map(short_name, self.models)].count(short) == 1 else model
        return f"{name} with friends" if uses_friends(self.settings[model]) else name

    def _check_same_rows(self) -> None:
        first: dict[int, Run] = {}
        for run in self.finished:
            other = first.setdefault(run.seed, run)
            if run.result["data_sha256"] != other.result["data_sha256"]:
                raise UserError(
                    f"{other.folder} and {run.folder} were given different rows, so they cannot be "
                    "compared. Delete the older folders, or choose another --out."
                )

    def _row(self, run: Run) -> dict[str, Any]:
        row: dict[str, Any] = {"model": run.model, "seed": run.seed}
        result = None if run.error else run.result
        if result:
            row |= result["test"] | {
                "valid_auc": result["valid"]["auc"],
                "epochs": result["epochs"],
                "best_epoch": result["best_epoch"],
                # From the construction on, since that is where some models do all their work.
                "train_seconds": result["history"][-1]["seconds"],
                "epoch_seconds": result["seconds"]["epoch"],
                "rank_seconds": result["seconds"]["rank_all"],
                "peak_rss_mb": result["peak_rss_mb"],
                "threads": result["threads"],
                "tuning_trials": run.settings["tuning_trials"],
                "use_social": uses_friends(run.settings),
                "data_sha256": result["data_sha256"],
                "run": run.folder.relative_to(self.folder.absolute()).as_posix(),
            }
        return row | {"error": run.error}
