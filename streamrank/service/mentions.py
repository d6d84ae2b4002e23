"""Find a user's id in the text of a bad record, which may be of any form."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_TOKENS = [
    re.compile(pattern)
    for pattern in (
        r'"((?:[^"\\]|\\.)*)',
        r"'([^']*)",
        r"[^,;|\t\r\n]+",
        r"""[^\s,;:|"'{}\[\]]+""",
        r"[\w.@+-]+",
        r"\w+",
    )
]


def spellings(text: str) -> set[str]:
    r"""Return a text as it is, as JSON would read it, and as JSON inside JSON would.

    >>> sorted(spellings(r"zo\u00eb"))
    ['zo\\u00eb', 'zoë']
    """
    return {text, once := _unescaped(text), _unescaped(once)}


def tokens(text: str) -> Iterator[bytes]:
    """Yield the parts of a text that may be an id, for when only a digest of that is known."""
    parts = {part for each in spellings(text) for form in _TOKENS for part in form.findall(each)}
    for part in parts.union(map(_unescaped, parts)):
        with suppress(UnicodeError):
            yield part.encode()


def _unescaped(text: str) -> str:
    return _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text) if "\\" in text else text
