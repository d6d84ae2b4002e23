"""The OpenAPI document, made from the routes' own declarations."""

import inspect
from collections.abc import Iterable
from importlib.metadata import version
from types import NoneType, UnionType
from typing import Any, NotRequired, get_args, get_origin, get_type_hints, is_typeddict

import msgspec

from streamrank.settings.inputs import MODERATION
from streamrank.web.endpoint import Argument, Endpoint

_Document = dict[str, Any]

_ERRORS = {400: "A parameter or the body is wrong.", 403: "Refused from this host or page."}
_EVENT = {
    "type": "object",
    "description": "Other names are recognised, or mapped by the server's settings.",
    "properties": {
        "item": {"description": "Text or an integer, as are all ids."},
        "rating": {"description": "A number on the scale; if binary, also up or down."},
        "user": {"description": "A later vote by this user on this item replaces this one."},
        "vote_id": {"description": "The vote's key, if the server has `vote_id` set."},
        "time": {"description": "ISO 8601, or epoch time."},
        "category": {"description": "A name, or a list of them."},
        "op": {"description": "`vote`, the default, or `retract`."},
    },
    "examples": [{"item": "kettle", "user": "ada", "rating": 5}],
}
_ACTION = {
    "type": "object",
    "properties": {
        "op": {"enum": list(MODERATION)},
        "user": {"description": "Whom `erase_user` erases."},
        "item": {"description": "What any other op is about."},
        "votes_from": {"description": "The first moment of the votes to exclude or include."},
        "votes_until": {"description": "The first moment after them."},
        "time": {"description": "When it is done. Votes after this are not erased or removed."},
    },
    "required": ["op"],
    "additionalProperties": False,
    "examples": [{"op": "hide_item", "item": "kettle"}],
}
_SECURITY: _Document = {"anyone": [], "moderator": [{"token": []}]}


def document(endpoints: Iterable[Endpoint]) -> _Document:
    named: _Document = {}
    paths = {
        each.template: {method.lower(): _operation(each, method, named) for method in each.methods}
        for each in endpoints
    }
    tokens = {"token": {"type": "http", "scheme": "bearer"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "streamrank", "version": version("streamrank")},
        "paths": paths,
        "components": {"schemas": named, "securitySchemes": tokens},
    }


def schema(shape: Any, named: _Document) -> _Document:
    """Describe JSON, and add to `named` the classes that it refers to.

    A shape is a type, a dict of shapes, a list of one shape, or a tuple of objects to merge.
    """
    if isinstance(shape, list) or get_origin(shape) is list:
        return {"type": "array", "items": schema((get_args(shape) or shape)[0], named)}
    if isinstance(shape, UnionType) or NoneType in get_args(shape):
        return {"anyOf": [schema(each, named) for each in get_args(shape)]}
    if isinstance(shape, dict | tuple):
        fields = _fields(shape)
        optional = {name: get_args(each)[0] for name, each in fields.items() if _may_lack(each)}
        properties = {name: schema(each, named) for name, each in (fields | optional).items()}
        required = [name for name in fields if name not in optional]
        return {"type": "object", "properties": properties, "required": required}
    if hasattr(shape, "_fields") or is_typeddict(shape):
        named[shape.__name__] = schema(_fields(shape), named)
        return {"$ref": f"#/components/schemas/{shape.__name__}"}
    return msgspec.json.schema(shape)


def _fields(shape: Any) -> _Document:
    """A result's field that has a default is left out of JSON while it is None."""
    if isinstance(shape, dict):
        return shape
    if isinstance(shape, tuple):
        return {name: each for part in shape for name, each in _fields(part).items()}
    optional: Any = NotRequired
    return {
        name: optional[get_args(hint)[0]] if name in getattr(shape, "_field_defaults", ()) else hint
        for name, hint in get_type_hints(shape).items()
    }


def _may_lack(shape: Any) -> bool:
    return get_origin(shape) is NotRequired


def _operation(endpoint: Endpoint, method: str, named: _Document) -> _Document:
    summary, _, more = inspect.cleandoc(endpoint.function.__doc__ or "").partition("\n\n")
    posted = method == "POST" and endpoint.takes_json
    operation: _Document = {
        "operationId": endpoint.function.__name__ + "_posted" * posted,
        "summary": summary,
        "description": more,
        "parameters": _parameters(endpoint, posted),
        "responses": _responses(endpoint, method, named),
        "security": _SECURITY.get(endpoint.access, [{}, {"token": []}]),
    }
    if method == "POST":
        one = _ACTION if endpoint.access == "moderator" else _EVENT
        body = _posted(endpoint) if posted else {"anyOf": [one, {"type": "array", "items": one}]}
        operation["requestBody"] = {"required": True, "content": _json(body)}
    return operation


def _parameters(endpoint: Endpoint, posted: bool) -> list[_Document]:
    parameters = []
    if "{board}" in endpoint.template:
        names = {"type": "string", "examples": ["default"]}
        parameters.append({"name": "board", "in": "path", "required": True, "schema": names})
    for name, argument in {} if posted else endpoint.arguments.items():
        place = "path" if f"{{{name}}}" in endpoint.template else "query"
        about = {"name": name, "in": place, "required": argument.required}
        parameters.append(about | {"schema": _accepted(argument)})
    return parameters


def _posted(endpoint: Endpoint) -> _Document:
    arguments = endpoint.arguments
    return {
        "type": "object",
        "properties": {name: _accepted(each) for name, each in arguments.items()},
        "required": [name for name, each in arguments.items() if each.required],
        "additionalProperties": False,
    }


def _accepted(argument: Argument) -> _Document:
    has_default = not argument.required and argument.default is not None
    return msgspec.json.schema(argument.kind) | (
        {"default": argument.default} if has_default else {}
    )


def _responses(endpoint: Endpoint, method: str, named: _Document) -> _Document:
    reply, errors = endpoint.reply, _ERRORS | dict(endpoint.errors)
    content = {reply: {}} if isinstance(reply, str) else _json(schema(reply, named))
    responses: _Document = {"200": {"description": "Done.", "content": content}}
    if endpoint.access != "anyone":
        errors[401] = "The server wants a token."
    if method == "POST":
        errors[413] = "The body is too large."
    if "{board}" in endpoint.template:
        errors[404] = "There is no such board, or the item is not on it."
        responses["304"] = {"description": "The reply is the one whose ETag is in If-None-Match."}
    named["Error"] = schema({"error": str}, named)
    error = _json({"$ref": "#/components/schemas/Error"})
    return responses | {
        str(code): {"description": text, "content": error} for code, text in sorted(errors.items())
    }


def _json(described: _Document) -> _Document:
    return {"application/json": {"schema": described}}
