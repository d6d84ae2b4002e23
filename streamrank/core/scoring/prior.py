"""The prior (C, μ), from sums over a group of items, in O(1)."""

from statistics import fmean, pvariance

from streamrank.core.counts.sums import Sums
from streamrank.core.results import Prior
from streamrank.scale import Scale
from streamrank.settings import Ranking


def rating_prior(
    scale: Scale, settings: Ranking, sums: Sums, category: Sums | None, with_variance: bool
) -> Prior:
    """Return the prior of `sums`, or of a `category` of them that has its own mean.

    With no votes, it is the middle of the scale and weighs nothing.
    """
    mean, weight = settings.prior_mean, _weight(settings, sums)
    if isinstance(mean, str):
        mean = _mean(settings, sums) if sums.votes else scale.middle
    if category and category.votes:
        mean += (_mean(settings, category) - mean) * category.n / (category.n + weight)
    return tuple.__new__(Prior, (mean, weight, _variance(scale, sums) if with_variance else None))


def fixed_level_prior(scale: Scale, settings: Ranking) -> Prior | None:
    """Return the prior of `dirichlet` if it is the same count at each level, as Miller's is."""
    each = settings.level_prior
    if each is None:
        each = 1 if (settings.prior_weight, settings.damping) == ("mean-count", 1) else "running"
    if isinstance(each, str):
        return None
    values = settings.level_values or scale.levels()
    return Prior(fmean(values), float(each * len(values)), float(pvariance(values)))


def running_level_prior(
    scale: Scale, settings: Ranking, sums: Sums, category: Sums | None
) -> Prior:
    """Return C votes, spread over the levels as all votes are. Two moments say all that counts."""
    weight, values = _weight(settings, sums), settings.level_values
    if not sums.votes:
        return Prior(fmean(values) if values else scale.middle, weight, 0.0)
    mean, square = (float(total) / sums.n for total in sums.stats.worth(values))
    if category and category.votes:
        total, squares = map(float, category.stats.worth(values))
        mean = (total + weight * mean) / (category.n + weight)
        square = (squares + weight * square) / (category.n + weight)
    return Prior(mean, weight, max(square - mean * mean, 0.0))


def _mean(settings: Ranking, sums: Sums) -> float:
    return sums.mean_of_means if settings.prior_mean == "items" else sums.pooled_mean


def _weight(settings: Ranking, sums: Sums) -> float:
    if not isinstance(settings.prior_weight, str):
        return settings.prior_weight
    if settings.prior_weight == "fitted" and (fitted := _fitted(sums)):
        return fitted
    return settings.damping * sums.n / sums.items if sums.items else 0.0


def _fitted(sums: Sums) -> float | None:
    """Return the variance within items over that between them, once both are above 0."""
    free_within, free_between = sums.freedom()
    if free_within <= 0 or free_between <= 0:
        return None
    inside, across = sums.deviations()
    within = inside / free_within
    excess = across - free_between * within
    if not within or excess <= 1e-9 * across:
        return None
    # While `excess` is mostly noise, the ratio can be huge. No prior outweighs its own evidence.
    return min(within * (sums.n - sums.votes_squared / sums.n) / excess, float(sums.votes))


def _variance(scale: Scale, sums: Sums) -> float:
    """Return the variance of one item's votes, by the best estimate that there is yet."""
    if sums.votes > 1:
        for squares, freedom in zip(sums.deviations(), sums.freedom(), strict=True):
            if freedom:
                return squares / freedom
    return (scale.high - scale.low) ** 2 / 12
