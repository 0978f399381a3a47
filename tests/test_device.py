"""A training step as a GPU takes it. The device `meta` stands in where there is none."""

import numpy as np
import pytest
import torch
from helpers import OURS, QUICK, write_social_toy
from recbole.data.interaction import Interaction
from tiny import random_case, tiny_model

import recbole_rmcen
from recbole_rmcen.ops import batch_index
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin.config.resolve import resolve

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
CASES = [
    {},
    {"n_layers": 2, "item_hop0": "sum", "auto_temperature": True},
    {"neighbourhood": "sets", "n_layers": 2, "contrast_negatives": "batch", "view": "gaussian"},
    {"model": "RMCENPlus", "latent_weight": 1},
    {"model": "RMCENPlus", "latent_weight": 1, "use_attention": True, "contrast": "both"},
]


def model_and_batch(settings):
    pairs, triples = random_case(np.random.default_rng(0))
    columns = torch.tensor([(*pair, 8 - at % 3) for at, pair in enumerate(pairs)]).T
    batch = Interaction(dict(zip(["user_id", "item_id", "neg_item_id"], columns, strict=True)))
    return tiny_model(pairs, triples, **settings), batch


def loss_and_gradients(model, batch):
    loss = model.calculate_loss(batch)
    return [loss, *torch.autograd.grad(loss, [p for p in model.parameters() if p.requires_grad])]


@pytest.mark.parametrize("settings", CASES, ids=str)
def test_a_step_reads_no_value_from_the_device(settings):
    """The device `meta` holds no values, so whatever would wait for a GPU fails on it."""
    model, batch = model_and_batch(settings)
    found = loss_and_gradients(model.to("meta"), batch.to("meta"))
    assert {each.device.type for each in found} == {"meta"}
    assert found[1].shape == model.entity_embedding.weight.shape


@pytest.mark.usefixtures("double_precision")
@pytest.mark.parametrize("settings", CASES, ids=str)
def test_keeping_the_repeats_changes_no_gradient(settings, monkeypatch):
    model, batch = model_and_batch(settings | {"noise_eps": 0, "auto_temperature": False})
    expected = loss_and_gradients(model, batch)
    monkeypatch.setattr(batch_index, "_may_count", lambda ids: False)
    torch.testing.assert_close(loss_and_gradients(model, batch), expected)


@needs_cuda
@pytest.mark.parametrize("model", OURS)
def test_cuda_never_waits_within_a_step(toy, model):
    trainer = set_up(resolve([], toy | {"model": model}))
    trainer._train_epoch(trainer.loader, 0)
    batches, scaler = list(trainer._batches(trainer.loader)), torch.amp.GradScaler(enabled=False)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = [trainer._step(batch, trainer.model.batch_loss, scaler) for batch in batches]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(loss.is_cuda for loss in losses)


@needs_cuda
@pytest.mark.parametrize("channels", [{}, {"exact_channels_up_to": None}], ids=["tables", "walks"])
def test_rmcenplus_learns_on_cuda_as_on_the_cpu(tmp_path, channels):
    given = write_social_toy(tmp_path) | QUICK | {"model": "RMCENPlus", "use_social": True}
    aucs = [recbole_rmcen.train(**given, **channels, use_gpu=on)["test"]["auc"] for on in (1, 0)]
    assert aucs[0] == pytest.approx(aucs[1], abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("model", OURS)
def test_mixed_precision_costs_no_accuracy(toy, model):
    given = toy | {"model": model, "learning_rate": 0.03}
    aucs = [recbole_rmcen.train(**given, enable_amp=on)["valid"]["auc"] for on in (True, False)]
    assert aucs[0] == pytest.approx(aucs[1], abs=0.002)
