"""Each repair, beside the failure that it removes. tests/faults.py holds the cases."""

import json
from pathlib import Path

import pytest
from helpers import python

SCRIPT = Path(__file__).with_name("faults.py")
RIGHT = {
    "quick_start": "run_recbole",
    "config": "BPR",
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


@pytest.mark.parametrize("case", RIGHT)
def test_a_repair_removes_its_failure(outcomes, case):
    assert outcomes["repaired"][case] == RIGHT[case]
    if outcomes["stock"][case] == RIGHT[case]:
        pytest.skip("the installed versions do not have this fault")
