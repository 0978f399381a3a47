import math

import pytest
import torch
from helpers import weights

import recbole_rmcen
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.rmcen.contrast import Contrast, ContrastSettings


def contrast(**settings):
    return Contrast(ContrastSettings(**resolve([], {"auto_temperature": True} | settings)))


@pytest.mark.parametrize(
    ("start", "term", "expected"),
    [
        (0.5, 0.01, 0.5),
        (0.5, 0.02, 0.5 * 0.5**0.2),
        (0.5, 9.0, 0.5 * math.exp(-0.2)),
        (0.5, 0.0, 0.5 * math.exp(0.2)),
        (50.0, 0.0, 1.0),
        (1e-6, 9.0, 0.02),
    ],
)
def test_one_step_moves_it_toward_a_hundredth_of_the_ranking_loss(start, term, expected):
    module = contrast(temperature=start)
    module.adapt(torch.tensor(term), torch.tensor(1.0))
    assert float(module.temperature) == pytest.approx(expected)


@pytest.mark.parametrize("settings", [{"auto_temperature": False}, {"contrast": "none"}])
def test_it_stays_put_when_it_is_off_or_has_no_term(settings):
    module = contrast(temperature=0.5, **settings)
    module.adapt(torch.tensor(9.0), torch.tensor(1.0))
    assert module.temperature == 0.5


@pytest.mark.slow
@pytest.mark.parametrize("model", ["RMCEN", "RMCENPlus"])
def test_two_bad_starts_take_the_same_course(toy, model, tmp_path):
    settings = toy | {"model": model, "contrast": "both", "cl_weight": 1, "auto_temperature": True}
    settings |= {"epochs": 8, "train_batch_size": 32, "embedding_size": 32}
    ends = []
    for start in (0.001, 10):
        result = recbole_rmcen.train(tmp_path / str(start), **settings, temperature=start)
        seen = [entry["temperature"] for entry in result["history"]]
        assert 0.02 < min(seen) <= max(seen) < 1
        assert (
            weights(tmp_path / str(start))["contrast.temperature"] == seen[result["best_epoch"] - 1]
        )
        assert recbole_rmcen.evaluate(tmp_path / str(start))["test"] == result["test"]
        ends.append(seen)
    assert ends[0] == pytest.approx(ends[1], rel=0.02)
