"""From a user's tables to a fitted model, with no split to report and no file."""

import logging
import time
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from recbole_rmcen.core.errors import UserError, counted
from recbole_rmcen.core.events import Events
from recbole_rmcen.core.ids import IdMap
from recbole_rmcen.core.ragged import are_among
from recbole_rmcen.core.rows import Rows
from recbole_rmcen.evaluation.calibration import calibrate
from recbole_rmcen.evaluation.holdout import distinct_positives, hold_out
from recbole_rmcen.evaluation.metrics import auc
from recbole_rmcen.evaluation.periods import in_order, overruled, pair_keys
from recbole_rmcen.files import run_folder
from recbole_rmcen.files.tables.data import TABLE_OPTIONS, Data, read_data
from recbole_rmcen.files.tables.reading import Source
from recbole_rmcen.pipeline.building import trainer_for
from recbole_rmcen.pipeline.record import versions
from recbole_rmcen.plugin.config.files import ConfigFiles, Settings
from recbole_rmcen.plugin.config.resolve import resolve_for_tables
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset
from recbole_rmcen.plugin.data.protocol import Splits
from recbole_rmcen.plugin.data.sampling import make_sampler
from recbole_rmcen.plugin.data.seeding import callers_state_kept
from recbole_rmcen.plugin.registry.catalogue import SCORERS
from recbole_rmcen.plugin.training.protocol_trainer import ProtocolTrainer
from recbole_rmcen.plus.feedback import Feedback
from recbole_rmcen.plus.timed.training import has_a_future
from recbole_rmcen.recommender.fitted import Fitted
from recbole_rmcen.recommender.known_users import KnownUsers
from recbole_rmcen.recommender.recommender import Recommender

log = logging.getLogger(__name__)

Learnt = tuple[ProtocolTrainer, run_folder.Calibration, dict[str, Any]]
"""The final model's trainer, its calibration, and the record of its training."""


def fit(
    interactions: Source,
    kg: Source | None = None,
    *,
    config_files: ConfigFiles = (),
    **options: Any,
) -> Recommender:
    """Learn a model from all rows of your tables. No file is written.

    Args:
        interactions: A data frame or a file, with users and items, and perhaps ratings, labels,
            times and weights.
        kg: Likewise, with heads, relations and tails. Knowledge is optional.
        config_files: YAML files of settings.
        **options: The other tables and options of `import_data`, such as `item_attributes`, and
            then any settings, such as `model` or `seed`.

    Returns:
        What `load` returns. Its ids have the type that they came in.

    Example:
        model = recbole_rmcen.fit(ratings, item_attributes=films)
        model.recommend(users=[196], k=5)
    """
    start = time.perf_counter()
    tables = {name: options.pop(name) for name in TABLE_OPTIONS if name in options}
    has_friends = tables.get("social") is not None
    with callers_state_kept():
        settings = resolve_for_tables(config_files, options, {"use_social": has_friends})
        if settings["use_social"] and not has_friends:
            raise UserError("use_social needs the friendships: give social, or --social.")
        data = read_data(interactions, kg, inverses=settings["kg_reverse_r"], **tables)
        settings["rating_scale"] = list(data.rating_scale) if data.rating_scale else None
        settings["threshold"] = None if data.threshold is None else {"rating": data.threshold}
        model = _fitted(data, settings)
    model.result["seconds"] = {"fit": time.perf_counter() - start}
    return Recommender(model)


def _learnt_by_time(dataset: KnowledgeDataset, positives: Rows) -> Learnt:
    """The model has no epochs to choose, and holds out some of its own examples."""
    trainer = trainer_for(dataset, Splits(positives, positives[:0], positives[:0]))
    trainer.run_for(1)
    labels, scores = trainer.model.paths.held_out
    return trainer, calibrate(labels, scores), _record(trainer, labels, scores)


def _learnt_twice(
    dataset: KnowledgeDataset, positives: Rows, events: Events, generator: np.random.Generator
) -> Learnt:
    rest, held = hold_out(positives, events, dataset.item_num, generator)
    log.info(f"Holding out {len(positives) - len(rest):,} of those to choose the epoch.")
    signals = dataset.config["signals"] or ()
    has_feedback = Feedback.of(events, dataset.rating_scale, signals) is not None
    if has_feedback:
        dataset.past = in_order(events[~are_among(pair_keys(events), pair_keys(held))])
    first = trainer_for(dataset, Splits(rest, held, held[:0]))
    first.run()
    scores = first.scorer.scores("valid")

    log.info(f"Training again on all positives, up to epoch {first.best_epoch}.")
    if has_feedback:
        dataset.past = in_order(events)
    final = trainer_for(dataset, Splits(positives, held, held[:0]))
    final.model.start_from(first.model, first.best_epoch)
    final.run_for(first.best_epoch)
    calibration, is_negative = calibrate(held.labels, scores), held.labels == 0
    if not final.model.keeps_its_scale:
        refitted = final.scorer.scores("valid")
        calibration = calibration.carried_over(scores[is_negative], refitted[is_negative])
    return final, calibration, _record(first, held.labels, scores)


def _record(trainer: ProtocolTrainer, labels: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    return {
        "epochs": len(trainer.history),
        "best_epoch": trainer.best_epoch,
        "valid": {"auc": auc(labels, scores)},
        "history": trainer.history,
    }


def _fitted(data: Data, settings: Settings) -> Fitted:
    catalogue = data.catalogue
    if not settings["use_social"]:
        catalogue = replace(catalogue, friendships=None)
    dataset = KnowledgeDataset.of(RunConfig(settings), catalogue)
    generator = np.random.default_rng(settings["seed"])
    events = overruled(data.events, data.rating_scale)
    positives = distinct_positives(events, generator)
    make_sampler(dataset, positives, settings["train_neg_sample_args"]["distribution"])
    log.info(
        f"{counted(dataset.user_num - 1, 'user')}, {counted(dataset.item_num - 1, 'item')} and "
        f"{counted(len(positives), 'positive')}; on {dataset.config['device']}."
    )
    if settings.get("signals") and has_a_future(events, dataset.user_num):
        dataset.past = in_order(events)
        learnt = _learnt_by_time(dataset, positives)
    else:
        learnt = _learnt_twice(dataset, positives, events, generator)
    final, calibration, record = learnt

    # Through its files, so that it is what `load` would give, and holds on to nothing of torch.
    trained, kind = final.model.scorer(), resolve_name(SCORERS[settings["model"]])
    scorer = kind.restore(replace(trained.data), settings, trained.files(has_users=True))
    result = {
        "format": run_folder.FORMAT,
        **{key: settings[key] for key in ("model", "seed")},
        **record,
        "layout": data.layout,
        "versions": versions(),
    }
    ids, names = catalogue.ids, catalogue.names.get("items", {})
    return Fitted(
        result=result,
        settings=settings,
        catalogue=catalogue,
        users=IdMap("user_id", ids["users"], {}, data.typed_ids.get("users")),
        items=IdMap("item_id", ids["items"], names, data.typed_ids.get("items")),
        known=KnownUsers(scorer.data, data.events),
        popularity=scorer.data.popularity,
        rating_scale=data.rating_scale,
        calibration=calibration,
        scorer=scorer,
    )
