"""RaCT's three stages in one run. RecBole's trainer wants three runs that pass on pickles."""

from typing import Any

from recbole.trainer import Trainer


class AllStagesTrainer(Trainer):
    def fit(self, train_data: Any, *args: Any, **kwargs: Any) -> Any:
        for stage in ("actor_pretrain", "critic_pretrain"):
            self._enter(stage)
            for epoch in range(self.config["pretrain_epochs"]):
                Trainer._train_epoch(self, train_data, epoch)
        self._enter("finetune")
        return super().fit(train_data, *args, **kwargs)

    def _enter(self, stage: str) -> None:
        self.model.train_stage = stage
        self.model.requires_grad_(stage != "critic_pretrain")
        self.model.critic_net.requires_grad_(stage == "critic_pretrain")
        self.optimizer = self._build_optimizer()
