"""Each method: a formula from `scores`, and whatever else is known of it.

To add one, write its formula, give it a case in `choose_method`, and name it in `settings`.
"""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from streamrank.core.counts.tallies import Stats
from streamrank.core.results import Prior
from streamrank.core.scoring import drift, scores
from streamrank.core.scoring.curve import checked_curve
from streamrank.core.tables.arrays import Floats
from streamrank.scale import Scale
from streamrank.settings import Ranking

_N_AND_SUM, _N_AND_K = attrgetter("n", "sum"), attrgetter("n", "k")
_MILLERS_Z = 1.645

Blend = tuple[Any, Any, float]
"""What an item's own votes say, the weight of that, and what takes the rest of the weight."""


def _posterior_blend(stats: Stats, prior: Prior) -> Blend:
    return stats.sum / stats.n, stats.n / (stats.n + prior.weight), prior.mean


class Method(NamedTuple):
    """Only the score is needed. The rest makes it quicker, or explains it better."""

    score: Callable[[Stats, Prior], Floats]
    ceiling: Callable[[float, Prior, Prior, float], float] = drift.unbounded
    inputs: Callable[[Stats], tuple[Floats, ...]] = attrgetter("n", "sum", "k", "squares")
    """The statistics that the score depends on. The fewer, the cheaper a large tie."""
    blend: Callable[[Stats, Prior], Blend] = _posterior_blend
    bound: Callable[[Stats, Prior, float], Floats] | None = None
    """A quantile, for the ends of an interval. By default, that of the posterior of `bayes`."""
    keyed_under: Callable[[Prior], Prior] = lambda prior: prior
    """The prior that a board is sorted under, given the real one."""
    upper: Callable[[Stats, Prior], Floats] | None = None
    """If the score is a bound, the upper one. Only that shows an item to be bad."""
    flip: Callable[[Prior], Prior] = lambda prior: Prior(-prior.mean, *prior[1:])
    """The prior as it would be with the scale upside down."""
    sign: int = 1
    """-1 in a mirrored method, whose scores and surpluses are negated."""

    def mirrored(self) -> "Method":
        """Return the method that puts the worst first.

        Each formula is symmetric, so its ceiling holds with the scale upside down too.
        """
        score, flip = self.upper or self.score, self.flip
        return self._replace(
            score=lambda stats, prior: -score(stats, prior),
            ceiling=lambda most, old, new, fewest: self.ceiling(most, flip(old), flip(new), fewest),
            keyed_under=lambda prior: flip(self.keyed_under(flip(prior))),
            sign=-1,
        )


def choose_method(settings: Ranking, scale: Scale) -> Method:
    match settings.method:
        case "bayes":
            return Method(scores.bayes, drift.bayes, _N_AND_SUM)
        case "mean":
            return Method(scores.mean, drift.unmoved, _N_AND_SUM, _own_blend)
        case "wilson":
            q = (1 - (settings.confidence or 0.95)) / 2
            blend = partial(_wilson_blend, z=scores.normal_quantile(q))
            lower, upper = partial(scores.wilson, q=q), partial(scores.wilson, q=1 - q)
            return Method(lower, drift.unmoved, _N_AND_K, blend, scores.wilson, upper=upper)
        case "steamdb":
            return Method(scores.steamdb, drift.unmoved, _N_AND_K, _steamdb_blend, scores.wilson)
        case "quantile":
            return _quantile(settings.quantile or 1 / (1 + (settings.loss_ratio or 19)), scale)
        case "dirichlet":
            return _dirichlet(settings, scale)
        case _:
            return _curve(settings.curve, settings.target)


def _own_blend(stats: Stats, prior: Prior) -> Blend:
    return stats.sum / stats.n, 1.0, prior.mean


def _wilson_blend(stats: Stats, prior: Prior, z: float) -> Blend:
    return stats.k / stats.n, stats.n / (stats.n + z * z), 0.5


def _steamdb_blend(stats: Stats, prior: Prior) -> Blend:
    return stats.k / stats.n, 1 - scores.steamdb_pull(stats.n), 0.5


def _quantile(q: float, scale: Scale) -> Method:
    score, upper = (partial(scores.posterior(scale), q=end) for end in (q, max(q, 1 - q)))
    method = Method(score, inputs=_N_AND_SUM, upper=upper)
    if scale.binary:
        return method._replace(
            ceiling=drift.beta_posterior,
            keyed_under=drift.leaning,
            flip=lambda prior: Prior(1 - prior.mean, prior.weight),
        )
    z, span = scores.normal_quantile(q), scale.high - scale.low
    return method._replace(ceiling=partial(drift.normal_posterior, z=z, span=span))


def _dirichlet(settings: Ranking, scale: Scale) -> Method:
    values = settings.level_values
    q = (1 - settings.confidence) / 2 if settings.confidence else NormalDist().cdf(-_MILLERS_Z)
    low, *_, high = values or (scale.low, scale.high)
    ceiling = partial(drift.dirichlet, z=scores.normal_quantile(q), span=high - low)

    def blend(stats: Stats, prior: Prior) -> Blend:
        return stats.worth(values)[0] / stats.n, *_posterior_blend(stats, prior)[1:]

    return Method(
        partial(scores.dirichlet, q=q, values=values),
        ceiling,
        lambda stats: (stats.n, *stats.worth(values)),
        blend,
        lambda stats, prior, q: np.clip(scores.dirichlet(stats, prior, q, values), low, high),
        upper=partial(scores.dirichlet, q=1 - q, values=values),
    )


def _curve(given: Any, target: float | None) -> Method:
    curve = checked_curve(given)

    def blend(stats: Stats, prior: Prior) -> Blend:
        return stats.sum / stats.n, curve(stats.n), prior.mean if target is None else target

    score = partial(scores.smoothed, curve=curve, target=target)
    return Method(score, drift.smoothed if target is None else drift.unmoved, _N_AND_SUM, blend)
