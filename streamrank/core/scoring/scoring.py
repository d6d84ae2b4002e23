"""One choice of method and prior, applied to sums and statistics. It holds no votes."""

from collections.abc import Collection, Sequence

import numpy as np

from streamrank.core.counts.sums import Sums
from streamrank.core.counts.tallies import Stats
from streamrank.core.results import Prior
from streamrank.core.scoring import scores
from streamrank.core.scoring.methods import choose_method
from streamrank.core.scoring.prior import fixed_level_prior, rating_prior, running_level_prior
from streamrank.core.store import Store
from streamrank.core.tables.arrays import Floats
from streamrank.errors import SettingError
from streamrank.scale import Scale
from streamrank.settings import Ranking

_BY_SHARE = "wilson", "steamdb"
_LACKING = {
    "positive": ("the number of positive votes", "--positive beside --count and --sum, or "),
    "squares": ("the spread of each item's ratings", "--squares beside --count and --sum, or "),
    "levels": ("the votes at each level", ""),
}


class Scoring:
    def __init__(self, scale: Scale, settings: Ranking) -> None:
        for name in "prior_mean", "positive_above", "target":
            value = getattr(settings, name)
            if isinstance(value, float) and not scale.low <= value <= scale.high:
                raise SettingError(f"{name} {value:g} is outside the scale {scale}")
        self.scale, self.settings = scale, settings
        above = settings.positive_above
        self.positive_above = scale.middle if above is None else above
        self.method = choose_method(settings, scale)
        self._by_level = settings.method == "dirichlet"
        self._fixed = fixed_level_prior(scale, settings) if self._by_level else None
        self._bound = self.method.bound or scores.posterior(scale)
        self._normal = not (self.method.bound or scale.binary)
        self._always_bounds = bool(settings.interval) or settings.method == "quantile"

    def prior(self, sums: Sums, category: Sums | None = None, for_bounds: bool = False) -> Prior:
        """Return the prior of `sums`, or the own prior of a `category` of them."""
        scale, settings = self.scale, self.settings
        if self._by_level:
            return self._fixed or running_level_prior(scale, settings, sums, category)
        spread = self._normal and (for_bounds or self._always_bounds)
        return rating_prior(scale, settings, sums, category, spread)

    @np.errstate(invalid="ignore", divide="ignore")
    def scores(self, stats: Stats, prior: Prior) -> Floats:
        """Score any items. One with no votes, where the formula gives it no score, gets μ."""
        return np.nan_to_num(self.method.score(stats, prior), nan=prior.mean)

    @np.errstate(invalid="ignore", divide="ignore")
    def bounds(self, stats: Stats, prior: Prior, chance: float) -> tuple[Floats, Floats]:
        """Return the ends of each item's interval. With nothing to go on, it is the whole scale."""
        low, high = (self._bound(stats, prior, (1 + side * chance) / 2) for side in (-1, 1))
        values = self.settings.level_values if self._by_level else None
        worst, *_, best = values or (self.scale.low, self.scale.high)
        return np.where(np.isnan(low), worst, low), np.where(np.isnan(high), best, high)

    def check_counts_suffice(self, positive_above: float, levels: int) -> None:
        """Raise SettingError if votes that were counted with these two cannot serve."""
        settings, kept = self.settings, None
        if settings.method in _BY_SHARE and self.positive_above != positive_above:
            kept = f"positive_above {positive_above:g}, not {self.positive_above:g}"
        elif self._by_level and len(settings.level_values or ()) not in (0, levels):
            kept = "no counts per level for these level_values"
        if kept:
            raise SettingError(
                f"the votes were counted with {kept}; count them again from the start"
            )

    def needs(self, interval: float | None = None) -> dict[str, str]:
        """Return who needs what beyond counts and sums, as `Figures.lacks` names it."""
        settings, needs = self.settings, {}
        method = f"the method {settings.method}"
        if settings.method in _BY_SHARE:
            needs["positive"] = method
        elif self._by_level or settings.method == "quantile":
            needs["levels" if self._by_level and settings.level_values else "squares"] = method
        elif settings.interval or interval:
            needs["squares"] = "an interval"
        if settings.prior_weight == "fitted":
            needs.setdefault("squares", "a fitted prior_weight")
        return needs

    def check_totals_suffice(self, lacks: Collection[str], interval: float | None = None) -> None:
        """Raise SettingError if these settings, or `interval`, need what some totals lack."""
        for part, who in self.needs(interval).items():
            if part in lacks:
                what, flags = _LACKING[part]
                raise SettingError(
                    f"{who} needs {what}, which these totals do not give; "
                    f"use {flags}totals with counts per level"
                )


def store_for(scale: Scale, boards: Sequence[Ranking]) -> Store:
    """Return an empty store that counts what these settings need, as far as one can."""
    by_share = [settings for settings in boards if settings.method in _BY_SHARE]
    levels = max(len(settings.level_values or ()) for settings in boards)
    return Store(scale, Scoring(scale, (by_share or boards)[0]).positive_above, levels)
