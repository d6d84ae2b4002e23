"""Read a running server's board."""

import json
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

from streamrank.errors import StreamrankError


class Client:
    def __init__(self, url: str, token: str | None) -> None:
        self._base = (url if "://" in url else f"http://{url}").partition("/v1/")[0].rstrip("/")
        self._token = token

    def board(self, n: int, category: str | None) -> tuple[dict[str, Any], str]:
        """Return the top n, and a warning if it is stale."""
        page = self._get("top", n=n, category=category)
        return page, f"the board is stale: {page['stale']}" if "stale" in page else ""

    def explanation(self, item: str, category: str | None) -> Any:
        return self._get(f"explain/{quote(item, safe='')}", category=category)

    def _get(self, path: str, **query: Any) -> Any:
        given = urlencode({name: value for name, value in query.items() if value is not None})
        url = f"{self._base}/v1/boards/default/{path}?{given}".removesuffix("?")
        try:
            request = Request(url)
            if self._token:
                request.add_unredirected_header("Authorization", f"Bearer {self._token.strip()}")
            with urlopen(request, timeout=30) as reply:
                return json.load(reply)
        except HTTPError as error:
            problem = str(error)
            with suppress(ValueError, LookupError, TypeError):
                problem = json.load(error)["error"]
            raise StreamrankError(
                f"{url}: {problem}{'; see --read-token' * (error.code == 401)}"
            ) from None
        except (OSError, ValueError, HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise StreamrankError(
                f"{url}: {reason}; is `streamrank serve` running there?"
            ) from None
