"""`serve`, put together: restore, consume, answer and save."""

from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from streamrank.logs import Reading, read_catalogue
from streamrank.scale import Scale
from streamrank.service import server
from streamrank.service.catalogue import CatalogueWatch
from streamrank.service.folding import Folder
from streamrank.service.http import application
from streamrank.service.origin import Origin
from streamrank.service.pipeline import Pipeline
from streamrank.service.posting import Posting
from streamrank.service.saver import Saver
from streamrank.service.state import LOCAL_LOG, locked, resume
from streamrank.settings import CatalogueFields
from streamrank_consumers.kafka import Connection, read_topics, report, write_topic
from streamrank_consumers.local import local_log
from streamrank_consumers.source import Sink, Source


@dataclass(frozen=True)
class Plan:
    state: Path
    origin: Origin
    scale: Scale
    ranking: dict[str, Any]
    catalogue: CatalogueFields
    skip_bad: bool
    address: server.Address
    connection: Connection | None = None
    group: str | None = None
    skip_gaps: bool = False


def run(plan: Plan) -> None:
    """Serve until a signal or a failure."""
    with locked(plan.state), server.listening(plan.address) as listener:
        folder, saved = resume(plan.state, plan.origin, plan.scale, plan.ranking)
        saver, watch = Saver(plan.state, folder, saved), _catalogue(plan, folder)
        del saved  # Its arrays must go when the ranker outgrows them.

        async def main() -> None:
            async with AsyncExitStack() as stack:
                source, sink = await _open_log(plan, folder, stack)
                if folder.progress.position is None or plan.origin.history:
                    saver.save()  # The scale and any history are on record before the first write.
                stack.callback(saver.finish)  # Before the log is closed, which may hang.
                pipeline = Pipeline(source, folder)
                tasks: list[Any] = [pipeline.run, saver.run, *([watch.run] if watch else [])]
                if plan.connection and plan.group:
                    tasks.append(partial(report, plan.connection, plan.group, saver.position))
                posting = None if sink is None else Posting(sink, folder)
                app = application(pipeline, listener.guard, posting, saver.status)
                await server.serve(app, listener, *tasks)

        server.until_signalled(main())


def _catalogue(plan: Plan, folder: Folder) -> CatalogueWatch | None:
    if not plan.catalogue.catalogue:
        folder.ranker.fold_catalogue(None)
        return None
    watch = CatalogueWatch(plan.catalogue, folder.ranker, plan.skip_bad)
    folder.ranker.fold_catalogue(read_catalogue(plan.catalogue, Reading(skip_bad=plan.skip_bad)))
    return watch


async def _open_log(
    plan: Plan, folder: Folder, stack: AsyncExitStack
) -> tuple[Source, Sink | None]:
    start, enter, origin = folder.progress.position, stack.enter_async_context, folder.origin
    if plan.connection is None:
        local = await enter(local_log(plan.state / LOCAL_LOG, start))
        return local, local
    source = await enter(read_topics(plan.connection, origin.all_topics, start, plan.skip_gaps))
    if origin.write_topic is None:
        return source, None
    return source, await enter(write_topic(plan.connection, origin.write_topic))
