"""Training the head with a softmax over each list."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, silu

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.plus.head import Head, one_thread
from recbole_rmcen.plus.timed.examples import Examples

_PASSES, _FEWEST_STEPS, _ROWS_OF_A_STEP = 5, 150, 4096
_LEARNING_RATE, _WARM_UP, _WEIGHT_DECAY = 0.005, 30, 0.1
_SMALLEST_DEVIATION = 0.3
"""A feature that seldom varies must not get a large value where it does."""
_WEIGHT_OF_NEW = 0.5
"""Of a second softmax, over the items that the history lacks, since most lists show only those."""
_WEIGHT_OF_LEVEL = 0.02
"""A softmax is blind to a list's level. This term makes a score about the log of a probability."""


@torch.enable_grad()
@one_thread()  # A step is too small to share.
def fit_head(head: Head, examples: Examples, generator: np.random.Generator) -> float:
    """Returns the mean loss of the last pass."""
    layers, device = (head.first, head.second, head.output), head.first.weight.device
    for layer in layers:
        layer.reset_parameters()
    features = torch.from_numpy(examples.features).to(device)
    sample = features[:: len(features) // 100_000 + 1].to(head.first.weight)
    deviations, means = torch.std_mean(sample, dim=0, correction=0)
    scales = deviations.clamp_min(_SMALLEST_DEVIATION).reciprocal().where(deviations > 1e-4, 0)
    marks = np.c_[examples.is_answer, ~examples.is_own, 1 / examples.chances]
    has_repeats = bool((examples.is_answer & examples.is_own).any())

    lists = Ragged.of_sizes(examples.sizes, np.arange(len(features)))
    n_batches = max(len(features) // _ROWS_OF_A_STEP, 1)
    passes = max(_PASSES, _FEWEST_STEPS // n_batches)
    orders = (generator.permutation(lists.n_owners) for _ in range(passes))
    batches = [each for order in orders for each in np.array_split(order, n_batches) if len(each)]
    head.requires_grad_(True)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    losses = []
    for step, batch in enumerate(batches):
        rate = _LEARNING_RATE * min(1 - step / len(batches), (step + 1) / _WARM_UP)
        optimizer.param_groups[0]["lr"], rows = rate, lists.rows(batch)
        inputs = features.index_select(0, torch.from_numpy(rows.values).to(device)).to(means)
        weight = head.first.weight * scales
        hidden = silu(linear(inputs, weight, head.first.bias - weight @ means))
        scores = head.output(silu(head.second(hidden)))[:, 0]
        is_answer, is_new, weights = torch.from_numpy(marks[rows.values].T).to(means)
        owners = torch.from_numpy(rows.owners).to(device)
        loss = _softmax_loss(scores, is_answer, weights, owners, len(batch))
        if has_repeats:
            of_new = _softmax_loss(scores, is_answer * is_new, weights * is_new, owners, len(batch))
            loss = loss + _WEIGHT_OF_NEW * of_new
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
    head.requires_grad_(False)
    head.first.weight.mul_(scales)
    head.first.bias.sub_(head.first.weight @ means)
    return float(torch.stack(losses[-n_batches:]).mean())


def _softmax_loss(
    scores: Tensor, is_answer: Tensor, weights: Tensor, owners: Tensor, n_lists: int
) -> Tensor:
    """An item stands for as many as its weight, so the sums are unbiased. Answers do not compete
    with one another, but share their rivals. As in NDCG@10, a list counts once for up to ten.
    """
    sizes = weights * scores.clamp(-30, 30).exp()
    terms = torch.stack([is_answer, sizes, sizes * (1 - is_answer)], 1)
    n_answers, totals, rivals = terms.new_zeros(n_lists, 3).index_add_(0, owners, terms).T
    shared = (rivals / n_answers.clamp_min(1))[owners]
    misses = ((shared + sizes + 1e-30).log() - scores) * is_answer / n_answers.clamp(1, 10)[owners]
    levels = (totals + 1e-30).log().square() * (n_answers > 0)
    return (misses.sum() + _WEIGHT_OF_LEVEL * levels.sum()) / n_lists
