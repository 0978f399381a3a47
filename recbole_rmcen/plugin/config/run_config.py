"""A RecBole Config that holds exactly the settings that we resolved."""

import copy
from typing import Any

import torch
from recbole.config import Config

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.ops import distributed
from recbole_rmcen.plugin.config.files import Settings, recbole_default_files
from recbole_rmcen.plugin.config.resolve import data_folder
from recbole_rmcen.plugin.config.schema import for_recbole, ranking_metrics
from recbole_rmcen.plugin.registry.catalogue import family, model_class


class RunConfig(Config):
    """It evaluates no text, reads no sys.argv, sets no environment and knows no data set's name."""

    def __init__(self, settings: Settings) -> None:
        given = copy.deepcopy(settings) | for_recbole(settings)
        # The protocol reports the labelled metrics itself; RecBole's evaluator does the rest.
        given["metrics"] = ranking_metrics(given["metrics"]) or ["Recall", "NDCG"]
        given["data_path"], given["own_protocol"] = "", True
        given["metric_decimal_place"] = 17  # Enough that RecBole's rounding changes nothing.
        if given["load_col"] is None:
            needed = [given["TIME_FIELD"], *(given["val_interval"] or ())]
            given["load_col"] = {"inter": needed}
        # RecBole refuses a sequential model without it. Our protocol hides seen items itself.
        repeatable, given["repeatable"] = given.get("repeatable", False), True
        super().__init__(model_class(given["model"]), given["dataset"], config_dict=given)
        self["repeatable"] = repeatable
        self["data_path"] = str(data_folder(settings))
        # RecBole picks a trainer and a loader by this name.
        self["model"] = family(settings["model"]) or settings["model"]

    def _convert_config_dict(self, config_dict: Settings) -> Settings:
        return config_dict

    def _load_cmd_line(self) -> Settings:
        return {}

    def _load_internal_config_dict(self, model: str, model_class: Any, dataset: str) -> None:
        self.internal_config_dict = {"MODEL_TYPE": model_class.type}
        for path in recbole_default_files():
            self._update_internal_config_dict(path)

    def _init_device(self) -> None:
        device = torch.device("cpu")
        if self["use_gpu"] and self["gpu_id"] and torch.cuda.is_available():
            index = int(self["gpu_id"]) + distributed.local_rank()
            if index >= (visible := torch.cuda.device_count()):
                raise UserError(
                    f"gpu_id is {self['gpu_id']}, so this process needs GPU {index}, but only "
                    f"{visible} GPUs are visible."
                )
            device = torch.device("cuda", index)
            if distributed.size > 1:  # NCCL works on the current device.
                torch.cuda.set_device(device)
        self.final_config_dict.update(device=device, single_spec=True, local_rank=0)
