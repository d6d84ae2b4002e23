"""What the routes of one server share."""

from streamrank.service.live import Live
from streamrank.service.trend import Trend
from streamrank.web.metrics import Metrics


class Site:
    def __init__(self, live: Live) -> None:
        self.live = live
        self.trend, self.metrics = Trend(live.boards.values(), live.pipeline.status), Metrics(live)
        self.streams = 0
        """How many clients are following changes."""
        self.closing = False
