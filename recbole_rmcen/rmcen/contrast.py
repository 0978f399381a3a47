"""The second view of each hop, the contrastive term (Eq. 9-11), and its temperature."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

import torch
from pydantic import BaseModel, Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from recbole_rmcen.ops import distributed, losses
from recbole_rmcen.ops.batch_index import BatchIndex
from recbole_rmcen.rmcen import views
from recbole_rmcen.rmcen.propagation import Hops

TEMPERATURE_BOUNDS = (0.02, 1.0)
TARGET_SHARE = 0.01
"""An automatic temperature holds the weighted term at this share of the ranking loss."""
_LARGEST_STEP = 0.2
_SETTLING_STEPS = 30
"""Enough to get from one bound to the other."""


class ContrastSettings(BaseModel, allow_inf_nan=False):
    contrast: Literal["both", "users", "items", "none"]
    contrast_negatives: Literal["hops", "batch"]
    view: views.View
    noise_eps: NonNegativeFloat
    view_dropout: Annotated[float, Field(ge=0, lt=1)]
    temperature: PositiveFloat
    auto_temperature: bool
    cl_weight: NonNegativeFloat


class Contrast(nn.Module):
    temperature: Tensor | float

    def __init__(self, settings: ContrastSettings) -> None:
        super().__init__()
        self.settings = settings
        self._unsettled = settings.auto_temperature
        if settings.auto_temperature:
            start = torch.tensor(settings.temperature).clamp(*TEMPERATURE_BOUNDS)
            self.register_buffer("temperature", start)
        else:
            self.temperature = settings.temperature

    def forward(self, hops: Hops, index: BatchIndex) -> tuple[Tensor, Tensor]:
        """The mean of each hop and its view, and this process's part of λ1 CL."""
        n_users = len(index.users)
        sides = {"users": slice(n_users), "items": slice(n_users, None)}
        chosen = [rows for side, rows in sides.items() if self.settings.contrast in (side, "both")]
        if not chosen:
            return hops.vectors, hops.vectors.new_zeros(())
        offsets = self._offsets(hops.vectors, index)
        term_of_views = partial(self._term, hops, index, offsets, chosen)
        if self._unsettled and self.training:
            self._settle(term_of_views)
        share = offsets.new_zeros(*hops.filled.shape, 1)
        for rows in chosen:
            share[rows, 1:] = 0.5
        return hops.vectors.addcmul(offsets, share), term_of_views()

    @torch.no_grad()
    def adapt(self, term: Tensor, ranking_loss: Tensor) -> None:
        """The term grows with τ, so τ falls while the term is above its target, and else rises.

        A τ learnt by the term's own gradient would always fall, and so switch the term off.
        """
        if (
            self.training
            and isinstance(self.temperature, Tensor)
            and self.settings.contrast != "none"
        ):
            term, ranking_loss = distributed.total(torch.stack([term, ranking_loss]))
            shortfall = (TARGET_SHARE * ranking_loss / term).log().nan_to_num().clamp(-1, 1)
            moved = self.temperature * (_LARGEST_STEP * shortfall).exp()
            # Not in place: the gradient of this step still needs the old value.
            self.temperature = moved.clamp(*TEMPERATURE_BOUNDS).to(self.temperature.dtype)

    @torch.no_grad()
    def _settle(self, term_of_views: Callable[[], Tensor]) -> None:
        """Before the first gradient: Adam would remember a few huge ones for thousands of steps."""
        for _ in range(_SETTLING_STEPS):
            term = term_of_views()
            self.adapt(term, torch.full_like(term, math.log(2) / distributed.size))
        self._unsettled = False

    def _load_from_state_dict(self, *args: Any) -> None:
        self._unsettled = False
        super()._load_from_state_dict(*args)

    def _offsets(self, vectors: Tensor, index: BatchIndex) -> Tensor:
        settings = self.settings
        if not self.training:
            return torch.zeros_like(vectors)
        # Every process draws for the whole batch, so a member has the same view in each.
        n_rows, ours = index.in_batch or (len(vectors), slice(None))
        drawn = views.draws(settings.view, vectors, n_rows, settings.view_dropout)[ours]
        if settings.view == "dropout":
            return views.feature_dropout(vectors, drawn, settings.view_dropout)
        return views.noise(vectors, drawn, settings.noise_eps)

    def _term(self, hops: Hops, index: BatchIndex, offsets: Tensor, sides: list[slice]) -> Tensor:
        """λ1 times the sum over `sides` of the mean InfoNCE of that side's non-empty hops."""
        (vectors, filled), temperature = hops, self.temperature
        counted = filled if index.counts_here is None else filled & index.counts_here[:, None]
        if self.settings.contrast_negatives == "hops":
            of_all = losses.contrast_hops(vectors, offsets, counted, temperature)
            terms = [of_all[rows] for rows in sides]
        else:
            rivals = distributed.total(counted.int()) > 0
            terms = [
                losses.contrast_rows(vectors[rows], offsets[rows], rivals[rows], temperature)
                * counted[rows]
                for rows in sides
            ]
        counts = distributed.total(torch.stack([counted[rows].sum() for rows in sides])).clamp_min(
            1
        )
        return self.settings.cl_weight * (torch.stack([*map(torch.sum, terms)]) / counts).sum()
