"""A server's state and its requests, for Prometheus."""

from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamrank.service.live import Live

_SECONDS = 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3


class Metrics:
    """No label holds users' text, so their number is bounded."""

    def __init__(self, live: Live) -> None:
        self._live, self._registry = live, CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        requests = Histogram(
            "streamrank_request_seconds",
            "The time until a reply begins.",
            ["route", "code"],
            buckets=_SECONDS,
            registry=self._registry,
        )
        self.requests = cache(requests.labels)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        status = self._live.status()
        for name, summary, count in [
            ("events", "Votes, changes and retractions folded.", status["events"]),
            ("rejected", "Records set aside as bad.", status["rejected"]),
            ("ignored", "Records that were not votes.", status["ignored"]),
        ]:
            yield CounterMetricFamily(f"streamrank_{name}", summary, count)

        gauges: list[tuple[str, str, float | None]] = [
            ("lag", "Offsets still to read.", status["lag"]),
            ("ready", "1 if it should get traffic.", status["ready"]),
            ("stale", "1 while catching up or out of touch with Kafka.", bool(status["stale"])),
            ("write_failing", "1 if the last post was not stored.", bool(status["write_error"])),
        ]
        if saved := status["checkpoint"]:
            unsaved = status["events"] - (saved["events"] or 0)
            gauges += [
                ("checkpoint_age_seconds", "The age of the last checkpoint.", saved["age"]),
                ("checkpoint_unsaved_events", "Events that a restart would read again.", unsaved),
                ("checkpoint_failing", "1 if the last one failed.", bool(saved["error"])),
            ]
        if purge := status["purge"]:
            gauges += [
                ("purge_pending", "1 while an erased id may be on disk.", purge["pending"]),
                ("purge_failing", "1 if the last try to clear it failed.", bool(purge["error"])),
            ]
        for name, summary, value in gauges:
            if value is not None:
                yield GaugeMetricFamily(f"streamrank_{name}", summary, value)
        yield from self._by_board()

    def _by_board(self) -> Iterator[Metric]:
        summaries = {
            "items": "Items with a live vote.",
            "votes": "Live votes.",
            "prior_mean": "The prior's mean.",
            "prior_weight": "The prior's weight.",
        }
        families = [
            GaugeMetricFamily(f"streamrank_{name}", summary, labels=["board"])
            for name, summary in summaries.items()
        ]
        for name, board in self._live.boards.items():
            page = board.page(0)
            values = page.items, page.votes, page.prior.mean, page.prior.weight
            for family, value in zip(families, values, strict=True):
                family.add_metric([name], value)
        yield from families
