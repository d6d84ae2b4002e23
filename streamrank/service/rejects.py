"""The records that a live board left out: the latest ones, and any unbroken run of them."""

import re
from collections import Counter, deque
from collections.abc import Mapping

import msgspec

from streamrank_consumers.batch import Batch, Table, messages_of

KEPT = 10_000
LONG_RUN = 100

_EXCERPT_BYTES = 500
_MOST_REASONS = 50
_VALUE = re.compile(
    r"""^(item|rating|user|vote_id|time|category|op) (['"\[{(].*['"\]})]|\S*\d\S*) """
)
_PLACE = re.compile(r" \(byte \d+\)")


class DeadLetters:
    """The latest rejects, as lines of JSON. Checkpoints hold them, so a crash repeats none."""

    def __init__(self, text: bytes = b"") -> None:
        self._lines = deque(text.splitlines(keepends=True), KEPT)

    def add(self, batch: Batch, rejects: Mapping[int, str]) -> None:
        records = batch.records
        assert not isinstance(records, Table), "a live log holds messages"
        messages = messages_of(records)
        for row in sorted(rejects)[-KEPT:]:
            message = messages[row]
            excerpt = None if message is None else message[:_EXCERPT_BYTES].decode(errors="replace")
            letter = {"position": batch.where(row), "reason": rejects[row], "record": excerpt}
            self._lines.append(msgspec.json.encode(letter) + b"\n")

    def text(self) -> bytes:
        return b"".join(self._lines)


def lengthened(run: Mapping[str, int], rejects: Mapping[int, str]) -> dict[str, int]:
    """Add rejects to a count by reason, in which reasons that differ only in a value are one.

    >>> lengthened({}, {0: "rating 'a' is not a number", 1: "rating 'b' is not a number"})
    {'rating is not a number': 2}
    """
    counts = Counter(run)
    for reason, count in Counter(rejects.values()).items():
        counts[_PLACE.sub("", _VALUE.sub(r"\1 ", reason))] += count
    commonest = dict(counts.most_common(_MOST_REASONS))
    if rest := counts.total() - sum(commonest.values()):
        commonest["others"] = commonest.get("others", 0) + rest
    return commonest


def long_run(runs: Mapping[str, Mapping[str, int]]) -> str | None:
    """Describe a topic that has had nothing but rejects for long, if one has."""
    for topic, run in runs.items():
        if (length := sum(run.values())) >= LONG_RUN:
            reason = max(run, key=run.__getitem__)
            return f"the last {length:,} records of {topic} were rejected, most because: {reason}"
    return None
