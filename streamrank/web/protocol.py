"""uvicorn's HTTP/1.1, with a bound on a request's head, and errors in JSON."""

import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

LARGEST_HEAD = 1 << 20

_PROBLEM = "not valid HTTP, or past 64 kB of URL or 1 MB of headers; POST a long list of items"
_BODY = msgspec.json.encode({"error": _PROBLEM})
_REFUSAL = (
    b"HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\nconnection: close\r\n"
    b"content-length: %d\r\n\r\n%b" % (len(_BODY), _BODY)
)


class Protocol(HttpToolsProtocol):
    _head: int | None = 0
    """The bytes of an unfinished head; None inside a body."""

    def data_received(self, data: bytes) -> None:
        if self._head is not None:
            self._head += len(data)
            if self._head > LARGEST_HEAD:
                self.send_400_response("")
                return
        super().data_received(data)

    def on_headers_complete(self) -> None:
        self._head = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head = 0
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        self.transport.write(_REFUSAL)
        self.transport.close()
