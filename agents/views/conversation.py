"""What people said to a run, as its page shows it: messages among the steps, and the runs that it follows."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from agents import access
from agents.engine.events import Address
from agents.engine.steering import RunMessage, messages_in, messages_of
from agents.models import MAX_HISTORY, Run
from agents.views.status import State
from agents.views.trace import Step, Trace
from approvals.accounts.models import User


class MessageStep(Step):
    """It has a row and a detail as a step has, but belongs to no agent."""

    def __init__(self, number: int, message: RunMessage, trace: Trace) -> None:
        super().__init__(replace(message.event, address=Address(f"m{number}")), None, trace.ending, trace.pace)
        self.events, self.said, self.read_in = [message.event], message.said, message.read_in
        self.is_too_late = bool(trace.ending and not message.read_in)
        self.changed_at = (trace.journal[-1] if self.is_too_late else message.read_in or message.event).at

    @cached_property
    def state(self) -> State:
        return State.DONE if self.read_in else State.UNREAD


def message_steps(trace: Trace) -> list[MessageStep]:
    return [MessageStep(number, each, trace) for number, each in enumerate(messages_in(trace.journal), 1)]


def by_row_above(messages: list[MessageStep], trace: Trace) -> dict[str, list[Step]]:
    """Each stands under the lowest step that had begun when it came, so later steps never move it."""
    rows: dict[str, list[Step]] = defaultdict(list)
    for message in messages:
        earlier = (step.id for step in reversed(trace.steps) if step.events[0].seq < message.events[0].seq)
        rows[next(earlier, "")].append(message)
    return rows


@dataclass(frozen=True)
class Transcript:
    turns: list[tuple[Run, list[RunMessage]]]
    """The runs that one follows, oldest first, as far as the viewer may see them."""
    is_cut_short: bool

    @classmethod
    def before(cls, run: Run, viewer: User) -> "Transcript | None":
        chain: list[Run] = []
        while run.follows_id and len(chain) < MAX_HISTORY:
            chain.append(run := Run.objects.get(pk=run.follows_id))
        visible = set(
            access.visible_runs(viewer).filter(pk__in=[each.pk for each in chain]).values_list("pk", flat=True)
        )
        turns = [(each, messages_of(each)) for each in reversed(chain) if each.pk in visible]
        return cls(turns, bool(run.follows_id)) if turns else None
