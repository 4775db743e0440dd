"""What one person sees of one run. A first load and an update are both drawn from this."""

import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Self

from cachetools import LRUCache
from django.db.models import Q
from django.utils import timezone

from agents import access, registry
from agents.engine import rehearsal, store
from agents.engine.calls import Phase
from agents.engine.events import Address, Event, EventType
from agents.engine.transitions import late_findings
from agents.models import Run, RunStatus
from agents.patterns.base import Pattern
from agents.views import labels
from agents.views.conversation import MessageStep, Transcript, by_row_above, message_steps
from agents.views.holds import Hold, hold_of, with_hold
from agents.views.status import RunSummary, State, error_of, summaries
from agents.views.step_detail import Detail
from agents.views.timeline import Rows
from agents.views.trace import Kind, Step, Trace
from approvals.accounts.models import User

Events = tuple[Event, ...]

MAX_SIZE = 16_000_000
"""Of the cache in each process, in characters of payload."""
EVENT_OVERHEAD = 200
"""The characters that an event counts as besides its payload."""


def _size(events: Events) -> int:
    # The cache refuses what exceeds its size, and the largest journals are the ones most worth caching.
    return min(sum(len(event.payload) + EVENT_OVERHEAD for event in events), MAX_SIZE)


# The journals of runs whose pages are open. Events never change, so a refresh reads only the new ones.
_cache: LRUCache[uuid.UUID, Events] = LRUCache(MAX_SIZE, getsizeof=_size)
_lock = threading.Lock()


def journal_of(run: Run) -> Events:
    """The run's events up to `run.last_seq` and no further, so that a page's header and its steps agree."""
    with _lock:
        events = _cache.get(run.pk, ())
    if (missing := run.last_seq - len(events)) > 0:
        events = (*events, *store.read(run.pk, after=len(events), limit=missing))
        with _lock:
            _cache[run.pk] = events
    return events[: run.last_seq]


def forget_journal(run: Run) -> None:
    with _lock:
        _cache.pop(run.pk, None)


@dataclass
class Node:
    """An agent, or a role such as Planner."""

    name: str
    step: Step | None = None
    """Its latest turn."""
    is_here: bool = False
    is_above: bool = False
    below: dict[str, "Node"] = field(default_factory=dict)

    @property
    def members(self) -> list["Node"]:
        return list(self.below.values())

    def at(self, path: tuple[str, ...]) -> "Node":
        return self.below.setdefault(path[0], Node(path[0])).at(path[1:]) if path else self


def hierarchy(trace: Trace, name: str, agent: Pattern | None) -> Node:
    """Those who took part, by the journal, and those who could have, by today's definition."""
    top = _defined(agent) if agent else Node(name)
    for step in trace.steps:
        if not step.parent or step.address.path != step.parent.address.path:
            top.at(step.address.path[1:]).step = step
    for front in trace.fronts:
        path = front.address.path[1:]
        top.at(path).is_here = True
        for depth in range(len(path)):
            top.at(path[:depth]).is_above = True
    return top


def _defined(agent: Pattern) -> Node:
    return Node(agent.name, below={name: _defined(member) for name, member in agent.members.items()})


@dataclass(frozen=True)
class Item:
    text: str
    state: State
    step: Step | None = None
    change: str = ""
    """Whether a replan added or dropped it."""

    @property
    def was_edited(self) -> bool:
        """Whether a reviewer edited one of the step's calls, so that what ran may differ from the plan."""
        calls = (each for each in self.step.children if each.kind is Kind.CALL) if self.step else ()
        return any(each.call.edit for each in calls)

    @property
    def is_setback(self) -> bool:
        return self.change != "dropped" and self.state not in (State.DONE, State.PLANNED, State.RUNNING)


def _items(agent: Step) -> Iterator[Item]:
    assert agent.plan
    added: set[str] = set()
    for step in agent.children:
        if step.kind is Kind.AGENT:
            task = step.opening["task"]
            yield Item(task, _result_of(step), step, "added" if task in added else "")
        elif step.plan:
            added.update(step.plan.added)
            yield from (Item(text, State.CANCELLED, step, "dropped") for text in step.plan.dropped)
    for text in agent.plan.steps[1:]:
        if agent.state is State.DONE:
            yield Item(text, State.CANCELLED, agent.children[-1], "dropped")
        else:
            yield Item(text, State.PLANNED, change="added" if text in added else "")


def _result_of(executor: Step) -> State:
    """An executor that reports a denial has finished, but its step must not be ticked off."""
    last_of_each_tool = {step.call.tool: step.state for step in executor.children if step.kind is Kind.CALL}
    setback = next((state for state in last_of_each_tool.values() if state is not State.DONE), None)
    return setback if setback and executor.state is State.DONE else executor.state


Tools = list[tuple[str, int]]
"""Each tool's name, with its number of calls."""


@dataclass(frozen=True)
class Retry:
    """What retrying a failed run would repeat, and what it would not."""

    ran: Tools
    """Also those that ran and failed: their errors are on record too."""
    refused: Tools
    in_doubt: Tools
    to_come: Tools

    @classmethod
    def of(cls, trace: Trace) -> Self:
        ran, refused, in_doubt, to_come = fates = [Counter[str]() for _ in range(4)]
        for step in trace.calls:
            if step.call.phase in (Phase.OVER, Phase.SETTLED):
                fate = ran if step.state in (State.DONE, State.FAILED) else refused
            else:
                fate = in_doubt if step.state is State.UNKNOWN else to_come
            fate[step.call.tool] += 1
        return cls(*(list(tools.items()) for tools in fates))


