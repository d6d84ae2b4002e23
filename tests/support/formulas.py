"""Priors and methods as they are published, from lists of ratings. No code of streamrank's."""

import math
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

from scipy.stats import beta

normal = NormalDist().inv_cdf


@cache
def exact(number):
    return Fraction(str(number))


class Faded(NamedTuple):
    """Stands for a rating in a list, under a half-life."""

    rating: Fraction
    weight: Fraction


def fades(ratings):
    return bool(ratings) and isinstance(ratings[0], Faded)


def size(ratings):
    """N."""
    return sum(weight for _, weight in ratings) if fades(ratings) else len(ratings)


def total(ratings, of=None):
    if fades(ratings):
        return sum(weight * (of(rating) if of else rating) for rating, weight in ratings)
    return sum(map(of, ratings) if of else ratings)


def average(numbers):
    return Fraction(total(numbers), size(numbers))


def pooled(groups):
    return [rating for group in groups for rating in group]


def squared_deviations(ratings):
    return total(ratings, lambda rating: rating * rating) - total(ratings) ** 2 / size(ratings)


def typical_weight(ratings):
    return sum(weight**2 for _, weight in ratings) / size(ratings) if fades(ratings) else 1


def freedom(groups):
    """Return the degrees of freedom within items, and between them."""
    votes, used = pooled(groups), sum(map(typical_weight, groups))
    both = size(votes) - used, used - typical_weight(votes)
    return [free if free > fades(votes) * size(votes) / 10**6 else 0 for free in both]


def deviations(groups):
    """Return the sums of squared deviations within items, and between them."""
    votes, inside = pooled(groups), sum(map(squared_deviations, groups))
    least = total(votes, lambda rating: rating * rating) / 10**10 if fades(votes) else 0
    return [part if part > least else 0 for part in (inside, squared_deviations(votes) - inside)]


def within(groups):
    return deviations(groups)[0] / freedom(groups)[0]


def fitted(groups):
    """Return within / between, or None while there is no such thing."""
    if not all(free := freedom(groups)) or not (inside := within(groups)):
        return None
    n, excess = size(pooled(groups)), deviations(groups)[1] - free[1] * inside
    between = excess / (n - Fraction(sum(size(g) ** 2 for g in groups), n))
    return min(inside / between, len(pooled(groups))) if between > 0 else None


def wilson(k, n, q):
    if k == (0 if q < 0.5 else n):
        return float(q > 0.5)
    z, p = normal(q), k / n
    spread = z * math.sqrt(p * (1 - p) / n + z * z / (4 * n * n))
    return (p + z * z / (2 * n) + spread) / (1 + z * z / n)


@cache
def beta_quantile(up, down, q):
    return float(beta.ppf(q, float(up), float(down))) if up and down else float(up > 0)


def moments(shares):
    mean = sum(share * value for value, share in shares.items())
    return mean, sum(share * value**2 for value, share in shares.items()) - mean**2


