"""The HTTP routes. Every reply is JSON, errors included."""

import ipaddress
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from streamrank.decode.values import shown
from streamrank.errors import StreamrankError
from streamrank.ranker import Ranker
from streamrank.service.pipeline import Pipeline

LARGEST_PAGE = 10_000


class _AnyText(PathConvertor):
    regex = "(?s:.+)"  # An id may hold slashes, and even newlines.


register_url_convertor("streamrank_id", _AnyText())


def application(pipeline: Pipeline, loopback: bool) -> Starlette:
    """Build the app. On `loopback`, a web page cannot reach it under a name of the page's own."""

    def admit(request: Request) -> None:
        if loopback and not _is_local(request.headers.get("host", "")):
            raise HTTPException(403, "this server answers to localhost only; see --host")

    def board(request: Request) -> Ranker:
        admit(request)
        if (name := request.path_params["board"]) != "default":
            raise HTTPException(404, f"there is no board {shown(name)}; the board is 'default'")
        return pipeline.ranker

    async def top(request: Request) -> Response:
        n = _number(request, "n", default=10, most=LARGEST_PAGE)
        offset = _number(request, "offset", default=0, most=2**31)
        category = request.query_params.get("category")
        return _json(board(request).page(n, offset, category).document())

    async def item(request: Request) -> Response:
        ranker, name = board(request), request.path_params["item"]
        row, votes, prior, reason = ranker.look_up(name, request.query_params.get("category"))
        if row is None:
            count = f" ({votes})" * (reason == "not enough votes")
            raise HTTPException(404, f"item {shown(name)} is not on the board: {reason}{count}")
        return _json(row.document() | {"prior": prior.document()})

    async def explain(request: Request) -> Response:
        ranker, name = board(request), request.path_params["item"]
        explanation = ranker.explain(name, request.query_params.get("category"))
        if explanation is None:
            raise HTTPException(404, f"item {shown(name)} has no live vote")
        return _json(explanation.document())

    async def rerank(request: Request) -> Response:
        ranker, items = board(request), request.query_params.getlist("item")
        prior = request.query_params.get("prior", "own")
        if prior not in ("own", "overall") or not 0 < len(items) <= LARGEST_PAGE:
            wanted = f"1 to {LARGEST_PAGE} of item=ID, and takes prior=own or prior=overall"
            raise HTTPException(400, f"rerank needs {wanted}")
        return _json(ranker.rerank(items, own_prior=prior == "own").document())

    async def categories(request: Request) -> Response:
        return _json({"categories": board(request).categories()})

    async def status(request: Request) -> Response:
        admit(request)
        return _json(pipeline.status())

    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return _json({"error": error.detail}, error.status_code, error.headers)
        return _json({"error": str(error)}, 400)

    routes = [
        Route("/v1/boards/{board}/top", top),
        Route("/v1/boards/{board}/items/{item:streamrank_id}", item),
        Route("/v1/boards/{board}/explain/{item:streamrank_id}", explain),
        Route("/v1/boards/{board}/rerank", rerank),
        Route("/v1/boards/{board}/categories", categories),
        Route("/v1/status", status),
    ]
    return Starlette(
        routes=routes, exception_handlers={HTTPException: refuse, StreamrankError: refuse}
    )


def _json(document: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(msgspec.json.encode(document), status, headers, "application/json")


def _number(request: Request, name: str, default: int, most: int) -> int:
    text = request.query_params.get(name, str(default))
    if not (text.isdecimal() and len(text) < 20 and int(text) <= most):
        raise HTTPException(
            400, f"{name} must be a whole number from 0 to {most}, not {shown(text)}"
        )
    return int(text)


def _is_local(host: str) -> bool:
    """Tell whether a Host header names this machine in a way that DNS cannot fake."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if name.lower() in ("127.0.0.1", "localhost", ""):
        return True
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
