"""Training the small network that turns a pair's features into log odds."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

_POSITIVES, _NEGATIVES = 512, 1024
"""Of a step."""
_LEARNING_RATE, _WEIGHT_DECAY = 0.01, 0.01
_TOP_WEIGHT = 0.3
_PAIRS_AT_ONCE = 1 << 13


@contextmanager
def one_thread() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Head(nn.Module):
    """Only `fit` changes its weights; the model's own optimizer leaves them alone."""

    def __init__(self, n_features: int, width: int, second: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(n_features, width), nn.Linear(width, second)
        self.output = nn.Linear(second, 1)
        self.requires_grad_(False)

    def forward(self, features: Tensor) -> Tensor:
        """Features by pairs, to a score for each pair."""
        for layer in (self.first, self.second):
            features = silu(torch.addmm(layer.bias[:, None], layer.weight, features), inplace=True)
        return self.output.weight[0] @ features + self.output.bias

    def of_many(self, features: Tensor) -> Tensor:
        blocks = features.split(_PAIRS_AT_ONCE, dim=1)
        return torch.cat([self(block) for block in blocks])

    def fit(self, positives: Tensor, negatives: Tensor, steps: int, odds: float) -> None:
        """The examples are pairs by features, and are changed in place.

        A balanced cross-entropy serves AUC, but hardly looks at the top of a ranking. So a second
        stage adds one in which negatives weigh `odds` times as much, and draws the hard ones more
        often. Both terms are least at the same scores.
        """
        for layer in (self.first, self.second, self.output):
            layer.reset_parameters()
        sample = torch.cat([positives, negatives[:: max(len(negatives) // len(positives), 1)]])
        deviations, means = torch.std_mean(sample, dim=0, correction=0)
        # A feature that does not vary would turn its rounding error into a signal.
        scales = deviations.reciprocal().where(deviations > 1e-4, 0)
        for examples in (positives, negatives):
            examples.sub_(means).mul_(scales)

        self._descend(positives, negatives, torch.ones(len(negatives)), steps // 2, _LEARNING_RATE)
        hardness = (self.of_many(negatives.T) - math.log(odds)).sigmoid().clamp_min(1e-12).cpu()
        chances = (1 + hardness / hardness.mean()) / 2
        self._descend(positives, negatives, chances, steps, _LEARNING_RATE / 2, odds)
        self.first.weight.mul_(scales)
        self.first.bias.sub_(self.first.weight @ means)

    @torch.enable_grad()
    @one_thread()  # A step is too small to share.
    def _descend(
        self,
        positives: Tensor,
        negatives: Tensor,
        chances: Tensor,
        steps: int,
        rate: float,
        odds: float | None = None,
    ) -> None:
        """A negative is drawn in proportion to its chance, and weighs the inverse of that."""
        # Evenly spaced points find their negatives in one pass, and are shuffled afterwards.
        ends, n_draws = chances.double().cumsum(0), steps * _NEGATIVES
        points = (torch.arange(n_draws, dtype=ends.dtype) + torch.rand(())) * (ends[-1] / n_draws)
        drawn = torch.searchsorted(ends[:-1], points)[torch.randperm(n_draws)].view(steps, -1)
        batches = torch.randint(len(positives), (steps, _POSITIVES)), drawn, 1 / chances[drawn]

        self.requires_grad_(True)
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
        on_device = (table.to(positives.device) for table in batches)
        for step, (liked, others, weights) in enumerate(zip(*on_device, strict=True)):
            optimizer.param_groups[0]["lr"] = rate * (1 - step / steps)
            examples = [positives.index_select(0, liked), negatives.index_select(0, others)]
            scores = self(torch.cat(examples).T)
            grad = _cross_entropy_gradient(scores.detach(), weights, 1)
            if odds:
                grad.add_(
                    _cross_entropy_gradient(scores.detach(), weights, odds), alpha=_TOP_WEIGHT
                )
            scores.backward(grad)
            optimizer.step()
            optimizer.zero_grad()
        self.requires_grad_(False)


def _cross_entropy_gradient(scores: Tensor, weights: Tensor, odds: float) -> Tensor:
    """Of the positives' mean cross-entropy, plus `odds` times the negatives' weighted one."""
    grad = (scores - math.log(odds)).sigmoid_()
    grad[:_POSITIVES].sub_(1).div_(_POSITIVES)
    grad[_POSITIVES:].mul_(weights).mul_(odds / _NEGATIVES)
    return grad
