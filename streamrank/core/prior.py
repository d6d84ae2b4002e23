"""The prior (C, μ), from the running totals."""

from typing import NamedTuple

from streamrank.core.tallies import Totals
from streamrank.scale import STEPS, Scale
from streamrank.settings import Ranking


class Prior(NamedTuple):
    """What is assumed of an item before its own votes: `weight` votes (C) of `mean` (μ)."""

    mean: float
    weight: float


def current_prior(totals: Totals, scale: Scale, settings: Ranking) -> Prior:
    """Return the prior in O(1). With no votes, it is the middle of the scale and weighs nothing."""
    mean, weight = settings.prior_mean, settings.prior_weight
    if isinstance(mean, str):
        mean = totals.steps / (totals.votes * STEPS) if totals.votes else scale.middle
    if isinstance(weight, str):
        weight = totals.votes / totals.items if totals.items else 0.0
    return Prior(mean, weight)
