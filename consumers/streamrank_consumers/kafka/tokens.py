"""OAuth tokens, got afresh for each login. No message here quotes a token or a reply's body."""

import asyncio
import re
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode, urlsplit

from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaError

from streamrank_consumers.kafka.connection import Connection
from streamrank_consumers.kafka.web import fetch_json


class TokenError(KafkaError):  # type: ignore[misc]
    """An error of any other family would end the task of aiokafka's that was logging in."""


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def token(self) -> str:
        return await asyncio.to_thread(self._get)

    def _get(self) -> str:
        path, url = self._connection.token_file, self._connection.token_url or ""
        origin = path or urlsplit(url).netloc
        try:
            token = Path(path).read_text().strip() if path else self._ask(url)
        except HTTPError as error:
            error.close()
            raise TokenError(f"no token from {origin}: it answered HTTP {error.code}") from None
        except OSError as error:
            raise TokenError(f"no token from {origin}: {error}") from None
        except (HTTPException, ValueError, LookupError, TypeError):
            token = None
        if not (isinstance(token, str) and re.fullmatch(r"[\w.~+/=-]+", token, re.ASCII)):
            raise TokenError(f"no token from {origin}: what it gave is not a bearer token")
        return token

    def _ask(self, url: str) -> Any:
        """Use the client credentials grant of RFC 6749."""
        settings = self._connection
        form = {"grant_type": "client_credentials"}
        if settings.token_scope:
            form["scope"] = settings.token_scope
        pair = f"{quote_plus(settings.username or '')}:{quote_plus(settings.password or '')}"
        return fetch_json(settings, url, pair, urlencode(form).encode())["access_token"]
