"""How well items that were never in training are ranked, from their triples alone.

    python benchmarks/new_items.py lastfm [--seeds 1,2,3] [--models RMCEN,RMCENPlus] [--KEY=VALUE]

A tenth of the items are taken out, with their rows, links and triples. A model trains on the rest
and gets them back through `add_items`. Each user who liked one of them ranks them all.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from arguments import seeds_and_models

import recbole_rmcen
from recbole_rmcen.evaluation.metrics import gauc
from recbole_rmcen.files import run_folder
from recbole_rmcen.files.datasets.atomic import LINKS, PAIRS, TRIPLES, read_atomic, write_dataset
from recbole_rmcen.files.problems import Origin
from recbole_rmcen.plugin.config.resolve import data_folder, resolve

_HELD_OUT, _TOP = 0.1, 20


def hold_out(
    source: Path, target: Path, seed: int, threshold: dict[str, float]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Write the rest to `target`. Returns the held-out items' positives, and their triples."""
    rows, kg, links = (
        read_atomic(Origin(source / f"{source.name}.{end}"), ids, wanted=threshold.__contains__)
        for end, ids in (("inter", PAIRS), ("kg", TRIPLES), ("link", LINKS))
    )
    gone = links.sample(frac=_HELD_OUT, random_state=seed)
    touching = kg[["head_id", "tail_id"]].isin(set(gone["entity_id"])).any(axis=1)
    theirs = rows["item_id"].isin(gone["item_id"])
    rest = kg[~touching]
    write_dataset({"inter": rows[~theirs], "kg": rest, "link": links.drop(gone.index)}, target)

    own = kg.merge(gone, left_on="head_id", right_on="entity_id")
    known = own["tail_id"].isin(pd.concat([rest["head_id"], rest["tail_id"]]))
    own = own[known & own["relation_id"].isin(rest["relation_id"])]
    ((column, least),) = threshold.items()
    liked = rows[theirs & (rows.get(column, least) >= least)]
    return liked[PAIRS], own[["item_id", *TRIPLES[1:]]].set_axis(TRIPLES, axis=1)


def figures(ranked: pd.DataFrame) -> dict[str, float]:
    places = ranked.groupby("user_id")["score"].rank(ascending=False, method="first")
    hits = (places <= _TOP)[ranked["liked"]].groupby(ranked["user_id"]).mean()
    users = pd.factorize(ranked["user_id"])[0]
    of_users = gauc(ranked["liked"].to_numpy(int), ranked["score"].to_numpy(), users)
    return {"GAUC": of_users or np.nan, f"Recall@{_TOP}": hits.mean()}


def measure(settings: dict[str, Any], models: list[str], scratch: Path) -> list[dict[str, Any]]:
    resolved = resolve([], settings)
    source, seed = data_folder(resolved), resolved["seed"]
    threshold = resolved["threshold"] or {"label": 1}
    liked, triples = hold_out(source, scratch / source.name, seed, threshold)
    found = {}
    for model in models:
        own: dict[str, Any] = settings | {
            "model": model,
            "data_path": scratch,
            "show_progress": False,
        }
        run = recbole_rmcen.load(recbole_rmcen.train(scratch / model, **own)["run"])
        new = run.add_items(triples)
        known = run_folder.RunFolder(scratch / model).ids()["users"]
        answers = liked[liked["user_id"].isin(known) & liked["item_id"].isin(new)].astype(str)
        ranked = run.recommend(answers["user_id"].unique(), len(new), allow=new)
        ranked = ranked.merge(answers, how="left", indicator=True).sample(frac=1, random_state=seed)
        ranked["liked"] = ranked["_merge"] == "both"
        found[model] = figures(ranked)
    found["random"] = figures(ranked.assign(score=np.random.default_rng(seed).random(len(ranked))))
    return [{"model": model, "items added": len(new)} | own for model, own in found.items()]


def main() -> None:
    (of_seeds, models), rows = seeds_and_models(__doc__), []
    for settings in of_seeds:
        with tempfile.TemporaryDirectory() as scratch:
            rows += measure(settings, models, Path(scratch))
    by_model = pd.DataFrame(rows).groupby("model", sort=False)
    print(by_model.agg(lambda own: f"{own.mean():.3f} ± {own.std():.3f}").to_csv(sep="\t"))


if __name__ == "__main__":
    main()
