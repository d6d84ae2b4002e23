"""One board of a running server, with the settings that its footer names."""

from typing import Any

from streamrank.cli.client import Client


class Served(Client):
    def __init__(self, url: str, token: str | None, board: str) -> None:
        super().__init__(url, token, board)
        self._name = board

    def settings_behind(self, reply: dict[str, Any]) -> dict[str, Any]:
        """Only a timed board's are asked for, and each time: a restart may have changed them."""
        boards = self._get("boards")["boards"] if "as_of" in reply else []
        return next((each["settings"] for each in boards if each["name"] == self._name), {})
