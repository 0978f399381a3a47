"""Each repair, beside the failure that it removes. tests/faults.py holds the cases."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import python
from recbole.quick_start import quick_start

SCRIPT = Path(__file__).with_name("faults.py")
RIGHT = {
    "quick_start": "run_recbole",
    "config": "BPR",
    "hyperopt_files": True,
    "folder_made_meanwhile": "no error",
    "grid_search": [1, 2, 3],
    "tuning_plot": True,
    "saved_loaders": True,
    "saved_kg_loaders": [3, 3, 6],
    "anomaly_mode": False,
    "missing_values": [[2.0, 1.0, 2.0, 3.0], [0, 1, 0, 0]],
    "sequences": [[0, 0], [1, 2], [0, 0], [2, 0]],
    "dok_update": [[0.0, 5.0]],
    "counts_in_collector": 7,
    "dataset_of_a_kg_loader": "rows",
    "checkpoint": "loaded",
    "scatter_mean": [[3.0], [0.0], [5.0]],
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    found = {}
    for mode in ("stock", "repaired"):
        done = python(SCRIPT, mode, tmp_path_factory.mktemp(mode))
        assert done.returncode == 0, done.stderr
        found[mode] = json.loads(done.stdout)
    return found


@pytest.mark.slow
@pytest.mark.parametrize("case", RIGHT)
def test_a_repair_removes_its_failure(outcomes, case):
    if case in ("hyperopt_files", "grid_search", "tuning_plot") and not find_spec("hyperopt"):
        pytest.skip("needs hyperopt")
    assert outcomes["repaired"][case] == RIGHT[case]
    if outcomes["stock"][case] == RIGHT[case]:
        pytest.skip("the installed versions do not have this fault")


@pytest.mark.parametrize("ray", ["2.6", "2.9", "2.30", "2.61"])
def test_a_result_reaches_ray_tune_in_the_form_that_it_takes(monkeypatch, ray):
    reported = []

    def by_keywords(_metric=None, **kwargs):
        reported.append(kwargs)

    def withdrawn(_metric=None, **kwargs):
        raise DeprecationWarning

    def by_dict(metrics, *, checkpoint=None):
        reported.append(metrics)

    def not_for_tune(metrics, *, checkpoint=None):
        raise DeprecationWarning

    in_tune, in_train = {
        "2.6": ({"report": by_keywords}, {}),
        "2.9": ({"report": withdrawn}, {"report": by_dict}),
        "2.30": ({}, {"report": by_dict}),
        "2.61": ({"report": by_dict}, {"report": not_for_tune}),
    }[ray]
    monkeypatch.setitem(sys.modules, "ray.tune", SimpleNamespace(**in_tune))
    monkeypatch.setitem(sys.modules, "ray.train", SimpleNamespace(**in_train))
    quick_start.tune.report(**{"recall@10": 0.5})
    assert reported == [{"recall@10": 0.5}]
