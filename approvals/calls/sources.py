"""What a source of calls, a run or an outside agent, gives to the lifecycle, and what it gets back."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Protocol, Self

from approvals.calls.models import Call, Decision, Exchange, Request
from approvals.core.display.details import ShownImage
from approvals.core.errors import Refusal
from approvals.policy import totals
from approvals.policy.models import Effect
from approvals.policy.verdicts import Facts, Verdict, evaluate

MAX_CONTEXT = 50_000
MAX_PREVIEW = 200_000


@dataclass(frozen=True)
class ValidatedCall:
    """What is asked: a tool and arguments that it can take, with what a reviewer is shown of them."""

    tool: str
    fingerprint: str
    arguments: str
    identity: str = ""
    """Equal for arguments that differ only in spelling."""
    schema: str = "{}"
    summary: str = ""
    preview: str = ""
    details: str = ""
    given: str = ""
    """The arguments without the fields that were left out, if any were."""
    images: Sequence[ShownImage] = ()
    origins: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    origins_cut_short: bool = False
    looked_at: Sequence[Mapping[str, str]] = ()
    new_files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """Of the images, by their hash, until they are stored. It is the only field that a request does not have."""

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls(**{each.name: getattr(request, each.name) for each in fields(cls)[:-1]})

    @property
    def as_given(self) -> str:
        return self.given or self.arguments

    def copy_to(self, request: Request) -> None:
        for each in fields(self)[:-1]:
            setattr(request, each.name, getattr(self, each.name))

    def with_origins_of(self, other: "ValidatedCall | Request") -> Self:
        return replace(
            self, origins=other.origins, origins_cut_short=other.origins_cut_short, looked_at=other.looked_at
        )

    def changes(self, stored: Call | Request) -> bool:
        return (self.arguments, self.given) != (stored.arguments, stored.given)


@dataclass(frozen=True)
class Origin:
    """Where a call comes from. Each request keeps a copy, so that the inbox need not ask the source."""

    source: str
    reference: str
    """By which the source finds the call again: a step's address, or an outside agent's key."""
    call_id: str
    agent: str
    owner_id: int | None
    starters: Sequence[str]
    run_id: uuid.UUID | None = None
    path: Sequence[str] = ()
    task: str = ""
    plan_step: str = ""
    statement: str = ""
    statement_at: int = 0
    program: str = ""
    rationale: str = ""
    link: str = ""
    context: str = "{}"
    senders: Sequence[str] = ()
    """Of messages to its run. See Request.all_starters."""

    @classmethod
    def of(cls, request: Request) -> Self:
        copied = {each.name: getattr(request, each.name) for each in fields(cls)[2:]}
        return cls(request.call.source, request.call.reference, **copied)


@dataclass(frozen=True)
class Submission:
    """A call as its source presents it now, with what the rules say of it. Make it before taking the audit lock."""

    origin: Origin
    validated: ValidatedCall
    verdict: Verdict
    follows: Sequence[str] = ()
    """The ids of sent-back requests. Whatever the rules allow, it needs their approvers too."""

    @classmethod
    def evaluate(
        cls, origin: Origin, call: ValidatedCall, *, needs_approval: bool = True, is_counted: bool = False
    ) -> Self:
        """`is_counted` is for repeating an attempt that the limits have counted already."""
        starters = [*origin.senders, *origin.starters]
        facts = Facts(call.tool, call.arguments, origin.context, origin.agent, starters, call.schema)
        return cls(
            origin, call, evaluate(facts, needs_approval=needs_approval, used=None if is_counted else totals.used)
        )

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls.evaluate(Origin.of(request), ValidatedCall.of(request))

    @property
    def is_allowed(self) -> bool:
        return self.verdict.effect == Effect.ALLOW and not self.follows

    @property
    def is_blocked(self) -> bool:
        return self.verdict.effect == Effect.BLOCK

    @property
    def is_routine(self) -> bool:
        """No person, rule or limit has a say in it, so it needs no row and no audit entry."""
        return self.is_allowed and not (self.verdict.rules or self.verdict.counts)


@dataclass(frozen=True)
class Transition:
    """What one step of the lifecycle did. The call holds its new state."""

    call: Call
    closed: Request | None = None
    opened: Request | None = None
    decision: Decision | None = None
    """The decision that has just closed the request, if one has."""
    granted: bool = False
    """Of a claim: the tool may run now, once."""
    refusal: str = ""
    """Why the call is blocked, if it is."""
    retry: Submission | None = None
    """An outside call that an operator chose to run again, as it was evaluated before the lock."""


class Source(Protocol):
    def validate_edit(self, request: Request, arguments: str, given: str | None = None) -> ValidatedCall:
        """Check edited arguments, or raise Invalid. It may run users' code, so it is called outside transactions.

        Without `given`, the fields that were left out and that the edit does not change stay left out.
        """

    def closed(self, transition: Transition) -> None:
        """Hear, inside its transaction, that a person, a rule or a deadline has closed a request of this source's."""

    def why_not_send_back(self, request: Request) -> Refusal | None:
        """If the agent could not propose again. It may be called under the audit lock."""

    def why_it_would_fail(self, request: Request) -> str:
        """If the agent's code has changed so that it could not go on after a decision."""

    def thread_grew(self, exchange: Exchange, usage: Mapping[str, Any]) -> None:
        """Hear, inside its transaction, of a question, or of its answer and the tokens that it took."""


registered: dict[str, Source] = {}


def source_of(call: Call) -> Source:
    return registered[call.source]
