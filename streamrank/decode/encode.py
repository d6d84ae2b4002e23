"""Events as JSON messages of our own format, which decode to the same events."""

from collections.abc import Iterator

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from streamrank.core.events import NO_TIME, RETRACT, Events, Texts
from streamrank.scale import STEPS


class _Message(msgspec.Struct, omit_defaults=True, gc=False):
    item: str | None = None
    rating: float | None = None
    user: str | None = None
    vote_id: str | None = None
    category: str | list[str] | None = None
    time: str | None = None
    op: str | None = None


def encoded(events: Events) -> Iterator[tuple[bytes, bytes]]:
    """Yield keys and values. A vote id is the key where there is one, as its item may change."""

    def texts(ids: Texts | None) -> list[str | None]:
        return (
            [text or None for text in ids.to_arrow().to_pylist()] if ids else [None] * events.size
        )

    retracts = events.rating == RETRACT
    moments = pa.array(events.time, pa.timestamp("ns"), mask=events.time == NO_TIME)
    iso = pc.replace_substring_regex(moments.cast(pa.string()), r" (.*?)\.?(000)*$", r"T\1Z")
    messages = map(
        _Message,
        texts(events.item),
        pa.array(events.rating / STEPS, mask=retracts).to_pylist(),
        texts(events.user),
        texts(events.vote_id),
        # Alone, a text in brackets would be read back as a list that was written out.
        [[text] if text and text[0] == "[" else text for text in texts(events.category)],
        iso.to_pylist(),
        ["retract" if retract else None for retract in retracts.tolist()],
    )
    for message in messages:
        yield (message.vote_id or message.item or "").encode(), msgspec.json.encode(message)
