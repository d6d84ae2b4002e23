"""Ask a running server."""

import json
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

from streamrank.errors import StreamrankError


class UnreachableError(StreamrankError):
    """The server gave no answer, or a proxy answered for it. Asking again later may work."""


class Client:
    timeout: float = 30
    """The seconds to wait for a reply."""

    def __init__(self, url: str, token: str | None, board: str = "default") -> None:
        self._base = (url if "://" in url else f"http://{url}").partition("/v1/")[0].rstrip("/")
        self._token, self._name = token, board
        self._board = f"boards/{quote(board, safe='')}"

    def page(self, n: int, category: str | None, *, bottom: bool = False) -> Any:
        return self._get(f"{self._board}/{'bottom' if bottom else 'top'}", n=n, category=category)

    def explanation(self, item: str, category: str | None) -> Any:
        return self._get(f"{self._board}/explain", item=item, category=category)

    def settings_behind(self, reply: dict[str, Any]) -> dict[str, Any]:
        """Only a timed board's are asked for, and each time: a restart may have changed them."""
        boards = self._get("boards")["boards"] if "as_of" in reply else []
        return next((each["settings"] for each in boards if each["name"] == self._name), {})

    def status(self) -> Any:
        return self._get("status")

    def moderate(self, events: list[dict[str, Any]]) -> Any:
        self.timeout = 90  # The server may wait twice for its log.
        return self._ask("moderation", {"wait": "true"}, json.dumps(events).encode())

    def _get(self, path: str, **query: Any) -> Any:
        return self._ask(path, query)

    def _ask(self, path: str, query: dict[str, Any], body: bytes | None = None) -> Any:
        given = urlencode({name: value for name, value in query.items() if value is not None})
        url = f"{self._base}/v1/{path}?{given}".removesuffix("?")
        try:
            request = Request(url, body)
            if self._token:
                request.add_unredirected_header("Authorization", f"Bearer {self._token.strip()}")
            with urlopen(request, timeout=self.timeout) as reply:
                return json.load(reply)
        except HTTPError as error:
            problem = str(error)
            with suppress(ValueError, LookupError, TypeError):
                problem = json.load(error)["error"]
            kind = UnreachableError if error.code >= 500 else StreamrankError
            advice = f"; see --{'moderation' if body else 'read'}-token" * (error.code == 401)
            raise kind(f"{url}: {problem}{advice}") from None
        except (OSError, ValueError, HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise UnreachableError(
                f"{url}: {reason}; is `streamrank serve` running there?"
            ) from None
