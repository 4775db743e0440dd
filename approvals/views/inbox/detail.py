"""What a request's page shows: the call, how far it has come, and what the viewer can do about it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from approvals.accounts.models import User
from approvals.audit.models import Action, Entry
from approvals.calls import access
from approvals.calls.models import DENIALS, Choice, Decision, Exchange, Kind, Outcome, Request, Status
from approvals.calls.pauses import Pause
from approvals.calls.quorum import Approver, Quorum
from approvals.calls.sources import source_of
from approvals.calls.threads import MAX_QUESTIONS
from approvals.core import canonical
from approvals.core.display.bulk import Bulk, folded
from approvals.core.display.hidden import has_hidden
from approvals.core.display.values import with_amounts, with_not_given
from approvals.core.errors import Forbidden
from approvals.core.secret_values import PREVIEW_WARNING
from approvals.views.inbox.changes import Change, changes
from approvals.views.inbox.origins import origin_marks
from approvals.views.inbox.shapes import Shape

RECENT_REASONS = 4


@dataclass(frozen=True)
class Step:
    """A decision, with the changes that go with it."""

    decision: Decision
    old: str
    new: str
    shape: Shape

    @cached_property
    def changes(self) -> list[Change]:
        return changes(self.old, self.new, self.shape) if self.old else []

    @property
    def why_void(self) -> str:
        """Why an approval stopped counting, or nothing if it has not."""
        decision = self.decision
        if decision.counts or not self._was_an_approval():
            return ""
        for person in (decision.by, decision.on_behalf_of):
            if person and not person.is_active:
                return f"{person}'s account was deactivated"
        if decision.passkey and decision.passkey.removed_at:
            return "the passkey that signed it was removed"
        if decision.stage and (voided := self._voiding_entry()) and "stage" in voided.data:
            return "an earlier stage stopped being met"
        for_whom = f" for {decision.on_behalf_of}" if decision.on_behalf_of else ""
        return f"{decision.by} lost the right to give it{for_whom}"

    def _was_an_approval(self) -> bool:
        """An edit need not have been one, and only the audit log tells whether it was."""
        decision = self.decision
        if decision.action != Choice.EDIT or decision.revision != decision.request.revision:
            return decision.action == Choice.APPROVE
        return self._voiding_entry() is not None

    def _voiding_entry(self) -> Entry | None:
        decision = self.decision
        voided = Entry.objects.filter(subject=decision.request.subject, action=Action.APPROVAL_UNCOUNTED)
        since = voided.filter(at__gte=decision.at)
        return next((entry for entry in since if entry.data.get("user") == decision.by.username), None)


class Detail:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.shape = Shape.of_request(request)

    @property
    def arguments(self) -> list[tuple[str, Any]]:
        """The arguments as labels and values. A sole object, such as an email, is shown as its own fields."""
        given = json.loads(self.request.as_given)
        values = self.shape.labelled(folded(with_not_given(self.request.values, given)), origin_marks(self.request))
        if isinstance(values, Bulk):
            return [("Arguments", values)]
        sole = next(iter(values.values())) if len(values) == 1 else None
        # Otherwise its name is needed, to say which argument it is.
        takes_no_other = self.shape.schema.get("properties", {}).keys() == self.request.values.keys()
        return list((sole if takes_no_other and sole and isinstance(sole, dict) else values).items())

    @property
    def hides_text(self) -> bool:
        return any(map(has_hidden, set(_texts([self.request.values, self.request.preview]))))

    @property
    def hides_a_secret(self) -> bool:
        return self.request.preview.startswith(PREVIEW_WARNING)

    @cached_property
    def history(self) -> list[Step]:
        decisions = self.request.decisions.select_related("by", "stand_in__away")
        return [
            Step(each, each.old_given or each.old_arguments, each.new_given or each.new_arguments, self.shape)
            for each in decisions
        ]

    @cached_property
    def last_edit(self) -> Step | None:
        return next((step for step in reversed(self.history) if step.decision.action == Choice.EDIT), None)

    @cached_property
    def earlier_denial(self) -> Step | None:
        """The last denial of the same tool in this run, and how this call differs from that one."""
        request = self.request
        if request.kind != Kind.APPROVAL or not request.run_id:
            return None
        denials = Decision.objects.filter(
            action=Choice.DENY, request__run_id=request.run_id, request__tool=request.tool
        )
        denial = denials.exclude(request=request).select_related("by", "request").last()
        if not denial or (request.closed_at and denial.at > request.closed_at):
            return None
        return self._compared_with(denial)

    @cached_property
    def sent_back(self) -> Step | None:
        """The sent-back request that this one follows, and how it differs. Of several, the most alike."""
        if not self.request.follows:
            return None
        decisions = Decision.objects.filter(request__in=self.request.follows, action=Choice.REVISE)
        steps = map(self._compared_with, decisions.select_related("by", "request"))
        return min(steps, key=lambda step: len(step.changes))

    def _compared_with(self, decision: Decision) -> Step:
        """A decision on an earlier request, with the changes from that request to this one."""
        old, new = decision.request, self.request
        return Step(decision, old.as_given, new.as_given, self.shape)

    @cached_property
    def thread(self) -> list[Exchange]:
        return self.request.thread

    @property
    def is_thread_full(self) -> bool:
        return self.request.questions >= MAX_QUESTIONS

    @cached_property
    def pause(self) -> Pause | None:
        """The pause that keeps the call from starting, if there is one."""
        request = self.request
        could_start = request.status in (Status.PENDING, Status.APPROVED) and not request.claimed_at
        agent = request.agent if request.run_id else None
        return Pause.objects.over(agent, request.owner_id).first() if could_start else None

    @cached_property
    def why_it_would_fail(self) -> str:
        request = self.request
        is_open = request.status == Status.PENDING or (request.status == Status.APPROVED and not request.claimed_at)
        return source_of(request.call).why_it_would_fail(request) if is_open else ""

    @property
    def result(self) -> Any:
        try:
            return with_amounts(canonical.loads(self.request.result), self.request.summary)
        except canonical.Unreadable:
            return self.request.result

    @property
    def recovery(self) -> Request | None:
        return Request.objects.filter(
            run_id=self.request.run_id, call_id=self.request.call_id, kind=Kind.RECOVERY
        ).last()


def _texts(value: Any) -> Iterator[str]:
    to_visit = [value]
    while to_visit:
        if isinstance(each := to_visit.pop(), str):
            yield each
        elif isinstance(each, dict | list):
            to_visit += [*each, *each.values()] if isinstance(each, dict) else each


class Phase(StrEnum):
    OPEN = "open"
    COUNTED = "counted"
    """They have approved, and it needs someone else as well."""
    PASSED = "passed"
    """Their stage is met, so all that they can still do is deny."""
    BARRED = "barred"
    REVISED = "revised"
    """It was edited after their page showed it."""
    CLOSED = "closed"


class RequestStatus:
    def __init__(self, request: Request, user: User, seen: str = "") -> None:
        """`seen` is the digest on the person's page, if that page is open already."""
        self.request, self.user, self.quorum = request, user, Quorum(request)
        self.seen = seen or request.digest
        # A deadline holds from the moment that it passes, whether or not a worker has recorded it.
        self.status = Status.EXPIRED if request.is_overdue else request.status
        self.approver: Approver | None = None
        try:
            self.approver = access.require_decider(user, request, to_deny=True)
        except Forbidden as refusal:
            self.obstacle = str(refusal)

    @cached_property
    def phase(self) -> Phase:
        if self.status != Status.PENDING:
            return Phase.CLOSED
        if self.seen != self.request.digest:
            return Phase.REVISED
        if not self.approver:
            return Phase.BARRED
        if self.quorum.progress and not self.quorum.admits(self.approver):
            return Phase.PASSED
        return Phase.COUNTED if self.quorum.has_no_more_to_give(self.approver) else Phase.OPEN

    @property
    def can_decide(self) -> bool:
        return self.can_edit or self.phase == Phase.PASSED

    @property
    def can_edit(self) -> bool:
        return self.phase in (Phase.OPEN, Phase.COUNTED)

    def offers(self, action: Choice) -> bool:
        """Whether the request accepts this action from someone who may decide it."""
        request = self.request
        if action not in request.choices or (action == Choice.ASK and request.questions >= MAX_QUESTIONS):
            return False
        return action != Choice.REVISE or not source_of(request.call).why_not_send_back(request)

    @cached_property
    def asked(self) -> int:
        """How many of the thread's questions this person asked."""
        return sum(each.by == self.user for each in self.request.thread)

    @property
    def has_approved(self) -> bool:
        return self.approver is not None and self.quorum.has_approved(self.approver)

    @property
    def progress(self) -> str:
        """What has become of an approved call: approved is not executed."""
        if self.status != Status.APPROVED:
            return ""
        if self.request.outcome != Outcome.PENDING:
            return self.request.outcome
        return "running" if self.request.claimed_at else "queued"

    @cached_property
    def needed(self) -> int:
        return self.quorum.needed()

    @cached_property
    def given(self) -> int:
        return max(self.needed - self.quorum.missing(), 0)

    @cached_property
    def eligible(self) -> list[str]:
        return self.quorum.eligible_names()

    @property
    def is_short_of_people(self) -> bool:
        if not self.quorum.progress:
            return len(self.eligible) < self.needed
        spent = {str(each) for given in self.quorum.approvals() for each in (given.by, given.on_behalf_of) if each}
        return len(set(self.eligible) - spent) < self.quorum.missing_in_stage()

    @property
    def teams(self) -> list[str]:
        """The teams through which the request reaches this person."""
        asked = {team for each in self.request.current_requirements for team in (each.team, each.escalate_to)}
        return sorted(team for team in self.approver.teams if team in asked) if self.approver else []

    @cached_property
    def last_decision(self) -> Decision | None:
        return self.request.decisions.select_related("by", "stand_in__away").last()

    @property
    def has_denied(self) -> bool:
        return any(map(self._was_last_to, DENIALS))

    @property
    def has_edited(self) -> bool:
        return self._was_last_to(Choice.EDIT)

    def _was_last_to(self, action: Choice) -> bool:
        last = self.last_decision
        return last is not None and last.by == self.user and last.action == action

    @property
    def draft_key(self) -> str:
        """The key under which a browser keeps what is typed. It changes when the person decides, ending the draft."""
        return f"{self.user.pk}:{self.request.pk}:{self.request.decisions.filter(by=self.user).count()}"

    @cached_property
    def recent_reasons(self) -> list[str]:
        if self.request.kind == Kind.RECOVERY:
            return []
        denials = self.user.decisions.filter(action=Choice.DENY).exclude(reason="").order_by("-pk")
        return list(dict.fromkeys(denials.values_list("reason", flat=True)[: 10 * RECENT_REASONS]))[:RECENT_REASONS]
