"""Each task gets a process of its own, so that its crash and its peak memory are its own."""

import logging
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import Pipe, current_process
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import torch
from joblib import Parallel, delayed
from joblib.externals.loky import ProcessPoolExecutor

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.ops import distributed
from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.plugin.registry.catalogue import portable
from recbole_rmcen.studies.output import study_folder
from recbole_rmcen.studies.running import process
from recbole_rmcen.studies.running.cluster import connected
from recbole_rmcen.studies.running.failures import reason_of_pool

log = logging.getLogger(__name__)

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
_STARTING = Lock()


@contextmanager
def workers_for(folder: Path, jobs: int, cluster: str | None) -> Iterator["Workers"]:
    """They hold the study's folder for the length of the block."""
    if distributed.is_launched():
        raise UserError("torchrun is for train and evaluate. A study takes --jobs or --cluster.")
    with connected(cluster) as backend, study_folder(folder):
        yield Workers(jobs, folder.absolute() / "logs", backend)


def for_worker(settings: Settings) -> Settings:
    return settings | {"model": portable(settings["model"]), "show_progress": False}


class Workers:
    def __init__(self, jobs: int, log_folder: Path, cluster: Any = None) -> None:
        """A `cluster` is a backend of joblib. It decides for itself how much runs at once."""
        self._jobs, self._log_folder, self._cluster = jobs, log_folder, cluster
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
        if self._jobs == 1:
            return [attend(self, task) for task in tasks]
        with ThreadPoolExecutor(self._jobs) as threads:
            try:
                return list(threads.map(partial(attend, self), tasks))
            except BaseException:
                self._stopped = True
                raise

    def call(self, name: str, function: Callable[..., Any], *arguments: Any) -> str | None:
        """Call `function` in a new process, with its output in NAME.log. Returns why it failed."""
        self._log_folder.mkdir(exist_ok=True)
        environment = {
            "PYTHONUNBUFFERED": "1",
            "PYTHONIOENCODING": "utf-8",
            "OMP_NUM_THREADS": str(max(torch.get_num_threads() // self._jobs, 1)),
        }
        progress, theirs = Pipe()
        own = (self._home, self._log_folder / f"{name}.log", theirs)
        # A pool for each task, since a process that dies fails all the tasks of its pool.
        with _starting():
            pool = ProcessPoolExecutor(1, initializer=process.set_up, initargs=own, env=environment)
        with progress, theirs, pool:
            try:
                with _starting():
                    task = pool.submit(process.perform, function, *arguments)
                while not task.done() or progress.poll():
                    if self._stopped:  # That is no failure of the model that was running.
                        raise KeyboardInterrupt
                    if progress.poll(0.1):
                        log.info("%s", progress.recv().getMessage())
            except BaseException:
                pool.shutdown(kill_workers=True)
                raise
        return reason_of_pool(error) if (error := task.exception()) else task.result()


@contextmanager
def _starting() -> Iterator[None]:
    """Lets loky start processes, its own helpers among them, for the length of the block."""
    with _STARTING:
        # A Dask worker is a daemon, which may have no child lest it be orphaned. Ours never are.
        was_daemon, current_process().daemon = current_process().daemon, False
        was_safe = "PYTHONSAFEPATH" in os.environ
        # No file in the working folder may stand in for a library.
        os.environ.setdefault("PYTHONSAFEPATH", "1")
        try:
            yield
        finally:
            current_process().daemon = was_daemon
            if not was_safe:
                del os.environ["PYTHONSAFEPATH"]


def _far_away(attend: Callable[[Workers, Task], Outcome], workers: Workers, task: Task) -> Outcome:
    for folder in (workers._log_folder.parent, workers._home):
        if not folder.is_dir():
            raise UserError(
                f"{platform.node()} has no {folder}. The cluster must share that folder."
            )
    return attend(workers, task)
