import os
import shutil
import sys

import pytest
import torch
from helpers import QUICK, write_social_toy, write_toy

import recbole_rmcen
from recbole_rmcen.cli import main
from recbole_rmcen.studies.running.failures import reason
from recbole_rmcen.studies.running.workers import Workers

if "PYTEST_XDIST_WORKER" in os.environ:  # Else each worker would take every core.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _own_folder_and_arguments(tmp_path_factory, monkeypatch):
    """RecBole writes into the working folder, reads sys.argv and sets CUDA_VISIBLE_DEVICES."""
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
    monkeypatch.setattr(sys, "argv", ["pytest"])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture(autouse=True)
def _no_pause_to_measure_the_processor(monkeypatch):
    monkeypatch.setattr("psutil.cpu_percent", lambda interval: 0.0)


@pytest.fixture(autouse=True)
def _no_pause_to_collect_garbage(monkeypatch):
    """statsmodels collects in each Holm correction, which takes most of a report's time."""
    monkeypatch.setattr("gc.collect", lambda generation=2: 0)


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def double_precision():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.fixture
def toy(tmp_path):
    return write_toy(tmp_path / "data") | QUICK


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A run on the toy data, which is then deleted. Tests must not change the folder."""
    folder = tmp_path_factory.mktemp("finished")
    settings = write_toy(folder / "data") | QUICK | {"epochs": 12, "learning_rate": 0.03}
    recbole_rmcen.train(folder / "run", **settings)
    (folder / "data").rename(folder / "gone")
    return folder / "run"


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Gives the run for some settings, trained once on the toy data with friends and names.

    The data is then deleted. Tests must not change the folder.
    """
    runs = {}

    def run(model, **settings):
        if (key := repr((model, settings))) not in runs:
            folder = tmp_path_factory.mktemp("trained")
            toy = write_social_toy(folder / "data") | QUICK | {"epochs": 6, "learning_rate": 0.03}
            recbole_rmcen.train(folder / "run", model=model, **toy | settings)
            shutil.rmtree(folder / "data")
            runs[key] = folder / "run"
        return runs[key]

    return run


@pytest.fixture
def rmcen(capsys):
    """Run the command in this process. Gives its exit status, standard output and error."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def in_process(monkeypatch):
    """Studies do their workers' tasks in this process, which is quicker and can be watched.

    Gives the names of those tasks.
    """
    names = []

    def call(workers, name, function, *arguments):
        names.append(name)
        try:
            function(*arguments)
        except Exception as error:
            return reason(error)
        return None

    monkeypatch.setattr(Workers, "call", call)
    return names