MAX_LISTED = 50
STEPS_MISSING = "The steps below stop where the journal is damaged, so more may have happened."


def _pace(run: Run) -> State:
    hold = hold_of(run)
    if run.status == RunStatus.RUNNING and hold is not Hold.WORKER:
        return State.RUNNING
    return State.QUEUED if hold is Hold.QUEUED else State.WAITING


class RunPage:
    def __init__(self, run: Run, viewer: User, step: str = "", *, as_json: bool = False) -> None:
        self.run, self._viewer, journal = run, viewer, journal_of(run)
        [self.standing] = summaries([run], viewer)
        if len(journal) < run.last_seq:
            self.standing = replace(self.standing, reason=f"{self.standing.reason} {STEPS_MISSING}".lstrip())
            # The time axis needs a start, even if the first row is the damaged one.
            journal = journal or (replace(Event.new(EventType.RUN_STARTED, Address()), at=run.started_at),)
        self.trace = Trace(journal, run.status if run.has_ended else None, late_findings(run, journal), _pace(run))
        self._messages = message_steps(self.trace)
        among_the_steps = by_row_above(self._messages, self.trace)
        self.rows = Rows(self.trace, timezone.now(), timedelta(seconds=run.worked), among_the_steps)
        self.chosen = self.trace.find(step) or next((each for each in self._messages if each.id == step), None)
        self.as_json = as_json

    @cached_property
    def detail(self) -> Detail | None:
        """Unless the viewer chose a step: the one that needs looking at, or else the top agent."""
        current = self.trace.current
        urgent = current if current and current.state not in (State.RUNNING, State.QUEUED) else None
        step = self.chosen or urgent or next(iter(self.trace.roots), None)
        return Detail(step, self.trace, self._viewer) if step else None

    @property
    def times(self) -> tuple[timedelta, timedelta]:
        return self.rows.times()

    @property
    def step_times(self) -> tuple[timedelta, timedelta]:
        return self.rows.times(self.detail.step if self.detail else None)

    @property
    def error(self) -> str:
        return error_of(self.run)

    @cached_property
    def why_it_would_fail(self) -> str:
        """Only while it waits for people, so that a run at work is not replayed for every step."""
        can_tell = hold_of(self.run) is Hold.PEOPLE and self.run.agent in registry.registered
        return rehearsal.last_verdict(self.run.pk) if can_tell else ""

    @property
    def tokens(self) -> int:
        return self.run.input_tokens + self.run.output_tokens

    @property
    def takes_messages(self) -> bool:
        return not self.run.has_ended and access.may_steer(self._viewer, self.run)

    @property
    def late_messages(self) -> list[MessageStep]:
        return [message for message in self._messages if message.is_too_late]

    @cached_property
    def transcript(self) -> Transcript | None:
        return Transcript.before(self.run, self._viewer) if self.run.follows_id else None

    @property
    def hierarchy(self) -> Node:
        return hierarchy(self.trace, self.run.agent, registry.registered.get(self.run.agent))

    @property
    def checklists(self) -> list[tuple[Step, list[Item]]]:
        """One for each agent that made a plan."""
        return [(step, list(_items(step))) for step in self.trace.steps if step.plan and step.kind is Kind.AGENT]

    @cached_property
    def calls(self) -> list[tuple[Step, str]]:
        """What really ran or was refused. Of a great many, those that went wrong or were put to a person."""
        calls = self.trace.calls
        listed = set(sorted(calls, key=lambda step: (step.state is State.DONE, not step.call.approval_id))[:MAX_LISTED])
        return [(step, labels.note_on(step)) for step in calls if step in listed]

    @cached_property
    def tally(self) -> list[tuple[State, int]]:
        """How the calls ended, the commonest first."""
        return Counter(step.state for step in self.trace.calls).most_common()

    @property
    def setbacks(self) -> list[tuple[State, int]]:
        return [(state, count) for state, count in self.tally if state is not State.DONE]

    @property
    def unlisted_calls(self) -> int:
        return len(self.trace.calls) - len(self.calls)

    @cached_property
    def relatives(self) -> list[tuple[str, Run, RunSummary]]:
        """The runs that it continues, and that continue it, as far as the viewer may see them."""
        run = self.run
        related = Q(pk__in=[run.follows_id, run.retry_of_id]) | Q(follows=run) | Q(retry_of=run)
        others = list(with_hold(access.visible_runs(self._viewer).filter(related)))
        standings = summaries(others, self._viewer) if others else []
        return [(self._relation(other), other, standing) for other, standing in zip(others, standings, strict=True)]

    @cached_property
    def retry(self) -> Retry | None:
        """If the viewer can start one."""
        is_offered = self.run.status == RunStatus.FAILED and self._viewer.can_start_runs
        return Retry.of(self.trace) if is_offered and not hasattr(self.run, "retry") else None

    def _relation(self, other: Run) -> str:
        if other.pk in (self.run.follows_id, self.run.retry_of_id):
            return "Follows" if other.pk == self.run.follows_id else "Retry of"
        return "Retried as" if other.retry_of_id == self.run.pk else "Followed by"
