"""Read a running server's board."""

import json
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import urlopen

from streamrank.errors import StreamrankError


def fetch_board(url: str, n: int) -> tuple[dict[str, Any], str]:
    """Return the top n, and a warning if the server has not read its whole topic."""
    base = (url if "://" in url else f"http://{url}").partition("/v1/")[0].rstrip("/")
    status = _get(f"{base}/v1/status")
    warning = ""
    if not status["caught_up"]:
        behind = f"{status['lag']:,} records behind" if status["lag"] else "out of touch with Kafka"
        warning = f"the server is {behind}"
    return _get(f"{base}/v1/boards/default/top?n={n}"), warning


def _get(url: str) -> Any:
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
