"""Agents that run elsewhere, as a source of calls. Sayso holds the approval, and the agent runs the tool."""

import json
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any

from django.db.models import Max
from pydantic import Field, StringConstraints

from approvals.accounts.access import starters
from approvals.accounts.actor import Actor
from approvals.audit.chain import audited
from approvals.calls import access, erasure, lifecycle, schemas
from approvals.calls.models import OUTSIDE, Call, Exchange, Kind, Outcome, Request, State, Status
from approvals.calls.sources import MAX_CONTEXT, MAX_PREVIEW, Origin, Submission, Transition, ValidatedCall
from approvals.core import canonical
from approvals.core.errors import Conflict, Forbidden, Invalid, Refusal, RequestClosed, check_text
from approvals.core.input import Body
from approvals.core.text import headline, storable
from approvals.core.transactions import fault_point, retry_if_outdated
from approvals.policy.catalogue import KnownTool, PastCall, newest_first
from approvals.policy.drafts import Seconds

MAX_SCHEMA = 50_000
MAX_SUMMARY = 4000
RECENT = 5000


class Filing(Body):
    """What an outside agent sends to file a call."""

    key: Annotated[str, StringConstraints(pattern=r"^[^\x00]{1,200}$")] = Field(
        description="Your own name for this call. Filing it again gives its latest approval request."
    )
    # Plain letters only: a name that merely looks like another would slip past the rules for that other.
    tool: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.:/-]{1,200}$")]
    arguments: dict[str, Any]
    json_schema: dict[str, Any] | None = Field(None, alias="schema", description="For checking edits.")
    summary: str | None = Field(None, description="Shown as the agent's words.")
    preview: str | None = Field(None, description="Text or a diff, shown as the agent's words.")
    context: dict[str, Any] | None = Field(None, description="Shown to people, and open to rules.")
    on_behalf_of: str | None = Field(None, description="A person, who then counts as its starter too.")
    expires_in: Seconds | None = Field(None, description="Seconds in which it must be approved and claimed.")


@retry_if_outdated
def file(filing: Filing, *, by: Actor) -> tuple[Request, bool]:
    """Files a call. Returns its latest approval request, and whether the call is new."""
    if not (owner := by.user) or not owner.is_service:
        raise Forbidden("Only a service account may file a request. An admin can make one on the People page.")
    schema = json.dumps(filing.json_schema or {}, default=float)  # unsorted, to keep the order of the parameters
    validated = _validated(filing.tool, filing.arguments, schema, filing.preview or "")
    context, summary = canonical.dumps(filing.context or {}), storable(filing.summary or "")
    check_text("arguments", validated.arguments, limit=canonical.MAX_ARGUMENTS)
    check_text("context", context, limit=MAX_CONTEXT)
    check_text("schema", canonical.dumps(filing.json_schema or {}), limit=MAX_SCHEMA)
    check_text("summary", summary, limit=MAX_SUMMARY)
    check_text("preview", validated.preview, limit=MAX_PREVIEW)
    schemas.check_schema(json.loads(schema))
    # The digest leaves out the summary and the schema, which may be reworded between one filing and the next.
    content = canonical.digest(
        [filing.tool, filing.arguments, filing.context or {}, filing.on_behalf_of, filing.preview or ""]
    )
    filed = Call.objects.filter(source=OUTSIDE, owner=owner, reference__in=erasure.stored_forms(owner.pk, filing.key))
    if not (call := filed.first()):
        origin = Origin(
            source=OUTSIDE,
            reference=filing.key,
            call_id=str(uuid.uuid4()),
            agent=owner.username,
            owner_id=owner.pk,
            starters=starters(owner, filing.on_behalf_of),
            path=[owner.username],
            rationale=summary,
            context=context,
        )
        submission = Submission.evaluate(origin, validated)
        fault_point("submit")
        with audited():
            by.current_user()
            if not (call := filed.first()):
                own = {"content": content, "expires_in": filing.expires_in}
                Call.objects.create(pk=origin.call_id, source=OUTSIDE, reference=filing.key, owner=owner, **own)
                opened = lifecycle.submit(submission).opened
                assert opened
                return opened, True
    if call.erased_at:
        raise Conflict(
            "That key was used for a call that has ended and been erased. It may have run: do not repeat it."
        )
    if call.content != content:
        raise Conflict("That key was filed with another tool, arguments, context or preview. Use a new key.")
    return call.requests.filter(kind=Kind.APPROVAL).latest("number"), False


