"""Each task gets a process of its own, so that its crash and its peak memory are its own."""

import logging
import os
import platform
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import torch
from joblib import Parallel, delayed

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.ops import distributed
from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.plugin.registry.catalogue import portable
from recbole_rmcen.studies.output import study_folder
from recbole_rmcen.studies.running import worker
from recbole_rmcen.studies.running.cluster import connected

log = logging.getLogger(__name__)

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


@contextmanager
def workers_for(folder: Path, jobs: int, cluster: str | None) -> Iterator["Workers"]:
    """They hold the study's folder for the length of the block."""
    if distributed.is_launched():
        raise UserError("torchrun is for train and evaluate. A study takes --jobs or --cluster.")
    with connected(cluster) as backend, study_folder(folder):
        yield Workers(jobs, folder.absolute() / "logs", backend)


class Workers:
    def __init__(self, jobs: int, log_folder: Path, cluster: Any = None) -> None:
        """A `cluster` is a backend of joblib. It decides for itself how much runs at once."""
        self._jobs, self._log_folder, self._cluster = jobs, log_folder, cluster
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped, self._home = False, Path.cwd()

    def map(
        self, attend: Callable[["Workers", Task], Outcome], tasks: Sequence[Task]
    ) -> list[Outcome]:
        """Attend to several tasks at once. `attend` does the heavy part through `call`."""
        if self._cluster is not None:
            log.info(f"The cluster gets {len(tasks)} tasks. Their logs go to {self._log_folder}.")
            alone = Workers(1, self._log_folder)
            parallel = Parallel(-1, self._cluster, batch_size=1, pre_dispatch="all")
            return parallel(delayed(_far_away)(attend, alone, task) for task in tasks)
        try:
            parallel = Parallel(max(min(self._jobs, len(tasks)), 1), "threading", batch_size=1)
            return parallel(delayed(attend)(self, task) for task in tasks)
        except BaseException:
            self._stopped = True
            for process in self._running.copy():
                process.kill()
            raise

    def call(self, name: str, function: Callable[..., Any], *arguments: Any) -> str | None:
        """Call `function` in a new process, with its output in NAME.log. Returns why it failed."""
        self._end_if_stopped()
        self._log_folder.mkdir(exist_ok=True)
        command, failure = [sys.executable, "-P", "-u", "-m", worker.__name__], None
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(sys.path),
            "PYTHONIOENCODING": "utf-8",
            "OMP_NUM_THREADS": str(max(torch.get_num_threads() // self._jobs, 1)),
        }
        pipes: Any = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        with (
            (self._log_folder / f"{name}.log").open("ab", buffering=0) as output,
            subprocess.Popen(command, env=environment, cwd=self._home, **pipes) as process,
        ):
            assert process.stdin
            assert process.stdout
            self._running.add(process)
            with suppress(BrokenPipeError):  # Then the exit status tells.
                cloudpickle.dump((function, arguments), process.stdin)
                process.stdin.flush()
            for raw in process.stdout:
                output.write(raw)
                line = raw.decode(errors="replace").rstrip()
                if line.startswith(worker.PROGRESS):
                    log.info("%s", line.removeprefix(worker.PROGRESS))
                elif line.startswith(worker.FAILURE):
                    failure = line.removeprefix(worker.FAILURE)
            status = process.wait()
        self._running.discard(process)
        self._end_if_stopped(status)
        return (failure or _cause(status)) if status else None

    def _end_if_stopped(self, status: int = 0) -> None:
        """Ctrl-C is no failure of the model that happened to be running."""
        if self._stopped or status == -signal.SIGINT:
            raise KeyboardInterrupt


def _far_away(attend: Callable[[Workers, Task], Outcome], workers: Workers, task: Task) -> Outcome:
    for folder in (workers._log_folder.parent, workers._home):
        if not folder.is_dir():
            raise UserError(
                f"{platform.node()} has no {folder}. The cluster must share that folder."
            )
    return attend(workers, task)


def _cause(status: int) -> str:
    if status > 0:
        return f"The process ended with status {status}."
    name = signal.Signals(-status).name
    usually = ", which the system sends when it is out of memory" if name == "SIGKILL" else ""
    return f"The process was ended by {name}{usually}."


def for_worker(settings: Settings) -> Settings:
    return settings | {"model": portable(settings["model"]), "show_progress": False}
