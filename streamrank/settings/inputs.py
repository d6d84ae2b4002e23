"""Where each kind of input keeps its parts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from streamrank.errors import SettingError
from streamrank.settings.group import Group, either, setting, texts, whole

PRESETS = "avro", "cloudevents", "confluent", "confluent-ratings", "connect", "debezium"


def _words(name: str, given: Any) -> tuple[str, ...]:
    """A word may be a JSON boolean, so it may be a TOML one."""
    each = given if isinstance(given, list | tuple) else [given]
    words = texts(name, [str(word) if isinstance(word, bool) else word for word in each])
    return tuple(sorted({word.strip().lower() for text in words for word in text.split(",")}))


def _presets(name: str, given: Any) -> tuple[str, ...]:
    return tuple(either(*PRESETS)(name, word) for word in _words(name, given))


MODERATION = (
    "erase_user",
    "remove_item",
    "hide_item",
    "restore_item",
    "exclude_votes",
    "include_votes",
)
"""The words for `op` that only a moderator may use."""


@dataclass(frozen=True)
class Fields(Group):
    """Where a record keeps each part of an event: a name, a dotted path or a column number."""

    item: str | None = setting(None, "FIELD", "What is rated.")
    rating: str | None = setting(None, "FIELD", "The rating.")
    user: str | None = setting(None, "FIELD", "Who voted; `none` counts every event.")
    vote_id: str | None = setting(None, "FIELD", "A vote's own id, to key votes by.")
    time: str | None = setting(None, "FIELD", "When the vote was cast; `none` ignores it.")
    category: str | None = setting(None, "FIELD", "The item's categories; `none` ignores them.")
    op: str | None = setting(None, "FIELD", "The field that says vote or retract.")
    where: tuple[str, ...] = setting((), "FIELD=VALUE", "Ignore other records. Repeatable.")
    preset: tuple[str, ...] = setting(
        (), "NAME", f"The messages' format: {', '.join(PRESETS)}. Repeatable.", _presets
    )
    vote_op: tuple[str, ...] = setting((), "WORD", "Your op for a vote. Repeatable.", _words)
    retract_op: tuple[str, ...] = setting(
        (), "WORD", "Your op for a retraction. Repeatable.", _words
    )
    key_pattern: str | None = setting(None, "TEXT", "The parts of a text key, as in {user}:{item}.")
    decimal_scale: int | None = setting(
        None, "N", "Debezium with no schemas: a base64 number's decimals.", whole(0, 100)
    )
    truncated_at: str | None = setting(None, "TIME", "Debezium: ignore the changes before this.")


@dataclass(frozen=True)
class TotalFields(Group):
    """The columns of a table or a topic of totals, and how a table seeds a log."""

    count: str | None = setting(None, "FIELD", "Totals: the number of votes.")
    positive: str | None = setting(
        None, "FIELD", "Totals: upvotes, or ratings above --positive-above."
    )
    negative: str | None = setting(None, "FIELD", "Totals: downvotes.")
    sum: str | None = setting(None, "FIELD", "Totals: the sum of the ratings; with --count.")
    squares: str | None = setting(None, "FIELD", "Totals: the sum of squared ratings; with --sum.")
    mean: str | None = setting(None, "FIELD", "Totals: the mean rating; with --count.")
    levels: str | None = setting(None, "A,B,...", "Totals: the votes per level, worst first.")
    seed: str | None = setting(None, "FILE", "Start from these totals, and add the log's votes.")
    seed_item: str | None = setting(None, "FIELD", "The seed's column of items.")
    cut_off: str | None = setting(
        None,
        "TIME|none",
        "The seed or backfill holds the votes up to this time; `none` if it has none of the log's.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seed and not self.cut_off:
            raise SettingError(
                "--seed needs --cut-off: the time of the last vote that it holds, or none if it "
                "holds no vote of the log"
            )
        if self.seed_item and not self.seed:
            raise SettingError("--seed-item needs --seed")

    @property
    def columns(self) -> dict[str, str]:
        """The columns that are named, by setting."""
        kinds = "count", "positive", "negative", "sum", "squares", "mean", "levels"
        return {kind: name for kind in kinds if (name := getattr(self, kind))}


@dataclass(frozen=True)
class CatalogueFields(Group):
    """A file that describes items, and its columns."""

    catalogue: str | None = setting(None, "FILE", "Items' names, categories and availability.")
    catalogue_item: str | None = setting(None, "FIELD", "Its column of items.")
    catalogue_name: str | None = setting(None, "FIELD", "Its column of names, or `none`.")
    catalogue_category: str | None = setting(None, "FIELD", "Its categories, or `none`.")
    catalogue_available: str | None = setting(None, "FIELD", "Its availability, or `none`.")


@dataclass(frozen=True)
class Inputs:
    """The columns of each kind of input."""

    fields: Fields
    totals: TotalFields
    catalogue: CatalogueFields

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        return cls(Fields.of(values), TotalFields.of(values), CatalogueFields.of(values))
