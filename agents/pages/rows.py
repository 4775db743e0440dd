"""One row for each step. Rows are values, so an update is the rows that differ from those the page has."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from agents.engine.events import Type
from agents.pages import wording
from agents.pages.states import State
from agents.pages.steps import Kind, Step, Trace
from agents.pages.timeline import Bar, Timeline

DEEPEST = 8
"""The stylesheet indents no further."""


@dataclass(frozen=True)
class Row:
    id: str
    depth: int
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


class Rows:
    def __init__(self, trace: Trace, now: datetime, *, at_work: bool) -> None:
        """`at_work` says whether the time since the last event is work. The journal cannot know."""
        self._trace, self._at_work = trace, at_work
        self.timeline = Timeline(trace.journal, ended=bool(trace.ending))
        self._since = timedelta() if trace.ending else max(now - self.timeline.end, timedelta())

    @cached_property
    def all(self) -> list[Row]:
        return [row for root in self._trace.roots for row in self._below(root, 0)]

    def changed_since(self, earlier: "Rows") -> list[tuple[str, Row]]:
        """Each with the id of the row before it."""
        known = {row for row in earlier.all if not row.is_open}
        ids = ["", *(row.id for row in self.all)]
        return [(before, row) for before, row in zip(ids, self.all, strict=False) if row not in known]

    def gone_since(self, earlier: "Rows") -> list[str]:
        return sorted({row.id for row in earlier.all} - {row.id for row in self.all})

    def times(self, step: Step | None = None) -> tuple[timedelta, timedelta]:
        """How long a step, or the whole run, has worked and has waited."""
        start, end = (step.began, self._end_of(step)) if step else (self.timeline.start, self.timeline.end)
        worked, waited = self.timeline.worked(start, end), self.timeline.waited(start, end)
        if step and step.kind is Kind.CALL:
            worked = self.timeline.worked(started.at, end) if (started := step.last(Type.TOOL_STARTED)) else timedelta()
            waited = end - start - worked if step.last(Type.REQUEST_OPENED) else waited
        if step and not self._is_open(step):
            return worked, waited
        if self._at_work and (not step or step.state is State.RUNNING):
            return worked + self._since, waited
        return worked, waited + self._since

    def _below(self, step: Step, depth: int) -> Iterator[Row]:
        yield self._row(step, depth)
        depth = min(depth + 1, DEEPEST)
        for child in step.children:
            yield from self._below(child, depth)
        if step.kind is Kind.AGENT and step.plan and self._is_open(step):
            for number, text in enumerate(step.plan.steps[1:]):
                yield Row(f"{step.id}.next{number}", depth, State.PLANNED, wording.one_line(text))

    def _row(self, step: Step, depth: int) -> Row:
        return Row(
            step.id,
            depth,
            step.state,
            wording.title_of(step),
            step.kind,
            wording.note_on(step),
            wording.timing_of(step, *self.times(step)),
            tuple(self._bars(step)),
            is_open=self._is_open(step),
            is_streaming=step.kind is Kind.MODEL and step.state is State.RUNNING,
        )

    def _bars(self, step: Step) -> Iterator[Bar]:
        start, end = step.began, self._end_of(step)
        if step.kind is Kind.CALL:
            started = step.last(Type.TOOL_STARTED)
            if step.last(Type.REQUEST_OPENED):
                yield self.timeline.bar(start, started.at if started else end, waiting=True)
            yield from self.timeline.bars(started.at, end) if started else ()
        elif step.kind is not Kind.NOTE:
            yield from self.timeline.bars(start, end)
        if self._is_open(step):
            yield self.timeline.tail(waiting=step.state is not State.RUNNING)

    def _is_open(self, step: Step) -> bool:
        return not (step.is_finished or self._trace.ending)

    def _end_of(self, step: Step) -> datetime:
        return step.entries[-1].at if step.is_finished else self.timeline.end
