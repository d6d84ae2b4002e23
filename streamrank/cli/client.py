"""Read a running server's board."""

import json
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import urlopen

from streamrank.errors import StreamrankError


def fetch_board(url: str, n: int, category: str | None) -> tuple[dict[str, Any], str]:
    """Return the top n, and a warning if the server has not read its whole topic."""
    status = _get(url, "status")
    warning = ""
    if not status["caught_up"]:
        behind = f"{status['lag']:,} records behind" if status["lag"] else "out of touch with Kafka"
        warning = f"the server is {behind}"
    return _get(url, "boards/default/top", n=n, category=category), warning


def fetch_explanation(url: str, item: str, category: str | None) -> Any:
    return _get(url, f"boards/default/explain/{quote(item, safe='')}", category=category)


def _get(server: str, path: str, **query: Any) -> Any:
    base = (server if "://" in server else f"http://{server}").partition("/v1/")[0].rstrip("/")
    given = urlencode({name: value for name, value in query.items() if value is not None})
    url = f"{base}/v1/{path}?{given}".removesuffix("?")
    try:
        with urlopen(url, timeout=30) as reply:
            return json.load(reply)
    except HTTPError as error:
        problem = str(error)
        with suppress(ValueError, LookupError, TypeError):
            problem = json.load(error)["error"]
        raise StreamrankError(f"{url}: {problem}") from None
    except (OSError, ValueError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        raise StreamrankError(f"{url}: {reason}; is `streamrank serve` running there?") from None
