"""Ceilings: the most that an item can score under a `new` prior, if at most `score` under `old`.

Each must hold for any item whose N is at least `fewest`. A loose one costs only an earlier refresh.
"""

import math

from streamrank.core.results import Prior

_LEAN = 0.002


def unbounded(score: float, old: Prior, new: Prior, fewest: float) -> float:
    """With no bound, a board re-scores every item whenever the prior has moved."""
    return math.inf


def unmoved(score: float, old: Prior, new: Prior, fewest: float) -> float:
    """The ceiling of a method that ignores the prior."""
    return score


def bayes(score: float, old: Prior, new: Prior, fewest: float) -> float:
    # An item that scored exactly `score` moves by pull / (N + C).
    pull = new.weight * (new.mean - score) - old.weight * (old.mean - score)
    # A heavy old prior squeezes scores together, so their rounding errors grow as it lifts.
    error = _float_error(score, old, new) * max((fewest + old.weight) / (fewest + new.weight), 1)
    return score + max(pull, 0) / (fewest + new.weight) + error


def smoothed(score: float, old: Prior, new: Prior, fewest: float) -> float:
    return score + max(new.mean - old.mean, 0) + _float_error(score, old, new)


def normal_posterior(
    score: float, old: Prior, new: Prior, fewest: float, z: float, span: float
) -> float:
    """`span` is the width of the scale. Both terms of the score move most at the least N."""
    before, after = math.sqrt(old.variance or 0), math.sqrt(new.variance or 0)
    spread = abs(after - before) / math.sqrt(fewest + new.weight)
    spread += before * _root_change(fewest, old, new)
    rise = _pull(old, new, span) / (fewest + new.weight) + abs(z) * spread
    return score + rise + _float_error(score, old, new)


def dirichlet(score: float, old: Prior, new: Prior, fewest: float, z: float, span: float) -> float:
    """`span` is the range of the levels' values."""
    pull, variance = _pull(old, new, span), new.variance or 0
    # The variance of an item's real and imaginary votes moves by at most change / (N + C), and
    # is at least C × the prior's variance / (N + C).
    change = new.weight * abs(variance - (old.variance or 0)) + 3 * span * pull
    deviation = change / math.sqrt(
        (fewest + new.weight) * max(change, new.weight * variance, 1e-150)
    )
    spread = deviation / math.sqrt(fewest + 1 + new.weight) + span / 2 * _root_change(
        fewest + 1, old, new
    )
    root_error = 1e-7 * (abs(score) + span)
    return score + pull / (fewest + new.weight) + abs(z) * (spread + root_error)


def leaning(prior: Prior) -> Prior:
    """Return a binary prior with a few more upvotes and a few fewer downvotes.

    A Beta quantile has no simple bound, but it rises with the first and falls with the second. So
    a board keyed under this prior holds ceilings for all the priors near the real one.
    """
    up, down = _sides(prior)
    up, down = up * (1 + _LEAN), down * (1 - _LEAN)
    return Prior(up / (up + down), up + down) if prior.weight else prior


def beta_posterior(score: float, old: Prior, new: Prior, fewest: float) -> float:
    (old_up, old_down), (up, down) = _sides(old), _sides(new)
    return score + 1e-12 if up <= old_up and down >= old_down else math.inf


def _sides(prior: Prior) -> tuple[float, float]:
    return prior.weight * prior.mean, prior.weight * (1 - prior.mean)


def _pull(old: Prior, new: Prior, span: float) -> float:
    """Bound the change of an item's posterior mean, times N + C."""
    return new.weight * abs(new.mean - old.mean) + span * abs(new.weight - old.weight)


def _root_change(votes: float, old: Prior, new: Prior) -> float:
    return abs(1 / math.sqrt(votes + new.weight) - 1 / math.sqrt(votes + old.weight))


def _float_error(score: float, old: Prior, new: Prior) -> float:
    return 1e-14 * (abs(score) + abs(old.mean) + abs(new.mean))
