"""The rows of a run's step list, their bars on the time axis, and which of them changed after a given event."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate, pairwise

from agents.engine.events import THREAD, Event, EventType
from agents.views import labels
from agents.views.status import State
from agents.views.trace import Kind, Step, Trace

LONG = timedelta(seconds=1)
THINNEST = 0.6
RESTARTS = (EventType.RUN_STARTED, EventType.RUN_INTERRUPTED)
"""Whatever had started before one of these is no longer at work."""


@dataclass(frozen=True)
class Bar:
    """In percent of the axis."""

    x: float
    width: float
    waiting: bool


class Timeline:
    """Work is drawn to scale, and each wait is cut down to a short break."""

    def __init__(self, journal: Sequence[Event], *, ended: bool) -> None:
        # A retry's first event is later than the steps that it inherits.
        events = sorted(journal, key=lambda event: event.at)
        self.start, self.end = events[0].at, events[-1].at
        self._waits = list(_waits(events))
        self._ends = [end for _, end in self._waits]
        self._waited = [timedelta(), *accumulate(end - start for start, end in self._waits)]
        worked = max(self.worked(self.start, self.end).total_seconds(), 0.001)
        self._break = _rounded_up(worked) / max(16, 3 * _rounded_up(len(self._waits) or 1))
        self._last = worked + len(self._waits) * self._break
        # A live axis grows in leaps, so that most events move no bar that is already drawn.
        self._length = self._last if ended else _rounded_up(self._last + self._break)

    def has_scale_of(self, earlier: "Timeline") -> bool:
        """Whether the bars that were drawn on that one are still right."""
        same_breaks = self._break == earlier._break or not earlier._waits
        return same_breaks and (self.start, self._length) == (earlier.start, earlier._length)

    def waited(self, start: datetime, end: datetime) -> timedelta:
        return self._waited[bisect_right(self._ends, end)] - self._waited[bisect_right(self._ends, start)]

    def worked(self, start: datetime, end: datetime) -> timedelta:
        return end - start - self.waited(start, end)

    def bars(self, start: datetime, end: datetime) -> list[Bar]:
        """Work from `start` to `end`, with a break for each wait in between."""
        waits = self._waits[bisect_right(self._ends, start) : bisect_left(self._ends, end) + 1]
        edges = [start, *(edge for wait in waits if wait[1] <= end for edge in wait), end]
        return [self.bar(*span, waiting=index % 2 == 1) for index, span in enumerate(pairwise(edges))]

    def bar(self, start: datetime, end: datetime, *, waiting: bool) -> Bar:
        return self._bar(self._position(start), self._position(end), waiting)

    def tail(self, *, waiting: bool) -> Bar:
        """What a step that is still going adds after the last event."""
        return self._bar(self._last, self._last + self._break, waiting)

    def _position(self, at: datetime) -> float:
        return self.worked(self.start, at).total_seconds() + bisect_right(self._ends, at) * self._break

    def _bar(self, start: float, end: float, waiting: bool) -> Bar:
        width = max(100 * (end - start) / self._length, THINNEST)
        return Bar(round(min(100 * start / self._length, 100 - width), 1), round(width, 1), waiting)


def _waits(events: Sequence[Event]) -> Iterator[tuple[datetime, datetime]]:
    """The long gaps in which neither a model nor a tool was known to be at work."""
    busy: set[str] = set()
    for before, after in pairwise(events):
        if before.type in (EventType.MODEL_STARTED, EventType.TOOL_STARTED):
            busy.add(before.address.step)
        elif before.type in RESTARTS:
            busy.clear()
        elif before.type not in (EventType.REQUEST_CLOSED, *THREAD):  # people act during a step
            busy.discard(before.address.step)
        if after.at - before.at >= LONG and (not busy or after.type in RESTARTS):
            yield before.at, after.at


def _rounded_up(size: float) -> float:
    return float(1.5 ** math.ceil(math.log(size, 1.5)))


DEEPEST = 8
"""The stylesheet indents no further."""


@dataclass(frozen=True)
class Row:
    id: str
    state: State
    title: str
    kind: Kind | None = None
    """None for a step that is only planned."""
    note: str = ""
    timing: str = ""
    bars: tuple[Bar, ...] = ()
    is_open: bool = False
    """Its clock is running."""
    is_streaming: bool = False
    is_lane: bool = False

    @property
    def depth(self) -> int:
        return min(self.id.count("."), DEEPEST)


class Rows:
    def __init__(self, trace: Trace, now: datetime, worked: timedelta, messages: Mapping[str, list[Step]]) -> None:
        """`worked` is the run's own count up to its last event. `messages` are by the id of the row above them."""
        self._messages = messages
        self._trace, self._worked = trace, worked
        self.timeline = Timeline(trace.journal, ended=bool(trace.ending))
        self._since = timedelta() if trace.ending else max(now - self.timeline.end, timedelta())

    @cached_property
    def all(self) -> list[Row]:
        return [row for _, row in self._where(lambda step: True)]

    def changed_after(self, seq: int) -> list[tuple[str, Row]]:
        """Each with the id of the row before it. Planned rows are all among them, so any other has gone."""
        journal, seq = self._trace.journal, max(seq, 1)
        earlier = Timeline(journal[:seq], ended=bool(self._trace.ending) and seq >= len(journal))
        if not self.timeline.has_scale_of(earlier):
            return list(self._where(lambda step: True))
        # By time, not by number: an event that was written late moves the bars of whatever ended after it.
        since = min((event.at for event in journal[seq:]), default=None)
        return list(self._where(lambda step: not step.is_finished or bool(since and step.changed_at >= since)))

    def times(self, step: Step | None = None) -> tuple[timedelta, timedelta]:
        """How long a step, or the whole run, has worked and has waited."""
        start, end = (step.began, self._end_of(step)) if step else (self.timeline.start, self.timeline.end)
        worked, waited = self.timeline.worked(start, end), self.timeline.waited(start, end)
        if not step or (step.kind is Kind.AGENT and not step.parent):
            worked = self._worked
        elif step.kind is Kind.CALL:
            worked = (
                self.timeline.worked(started.at, end) if (started := step.last(EventType.TOOL_STARTED)) else timedelta()
            )
            waited = end - start - worked if step.last(EventType.REQUEST_OPENED) else waited
        elif step.is_in_lane:
            waited = sum((until - since for since, until in self._own_waits(step)), timedelta())
            worked = end - start - waited
        if step and not self._is_open(step):
            return worked, waited
        if self._trace.pace is State.RUNNING and (not step or step.state is State.RUNNING):
            return worked + self._since, waited
        return worked, waited + self._since

    def _where(self, is_wanted: Callable[[Step], bool]) -> Iterator[tuple[str, Row]]:
        before = ""
        for each in (*self._messages.get("", ()), *self._below(self._trace.roots)):
            if isinstance(each, Row):
                yield before, each
            elif is_wanted(each):
                yield before, self._row(each)
            before = each.id

    def _below(self, steps: list[Step]) -> Iterator[Step | Row]:
        """The steps that were taken, and the rows of those that are only planned."""
        for step in steps:
            yield step
            yield from self._messages.get(step.id, ())
            if step.kind is Kind.AGENT:
                yield from self._below(step.children)
                for number, text in enumerate(step.plan.steps[1:] if step.plan and self._is_open(step) else ()):
                    yield Row(f"{step.id}.next{number}", State.PLANNED, labels.one_line(text))

    def _row(self, step: Step) -> Row:
        return Row(
            step.id,
            step.state,
            labels.title_of(step),
            step.kind,
            labels.note_on(step),
            labels.timing_of(step, *self.times(step)),
            tuple(self._bars(step)),
            is_open=self._is_open(step),
            is_streaming=step.kind is Kind.MODEL and step.state is State.RUNNING,
            is_lane=step.is_lane,
        )

    def _bars(self, step: Step) -> Iterator[Bar]:
        start, end = step.began, self._end_of(step)
        if step.kind is Kind.CALL:
            started = step.last(EventType.TOOL_STARTED)
            if asked := step.call.of_type(EventType.REQUEST_OPENED):
                until = started.at if started else end
                yield self.timeline.bar(min(asked[0].at, until), until, waiting=True)
            yield from self.timeline.bars(started.at, end) if started else ()
        elif step.kind is not Kind.NOTE and step.is_in_lane:
            edges = [start, *(edge for wait in self._own_waits(step) for edge in wait), end]
            for index, (since, until) in enumerate(pairwise(edges)):
                if since < until or start == end:
                    yield self.timeline.bar(since, until, waiting=index % 2 == 1)
        elif step.kind is not Kind.NOTE:
            yield from self.timeline.bars(start, end)
        if self._is_open(step):
            yield self.timeline.tail(waiting=step.state is not State.RUNNING)

    def _own_waits(self, step: Step) -> list[tuple[datetime, datetime]]:
        """A lane can wait while the run works, so the breaks of the axis are not all of its waits."""
        restarts = (event for event in self._restarts if step.began < event.at < self._end_of(step))
        events = sorted([*(event for each in step.walk() for event in each.events), *restarts], key=lambda e: e.at)
        return list(_waits([*events, replace(events[-1], at=max(self._end_of(step), events[-1].at))]))

    @cached_property
    def _restarts(self) -> list[Event]:
        return [event for event in self._trace.journal if event.type in RESTARTS]

    def _is_open(self, step: Step) -> bool:
        return not (step.is_finished or self._trace.ending)

    def _end_of(self, step: Step) -> datetime:
        return step.events[-1].at if step.is_finished else self.timeline.end
