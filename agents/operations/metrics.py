"""Prometheus metrics. The only label that is not a fixed set is an agent's name, which code registers."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import Count
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from agents.models import ENDED, Run
from agents.operations import status
from agents.operations.status import Health, database_health
from approvals.audit import chain
from approvals.calls.models import Choice, Decision


class Metrics(Collector):
    def collect(self) -> Iterator[Metric]:
        is_up = database_health() is Health.UP
        yield _gauge("database_up", "Whether the database answers. Without it there is no other metric.", is_up)
        if is_up:
            now = status.read()
            yield from (*_capacity(now), *_agents(now), *_backlogs(now), *_totals())


def _capacity(now: status.Overview) -> Iterator[Metric]:
    if now.redis is not Health.UNUSED:
        yield _gauge("redis_up", "Whether Redis answers.", now.redis is Health.UP)
    yield _gauge("workers", "Live workers.", len(now.live_workers))
    yield _gauge("worker_slots", "Runs that the live workers can work on at once.", now.slots)
    yield _gauge("services_paused", "Paused service accounts.", sum(bool(each.pause) for each in now.services))


def _agents(now: status.Overview) -> Iterator[Metric]:
    runs = GaugeMetricFamily("sayso_runs", "Runs that have not ended.", labels=["agent", "state"])
    for agent in now.agents:
        for state in status.STATES:
            runs.add_metric([agent.name, state], getattr(agent, state))
    yield runs
    yield _gauges("agent_workers", "Live workers that have it.", "agent", {a.name: a.workers for a in now.agents})
    yield _gauges("agent_paused", "Whether it is paused.", "agent", {a.name: bool(a.pause) for a in now.agents})


def _backlogs(now: status.Overview) -> Iterator[Metric]:
    yield _gauge("queue_runs", "Runs that a worker could take now.", now.queue.size)
    yield _gauge("queue_oldest_seconds", "How long the oldest of them has waited.", now.queue.oldest_seconds)
    pending = now.requests.items()
    yield _gauges("requests_pending", "Requests that wait for a person.", "kind", {k: v.size for k, v in pending})
    yield _gauges("requests_oldest_seconds", "The oldest one's age.", "kind", {k: v.oldest_seconds for k, v in pending})
    yield _gauge("outbox_waiting", "Notifications that are still to be sent.", now.outbox.size)
    yield _gauge("outbox_oldest_seconds", "The oldest one's age.", now.outbox.oldest_seconds)
    yield _gauge("outbox_failed", "Notifications in the log that were given up on.", now.failed_deliveries)


def _totals() -> Iterator[Metric]:
    yield _counter("runs_finished", "Runs that have ended.", Run.objects, "status", ENDED)
    actions = [choice for choice in Choice if choice != Choice.ASK]
    yield _counter("decisions", "Decisions that people have made.", Decision.objects, "action", actions)
    yield CounterMetricFamily("sayso_audit_entries", "The length of the audit chain.", chain.last_seq())


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"sayso_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"sayso_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([str(key)], value)
    return family


def _counter(name: str, meaning: str, rows: Any, field: str, values: Any) -> Metric:
    counts = dict(rows.order_by().values_list(field).annotate(rows=Count("*")))
    family = CounterMetricFamily(f"sayso_{name}", meaning, labels=[field])
    for value in values:
        family.add_metric([str(value)], counts.get(value, 0))
    return family
