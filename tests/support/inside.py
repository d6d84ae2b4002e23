"""Run `serve` in this process, driven by a script and not by sockets and timers."""

import asyncio
import json

import pytest

from streamrank.scale import Scale
from streamrank.service import run, server
from streamrank.service.origin import Origin
from streamrank.settings import CatalogueFields, Fields
from streamrank_consumers.local import TOPIC
from streamrank_consumers.position import Position
from tests.support.programs import Server


class Inside(Server):
    def __init__(self, app, pipeline, saver):
        self._app, self._pipeline, self._loop = app, pipeline, asyncio.get_running_loop()
        self.save = saver._save_if_due  # What its timer calls.

    def request(self, path, body=None):
        route, _, query = path.partition("?")
        scope = {"type": "http", "method": "POST" if body else "GET", "path": route}
        scope |= {"query_string": query.encode(), "headers": [(b"host", b"127.0.0.1")]}
        sent = []

        async def receive():
            return {"type": "http.request", "body": body}

        async def send(part):
            sent.append(part)

        self._wait(self._app(scope, receive, send))
        return sent[0]["status"], json.loads(sent[1]["body"])

    def catch_up(self):
        end = self._pipeline._source.lag(Position())
        assert self._wait(self._pipeline.shows({(TOPIC, 0): end}, 30))

    def _wait(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


def serve(state, script):
    """Start on a local log, call `script` with the server, and stop."""

    async def scripted(app, listener, consume, save):
        consuming = asyncio.create_task(consume())
        try:
            await asyncio.to_thread(script, Inside(app, consume.__self__, save.__self__))
        finally:
            consuming.cancel()
            await asyncio.wait([consuming])
        assert consuming.cancelled(), consuming.exception()

    origin, address = Origin.of(None, [], None, Fields()), server.Address("127.0.0.1", 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(server, "serve", scripted)
        patch.setattr(server, "until_signalled", asyncio.run)
        run.run(run.Plan(state, origin, Scale.parse("1:5"), {}, CatalogueFields(), False, address))
