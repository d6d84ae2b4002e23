"""A schema registry on loopback, with as much of Confluent's API as a consumer uses."""

import json
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import UUID


def framed(schema, payload=b""):
    start = b"\1" + schema.bytes if isinstance(schema, UUID) else b"\0" + schema.to_bytes(4)
    return start + payload


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.asked.append(path)
        status, reply = 404, {"error_code": 40403 if path.startswith("/schemas/") else 404}
        if server.down:
            status, reply = 503, {}
        elif self.headers["Authorization"] != server.login:
            status, reply = 401, {"error_code": 401}
        elif entry := server.entries.get(path):
            status, reply = 200, entry if isinstance(entry, dict) else {"schema": entry}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *details):
        pass


@contextmanager
def registry(schemas, login=None):
    """`schemas` are texts or whole replies, by id, GUID or path."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        starts = {int: "/schemas/ids/", UUID: "/schemas/guids/", str: "/"}
        server.entries = {f"{starts[type(name)]}{name}": each for name, each in schemas.items()}
        server.login = login and f"Basic {b64encode(login.encode()).decode()}"
        server.url, server.down, server.asked = f"http://127.0.0.1:{server.server_port}", False, []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
