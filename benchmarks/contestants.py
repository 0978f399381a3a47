"""One model's times on the protocol's rows, through RecBole's interface or through ours."""

import statistics
import sys
import tempfile
import time
from contextlib import chdir, suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from recbole.config import Config
from recbole.data.dataloader import FullSortEvalDataLoader, NegSampleEvalDataLoader
from recbole.data.interaction import Interaction
from recbole.data.utils import get_dataloader
from recbole.sampler import KGSampler, Sampler
from recbole.utils import get_trainer, init_seed

import recbole_rmcen
from recbole_rmcen.pipeline.building import load_data
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.registry.catalogue import MODELS
from recbole_rmcen.plugin.training.memory import reusing_memory

RANKING = {"metrics": ["Recall", "NDCG"], "topk": [5, 10, 20, 50, 100], "valid_metric": "Recall@20"}
_LABELLED = {"metrics": ["AUC"], "valid_metric": "AUC", "eval_args": {"mode": "labeled"}}
_OF_PEERS = {"embedding_size": 64, "train_batch_size": 2048, "learning_rate": 0.003}


@dataclass
class Times:
    epoch: float = 0.0
    aucs: list[tuple[float, float]] = field(default_factory=list)
    """Each validation: the seconds since the model's construction began, and the AUC."""
    rank: float = 0.0
    whole: float = 0.0
    """From reading the files to the ranked test users."""
    cut: set[str] = field(default_factory=set)
    """Of `epoch`, `train` and `rank`, those that ran out of time."""


class _OutOfTimeError(Exception):
    pass


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def through_rmcen(model: str, data: dict[str, Any], own: dict[str, Any]) -> Times:
    torch.optim.SGD([torch.zeros(1)])  # It imports much of torch, which no contestant pays for.
    with tempfile.TemporaryDirectory() as folder:
        start = now()
        with reusing_memory():  # As in the command.
            result = recbole_rmcen.train(folder, model=model, show_progress=False, **data, **own)
        whole, seconds = now() - start, result["seconds"]
    aucs = [(entry["seconds"], entry["valid_auc"]) for entry in result["history"]]
    return Times(seconds["epoch"], aucs, seconds["rank_all"], whole)


def through_recbole(
    model: str, data: dict[str, Any], own: dict[str, Any], budget: float, rank_budget: float
) -> Times:
    """The steps of `run_recbole`, with RecBole's samplers, loaders and choice of trainer."""
    del sys.argv[1:]  # RecBole's Config would read them.
    torch.optim.SGD([torch.zeros(1)])
    times, start = Times(), now()
    dataset, splits = load_data(RunConfig(resolve([], data)))
    given = {"kg_reverse_r": True, "seed": data["seed"], "use_gpu": dataset.config["use_gpu"]}
    given |= own if model in MODELS else _OF_PEERS | own
    labelled, ranked = (
        Config(model, data["dataset"], config_dict=given | how) for how in (_LABELLED, RANKING)
    )
    parts = [dataset.with_pairs(rows.users, rows.items) for rows in dataset.positives_by_split]
    sampler, seen = Sampler(["train", "valid", "test"], parts), parts[0]
    train = get_dataloader(labelled, "train")(
        labelled, seen, sampler.set_phase("train"), KGSampler(seen), shuffle=True
    )
    columns = map(torch.tensor, splits.valid.to_array().T)
    rows = Interaction(dict(zip(["user_id", "item_id", "label"], columns, strict=True)))
    valid = NegSampleEvalDataLoader(labelled, dataset.copy(rows), None)
    answers = splits.test.positives()
    test = FullSortEvalDataLoader(
        ranked, dataset.with_pairs(answers.users, answers.items), sampler.set_phase("test")
    )

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        init_seed(data["seed"], True)
        built = now()
        network = labelled.model_class(labelled, seen).to(labelled["device"])
        trainer, ranker = (
            get_trainer(c["MODEL_TYPE"], model)(c, network) for c in (labelled, ranked)
        )
        _train(trainer, train, valid, times, built, budget)
        times.whole = now() - start
        if rank_budget:
            _rank(ranker, test, trainer.saved_model_file, times, rank_budget)
    times.whole += times.rank
    return times


def _train(trainer: Any, train: Any, valid: Any, times: Times, built: float, budget: float) -> None:
    """If no epoch ends within the budget, the steps that were taken stand for the rest."""
    epochs: list[float] = []
    steps: list[float] = []
    train_epoch = trainer._train_epoch

    def timed_epoch(*arguments: Any, **options: Any) -> Any:
        steps[:] = [now()]
        loss = train_epoch(*arguments, **options)
        epochs.append(now() - steps[0])
        return loss

    def after_step(*_: Any) -> None:
        steps.append(time.perf_counter())
        if steps[-1] - built > budget and len(steps) > 2:
            raise _OutOfTimeError

    def after_validation(epoch: int, auc: float) -> None:
        times.aucs.append((now() - built, auc))

    trainer._train_epoch = timed_epoch
    trainer.optimizer.register_step_post_hook(after_step)
    try:
        trainer.fit(train, valid, verbose=False, callback_fn=after_validation)
    except _OutOfTimeError:
        times.cut |= {"train"} if epochs else {"train", "epoch"}
    if epochs:
        times.epoch = statistics.median(epochs[1:] or epochs)
    else:  # The first step warms up. KGAT's second pass, over the triples, is left out.
        n_steps = max(len(train.general_dataloader), len(steps) - 1)
        times.epoch = (steps[-1] - steps[1]) / (len(steps) - 2) * n_steps


def _rank(trainer: Any, test: Any, best: str, times: Times, budget: float) -> None:
    batch_eval, starts = trainer._full_sort_batch_eval, []

    def counted(batch: Any) -> Any:
        starts.append(time.perf_counter())
        if starts[-1] - starts[0] > budget:
            times.cut.add("rank")
            raise _OutOfTimeError
        return batch_eval(batch)

    trainer._full_sort_batch_eval = counted
    start = now()
    with suppress(_OutOfTimeError):
        trainer.evaluate(test, load_best_model=bool(times.aucs), model_file=best)
    times.rank = now() - start
    if "rank" in times.cut:
        times.rank *= len(test) / (len(starts) - 1)
