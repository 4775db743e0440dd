"""The home page and the getting-started guide."""

from functools import cached_property
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from agents import registry
from agents.models import Run
from approvals.accounts.access import require_admin
from approvals.accounts.models import User
from approvals.calls.models import Decision, Request
from approvals.policy.models import Rule
from approvals.views.responses import actor_of, user_of
from hitl_project.demo import SAMPLE_AGENT


class FirstSteps:
    """Progress through the getting-started guide. Each step is derived from existing data, so none is stored."""

    @cached_property
    def has_run(self) -> bool:
        return Run.objects.exists() or Request.objects.exists()

    @cached_property
    def has_decided(self) -> bool:
        return Decision.objects.exists()

    @cached_property
    def has_own_agent(self) -> bool:
        """Whether an agent other than the examples is registered, or an outside agent has filed a request."""
        is_listed = any(not source.startswith("agents.examples") for source in settings.SAYSO_AGENTS)
        return is_listed or Request.objects.filter(run_id=None).exists()

    @cached_property
    def has_colleague(self) -> bool:
        return User.objects.filter(is_service=False, is_active=True).count() > 1

    @cached_property
    def has_rule(self) -> bool:
        return Rule.objects.exists()

    @cached_property
    def next(self) -> str:
        """The step to suggest. Empty once the user has an agent of their own, since the later steps are optional."""
        if self.has_own_agent:
            return ""
        if not self.has_run:
            return "start a run"
        return "connect your own agent" if self.has_decided else "decide a request"

    @property
    def has_examples(self) -> bool:
        return SAMPLE_AGENT in registry.registered

    @property
    def start_url(self) -> str:
        sample = {"start": SAMPLE_AGENT, "sample": 0} if self.has_examples else {}
        return f"{reverse('runs')}?{urlencode(sample)}#start"

    @cached_property
    def waiting(self) -> Request | None:
        return Request.objects.pending().first()


def home(request: HttpRequest) -> HttpResponse:
    """Redirects to the page for the user's role, or on a new installation, to the guide."""
    user = user_of(request)
    if user.is_admin and user.is_operator and not FirstSteps().has_run:
        return redirect("getting_started")
    if user.is_reviewer:
        return redirect("inbox")
    if user.is_operator:
        return redirect("runs")
    if user.can_audit:
        return redirect("audit")
    return render(request, "no_role.html", {"sso_gives_roles": settings.SAYSO_OIDC_GROUPS})


@require_safe
def getting_started(request: HttpRequest) -> HttpResponse:
    require_admin(actor_of(request), "set Sayso up")
    return render(request, "getting_started.html")