@retry_if_outdated
def claim(request_id: uuid.UUID, *, by: Actor, key: str, timeout: int) -> Request:
    """Use the approval up. Only with the same `key` does that succeed again, and only until there is an outcome."""
    check_text("Idempotency-Key", key, limit=200)
    if (request := _own_request(request_id, by)).status == Status.APPROVED:  # and so can no longer be edited
        submission = Submission.of(request)
        fault_point("claim")
        with audited():  # a refusal is raised after it, since lapsing or superseding the request must be kept
            request = _own_request(request_id, by)
            call = request.call
            is_repeated = bool(key) and (call.state, call.claim_key) == (State.RUNNING, key)
            is_claimable = request == call.latest_approval() and (is_repeated or request == call.open_request())
            granted = is_claimable and lifecycle.claim(submission, by=by, key=key, timeout=timeout).granted
        request.refresh_from_db()
        if granted:
            return request
    if request.status == Status.PENDING:
        raise Conflict("This request has not been approved yet. Wait for it with ?wait=60.")
    if request.claimed_at:
        raise RequestClosed("This approval has been used. The call must not run again.")
    replacement = f" Wait for request {request.superseded_by_id}." if request.superseded_by_id else ""
    raise RequestClosed(f"This request is {request.status}. {request.closing_reason}{replacement}".strip())


@audited()
def report(request_id: uuid.UUID, outcome: Outcome, result: str, *, by: Actor) -> Request:
    """Records how a claimed call ended. A late report is accepted, because it saves an operator from finding out."""
    request = _own_request(request_id, by)
    if not request.claimed_at:
        raise Conflict("This request has not been claimed, so its call must not have run.")
    if request.outcome == outcome:
        return request
    if request.outcome not in (Outcome.PENDING, Outcome.UNKNOWN):
        raise Conflict(f"This call is already on record as {request.outcome}.")
    if outcome == Outcome.UNKNOWN:
        lifecycle.interrupt(Origin.of(request), result or "the agent could not tell how it ended")
    else:
        lifecycle.finish(request.call_id, outcome, result, by=by, approval=request)
    return Request.objects.get(pk=request.pk)


@audited()
def cancel(request_id: uuid.UUID, *, by: Actor) -> Request:
    request = _own_request(request_id, by)
    if request == request.call.open_request():
        lifecycle.cancel(request.call_id, f"{by.name} withdrew it.", by=by)
    elif request.status != Status.CANCELLED:
        raise Conflict("This request is closed, or its call has started.")
    return Request.objects.get(pk=request.pk)


class OutsideSource:
    name = OUTSIDE

    def validate_edit(self, request: Request, arguments: str, given: str | None = None) -> ValidatedCall:
        check_text("arguments", arguments, limit=canonical.MAX_ARGUMENTS)
        try:
            values = canonical.loads(arguments)
        except canonical.Unreadable as error:
            raise Invalid(f"The arguments are not valid JSON: {error}.") from None
        if not isinstance(values, dict):
            raise Invalid("The arguments must be one JSON object.")
        edited = _validated(request.tool, values, request.schema)
        schemas.check_arguments(json.loads(edited.arguments), json.loads(request.schema))
        # The agent's preview was of its own arguments, and would mislead beside any others.
        return edited if edited.changes(request) else replace(edited, preview=request.preview)

    def closed(self, transition: Transition) -> None:
        """Submits an operator's retry, which the agent finds by its key. It learns of anything else by polling."""
        if transition.retry and transition.closed:
            cause = f"{lifecycle.DOUBT} {transition.closed.decisions.get().by} chose to retry it."
            lifecycle.submit(transition.retry, cause=cause)

    def why_not_send_back(self, request: Request) -> Refusal | None:
        """Never refuses. The agent sees a send-back as a denial with a reason, and chooses what to file next."""
        return None

    def why_it_would_fail(self, request: Request) -> str:
        return ""

    def thread_grew(self, exchange: Exchange, usage: Mapping[str, Any]) -> None:
        raise AssertionError("Sayso has no model of an outside agent's, so its requests offer no `ask`.")


class OutsideCatalogue:
    """The tools that outside agents have filed lately, and their calls, for the rule editor."""

    def tools(self) -> Iterator[KnownTool]:
        recent = Request.objects.filter(run_id=None, erased_at=None).order_by("-number").values("pk")[:RECENT]
        latest = Request.objects.filter(pk__in=recent).values("agent", "tool").annotate(last=Max("number")).order_by()
        for request in Request.objects.filter(number__in=latest.values("last")).only("tool", "agent", "schema"):
            yield KnownTool(request.tool, request.agent, "", json.loads(request.schema), needs_approval=True)

    def calls(self) -> Iterator[PastCall]:
        for batch in newest_first(Request.objects.filter(run_id=None, kind=Kind.APPROVAL, cause="", erased_at=None)):
            for request in batch:
                yield PastCall(request.call_id, request.facts, True, request.opened_at, request.get_absolute_url())


def _validated(tool: str, arguments: dict[str, Any], schema: str, preview: str = "") -> ValidatedCall:
    text, identity = canonical.dumps_in_order(arguments), canonical.digest(canonical.dumps(arguments))
    return ValidatedCall(tool, "", text, identity, schema, storable(headline(tool, arguments)), storable(preview))


def _own_request(request_id: uuid.UUID, by: Actor) -> Request:
    user = by.current_user()
    request = access.get_request(user, request_id)
    if not request.call.is_outside or (request.kind, request.owner_id) != (Kind.APPROVAL, user.pk):
        raise Forbidden("Only the service account that filed an approval may do this with it.")
    return request
