"""The small network that turns a pair's features into log odds."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, silu

_HALF_BATCH = 512
_LEARNING_RATE, _WEIGHT_DECAY = 0.01, 0.01


class Head(nn.Module):
    """Only `fit` changes its weights; the model's own optimizer leaves them alone."""

    def __init__(self, n_features: int, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(n_features, width), nn.Linear(width, width)
        self.output = nn.Linear(width, 1)
        self.requires_grad_(False)

    def forward(self, features: Tensor) -> Tensor:
        """Features by pairs, to a score for each pair."""
        for layer in (self.first, self.second):
            features = silu(torch.addmm(layer.bias[:, None], layer.weight, features), inplace=True)
        return self.output.weight[0] @ features + self.output.bias

    @torch.enable_grad()
    def fit(self, positives: Tensor, negatives: Tensor, steps: int) -> None:
        """Both are features by pairs, and weigh the same in the cross-entropy."""
        examples = torch.cat([positives.T, negatives.T])
        deviations, means = torch.std_mean(examples, dim=0, correction=0)
        # A feature that does not vary would turn its rounding error into a signal.
        scales = deviations.reciprocal().where(deviations > 1e-4, 0)
        examples.sub_(means).mul_(scales)
        n_positives, shape = positives.shape[1], (steps, _HALF_BATCH)
        batches = [
            torch.randint(n_positives, shape),
            torch.randint(n_positives, len(examples), shape),
        ]
        labels = examples.new_tensor([1, 0]).repeat_interleave(_HALF_BATCH)

        self.requires_grad_(True)
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
        for step, rows in enumerate(torch.cat(batches, dim=1).to(examples.device)):
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / steps)
            scores = self(examples.index_select(0, rows).T)
            binary_cross_entropy_with_logits(scores, labels).backward()
            optimizer.step()
            optimizer.zero_grad()
        self.requires_grad_(False)
        self.first.weight.mul_(scales)
        self.first.bias.sub_(self.first.weight @ means)
