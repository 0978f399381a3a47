"""Prints what RecBole does in some small cases: python faults.py stock|repaired FOLDER."""

import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from unittest.mock import patch


def quick_start():
    from recbole.quick_start import run_recbole

    return run_recbole.__name__


def config():
    return make_config()["model"]


def hyperopt_files():
    from hyperopt import atpe

    if not hasattr(atpe, "pkg_resources"):  # From 0.3.
        return True
    return b"scales" in atpe.pkg_resources.resource_string(
        atpe.__name__, "atpe_models/scaling_model.json"
    )


def grid_search():
    search = tuning()
    search.run()
    return sorted(search.score_list)


def tuning_plot():
    search = tuning(display_file="trials.html")
    search.trial({"x": 1})
    with patch("webbrowser.open"):
        search.plot_hyper()
    return '"x":["1"]' in Path("trials.html").read_text(encoding="utf-8")


def anomaly_mode():
    import torch
    from recbole.utils import get_model

    get_model("KGCN")
    return torch.is_anomaly_enabled()


def missing_values():
    items = load_items(["price", "brand"])
    return [items["price"].tolist(), items["brand"].tolist()]


def sequences():
    return load_items(["tags"])["tags"].tolist()


def dok_update():
    from scipy.sparse import dok_matrix

    matrix = dok_matrix((1, 2))
    matrix._update({(0, 1): 5.0})
    return matrix.toarray().tolist()


def counts_in_collector():
    from recbole.evaluator import Collector

    collector = Collector(make_config())
    collector.data_struct.set("data.num_items", 7)
    return collector.get_data_struct().get("data.num_items")


def dataset_of_a_kg_loader():
    from recbole.data.dataloader import KnowledgeBasedDataLoader

    loader = KnowledgeBasedDataLoader.__new__(KnowledgeBasedDataLoader)
    loader._dataset = "rows"
    return loader.dataset


def saved_loaders():
    """Whether the run that saves them and the run that loads them shuffle alike."""
    from recbole.data import create_dataset, data_preparation

    def first_places():
        settings = make_config(save_dataloaders=True)
        loader = data_preparation(settings, create_dataset(settings))[0]
        return [list(loader.sampler) for _ in range(20)]

    return first_places() == first_places()


def saved_kg_loaders():
    """The number of triples in a run that saves, one that loads, and one with inverse edges."""
    from recbole.data import create_dataset, data_preparation

    runs = [make_config("CKE", save_dataloaders=True, kg_reverse_r=on) for on in (0, 0, 1)]
    return [len(data_preparation(run, create_dataset(run))[0]._dataset.kg_feat) for run in runs]


def folder_made_meanwhile():
    from recbole.utils import ensure_dir

    with patch("os.path.exists", return_value=False):
        ensure_dir("tiny")
    return "no error"


def checkpoint():
    from recbole.data import create_dataset
    from recbole.trainer import Trainer
    from recbole.utils import get_model

    settings = make_config()
    trainer = Trainer(settings, get_model("BPR")(settings, create_dataset(settings)))
    trainer._save_checkpoint(0)
    trainer.resume_checkpoint(trainer.saved_model_file)
    return "loaded"


def scatter_mean():
    import torch
    from recbole.model.knowledge_aware_recommender.kgin import Aggregator

    entities, one = torch.tensor([[5.0], [2.0], [4.0]]), torch.ones(1, 1)
    edges, types = torch.tensor([[0, 0, 2], [1, 2, 0]]), torch.zeros(3, dtype=torch.long)
    history = torch.ones(1, 3).to_sparse()
    return Aggregator()(entities, one, one, one, edges, types, history, one)[0].tolist()


def make_config(model="BPR", **settings):
    from recbole.config import Config

    return Config(model, "tiny", config_dict={"data_path": "./", "use_gpu": False, **settings})


def tuning(**options):
    from recbole.trainer import HyperTuning

    def objective(settings, files):
        scores = {"best_valid_score": settings["x"], "best_valid_result": {}, "test_result": {}}
        return {"model": "BPR", "valid_score_bigger": True, **scores}

    return HyperTuning(objective, params_dict={"choice": {"x": [1, 2, 3]}}, **options)


def load_items(columns):
    from recbole.data import create_dataset

    load_col = {"inter": ["user_id", "item_id"], "item": ["item_id", *columns]}
    dataset = create_dataset(make_config(load_col=load_col))
    dataset._change_feat_format()
    return dataset.item_feat


def outcome(case):
    try:
        with redirect_stdout(sys.stderr):
            return case()
    except Exception as error:
        return repr(error)


def main(mode, folder):
    os.chdir(folder)
    Path("tiny").mkdir()
    Path("tiny/tiny.inter").write_text("user_id:token\titem_id:token\nu\ta\nu\tb\nv\tc\n")
    Path("tiny/tiny.item").write_text(
        "item_id:token\tprice:float\tbrand:token\ttags:token_seq\n"
        "a\t1\tx\tp q\nb\t\t\t\nc\t3\t\tq\n"
    )
    Path("tiny/tiny.link").write_text("item_id:token\tentity_id:token\na\tA\nb\tB\nc\tC\n")
    Path("tiny/tiny.kg").write_text(
        "head_id:token\trelation_id:token\ttail_id:token\nA\tr\tX\nB\tr\tX\nC\tr\tY\n"
    )
    if mode == "repaired":
        import recbole_rmcen  # noqa: F401
    first = (quick_start, config, hyperopt_files, folder_made_meanwhile)
    found = {case.__name__: outcome(case) for case in first}
    if mode == "stock":  # Get past the failure of Config, so that the later ones show.
        import numpy as np

        np.float_, np.complex_, np.unicode_ = np.float64, np.complex128, np.str_
        # Likewise for a module that hyperopt imports but hardly uses.
        sys.modules["pkg_resources"] = ModuleType("pkg_resources")
    # A Config that is built defines np.str, so the plot comes before any.
    later = (tuning_plot, grid_search, anomaly_mode)
    later += (missing_values, sequences, dok_update, counts_in_collector, checkpoint, scatter_mean)
    later += (dataset_of_a_kg_loader, saved_loaders, saved_kg_loaders)
    print(json.dumps(found | {case.__name__: outcome(case) for case in later}))


if __name__ == "__main__":
    main(*sys.argv[1:])
