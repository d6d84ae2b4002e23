"""The formulas. Each is a function of statistics, columns or numbers, and a prior."""

from collections.abc import Callable
from functools import partial
from statistics import NormalDist

import numpy as np

from streamrank.core.counts.tallies import Stats
from streamrank.core.results import Prior
from streamrank.core.tables.arrays import Floats, once_each
from streamrank.scale import Scale

normal_quantile = NormalDist().inv_cdf

_NEARLY_NONE = 1e-200  # Below any faded N.


def bayes(stats: Stats, prior: Prior) -> Floats:
    """The mean, after adding C imaginary votes of μ."""
    return (stats.sum + prior.weight * prior.mean) / (stats.n + prior.weight)


def mean(stats: Stats, prior: Prior) -> Floats:
    return stats.sum / stats.n


def wilson(stats: Stats, prior: Prior, q: float) -> Floats:
    """An end of Wilson's interval for the share of positive votes: the lower for `q` under ½."""
    n, k, z = stats.n, stats.k, normal_quantile(q)
    end = (k + z * z / 2 + z * np.sqrt(np.maximum(k * (n - k), 0) / n + z * z / 4)) / (n + z * z)
    # The formula misses 0 and 1 by a rounding error.
    return np.where(k > 0, end, 0.0) if z < 0 else np.where(k < n, end, 1.0)


def steamdb(stats: Stats, prior: Prior) -> Floats:
    """The share of positive votes, pulled towards ½."""
    share = stats.k / np.maximum(stats.n, _NEARLY_NONE)
    return share - (share - 0.5) * steamdb_pull(stats.n)


def steamdb_pull(n: Floats) -> Floats:
    """It halves with each tenfold in votes."""
    return np.exp2(-np.log10(n + 1))


def beta_posterior(stats: Stats, prior: Prior, q: float) -> Floats:
    """A quantile of the share of upvotes. With no weight on one side, it is the other end."""
    from scipy.special import betaincinv  # Slow to import.

    up = stats.sum + prior.weight * prior.mean
    down = stats.n - stats.sum + prior.weight * (1 - prior.mean)
    quantiles = once_each(lambda up, down: betaincinv(up, down, q), up, down)
    return np.where((up > 0) == (down > 0), quantiles, up > 0)


def normal_posterior(stats: Stats, prior: Prior, q: float, scale: Scale) -> Floats:
    """A quantile of the mean rating, kept on the scale."""
    assert prior.variance is not None
    spread = np.sqrt(prior.variance / (stats.n + prior.weight))
    quantile = bayes(stats, prior) + normal_quantile(q) * spread
    return np.minimum(np.maximum(quantile, scale.low), scale.high)


def posterior(scale: Scale) -> Callable[..., Floats]:
    return beta_posterior if scale.binary else partial(normal_posterior, scale=scale)


def dirichlet(stats: Stats, prior: Prior, q: float, values: tuple[float, ...] | None) -> Floats:
    """A normal quantile of the mean worth of a vote, under a Dirichlet posterior over levels."""
    assert prior.variance is not None
    (total, squares), votes = stats.worth(values), stats.n + prior.weight
    first = (total + prior.weight * prior.mean) / votes
    second = (squares + prior.weight * (prior.variance + prior.mean**2)) / votes
    variance = second - first * first
    variance *= variance > 1e-14 * second  # The root of a rounding error would show.
    return first + normal_quantile(q) * np.sqrt(variance / (votes + 1))


def smoothed(
    stats: Stats, prior: Prior, curve: Callable[[Floats], Floats], target: float | None
) -> Floats:
    """The mean with weight λ(N), and the target with the rest."""
    share, rest = curve(stats.n), prior.mean if target is None else target
    return share * stats.sum / np.maximum(stats.n, _NEARLY_NONE) + (1 - share) * rest
