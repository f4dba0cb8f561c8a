"""What /metrics tells Prometheus."""

import contextlib
import time
from collections.abc import Iterator, Sized

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from grader.core.result import Result, Verdict
from grader.queue import Queue, Unreachable

_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300)


class Metrics(Collector):
    """The gauges are the queue's, and so the same on all its servers. The rest is this process's own."""

    def __init__(self, queue: Queue, waiters: Sized) -> None:
        self._queue, self._waiters, self.registry = queue, waiters, prometheus.CollectorRegistry()
        self.registry.register(self)
        prometheus.ProcessCollector(registry=self.registry)
        self.requests = prometheus.Histogram(
            "grader_request_seconds", "Requests.", ["route", "status"], buckets=_SECONDS, registry=self.registry
        )
        self._results = prometheus.Histogram(
            "grader_result_seconds",
            "Results handed out, by their gradings' seconds.",
            ["verdict"],
            buckets=_SECONDS,
            registry=self.registry,
        )
        for verdict in Verdict:
            self._results.labels(verdict)

    def count(self, result: Result) -> None:
        self._results.labels(result.verdict).observe(result.wall_seconds)

    def collect(self) -> Iterator[Metric]:
        jobs = GaugeMetricFamily("grader_jobs", "Jobs that have not ended.", labels=["state"])
        workers = None
        with contextlib.suppress(Unreachable):
            for state, number in self._queue.count_open().items():
                jobs.add_metric([state], number)
            workers = len(self._queue.workers())
        yield GaugeMetricFamily("grader_queue_up", "1 if the queue's database answers.", workers is not None)
        yield GaugeMetricFamily("grader_workers", "Live workers, of any type.", workers)
        yield GaugeMetricFamily("grader_long_polls", "Requests that wait for a job.", len(self._waiters))
        yield jobs


class Metered:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", "none")  # Never the path, which the caller chooses.
                self._metrics.requests.labels(route, message["status"]).observe(time.monotonic() - began)
            await send(message)

        await self._app(scope, receive, send_and_count)
