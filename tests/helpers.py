"""Small made-up data, and shorthands for running the product on it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from recbole_rmcen.pipeline.building import load_data
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs the benchmark files in ../shared, which is absent"
)

INTER = "user_id:token\titem_id:token"
LABELLED = INTER + "\tlabel:float"
KG = "head_id:token\trelation_id:token\ttail_id:token"
LINK = "item_id:token\tentity_id:token"
PARTS = ["train", "valid", "test"]
SHARES = (range(6), range(6, 8), range(8, 9))
OURS = ["RMCEN", "RMCENPlus"]
QUICK = {"epochs": 3, "embedding_size": 8, "train_batch_size": 128, "show_progress": False}


def write_table(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [header, *("\t".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def planted_rows(seed=0, n_users=60, n_items=48):
    """Each user likes 9 items of one of four genres."""
    generator = np.random.default_rng(seed)
    return [
        (f"u{user}", f"i{item}")
        for user in range(n_users)
        for item in generator.choice(np.arange(user % 4, n_items, 4), 9, replace=False)
    ]


def labelled_rows(seed=0):
    """The planted rows, and for each a label-0 row with an item of the next genre. Shuffled."""
    rows = [(user, item, 1) for user, item in planted_rows(seed)]
    rows += [(user, f"i{(int(item[1:]) + 1) % 48}", 0) for user, item, _ in rows]
    return [rows[at] for at in np.random.default_rng(seed).permutation(len(rows))]


def write_toy(data_path, rows=None, header=INTER, parts=None):
    """The data set `toy`, in one file or in three parts. Returns the settings that select it."""
    folder = data_path / "toy"
    settings = {"dataset": "toy", "data_path": str(data_path)}
    if parts is None:
        write_table(folder / "toy.inter", header, planted_rows() if rows is None else rows)
    else:
        for name, part in zip(PARTS, parts, strict=True):
            write_table(folder / f"toy.{name}.inter", header, part)
        settings["benchmark_filename"] = PARTS
    triples = [(f"e{item}", "genre", f"g{item % 4}") for item in range(48)]
    triples += [(f"e{item}", "maker", f"m{item % 7}") for item in range(48)]
    write_table(folder / "toy.kg", KG, triples)
    write_table(folder / "toy.link", LINK, [(f"i{item}", f"e{item}") for item in range(48)])
    return settings


def write_social_toy(data_path):
    """In three parts, where u0 to u59 have 6, 2 and 1 items. `late` has no training row."""
    rows = planted_rows()
    parts = [[row for at, row in enumerate(rows) if at % 9 in own] for own in SHARES]
    settings = write_toy(data_path, parts=[parts[0], [*parts[1], ("late", "i5")], parts[2]])
    folder = data_path / "toy"
    friends = [(f"u{user}", f"u{user + 4}") for user in range(50)]
    write_table(folder / "toy.net", "source_id:token\ttarget_id:token", friends)
    names = [("item", f"i{item}", f"Film {item}") for item in range(47)]
    names += [("entity", f"g{genre}", f"Genre {genre}") for genre in range(4)]
    write_table(folder / "toy.names", "kind:token\tid:token\tname:token", names)
    with (folder / "toy.kg").open("a") as file:
        file.write("e0\tsequel\te4\ng0\twithin\tarts\ng1\twithin\tarts\nstudio\tmade\te1\n")
        file.write("studio\tmade\te5\n")
    return settings


def toy_items(user, *parts):
    """Of a user of the social toy, in the parts with these numbers."""
    own = [item for name, item in planted_rows() if name == user]
    return [own[at] for part in parts for at in SHARES[part]]


def toy_attributes():
    return pd.DataFrame({"item": [f"i{item}" for item in range(48)], "genre": np.arange(48) % 4})


def rated_rows():
    """The planted rows with 4 or 5 stars. Each user also gave 1 star to an item of their genre."""
    rows = pd.DataFrame(planted_rows(), columns=["user", "item"])
    rows["rating"] = 4 + np.arange(len(rows)) % 2
    for user, own in rows.groupby("user")["item"]:
        genre = (f"i{item}" for item in range(int(user[1:]) % 4, 48, 4))
        rows.loc[len(rows)] = [user, next(item for item in genre if item not in set(own)), 1]
    return rows


def in_parts(rows):
    first, second = len(rows) * 3 // 5, len(rows) * 4 // 5
    return [rows[:first], rows[first:second], rows[second:]]


def load_dataset(**settings):
    return KnowledgeDataset(RunConfig(resolve([], settings)))


def load_splits(**settings):
    """Training, validation and test rows as lists of (user, item, label), in the files' ids."""
    dataset, splits = load_data(RunConfig(resolve([], settings)))
    ids = dataset.ids()
    return [
        [(ids["users"][u], ids["items"][i], label) for u, i, label in rows.to_array().tolist()]
        for rows in splits
    ]


def held_out(run, phase):
    ids = json.loads((run / "ids.json").read_text(encoding="utf-8"))
    users, items, labels = load_file(run / "data.safetensors")[phase].T
    columns = {"user_id": np.take(ids["users"], users), "item_id": np.take(ids["items"], items)}
    return pd.DataFrame(columns), labels


def weights(run):
    return {name: array.tolist() for name, array in load_file(run / "weights.safetensors").items()}


def python(*arguments):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, check=False
    )
