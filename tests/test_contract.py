"""What every model of ours must do. A new one joins by its entry in the registry."""

import re
from pathlib import Path

import pytest
import torch
from helpers import QUICK, ROOT, held_out, weights, write_toy
from recbole.data.interaction import Interaction
from recbole.quick_start import load_data_and_model, run_recbole
from safetensors.numpy import load_file

import recbole_rmcen
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin import base
from recbole_rmcen.plugin.config.files import read_settings
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.registry.catalogue import MODELS
from recbole_rmcen.plugin.training.state import load_state, state_of

pytestmark = pytest.mark.parametrize("model", MODELS)

LEARN = QUICK | {"epochs": 15, "learning_rate": 0.03, "embedding_size": 16}
PAGES = {"RMCEN": "model.md", "RMCENPlus": "rmcenplus.md"}
N_USERS, N_ITEMS = 61, 49


def trained(toy, model, **settings):
    trainer = set_up(resolve([], toy | {"model": model} | settings))
    trainer.run()
    return trainer.model


def on_device(model, **columns):
    return Interaction(columns).to(model.device)


def test_predict_equals_full_sort_predict_in_any_shape(toy, model, monkeypatch):
    monkeypatch.setattr(base, "_FLOATS_AT_ONCE", 2000)  # Several blocks, as on real data.
    found = trained(toy, model)
    for users in map(torch.tensor, ([5], [60, 1, 7, 1], [0])):
        pairs = torch.cartesian_prod(users, torch.arange(N_ITEMS))
        with torch.no_grad():
            ranked = found.full_sort_predict(on_device(found, user_id=users))
            scored = found.predict(on_device(found, user_id=pairs[:, 0], item_id=pairs[:, 1]))
            one = found.predict(on_device(found, user_id=users[:1], item_id=torch.tensor([3])))
        assert ranked.shape == scored.shape == (len(users) * N_ITEMS,)
        torch.testing.assert_close(ranked, scored, rtol=1e-4, atol=1e-5)
        torch.testing.assert_close(one, scored[3:4], rtol=1e-4, atol=1e-5)
    assert [len(table) for table in found.tables()] == [N_USERS, N_ITEMS]


def test_the_loss_is_one_number_that_reaches_every_parameter(toy, model):
    trainer = set_up(resolve([], toy | {"model": model}))
    loss = trainer.model.batch_loss(next(iter(trainer.loader)).to(trainer.device))
    assert loss.shape == ()
    loss.backward()
    learnt = {name: p for name, p in trainer.model.named_parameters() if p.requires_grad}
    assert [name for name, p in learnt.items() if not p.grad.any()] == []


@pytest.mark.slow
def test_the_same_seed_gives_the_same_run(toy, model, tmp_path):
    seeds = {"a": 1, "b": 1, "c": 2}
    a, b, _ = (recbole_rmcen.train(tmp_path / n, **toy, model=model, seed=seeds[n]) for n in seeds)
    assert (a["valid"], a["test"]) == (b["valid"], b["test"])
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")


@pytest.mark.slow
def test_it_learns_a_planted_pattern_and_its_folder_gives_the_same_scores(model, tmp_path):
    run = tmp_path / "run"
    result = recbole_rmcen.train(run, **write_toy(tmp_path / "data"), **LEARN, model=model)
    # Three items of a user's genre are no positives, so even a perfect model stays near 0.96.
    assert result["test"]["auc"] > 0.9
    (tmp_path / "data").rename(tmp_path / "gone")
    assert recbole_rmcen.evaluate(run) == {phase: result[phase] for phase in ("valid", "test")}
    scores = recbole_rmcen.predict(run, held_out(run, "test")[0])["score"]
    saved = load_file(run / "scores.safetensors")["test"]
    assert scores.tolist() == pytest.approx(saved.tolist(), rel=1e-4, abs=1e-5)


def test_the_state_holds_all_that_was_learnt_or_drawn(toy, model):
    first = set_up(resolve([], toy | {"model": model}))
    first.run()
    first.config["seed"] += 1
    second = type(first.model)(first.config, first.loader.dataset).to(first.device).eval()
    users = on_device(second, user_id=torch.arange(N_USERS))
    with torch.no_grad():
        before = second.full_sort_predict(users)
        load_state(second, state_of(first.model))
        assert torch.equal(second.full_sort_predict(users), first.model.full_sort_predict(users))
        assert not torch.equal(second.full_sort_predict(users), before)


def test_run_recbole_trains_and_reloads_it_by_name(model, tmp_path):
    settings = write_toy(tmp_path) | LEARN | {"epochs": 8}
    result = run_recbole(model=model, config_dict=settings)
    assert result["test_result"]["recall@10"] > 0.7  # Chance is about 0.25.
    reloaded = load_data_and_model(next(Path("saved").iterdir()))[1]
    assert type(reloaded) is getattr(recbole_rmcen, model)


@pytest.mark.slow
def test_mixed_precision_trains_to_nearly_the_same_result(toy, model, tmp_path):
    plain = recbole_rmcen.train(tmp_path / "plain", **toy, model=model)
    mixed = recbole_rmcen.train(tmp_path / "mixed", **toy, model=model, enable_amp=True)
    assert mixed["test"]["auc"] == pytest.approx(plain["test"]["auc"], abs=0.01)


def test_each_setting_has_a_default_and_is_in_the_docs(model):
    keys = getattr(recbole_rmcen, model).settings_class.model_fields.keys()
    assert keys <= read_settings(ROOT / "properties" / f"{model}.yaml").keys()
    page = ROOT / "docs" / PAGES.get(model, "baselines.md")
    assert keys <= set(re.findall(r"`(\w+)`", page.read_text(encoding="utf-8")))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_run_trained_on_cuda_scores_the_same_without_it(toy, model, tmp_path, monkeypatch):
    result = recbole_rmcen.train(tmp_path / "run", **toy, model=model)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    again = recbole_rmcen.evaluate(tmp_path / "run")
    assert again["test"]["auc"] == pytest.approx(result["test"]["auc"], abs=1e-3)
