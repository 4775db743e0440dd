"""Which requests can be approved at a glance: from a row of a table, or a chat message, without opening their page."""

from collections.abc import Sequence
from functools import cached_property

from django.db.models import Exists, OuterRef, Q

from approvals.calls.models import Choice, Kind, Request, Requirement, Status
from approvals.core.display.hidden import has_hidden
from approvals.core.leaves import dotted, leaves
from approvals.policy.models import Effect, Rule
from approvals.policy.verdicts import matches

MAX_VALUES = 20
MAX_VALUE = 120
MAX_NAME = 80
"""The longest dotted path of a value."""
MAX_JSON = 20_000
"""Longer arguments cannot fit, so they are not even parsed."""

NEEDS_PASSKEY = "is under a rule that demands a passkey"

_FORBIDS_GLANCE = Q(batch=False) | Q(passkey=True, stage=OuterRef("open_stage"))
NOT_RULED_OUT = Q(preview="", details="", cause="", revision=1, questions=0) & ~Q(
    Exists(Requirement.objects.filter(_FORBIDS_GLANCE, request=OuterRef("pk"), is_former=False))
)
"""The checks of `Glance` that are cheap in SQL. Use it to suggest a batch, and never to decide one."""


def why_it_must_be_opened(request: Request) -> str:
    """A reason to follow "It", such as "has a preview". Empty if an approver needs to see only the arguments."""
    return Glance([request]).why_it_must_be_opened(request)


class Glance:
    """Judges any number of requests in two queries, if their calls and requirements are loaded."""

    def __init__(self, requests: Sequence[Request]) -> None:
        self.requests = requests

    def why_it_must_be_opened(self, request: Request) -> str:
        if request.kind != Kind.APPROVAL:
            return f"is a {request.kind}"
        if request.preview or request.details or request.images:
            return "has a preview"
        if warning := self._warning(request):
            return f"has a warning: {warning}"
        if reason := why_it_does_not_fit(request):
            return reason
        # The rules in force count too: one may have been added or tightened since the request was opened.
        rules = [rule for rule in self._rules_that_forbid_a_glance if matches(rule, request.facts)]
        terms: list[Rule | Requirement] = [*request.current_requirements, *rules]
        if not all(each.batch for each in terms):
            return "is under a rule that forbids batches"
        if any(each.passkey and each.stage == request.open_stage for each in terms):
            return NEEDS_PASSKEY
        return ""

    @cached_property
    def denied(self) -> list[Request]:
        """The requests of the same tools that were denied in the same runs, and not just sent back."""
        runs, tools = {each.run_id for each in self.requests if each.run_id}, {each.tool for each in self.requests}
        denied = Request.objects.filter(run_id__in=runs, tool__in=tools, kind=Kind.APPROVAL, status=Status.DENIED)
        return list(denied.exclude(decisions__action=Choice.REVISE).only("run_id", "tool", "closed_at"))

    def _warning(self, request: Request) -> str:
        if request.cause or request.call.in_doubt:
            return "it is asked again"
        if request.revision > 1:
            return "it was edited"
        if request.follows:
            return "it follows a call that was sent back"
        if request.questions:
            return "someone has asked about it"
        if request.origins_cut_short:
            return "its run is too large to trace its values"
        if request.limits_met:
            return "it passes a limit"
        # A later denial does not count, or denying the one bad call among forty would force the rest to be opened.
        alike = (each for each in self.denied if (each.run_id, each.tool) == (request.run_id, request.tool))
        if any(each.closed_at and each.closed_at <= request.opened_at for each in alike):
            return "a call like it was denied earlier in its run"
        return ""

    @cached_property
    def _rules_that_forbid_a_glance(self) -> list[Rule]:
        """The review rules against batches or for passkeys. Limits are ignored, since the batch may pass one."""
        return list(Rule.objects.in_force().filter(Q(batch=False) | Q(passkey=True), effect=Effect.REVIEW))


def why_it_does_not_fit(request: Request) -> str:
    """Why the arguments cannot be shown in a row. Empty if each value fits whole on a short line."""
    if len(request.arguments) > MAX_JSON or len(values := dict(leaves(request.values))) > MAX_VALUES:
        return "has too much to show here"
    names = [dotted(path) for path in values]
    texts = [str(value) for value in values.values()]
    if any(map(has_hidden, [request.tool, *names, *texts])):
        return "has a warning: it holds text that you would not see"
    is_long = any(len(name) > MAX_NAME for name in names) or any(len(text) > MAX_VALUE for text in texts)
    if is_long or any("\n" in text for text in [*names, *texts]):
        return "has a value that does not fit"
    return ""
