"""The runs of a comparison, and the figures that follow from them."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.evaluation.split_summary import as_columns, history_sentence, sentence
from recbole_rmcen.files import run_folder
from recbole_rmcen.plugin.config.schema import UNCHANGED
from recbole_rmcen.plugin.registry.catalogue import is_users_own, short_name
from recbole_rmcen.studies.checks import uses_friends
from recbole_rmcen.studies.output import table_of
from recbole_rmcen.studies.reports.significance import against_best_baseline
from recbole_rmcen.studies.roles import CONTENDERS
from recbole_rmcen.studies.run import Run

COSTS = ["train_seconds", "rank_seconds", "peak_rss_mb"]
_HEADLINE_K = 20


class Comparison:
    """The runs on one data set. `results` has a row for each, `summary` for each model or variant
    of a model, and `significance` for each of those and each headline metric.
    """

    def __init__(self, folder: Path, runs: list[Run]) -> None:
        self.folder = folder
        self.run_of = {run.name: run for run in runs}
        self.models = list(self.run_of)
        self.varied = list(dict.fromkeys(key for run in runs for key in run.varied))
        self.runs = sorted(runs, key=lambda run: self.models.index(run.name))
        self.finished = [run for run in self.runs if not run.error]
        self.settings = {run.name: run.settings for run in runs}
        self.protocol = runs[0].settings
        self.seeds = list(dict.fromkeys(run.seed for run in runs))
        self._check_same_rows()
        self.results = table_of([self._row(run) for run in self.runs])

    @cached_property
    def metrics(self) -> list[str]:
        """The headline ones: AUC, GAUC and F1, and two ranking metrics at one K."""
        lead = self._leading_ranking_metric
        usual = min(self.protocol["topk"], key=lambda k: abs(k - _HEADLINE_K))
        k = lead.partition("@")[2] if lead else usual
        ranked = [name for name in self.results if name.endswith(f"@{k}") and name in self._by_user]
        labelled = [name for name in ("auc", "gauc", "f1") if self.results[name].notna().any()]
        if lead:
            return [*dict.fromkeys([lead, *ranked])][:2] + labelled
        return labelled + ranked[:2]

    @property
    def lead_metrics(self) -> list[str]:
        """The first headline metric, and the next one that is of a ranking."""
        first, *others = self.metrics
        return [first, *[metric for metric in others if "@" in metric][:1]]

    @property
    def _leading_ranking_metric(self) -> str | None:
        """Under a split by time, the one that picks the epoch."""
        chosen = self.protocol["valid_metric"].lower()
        is_by_time = "repeats_count" in self.finished[0].split
        return chosen if is_by_time and chosen in self._by_user else None

    @cached_property
    def _by_user(self) -> set[str]:
        return set(self.finished[0].saved.arrays(run_folder.SCORES))

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.over_seeds([*self.finished[0].result["test"], *COSTS])

    def over_seeds(self, columns: list[str]) -> pd.DataFrame:
        """Its columns are pairs of one of `results` and `mean`, `std`, `max` or `count`."""
        figures = self.results[columns].astype(float)
        names = pd.Series([run.name for run in self.runs], name="model")
        return figures.groupby(names, sort=False).agg(["mean", "std", "max", "count"])

    @cached_property
    def contenders(self) -> list[str]:
        """The models under test: the user's own, or else ours. The rest are baselines."""
        if self.varied:
            return []
        tested = list(filter(is_users_own, self.models)) or list(CONTENDERS)
        return tested if any(run.model not in tested for run in self.finished) else []

    @cached_property
    def significance(self) -> pd.DataFrame:
        saved: dict[str, dict[int, run_folder.RunFolder]] = {}
        for run in self.finished:
            saved.setdefault(run.name, {})[run.seed] = run.saved
        if not self.varied:
            baselines = [model for model in saved if model not in self.contenders]
            return against_best_baseline(saved, baselines, self.metrics)
        tests = []
        for model in dict.fromkeys(run.model for run in self.finished):
            own = [self.run_of[name] for name in saved if self.run_of[name].model == model]
            usual = next((run for run in own if run.is_usual), own[0])
            others = [run for run in own if not run.is_usual]
            group = {run.name: saved[run.name] for run in [usual, *others]}
            tests.append(against_best_baseline(group, [usual.name], self.metrics))
        return pd.concat([table for table in tests if len(table)] or tests, ignore_index=True)

    @property
    def split(self) -> str:
        """A sentence on what the figures rest on."""
        return sentence([run.split for run in self.finished])

    @property
    def histories(self) -> list[str]:
        """Under a split by time, a sentence on which models went by the validation events."""
        return history_sentence({self.label(run.name): run.split for run in self.finished})

    @cached_property
    def versions(self) -> list[str]:
        of_runs = (run.result["versions"].items() for run in self.finished)
        return sorted({", ".join(map(" ".join, versions)) for versions in of_runs})

    def label(self, name: str) -> str:
        run, short = self.run_of[name], short_name(self.run_of[name].model)
        namesakes = {each.model for each in self.runs if short_name(each.model) == short}
        text = short if len(namesakes) == 1 else run.model
        text += " with friends" * uses_friends(run.settings)
        return ", ".join(filter(None, [text, run.variant]))

    def usual_label(self, name: str) -> str:
        """As `label`, without a variant that changes nothing."""
        run = self.run_of[name]
        return self.label(name).removesuffix(f", {run.variant}" if run.is_usual else "")

    def _check_same_rows(self) -> None:
        first: dict[tuple[Any, ...], Run] = {}
        for run in self.finished:
            deciding = ("seed", "kg_reverse_r", *UNCHANGED)
            other = first.setdefault(tuple(run.settings[key] for key in deciding), run)
            if run.result["data_sha256"] != other.result["data_sha256"]:
                raise UserError(
                    f"{other.folder} and {run.folder} were given different rows, so they cannot be "
                    "compared. Delete the older folders, or choose another --out."
                )

    def _row(self, run: Run) -> dict[str, Any]:
        row: dict[str, Any] = {"model": run.model, "seed": run.seed}
        if self.varied:
            row |= {"variant": run.variant} | {key: run.settings.get(key) for key in self.varied}
        result = None if run.error else run.result
        if result:
            row |= (
                result["test"]
                | as_columns(run.split)
                | {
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
            )
            row |= {
                f"attention_{key}": value for key, value in (result.get("attention") or {}).items()
            }
            row |= {f"new_users_{key}": value for key, value in result.get("new_users", {}).items()}
        return row | {"error": run.error}
