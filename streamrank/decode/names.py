"""Which of a record's fields hold the item, the rating and the rest."""

import re
from collections.abc import Sequence

from streamrank.decode.values import number_of
from streamrank.errors import EventError, SettingError
from streamrank.settings import Fields

REQUIRED = "item", "rating"

_THINGS = "item product movie film book game app business listing article post video song track"
_USUAL = {
    "item": (
        "item product sku asin " + " ".join(f"{thing}id" for thing in _THINGS.split()),
        "movie film book game isbn commentid",
    ),
    "rating": ("rating stars score starrating", "vote overall liked"),
    "user": ("user userid voter voterid reviewerid customerid", "username reviewer customer uid"),
    "vote_id": (),
    "time": (
        "time ts timestamp eventtime",
        "date datetime createdat updatedat ratedat ratingtime unixreviewtime",
    ),
    "op": ("op",),
}
"""By field, its usual names: first the sure ones, then those taken only if no sure one is there."""


def plain(name: str) -> str:
    """Drop what differs between spellings of a name: `user_id`, `userId`, `User ID`."""
    return re.sub(r"[\s_-]", "", name).casefold()


class Names:
    """The user's choices, and the usual names for the fields that they left open."""

    def __init__(self, fields: Fields) -> None:
        choices = {role: getattr(fields, role) for role in _USUAL}
        self.roles = [role for role, name in choices.items() if name != "none" or role in REQUIRED]
        self.chosen: dict[str, str] = {role: choices[role] for role in self.roles if choices[role]}
        self.conditions: dict[str, set[str]] = {}
        for condition in fields.where:
            name, equals, value = condition.partition("=")
            if not (name and equals):
                raise SettingError(f"where must be FIELD=VALUE, not {condition!r}")
            self.conditions.setdefault(name, set()).add(value)
        self.paths = [*self.chosen.values(), *self.conditions]

    def candidates(self, role: str, names: Sequence[str], numbered: bool) -> list[list[int]]:
        """Return the places in `names` that may hold a field, in groups from best to worst."""
        if role in self.chosen:
            return self.named(self.chosen[role], names, numbered)
        taken = {
            place for path in self.paths for g in self.named(path, names, numbered) for place in g
        }
        free = {place: plain(name) for place, name in enumerate(names) if place not in taken}
        groups = [[at for at in free if free[at] in usual.split()] for usual in _USUAL[role]]
        return [group for group in groups if group]

    def named(self, path: str, names: Sequence[str], numbered: bool) -> list[list[int]]:
        """As `candidates`, for a field that the user named. Its exact spelling comes first."""
        exact = [place for place, name in enumerate(names) if name == path]
        if numbered and not exact and path.isdecimal() and 1 <= int(path) <= len(names):
            return [[int(path) - 1]]
        loose = [at for at, name in enumerate(names) if name != path and plain(name) == plain(path)]
        return [group for group in (exact, loose) if group]

    def places(self, names: Sequence[str], numbered: bool = True) -> list[int]:
        """Return the places of all the fields that may be read."""
        groups = [g for role in self.roles for g in self.candidates(role, names, numbered)]
        groups += [g for path in self.conditions for g in self.named(path, names, numbered)]
        return sorted({place for group in groups for place in group})

    def numeric(self, names: Sequence[str]) -> dict[int, str]:
        """Return the role of each key that may hold a rating or a time, by place."""
        roles = [role for role in self.roles if role in ("rating", "time")]
        groups = [(role, g) for role in roles for g in self.candidates(role, names, numbered=False)]
        return {place: role for role, group in groups for place in group}

    def is_header(self, cells: Sequence[str]) -> bool:
        named = ["" if _is_value(cell) else cell for cell in cells]  # "2" is not `--item 2`.
        return all(self.candidates(role, named, numbered=False) for role in REQUIRED)

    def is_data(self, cells: Sequence[str]) -> bool:
        ratings = [at for group in self.candidates("rating", cells, numbered=True) for at in group]
        return any(map(_is_value, cells)) or any(not cells[at] for at in ratings)


def _is_value(cell: str) -> bool:
    try:
        return number_of(cell) is not None
    except EventError:
        return False
