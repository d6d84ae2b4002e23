"""The ASGI application: find a request's route, admit it, and answer.

A board's reply is kept while the board stands still, so a busy read costs little but its bytes.
"""

import logging
from dataclasses import dataclass
from time import perf_counter
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from streamrank.decode.values import shown
from streamrank.errors import CursorError, StreamrankError
from streamrank.leaderboard import Leaderboard
from streamrank.web.endpoint import Endpoint
from streamrank.web.guard import Guard
from streamrank.web.replies import Tagged, as_json, body_of
from streamrank.web.routes import endpoints
from streamrank.web.site import Site
from streamrank_consumers.errors import SourceError

LARGEST_QUERY = 2 << 20

_KEPT_CALLS = 512
_LARGEST_KEPT = 64 << 10
_QUERY = msgspec.json.Decoder(dict[str, list[str | int] | str])

log = logging.getLogger("streamrank")


@dataclass(slots=True)
class _Call:
    """A request that has been understood, and perhaps the last reply to it."""

    endpoint: Endpoint
    arguments: dict[str, Any]
    board: Leaderboard | None
    reply: Tagged | None = None
    as_of: object = None


class App:
    def __init__(self, site: Site, guard: Guard) -> None:
        self._site, self._stale = site, site.live.pipeline.stale
        self._admit = {
            "anyone": guard.admit,
            "reader": guard.admit_reader,
            "writer": guard.admit_writer,
        }
        self._calls: dict[tuple[str, str, bytes], _Call] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, request, route = perf_counter(), Request(scope, receive), "none"
        key = scope["method"], scope["path"], scope["query_string"]
        try:
            call = self._calls.get(key)
            endpoint, in_path = (call.endpoint, {}) if call else _find(*key[:2])
            route = endpoint.function.__name__
            self._admit[endpoint.access](request)
            call = call or await self._understand(request, endpoint, in_path, key)
            reply = await self._answer(call, request)
        except Exception as error:
            reply = _refusal(error)
        self._site.metrics.requests(route, reply.status_code).observe(perf_counter() - start)
        await reply(scope, receive, send)

    async def _understand(
        self, request: Request, endpoint: Endpoint, in_path: dict[str, str], key: Any
    ) -> _Call:
        board = self._board(in_path.pop("board")) if "board" in in_path else None
        pairs: list[tuple[str, Any]] = [*in_path.items(), *_in_query(key[2], endpoint)]
        if posted := key[0] == "POST" and endpoint.takes_json:
            pairs += _in_body(await body_of(request, LARGEST_QUERY))
        call = _Call(endpoint, endpoint.parse(pairs), board)
        if not posted and "cursor" not in call.arguments and len(key[2]) < 2048:
            if len(self._calls) >= _KEPT_CALLS:
                self._calls.clear()
            self._calls[key] = call
        return call

    async def _answer(self, call: _Call, request: Request) -> Response:
        endpoint, board, reply = call.endpoint, call.board, call.reply
        # Taken before the read: if a write comes between, the reply is merely made again.
        as_of = board and (board.stamp(), stale := self._stale())
        if reply is None or as_of != call.as_of:
            at_hand = {Site: self._site, Leaderboard: board, Request: request}
            wanted = {name: at_hand[kind] for name, kind in endpoint.wants.items()}
            result = endpoint.function(**wanted, **call.arguments)
            result = await result if endpoint.waits else result
            if isinstance(result, Response):
                return result
            if board is None:
                return as_json(result)
            reply = Tagged(result | {"stale": stale} if stale else result)
            if len(reply.body) <= _LARGEST_KEPT:
                call.reply, call.as_of = reply, as_of
        return reply.unless_held(request.headers.get("if-none-match"))

    def _board(self, name: str) -> Leaderboard:
        boards = self._site.live.boards
        if name not in boards:
            raise HTTPException(404, f"there is no board {shown(name)}; see /v1/boards")
        return boards[name]


def _find(method: str, path: str) -> tuple[Endpoint, dict[str, str]]:
    for endpoint in endpoints:
        if match := endpoint.pattern.fullmatch(path):
            if ("GET" if method == "HEAD" else method) in endpoint.methods:
                return endpoint, match.groupdict()
            allowed = ", ".join(endpoint.methods)
            raise HTTPException(405, f"this route takes {allowed}", {"allow": allowed})
    raise HTTPException(404, f"there is no route {shown(path)}; /openapi.json lists them")


def _in_query(query: bytes, endpoint: Endpoint) -> list[tuple[str, Any]]:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict") if query else []
    except UnicodeDecodeError:
        raise HTTPException(400, "the query is not percent-encoded UTF-8") from None
    return [(name, [value] if name in endpoint.lists else value) for name, value in pairs]


def _in_body(body: bytes) -> list[tuple[str, Any]]:
    try:
        return list(_QUERY.decode(body).items())
    except ValueError as error:
        wanted = 'a JSON object of the parameters, such as {"item": ["A", "B"]}'
        raise HTTPException(400, f"the body must be {wanted}: {error}") from None


def _refusal(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return as_json({"error": error.detail}, error.status_code, error.headers)
    codes = {CursorError: 410, SourceError: 503, StreamrankError: 400, ClientDisconnect: 400}
    for kind, code in codes.items():
        if isinstance(error, kind):
            return as_json({"error": str(error)}, code)
    log.error("a request failed", exc_info=error, extra={"event": "request failed"})
    return as_json({"error": "a fault in streamrank; its log has the cause"}, 500)
