"""The HTTP routes. Every reply is JSON, errors included."""

from collections.abc import Callable
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from streamrank.decode.values import shown
from streamrank.errors import StreamrankError
from streamrank.ranker import Ranker
from streamrank.service.guard import Guard
from streamrank.service.pipeline import Pipeline
from streamrank.service.posting import LARGEST_BODY, Posting
from streamrank_consumers.errors import SourceError

LARGEST_PAGE = 10_000

_LONGEST_WAIT = 30


class _AnyText(PathConvertor):
    regex = "(?s:.+)"  # An id may hold slashes, and even newlines.


register_url_convertor("streamrank_id", _AnyText())


def application(
    pipeline: Pipeline,
    guard: Guard,
    posting: Posting | None = None,
    checkpoint: Callable[[], dict[str, Any] | None] = lambda: None,
) -> Starlette:
    """Build the app. `checkpoint` gives that part of the status."""

    def answer(document: dict[str, Any]) -> Response:
        stale = pipeline.stale()
        return _json(document | {"stale": stale} if stale else document)

    def board(request: Request) -> Ranker:
        guard.admit_reader(request)
        if (name := request.path_params["board"]) != "default":
            raise HTTPException(404, f"there is no board {shown(name)}; the board is 'default'")
        return pipeline.ranker

    async def top(request: Request) -> Response:
        n = _number(request, "n", default=10, most=LARGEST_PAGE)
        offset = _number(request, "offset", default=0, most=2**31)
        category = request.query_params.get("category")
        return answer(board(request).page(n, offset, category).document())

    async def item(request: Request) -> Response:
        ranker, name = board(request), request.path_params["item"]
        row, votes, prior, reason = ranker.look_up(name, request.query_params.get("category"))
        if row is None:
            count = f" ({votes})" * (reason == "not enough votes")
            raise HTTPException(404, f"item {shown(name)} is not on the board: {reason}{count}")
        return answer(row.document() | {"prior": prior.document()})

    async def explain(request: Request) -> Response:
        ranker, name = board(request), request.path_params["item"]
        explanation = ranker.explain(name, request.query_params.get("category"))
        if explanation is None:
            raise HTTPException(404, f"item {shown(name)} has no live vote")
        return answer(explanation.document())

    async def rerank(request: Request) -> Response:
        ranker, items = board(request), request.query_params.getlist("item")
        prior = request.query_params.get("prior", "own")
        if prior not in ("own", "overall") or not 0 < len(items) <= LARGEST_PAGE:
            wanted = f"1 to {LARGEST_PAGE} of item=ID, and takes prior=own or prior=overall"
            raise HTTPException(400, f"rerank needs {wanted}")
        return answer(ranker.rerank(items, own_prior=prior == "own").document())

    async def categories(request: Request) -> Response:
        return answer({"categories": board(request).categories()})

    async def status(request: Request) -> Response:
        guard.admit_reader(request)
        writing = {"write_error": posting and posting.error, "checkpoint": checkpoint()}
        return _json(pipeline.status() | writing)

    async def ready(request: Request) -> Response:
        guard.admit(request)  # A probe has no token, and learns nothing more.
        unready = bool(pipeline.unready())
        return _json({"ready": not unready}, 503 if unready else 200)

    async def events(request: Request) -> Response:
        guard.admit_writer(request)
        if posting is None:
            raise HTTPException(
                403, "this server only reads; to post events, give it a --write-topic"
            )
        wait = request.query_params.get("wait", "false").lower()
        if wait not in ("true", "1", "", "false", "0"):
            raise HTTPException(400, f"wait must be true or false, not {shown(wait)}")
        accepted, ignored, offsets = await posting.post(await _body(request))
        reply: dict[str, Any] = {"accepted": accepted, "ignored": ignored}
        if wait not in ("false", "0"):
            reply["visible"] = await pipeline.shows(offsets, _LONGEST_WAIT)
        return _json(reply)

    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return _json({"error": error.detail}, error.status_code, error.headers)
        return _json({"error": str(error)}, 503 if isinstance(error, SourceError) else 400)

    routes = [
        Route("/v1/boards/{board}/top", top),
        Route("/v1/boards/{board}/items/{item:streamrank_id}", item),
        Route("/v1/boards/{board}/explain/{item:streamrank_id}", explain),
        Route("/v1/boards/{board}/rerank", rerank),
        Route("/v1/boards/{board}/categories", categories),
        Route("/v1/status", status),
        Route("/v1/ready", ready),
        Route("/v1/events", events, methods=["POST"]),
    ]
    refused = HTTPException, StreamrankError, SourceError, ClientDisconnect
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(refused, refuse))


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"a body holds at most {LARGEST_BODY >> 20} MB")
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > LARGEST_BODY:
            raise too_large
    return bytes(body)


def _json(document: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(msgspec.json.encode(document), status, headers, "application/json")


def _number(request: Request, name: str, default: int, most: int) -> int:
    text = request.query_params.get(name, str(default))
    if not (text.isdecimal() and len(text) < 20 and int(text) <= most):
        raise HTTPException(
            400, f"{name} must be a whole number from 0 to {most}, not {shown(text)}"
        )
    return int(text)
