"""The second view of each hop, the contrastive term (Eq. 9-11), and its temperature."""

import math
from typing import Annotated, Any, Literal

import torch
from pydantic import BaseModel, Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from recbole_rmcen.nn import losses, views
from recbole_rmcen.nn.propagation import Hops

TEMPERATURE_BOUNDS = (0.02, 1.0)
TARGET_SHARE = 0.01
"""An automatic temperature holds the weighted term at this share of the ranking loss."""
_LARGEST_STEP = 0.2
_SETTLING_STEPS = 30
"""Enough to get from one bound to the other."""


class ContrastSettings(BaseModel, allow_inf_nan=False):
    contrast: Literal["both", "users", "items", "none"]
    contrast_negatives: Literal["hops", "batch"]
    view: Literal["noise", "gaussian", "dropout"]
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

    def forward(self, hops: Hops, n_users: int) -> tuple[Tensor, Tensor]:
        """The mean of each hop and its view, and λ1 (CL_users + CL_items). Users come first."""
        sides = {"users": slice(n_users), "items": slice(n_users, None)}
        chosen = [rows for side, rows in sides.items() if self.settings.contrast in (side, "both")]
        if not chosen:
            return hops.vectors, hops.vectors.new_zeros(())
        offsets = self._offsets(hops.vectors)
        if self._unsettled and self.training:
            self._settle(hops, offsets, chosen)
        term = self._info_nce(hops, offsets, chosen)
        share = offsets.new_zeros(*hops.filled.shape, 1)
        for rows in chosen:
            share[rows, 1:] = 0.5
        return hops.vectors.addcmul(offsets, share), self.settings.cl_weight * term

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
            shortfall = (TARGET_SHARE * ranking_loss / term).log().nan_to_num().clamp(-1, 1)
            moved = self.temperature * (_LARGEST_STEP * shortfall).exp()
            # Not in place: the gradient of this step still needs the old value.
            self.temperature = moved.clamp(*TEMPERATURE_BOUNDS).to(self.temperature.dtype)

    @torch.no_grad()
    def _settle(self, hops: Hops, offsets: Tensor, sides: list[slice]) -> None:
        """Before the first gradient: Adam would remember a few huge ones for thousands of steps."""
        untrained = offsets.new_tensor(math.log(2))
        for _ in range(_SETTLING_STEPS):
            self.adapt(self.settings.cl_weight * self._info_nce(hops, offsets, sides), untrained)
        self._unsettled = False

    def _load_from_state_dict(self, *args: Any) -> None:
        self._unsettled = False
        super()._load_from_state_dict(*args)

    def _offsets(self, vectors: Tensor) -> Tensor:
        if not self.training:
            return torch.zeros_like(vectors)
        if self.settings.view == "dropout":
            return views.feature_dropout(vectors, self.settings.view_dropout)
        noise = views.uniform_noise if self.settings.view == "noise" else views.gaussian_noise
        return noise(vectors, self.settings.noise_eps)

    def _info_nce(self, hops: Hops, offsets: Tensor, sides: list[slice]) -> Tensor:
        """The sum over `sides` of the mean InfoNCE of that side's non-empty hops."""
        (vectors, filled), temperature = hops, self.temperature
        if self.settings.contrast_negatives == "hops":
            of_all = losses.contrast_hops(vectors, offsets, filled, temperature)
            terms = [of_all[rows] for rows in sides]
        else:
            terms = [
                losses.contrast_rows(vectors[rows], offsets[rows], filled[rows], temperature)
                for rows in sides
            ]
        counts = (filled[rows].sum().clamp_min(1) for rows in sides)
        return torch.stack([term.sum() / n for term, n in zip(terms, counts, strict=True)]).sum()