@dataclass
class Formulas:
    """One choice of settings. Call `take_prior` before scoring."""

    scale: object
    method: str = "bayes"
    min_votes: int = 1
    interval: float | None = None
    positive_above: float | None = None
    confidence: float | None = None
    quantile: float = 0.05
    loss_ratio: float | None = None
    level_prior: str | float = 1
    level_values: tuple | None = None
    curve: object = None
    target: float | None = None
    prior_mean: str | float = "pooled"
    prior_weight: str | float = "mean-count"
    damping: float = 1
    category_prior: str = "overall"

    def __post_init__(self):
        self.binary = self.scale == "binary"
        self.low, self.high = map(exact, (0, 1) if self.binary else self.scale)
        self.middle = (self.low + self.high) / 2
        self.by_share = self.method in ("wilson", "steamdb")
        self.ends = self.low, self.high
        if self.level_values:
            self.ends = self.level_values[0], self.level_values[-1]

    def take_prior(self, groups, category=()):
        """Return the prior of these items' ratings, or of a category of them, as in JSON."""
        self.weight = self._weight(groups)
        category = category if self.category_prior == "own" else ()
        votes = size(pooled(category))
        trust = votes / (votes + self.weight) if votes else 0
        self.variance = None
        if self.method == "dirichlet":
            self.shares = self._level_shares(groups, category, trust)
            self.mean, self.variance = moments(self.shares)
        else:
            fixed = not isinstance(self.prior_mean, str)
            self.mean = exact(self.prior_mean) if fixed else self._mean(groups)
            self.mean += trust * (self._mean(category) - self.mean)
            if (self.interval or self.method == "quantile") and not (self.binary or self.by_share):
                self.variance = self._variance(groups)
        prior = {"mean": self.mean, "weight": self.weight, "variance": self.variance}
        return {name: float(value) for name, value in prior.items() if value is not None}

    def score(self, own):
        n = size(own)
        match self.method:
            case "wilson":
                return wilson(self._positive(own), n, (1 - (self.confidence or 0.95)) / 2)
            case "steamdb":
                p = self._positive(own) / n if n else 0.5
                return p - (p - 0.5) * 2 ** -math.log10(n + 1)
            case "mean":
                return average(own) if n else self.mean
            case "curve":
                share, rest = self.curve(n), self.mean if self.target is None else self.target
                return share * average(own) + (1 - share) * rest if n else rest
            case _ if not n + self.weight:
                return self.mean
            case "bayes":
                return self._bayes(own)
            case "quantile":
                q = 1 / (1 + self.loss_ratio) if self.loss_ratio else self.quantile
                return self._posterior(own, q)
            case "dirichlet":
                return self._dirichlet(
                    own, (1 - (self.confidence or 2 * NormalDist().cdf(1.645) - 1)) / 2
                )
        raise NotImplementedError(self.method)

    def bounds(self, own):
        tails = (1 - self.interval) / 2, (1 + self.interval) / 2
        if self.by_share:
            return [wilson(self._positive(own), size(own), q) for q in tails]
        if not size(own) + self.weight:
            return self.ends
        if self.method == "dirichlet":
            return [self._clipped(self._dirichlet(own, q)) for q in tails]
        return [self._posterior(own, q) for q in tails]

    def _weight(self, groups):
        if not isinstance(self.prior_weight, str):
            return exact(self.prior_weight)
        mean_count = Fraction(sum(map(size, groups)), len(groups) or 1)
        if self.prior_weight == "fitted":
            return Fraction(fitted(groups) or mean_count)
        return exact(self.damping) * mean_count

    def _mean(self, groups):
        if not groups:
            return self.middle
        return average([*map(average, groups)] if self.prior_mean == "items" else pooled(groups))

    def _variance(self, groups):
        for at, free in enumerate(freedom(groups)):
            if free:
                return deviations(groups)[at] / free
        return (self.high - self.low) ** 2 / 12

    def _positive(self, own):
        above = self.middle if self.positive_above is None else exact(self.positive_above)
        return total(own, lambda rating: rating > above)

    def _clipped(self, value):
        return min(max(value, self.ends[0]), self.ends[1])

    def _bayes(self, own):
        return (total(own) + self.weight * self.mean) / (size(own) + self.weight)

    def _posterior(self, own, q):
        if self.binary:
            up = self.weight * self.mean + total(own)
            return beta_quantile(up, self.weight + size(own) - up, q)
        deviation = math.sqrt(self.variance / (size(own) + self.weight))
        return self._clipped(self._bayes(own) + normal(q) * deviation)

    def _levels(self):
        """Return what each level is worth."""
        if self.level_values:
            return [*map(exact, self.level_values)]
        step = Fraction(1, max(self.low.denominator, self.high.denominator))
        return [self.low + step * at for at in range(int((self.high - self.low) / step) + 1)]

    def _counts(self, ratings):
        """Return the number of votes by worth."""
        by_rating = Counter(() if fades(ratings) else ratings)
        for rating, weight in ratings if fades(ratings) else ():
            by_rating[rating] += weight
        if not self.level_values:
            return by_rating
        counts, levels = Counter(), self._levels()
        for rating, votes in by_rating.items():
            below, rest = divmod((rating - self.low) / (self.high - self.low) * len(levels[1:]), 1)
            counts[levels[below]] += votes * (1 - rest)
            if rest:
                counts[levels[below + 1]] += votes * rest
        return counts

    def _level_shares(self, groups, category, trust):
        levels, shares = self._levels(), Counter()
        if self.level_prior != "running":
            self.weight = exact(self.level_prior) * len(levels)
            return {value: Fraction(n, len(levels)) for value, n in Counter(levels).items()}
        for ratings, part in (pooled(groups), 1 - trust), (pooled(category), trust):
            for value, votes in self._counts(ratings).items():
                shares[value] += part * Fraction(votes, size(ratings))
        return shares or {average(levels): 1}

    def _dirichlet(self, own, q):
        counts, votes = self._counts(own), size(own) + self.weight
        counts.update({value: self.weight * share for value, share in self.shares.items()})
        mean, variance = moments({value: count / votes for value, count in counts.items()})
        return mean + normal(q) * math.sqrt(variance / (votes + 1))
