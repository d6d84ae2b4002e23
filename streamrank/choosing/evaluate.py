"""How well each candidate, trained on the earlier part of a log, foretells the rest.

All are judged on the same items: those with a trained vote and two or more held-out ones,
unless they are hidden.
A margin is half the width of a 95% confidence interval.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from streamrank.choosing.candidates import candidates
from streamrank.choosing.split import Split, split
from streamrank.core.boards.scan import Scan
from streamrank.core.counts.sums import Sums
from streamrank.core.counts.tallies import Stats
from streamrank.core.events import Events
from streamrank.core.scoring.scores import normal_quantile
from streamrank.core.scoring.scoring import Scoring
from streamrank.core.tables.arrays import Floats
from streamrank.errors import SettingError
from streamrank.scale import Scale
from streamrank.settings import Ranking

_Z = normal_quantile(0.975)
_FEW = 30
_ROUNDING = 1e-9

_Estimate = dict[str, float] | None


def evaluate(
    log: Iterable[Events],
    scale: Scale,
    own: dict[str, Any],
    share: float,
    top: int,
    announce: Callable[[str], None],
) -> dict[str, Any]:
    """Return the measures of the usual candidates and of the `own` settings, as plain data."""
    settings = Ranking(**own)
    parts = split(log, share, Scoring(scale, settings), announce)
    trial = _Trial(parts, top, settings.interval or 0.95)
    if trial.items < _FEW:
        announce(f"only {trial.items} items can be judged, so even the margins are rough")
    rows = []
    for flags, ranking in candidates(own).items():
        try:
            scoring = Scoring(scale, ranking)
        except SettingError as error:
            announce(f"left out {flags}: {error}")
        else:
            rows.append({"flags": flags} | trial.measures(scoring))
    return {
        "split_by": parts.by,
        "trained_votes": parts.trained.all_time.sums.votes(0),
        "held_out_votes": parts.held_out_votes,
        "judged_items": trial.items,
        "top": min(top, trial.items),
        "interval": trial.chance,
        "rows": rows,
    }


class _Trial:
    """The judged items' statistics on both sides of the split. A measure takes O(items)."""

    def __init__(self, parts: Split, top: int, chance: float) -> None:
        self._store, self._top, self.chance = parts.trained, top, chance
        self._sums = Sums(self._store.all_time.sums.rows[0])
        judged = (self._store.all_time.tallies.of(None).n > 0) & (parts.held_out.n >= 2)
        if (hidden := self._store.unavailable) is not None:
            judged &= ~hidden[: len(judged)]
        self._slots = np.flatnonzero(judged).astype(np.int32)
        self.items = len(self._slots)
        if self.items < 2:
            raise SettingError(
                "too little data: evaluate needs two items that each have a vote before the split "
                f"and two after it, and there {'is 1' if self.items else 'are none'}; give a "
                "longer log, or another --train"
            )
        self._stats, later = (
            self._store.all_time.tallies.of(self._slots),
            Stats(parts.held_out.rows[judged]),
        )
        self._means = later.sum / later.n
        deviations = np.maximum(later.squares - later.sum * self._means, 0)
        self._noise = deviations / (later.n - 1) / later.n
        # Two votes that agree have s² = 0. That evens out over all items, but not over a few.
        self._pooled_noise = deviations.sum() / (later.n - 1).sum() / later.n
        self._default_errors = self._errors(self._scores(Scoring(self._store.scale, Ranking())))

    def measures(self, scoring: Scoring) -> dict[str, Any]:
        scores = self._scores(scoring)
        found: dict[str, Any] = dict.fromkeys(
            ["error", "ratio", "top_mean", "held", "held_widened"]
        )
        found["top_mean"] = self._top_mean(scores, scoring.settings.min_votes)
        if _in_rating_units(scoring):
            errors = self._errors(scores)
            found["error"] = {"value": float(errors.mean()), "margin": _margin(errors)}
            found["ratio"] = _ratio(errors, self._default_errors)
            found["held"], found["held_widened"] = self._coverage(scoring)
        return found

    def _scores(self, scoring: Scoring) -> Floats:
        return scoring.scores(self._stats, scoring.prior(self._sums))

    def _errors(self, scores: Floats) -> Floats:
        return (scores - self._means) ** 2 - self._noise

    def _top_mean(self, scores: Floats, min_votes: float) -> _Estimate:
        on_board = np.where(self._stats.n >= min_votes, scores, -np.inf)
        scan = Scan(on_board, self._slots, self._store.all_time.tallies, self._store.items)
        best, _ = scan.leaders(0, self._top)
        if not len(best):
            return None
        margin = _Z * np.sqrt(self._pooled_noise[best].sum()) / len(best)
        return {"value": float(self._means[best].mean()), "margin": float(margin)}

    def _coverage(self, scoring: Scoring) -> tuple[float, float]:
        """Return the share of intervals that hold the held-out mean: as they are, and widened."""
        prior = scoring.prior(self._sums, for_bounds=True)
        low, high = scoring.bounds(self._stats, prior, self.chance)
        miss, reach = abs(self._means - (low + high) / 2) - _ROUNDING, (high - low) / 2
        noise = normal_quantile((1 + self.chance) / 2) * np.sqrt(self._pooled_noise)
        return float(np.mean(miss <= reach)), float(np.mean(miss <= np.hypot(reach, noise)))


def _in_rating_units(scoring: Scoring) -> bool:
    settings = scoring.settings
    if settings.method in ("wilson", "steamdb"):
        return scoring.scale.binary
    return not (settings.method == "dirichlet" and settings.level_values)


def _margin(values: Floats) -> float:
    return float(_Z * values.std(ddof=1) / np.sqrt(len(values)))


def _ratio(errors: Floats, default: Floats) -> _Estimate:
    """The margin is paired, by the delta method: an item that is hard for both adds little."""
    base = float(default.mean())
    if base <= _ROUNDING**2:  # The noise explains all of the default's error.
        return None
    ratio = float(errors.mean()) / base
    return {"value": ratio, "margin": _margin(errors - ratio * default) / base}
