"""Log files as a stream of valid events, for replay and for publishing."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from streamrank.core.events import Events
from streamrank.decode.mapping import Mapping
from streamrank.decode.scales import SAMPLE, pick_scale
from streamrank.decode.validate import Found, validate
from streamrank.errors import EventError
from streamrank.scale import Scale
from streamrank.settings import Fields
from streamrank_consumers.batch import Batch
from streamrank_consumers.files import display_name, read_file

log = logging.getLogger("streamrank")

_Mapped = tuple[Batch, Found, Mapping]


class Logs:
    """One pass over files, in order. With no scale given, opening reads ahead to pick one."""

    def __init__(
        self,
        paths: Sequence[str],
        fields: Fields,
        scale: Scale | None,
        skip_bad: bool,
        announce: Callable[[str], None] = log.info,
        on_read: Callable[[int], None] = lambda total_bytes: None,
    ) -> None:
        self._skip_bad, self._announce = skip_bad, announce
        self._mapped = self._read(paths, fields, on_read)
        self.scale = scale or self._pick_scale()

    def __iter__(self) -> Iterator[Events]:
        """Yield events. A bad record raises EventError, unless it is to be skipped."""
        skipped, ignored, first_bad = 0, 0, ""
        for batch, found, mapping in self._mapped:
            events, rejects, left_out = validate(found, self.scale)
            if rejects:
                first_bad = first_bad or f"{batch.where(min(rejects))}: {rejects[min(rejects)]}"
                if not self._skip_bad:
                    mapping.survey.confirm()  # A wrong field name would be the real cause.
                    other = "another --scale, or " if "scale" in rejects[min(rejects)] else ""
                    raise EventError(
                        f"{first_bad}; pass {other}--skip-bad to leave such records out"
                    )
            skipped, ignored = skipped + len(rejects), ignored + left_out
            yield events
        if ignored:
            self._announce(f"ignored {_records(ignored)} that did not match --where")
        if skipped:
            self._announce(f"skipped {_records(skipped, 'bad ')}; the first was {first_bad}")

    def _read(
        self, paths: Sequence[str], fields: Fields, on_read: Callable[[int], None]
    ) -> Iterator[_Mapped]:
        total = 0
        for path in paths:
            mapping, before = Mapping(fields, display_name(path), self._announce), total
            for batch in read_file(path, mapping.names):
                total = before + batch.position[0]
                on_read(total)
                yield batch, mapping.apply(batch), mapping
            mapping.survey.confirm()

    def _pick_scale(self) -> Scale:
        ahead, rows = [], 0
        for batch, found, mapping in self._mapped:
            # Keep no raw records: there may be any number that --where leaves out.
            ahead.append((Batch([], batch.where), found, mapping))
            rows += len(found.rows) + len(found.rejects)
            if rows >= SAMPLE:
                break
        self._mapped = chain(ahead, self._mapped)
        scale = pick_scale(found for _, found, _ in ahead)
        self._announce(f"scale {scale}, judging by the ratings; --scale sets another")
        return scale


def _records(count: int, kind: str = "") -> str:
    return f"{count:,} {kind}record{'s' * (count != 1)}"
