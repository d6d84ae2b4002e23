"""Clear erased users' ids from the state folder.

The order is: two checkpoints that hold the erasure become durable; the older ones are deleted;
the dead letters are written; the local log is rewritten, as far as those checkpoints have read.
Every step can be repeated, and a server that has any erasure takes them all again as it starts.
"""

import logging
import threading
from time import monotonic
from typing import TypedDict

from streamrank.core.ledger.book import Book
from streamrank.core.ledger.erasures import Erasures
from streamrank.errors import StateError
from streamrank.service.redacting import Redactor
from streamrank.service.saver import Saver, spaced
from streamrank_consumers.errors import SourceError
from streamrank_consumers.local import LocalLog

_LONGEST_PAUSE = 60

log = logging.getLogger("streamrank")


class Purging(TypedDict):
    """Whether the folder may still hold an erased id, and why the latest try failed."""

    pending: bool
    error: str | None


class Purger:
    def __init__(self, book: Book, saver: Saver, local: LocalLog | None) -> None:
        self._erasures, self._saver, self._local = book.erasures, saver, local
        self._done = 0
        self._error: str | None = None
        self._purging = threading.Lock()

    def status(self) -> Purging:
        return {"pending": self._erasures.met != self._done, "error": self._error}

    async def run(self) -> None:
        await spaced(self.purge, _LONGEST_PAUSE)

    def purge(self) -> float:
        """Do so if it is due, and return the seconds that it took."""
        with self._purging:
            if (met := self._erasures.met) == self._done:
                return 0
            start = monotonic()
            try:
                progress, state = self._saver.save_afresh()
                if self._local and progress.position:
                    erasures = Erasures()  # The live ones may be ahead of any checkpoint.
                    erasures.restore(state["store"]["erasures"])
                    del state
                    self._local.rewrite(Redactor(erasures).redacted, progress.position)
            except (StateError, SourceError, OSError, MemoryError) as error:
                if self._error is None:
                    notice = "%s; erased ids stay on disk meanwhile, and this is tried again"
                    log.warning(notice, error, extra={"event": "purge failed"})
                self._error = str(error) or "out of memory"
            else:
                self._done, self._error = met, None
                log.info("cleared erased users from the state folder", extra={"event": "purged"})
            return monotonic() - start
