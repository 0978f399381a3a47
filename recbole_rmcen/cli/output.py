"""Results go to standard output; everything else goes to standard error."""

import logging
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from recbole_rmcen.core.errors import counted
from recbole_rmcen.core.escaping import json_text, printable
from recbole_rmcen.evaluation.titles import metric_title


def _is_a_helper() -> bool:
    """Of the processes that torchrun starts, the first speaks for all."""
    return "TORCHELASTIC_RUN_ID" in os.environ and os.environ["RANK"] != "0"


class StderrHandler(logging.Handler):
    """It looks up sys.stderr for each line, so that lines appear above a live progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        if _is_a_helper():
            return
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)


def print_metrics(result: Mapping[str, Any]) -> None:
    if _is_a_helper():
        return
    from recbole_rmcen.evaluation.split_summary import history_sentence

    phases = [phase for phase in ("valid", "test", "new_users") if phase in result]
    print(f"{'metric':<22}" + "".join(f"{phase.replace('_', ' '):>10}" for phase in phases))
    for key in result["test"]:
        values = [result[phase][key] for phase in phases if key in result[phase]]
        cells = ("n/a" if value is None else f"{value:.4f}" for value in values)
        print(f"{metric_title(key):<22}" + "".join(f"{cell:>10}" for cell in cells))
    _print_split(result["split"])
    for line in history_sentence({"The model": result["split"]}):
        print(line)
    if n_new := result["split"].get("new_users"):
        print(f"Apart from the test's figures: {counted(n_new, 'new user')}.")


def _print_split(summary: Any) -> None:
    from recbole_rmcen.evaluation.split_summary import sentence

    print(sentence([summary]))


def print_study(study: Any) -> None:
    """A comparison, or the table of a dry run."""
    from recbole_rmcen.studies.reports.markup import Table, plain
    from recbole_rmcen.studies.reports.tables import as_text

    if hasattr(study, "significance"):
        _write(as_text(study))
    else:
        title = f"{len(study)} runs, of which {sum(study['state'] == 'finished')} are finished"
        _write(plain(Table(title, list(study), study.astype(str).to_numpy().tolist(), [])))


def print_tuning(tuning: Any) -> None:
    for model, best in tuning.best.items():
        _write(f"{model}: {tuning.scores[model]:.4f} on validation\n")
        for key in tuning.searched[model]:
            _write(f"  {key}: {best[key]}\n")
    _write(f"{tuning.split}\nUse them with --config_files {tuning.config_file}\n")


def print_counts(counts: Mapping[str, int]) -> None:
    for what, count in counts.items():
        print(f"{what:<22}{count:>12,}")


def print_report(report: Any) -> None:
    print_counts(report.sizes)
    print(f"{'sparsity':<22}{report.sparsity:>12.4%}")
    print(f"{'share with knowledge':<22}{report.knowledge_share:>12.1%}")
    print("\nWhat each hop from the items reaches")
    for direction, hop, entities, share in report.hops.itertuples(index=False):
        print(
            f"  hop {hop}, {direction + ':':<15}{entities:>10,} entities, from {share:.1%} of items"
        )
    if report.splits:
        print("\nSplits:", ", ".join(f"{size:,} {name}" for name, size in report.splits.items()))
        _print_split(report.split)
    for files, size in report.overlap.items():
        _write(f"Overlap of {files}: {size:,} pairs\n")
    print(f"\nProblems: {len(report.problems) or 'none'}")
    for problem in report.problems:
        _write(f"  {problem}\n")


def print_records(tables: Iterable[Any], form: str) -> None:
    """Data frames as one CSV or TSV table or JSON list, each written as soon as it is there."""
    from recbole_rmcen.files.spreadsheets import csv_text

    is_empty = True
    for number, table in enumerate(tables):
        if form != "json":
            _write(csv_text(table, not number, "," if form == "csv" else "\t"))
        elif len(table):
            _write(("[" if is_empty else ",\n") + ",\n".join(map(json_text, _records(table))))
            is_empty = False
    if form == "json":
        _write("[]\n" if is_empty else "]\n")


def print_explanation(parts: Any, top: int, form: str) -> None:
    from recbole_rmcen.recommender.summary import largest, title

    if form == "json":
        whole = {key: parts.attrs[key] for key in ("user_id", "item_id", "score", "rating")}
        _write(json_text(whole | {"parts": _records(parts)}) + "\n")
    else:
        lines = (f"{value:+9.4f}  {path}\n" for path, value in largest(parts, top))
        _write(f"{title(parts)}\n{''.join(lines)}")


def _records(table: Any) -> list[dict[str, Any]]:
    names, cells = list(table), table.astype(object).where(table.notna(), None)
    return [dict(zip(names, row, strict=True)) for row in cells.to_numpy().tolist()]


def _write(text: str) -> None:
    """As UTF-8, whatever the terminal's encoding, which may lack a name's letters."""
    sys.stdout.flush()
    sys.stdout.buffer.write(printable(text).encode())
    sys.stdout.flush()
