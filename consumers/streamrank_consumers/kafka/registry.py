"""Writers' schemas, from a registry that speaks Confluent's API."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.client import HTTPException
from importlib.util import find_spec
from io import BytesIO
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from uuid import UUID

import msgspec

from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka.connection import Connection
from streamrank_consumers.kafka.web import fetch_json

Reader = Callable[[bytes], bytes]
"""Turns a payload into JSON, or raises ValueError with the reason."""

_NO_SUCH_SCHEMA = 40403
_MOST_REFERENCES = 1000
_ENCODER = msgspec.json.Encoder(decimal_format="number")


class UnknownSchemaError(LookupError):
    """The registry answers, and has no such schema."""


class Registry:
    def __init__(self, connection: Connection) -> None:
        if not find_spec("fastavro"):
            raise SourceError("--registry needs fastavro: pip install 'streamrank[avro]'")
        self._connection, self._url = connection, (connection.registry or "").rstrip("/")
        self._name = f"the schema registry at {urlsplit(self._url).netloc}"

    def reader(self, frame: bytes) -> Reader:
        """Raises UnknownSchemaError, or SourceError if the registry gives no clear answer."""
        guid = frame[0] == 1
        name = UUID(bytes=frame[1:]) if guid else int.from_bytes(frame[1:], signed=True)
        entry = self._get(f"schemas/{'guids' if guid else 'ids'}/{name}")
        if entry is None:
            raise UnknownSchemaError(f"{self._name} has no schema {name}")
        kind = entry.get("schemaType", "AVRO")
        if kind == "JSON":
            return bytes
        if kind != "AVRO":
            return refusing(f"schema {name} is neither Avro nor JSON")
        try:
            return partial(_from_avro, self._parsed(entry, {}, set()))
        except SourceError:
            raise
        except Exception as error:  # fastavro's have no common class.
            return refusing(f"schema {name} is not valid Avro ({type(error).__name__})")

    def _parsed(self, entry: dict[str, Any], named: dict[str, Any], met: set[str]) -> Any:
        from fastavro import parse_schema

        for each in entry.get("references") or ():
            path = f"subjects/{quote(each['subject'], '')}/versions/{int(each['version'])}"
            if path not in met and len(met) < _MOST_REFERENCES:
                met.add(path)
                self._parsed(self._get(f"{path}?deleted=true") or {}, named, met)
        return parse_schema(json.loads(entry["schema"]), named)

    def _get(self, path: str) -> dict[str, Any] | None:
        """No message quotes a reply's body."""
        user, password = self._connection.registry_username, self._connection.registry_password
        try:
            entry = fetch_json(
                self._connection, f"{self._url}/{path}", user and f"{user}:{password}"
            )
        except HTTPError as error:
            with error, suppress(OSError, HTTPException, ValueError, LookupError, TypeError):
                if json.loads(error.read(4096))["error_code"] == _NO_SUCH_SCHEMA:
                    return None
            advice = "; check --registry-username and --registry-password" * (
                error.code in (401, 403)
            )
            raise SourceError(f"{self._name} answered HTTP {error.code}{advice}") from None
        except OSError as error:
            reason = getattr(error, "reason", error)
            raise SourceError(f"cannot reach {self._name}: {reason}") from None
        except (HTTPException, ValueError):
            entry = None
        if not (isinstance(entry, dict) and "schema" in entry):
            raise SourceError(f"{self._name} did not answer with a schema")
        return entry


def refusing(reason: str) -> Reader:
    def refuse(payload: bytes) -> bytes:
        raise ValueError(reason)

    return refuse


def _from_avro(schema: Any, payload: bytes) -> bytes:
    import fastavro

    stream = BytesIO(payload)
    try:
        text = _ENCODER.encode(fastavro.schemaless_reader(stream, schema, None))
    except Exception:  # Bad bytes raise errors of many classes.
        text = None
    if text is None or stream.tell() != len(payload):
        raise ValueError("the record is not Avro of the schema that it names")
    return text
