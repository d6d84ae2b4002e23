"""The ways to score an item. Each is a function of statistics, columns or numbers, and a prior."""

import math
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from streamrank.core.arrays import Floats
from streamrank.core.prior import Prior
from streamrank.core.tallies import Stats
from streamrank.settings import Ranking


class Method(NamedTuple):
    score: Callable[[Stats, Prior], Floats]
    ceiling: Callable[[float, Prior, Prior], float] = lambda score, old, new: math.inf
    """Bounds drift: the most an item can score under `new`, if at most `score` under `old`.

    Without a bound, a board re-scores every item whenever the prior has moved.
    """
    inputs: Callable[[Stats], tuple[Floats, ...]] = attrgetter("n", "sum", "k", "squares")
    """The statistics that the score depends on. The fewer, the cheaper a large tie."""


def bayes(stats: Stats, prior: Prior) -> Floats:
    """The mean, after adding C imaginary votes of μ."""
    return (stats.sum + prior.weight * prior.mean) / (stats.n + prior.weight)


def bayes_ceiling(score: float, old: Prior, new: Prior) -> float:
    # An item that scored exactly `score` moves by pull / (N + C), and N is at least 1.
    pull = new.weight * (new.mean - score) - old.weight * (old.mean - score)
    float_error = 1e-14 * (abs(score) + abs(old.mean) + abs(new.mean))
    return score + max(pull, 0) / (1 + new.weight) + float_error


def mean(stats: Stats, prior: Prior) -> Floats:
    return stats.sum / stats.n


def wilson(stats: Stats, prior: Prior, z: float) -> Floats:
    """The lower end of Wilson's interval for the share of positive votes."""
    n, k = stats.n, stats.k
    lower = (k + z * z / 2 - z * np.sqrt(k * (n - k) / n + z * z / 4)) / (n + z * z)
    return np.where(k > 0, lower, 0.0)  # The formula misses 0 by a rounding error.


def no_drift(score: float, old: Prior, new: Prior) -> float:
    """The ceiling of a method that ignores the prior."""
    return score


def choose_method(settings: Ranking) -> Method:
    z = -NormalDist().inv_cdf((1 - settings.confidence) / 2)
    return {
        "bayes": Method(bayes, bayes_ceiling, attrgetter("n", "sum")),
        "mean": Method(mean, no_drift, attrgetter("n", "sum")),
        "wilson": Method(partial(wilson, z=z), no_drift, attrgetter("n", "k")),
    }[settings.method]
