"""What torchrun starts in test_distributed.py. Each process saves what it has computed."""

import json
import sys

import torch

import recbole_rmcen
from recbole_rmcen.ops import batch_index, distributed
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin.config.resolve import resolve

CASES = [
    {"n_layers": 2, "use_social": True, "item_hop0": "sum", "cl_weight": 1},
    {"contrast_negatives": "batch", "view": "dropout", "cl_weight": 1},
    {"contrast": "users", "view": "gaussian", "auto_temperature": True, "cl_weight": 1},
    {"learner": "adamw", "reg_weight": 0.1},
    {"train_batch_size": 1},
    {"model": "RMCENPlus", "latent_weight": 1},
    {"model": "RMCENPlus", "latent_weight": 1, "use_attention": True, "contrast": "both"},
]
RUNS = [{"model": "RMCEN"}, {"model": "RMCENPlus", "refit": True, "use_social": True}]


def gradients(settings):
    """After one step of the trainer, on the CPU's path and then on a GPU's."""
    found = []
    for may_count in (True, False):
        before, batch_index._may_count = (
            batch_index._may_count,
            lambda ids, answer=may_count: answer,
        )
        trainer = set_up(resolve([], settings))
        batch = next(iter(trainer._batches(trainer.loader)))
        trainer._step(batch, trainer.model.calculate_loss, torch.amp.GradScaler(enabled=False))
        found.append([each.grad for each in trainer.model.parameters() if each.requires_grad])
        batch_index._may_count = before
    return found


if __name__ == "__main__":
    data = json.loads(sys.argv[1])
    results = [recbole_rmcen.train(f"team/{run['model']}", **data | run) for run in RUNS]
    evaluated = recbole_rmcen.evaluate("team/RMCEN")
    with distributed.joined():
        found = [gradients(data | case) for case in CASES]
        torch.save([found, results, evaluated], f"{distributed.rank}.pt")
