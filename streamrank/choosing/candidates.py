"""The settings that `evaluate` tries, each named by the flags that choose it."""

import shlex
from dataclasses import fields
from typing import Any

from streamrank.settings import METHODS, Ranking

DEFAULT = "(default)"

_USUAL: list[dict[str, Any]] = [
    {},
    {"prior_weight": "fitted", "prior_mean": "items"},
    {"prior_mean": "items"},
    {"damping": 0.75},
    *({"method": name} for name in METHODS if name not in ("bayes", "curve")),
]
_NO_BEARING = "interval", "category_prior", "hold_prior", "refresh", "keep_anonymous"


def candidates(own: dict[str, Any]) -> dict[str, Ranking]:
    """Return the default, the usual alternatives, and last the user's `own` settings if new.

    >>> list(candidates({"damping": "0.5"}))[-2:]
    ['--method steamdb', '--damping 0.5']
    """
    default, checked = Ranking(), Ranking(**own)
    chosen = {
        name: own[name]
        for name in (setting.name for setting in fields(Ranking))
        if own.get(name) is not None and name not in _NO_BEARING
        # Beside a setting that implies another method, even the default one has to be named.
        if name == "method" or getattr(checked, name) != getattr(default, name)
    }
    found: dict[Ranking, str] = {}
    for settings in _USUAL:
        if settings.get("method") in ("wilson", "steamdb") and "positive_above" in chosen:
            settings = settings | {"positive_above": chosen["positive_above"]}
        found[Ranking(**settings)] = _flags(settings)
    found.setdefault(Ranking(**chosen), _flags(chosen))
    return {flags: ranking for ranking, flags in found.items()}


def _flags(settings: dict[str, Any]) -> str:
    pairs = (("--" + name.replace("_", "-"), str(value)) for name, value in settings.items())
    return " ".join(map(shlex.join, pairs)) or DEFAULT
