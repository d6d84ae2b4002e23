"""Users' text as SQL. The results are printable ASCII, so no encoding or line end can bend them."""

import re
from collections.abc import Iterable, Mapping


def literal(text: str) -> str:
    r"""Return a string literal.

    >>> print(literal("it's"), literal("é\n"))
    'it''s' U&'\00e9\000a'
    """
    quoted = "'" + text.replace("'", "''") + "'"
    if text.isascii() and text.isprintable():
        return quoted
    return "U&" + _escaped(quoted, r"[^ -~]|\\", "\\")


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, sorted(texts)))


def json_path(steps: Iterable[str]) -> str:
    r"""Return the literal of a path into the first element of an array.

    >>> print(json_path(["review", "a*"]))
    'lax $[0]["review"]["a\u002a"]'
    """
    names = (_escaped(step, r"[^A-Za-z0-9_-]", r"\u") for step in steps)
    return literal("lax $[0]" + "".join(f'["{name}"]' for name in names))


def table_options(options: Mapping[str, str]) -> str:
    return ",\n  ".join(f"{literal(name)} = {literal(value)}" for name, value in options.items())


def _escaped(text: str, unsafe: str, prefix: str) -> str:
    def units(match: re.Match[str]) -> str:
        digits = match[0].encode("utf-16-be", "surrogatepass").hex(" ", 2)
        return "".join(prefix + unit for unit in digits.split())

    return re.sub(unsafe, units, text)
