"""Pages that list and manage people, service accounts, teams, tokens and stand-ins."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Prefetch, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from approvals import people
from approvals.accounts.access import require_admin, require_reader, require_self_or_admin, require_token_maker
from approvals.accounts.models import Link, Role, StandIn, Team, Token, User
from approvals.audit import chain
from approvals.audit.models import Action, Entry
from approvals.audit.sentences import sentence
from approvals.core.search import mentioning
from approvals.core.text import storable
from approvals.people import passwords, slack
from approvals.policy.cautions import ReviewSetup, cautions
from approvals.policy.labels import counted
from approvals.policy.models import Effect, Rule
from approvals.views.people import forms
from approvals.views.responses import SecretPage, actor_of, form_page, page_of, reporting, user_of

PAGE = 100
HISTORY = 15


@require_safe
def people_list(request: HttpRequest) -> HttpResponse:
    require_reader(request.user)
    query = storable(request.GET.get("q", "")).strip()[:200]
    found = User.objects.filter(is_service=False)
    for word in query.split()[:10]:
        role = Q(pk__in=User.objects.with_role(word.lower())) if word.lower() in Role.values else Q()
        in_team = Q(pk__in=User.objects.memberships().filter(mentioning(word, "team__name")).values("user"))
        found = found.filter(mentioning(word, "username", "email") | in_team | role)
    found = found.prefetch_related("teams").order_by("-is_active", "username")
    context = {
        "tab": "people",
        "query": query,
        "page": Paginator(found, PAGE).get_page(request.GET.get("page")),
        "away": set(StandIn.objects.current().values_list("away", flat=True)),
    }
    return render(request, "people/list.html", context)


@require_safe
def teams(request: HttpRequest) -> HttpResponse:
    require_reader(request.user)
    rules, reasons = list(Rule.objects.in_force()), people.why_teams_stay()
    found = [
        (team, [rule for rule in rules if team in (rule.team, rule.escalate_to)], reasons.get(team.pk))
        for team in Team.objects.prefetch_related("members")
    ]
    return render(request, "people/teams.html", {"tab": "teams", "teams": found})


@require_safe
def services(request: HttpRequest) -> HttpResponse:
    require_reader(request.user)
    tokens = Prefetch("tokens", Token.objects.unspent().order_by("name"))
    found = User.objects.filter(is_service=True).prefetch_related(tokens).order_by("-is_active", "username")
    return render(request, "people/services.html", {"tab": "services", "services": found})


@require_safe
def person(request: HttpRequest, pk: int) -> HttpResponse:
    require_reader(request.user)
    found = get_object_or_404(User, pk=pk)
    entries = Entry.objects.filter(subject=found.subject).order_by("-seq")
    changes = entries.exclude(action__in=[Action.USER_SIGNED_IN, Action.USER_SIGNED_OUT])[:HISTORY]
    links = found.links.exclude(purpose=Link.Purpose.SLACK)
    context = {
        "history": [(entry, sentence(entry)) for entry in changes],
        "link": links.filter(expires_at__gt=timezone.now()).order_by("expires_at").last(),
    }
    return render(request, "people/person.html", _account_context(found) | context)


@require_safe
def account(request: HttpRequest) -> HttpResponse:
    return render(request, "account/account.html", _account_context(actor_of(request).current_user()))


def _account_context(user: User) -> dict[str, Any]:
    live = user.tokens.unspent().order_by("name")
    return {
        "person": user,
        "tokens": [*live, *user.tokens.exclude(pk__in=live).order_by("-pk")[:5]],
        "stand_ins": StandIn.objects.unspent().involving(user),
        "sso": settings.SAYSO_OIDC.get("name"),
        "passwords": settings.SAYSO_PASSWORDS,
        "slack_is_set_up": bool(settings.SAYSO_SLACK),
    }


def invite(request: HttpRequest) -> HttpResponse:
    require_admin(by := actor_of(request), "invite someone")
    form = forms.InviteForm(request.POST or None)
    if form.is_valid():
        with form.showing_refusals():
            if settings.SAYSO_PASSWORDS:
                return _show_link(request, people.invite(by=by, **form.cleaned_data))
            person = people.add_user(by=by, **form.cleaned_data)
            mailed = settings.EMAIL_URL and passwords.mail_welcome(person)
            told = "They were told by mail." if mailed else "No mail was sent, so tell them yourself."
            messages.success(request, f"{person} can now sign in with {settings.SAYSO_OIDC['name']}. {told}")
            return redirect(person)
    return form_page(request, form, heading="Invite someone", button="Invite", back=reverse("people"))


def edit(request: HttpRequest, pk: int) -> HttpResponse:
    require_admin(by := actor_of(request), "change an account")
    person = get_object_or_404(User, pk=pk, is_service=False)
    form = forms.EditForm(request.POST or None, initial=person.profile | {"seen": person.digest})
    if form.is_valid():
        with form.showing_refusals(), warning_of_consequences(request):
            people.change_user(person, by=by, **form.cleaned_data)
            messages.success(request, f"Saved {person}.")
            return redirect(page_of(request, person))
    lead = "Taking away the reviewer role or a team voids the approvals that rest on it, for calls that have not run."
    if person.grants_lapse_at and not person.grants_have_lapsed:
        given = ", ".join(dict.fromkeys(map(str, person.grants.all())))
        lead += f" Their groups give them {given}, whatever you choose here. What you tick stays if they leave a group."
    return form_page(
        request, form, heading=f"Change {person}", lead=lead, button="Save", back=person.get_absolute_url()
    )


@require_POST
def deactivate(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(User, pk=pk)
    with warning_of_consequences(request), reporting(request, f"{person} is deactivated."):
        people.deactivate(person, by=actor_of(request))
    return redirect(person)


@require_POST
def reactivate(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(User, pk=pk)
    with reporting(request, f"{person} is active again."):
        people.reactivate(person, by=actor_of(request))
    return redirect(person)


@require_POST
def password_link(request: HttpRequest, pk: int) -> HttpResponse:
    return _show_link(request, people.password_link(get_object_or_404(User, pk=pk), by=actor_of(request)))


@require_POST
def unlink(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(User, pk=pk)
    done = f"{person} is signed out. Their next single sign-on is matched by email again."
    with warning_of_consequences(request), reporting(request, done):
        people.unlink_identity(person, by=actor_of(request))
    return redirect(person)


@require_POST
def slack_code(request: HttpRequest) -> HttpResponse:
    code, subject = slack.issue_code(by=actor_of(request)), user_of(request).subject
    return SecretPage(request, "people/slack_code.html", subject=subject, back=reverse("account"), code=code)


@require_POST
def unlink_slack(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(User, pk=pk)
    with reporting(request, f"{person} is no longer linked to Slack."):
        slack.unlink(person, by=actor_of(request))
    return redirect(page_of(request, person))


def add_service(request: HttpRequest) -> HttpResponse:
    require_admin(by := actor_of(request), "add a service account")
    form = forms.ServiceForm(request.POST or None)
    if form.is_valid():
        with form.showing_refusals():
            return redirect("token_new", people.add_user(by=by, roles=[Role.SERVICE], **form.cleaned_data).pk)
    lead = "An account for a program. It starts runs or files requests, sees only its own, and never decides."
    return form_page(request, form, heading="Add a service account", lead=lead, button="Add", back=reverse("services"))


def add_team(request: HttpRequest) -> HttpResponse:
    require_admin(by := actor_of(request), "add a team")
    form = forms.TeamForm(request.POST or None)
    if form.is_valid():
        with form.showing_refusals():
            team = people.add_team(by=by, **form.cleaned_data)
            messages.success(request, f"Added {team}. A rule can now ask for its approval.")
            return redirect("teams")
    return form_page(request, form, heading="Add a team", button="Add", back=reverse("teams"))


@require_POST
def remove_team(request: HttpRequest, pk: int) -> HttpResponse:
    team = get_object_or_404(Team, pk=pk)
    with reporting(request, f"Removed {team}."):
        people.remove_team(team, by=actor_of(request))
    return redirect("teams")


def _show_link(request: HttpRequest, link: people.PasswordLink) -> HttpResponse:
    tried = bool(settings.EMAIL_URL and link.user.email)
    mailed = tried and passwords.mail_link(link)
    shown = {"link": link, "tried": tried, "mailed": mailed, "sso": settings.SAYSO_OIDC.get("name")}
    return SecretPage(
        request, "people/link.html", subject=link.user.subject, back=link.user.get_absolute_url(), **shown
    )


def new_stand_in(request: HttpRequest, pk: int) -> HttpResponse:
    away = get_object_or_404(User, pk=pk)
    require_self_or_admin(by := actor_of(request), away, "name a stand-in for someone else")
    form, back = forms.StandInForm(request.POST or None, away), page_of(request, away)
    if form.is_valid():
        with form.showing_refusals():
            stand_in = people.name_stand_in(away, by=by, **form.cleaned_data)
            messages.success(request, f"{stand_in.deputy} stands in for {away} {stand_in.period}.")
            return redirect(back)
    lead = f"On these days the stand-in may decide whatever {away} could. The two of them count as one approval."
    return form_page(request, form, heading="Name a stand-in", lead=lead, button="Name the stand-in", back=back)


@require_POST
def revoke_stand_in(request: HttpRequest, pk: int) -> HttpResponse:
    stand_in = get_object_or_404(StandIn, pk=pk)
    with warning_of_consequences(request), reporting(request, "The stand-in is revoked."):
        people.revoke_stand_in(stand_in, by=actor_of(request))
    return redirect(page_of(request, stand_in.deputy if request.user == stand_in.deputy else stand_in.away))


def new_token(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(User, pk=pk)
    require_token_maker(by := actor_of(request), person)
    form, back = forms.TokenForm(request.POST or None), page_of(request, person)
    if form.is_valid():
        with form.showing_refusals():
            secret = people.issue_token(person, by=by, **form.cleaned_data)
            program = SAMPLE_PROGRAM.format(url=json.dumps(settings.SAYSO_URL), token=json.dumps(secret))
            snippet = program if person.is_service else ""  # a person's token cannot file requests
            shown = {"secret": secret, "snippet": snippet, "name": form.cleaned_data["name"]}
            return SecretPage(request, "people/token.html", subject=person.subject, back=back, **shown)
    lead = f"Whoever holds it can use the API as {person}."
    return form_page(request, form, heading="Make a token", lead=lead, button="Make the token", back=back)


@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(Token, pk=pk)
    with reporting(request, "The token is revoked."):
        people.revoke_token(token, by=actor_of(request))
    return redirect(page_of(request, token.user))


SAMPLE_PROGRAM = """\
from decimal import Decimal

from sayso_client import Denied, Sayso

token = {token}
sayso = Sayso({url}, token)


@sayso.gate
def refund(order: str, amount: Decimal) -> str:
    return f"Refunded {{amount}} on {{order}}."


def main() -> None:
    print("Waiting for a reviewer in Sayso's inbox.")
    try:
        print(refund("A-1001", Decimal("49.90")))
    except Denied as denial:
        print("Not refunded:", denial.reason)


main()
"""


@contextmanager
def warning_of_consequences(request: HttpRequest) -> Iterator[None]:
    """Warns an admin when a change to an account voids approvals or leaves a rule short of reviewers."""
    before, seq = set(_shortfalls()), chain.last_seq()
    yield
    mine = Entry.objects.filter(seq__gt=seq, actor=request.user.get_username())
    if lost := mine.filter(action=Action.APPROVAL_UNCOUNTED).count():
        messages.warning(request, f"{counted(lost, 'approval')} of requests that have not run yet stopped counting.")
    for shortfall in _shortfalls():
        if shortfall not in before:
            messages.warning(request, shortfall)


def _shortfalls() -> Iterator[str]:
    if not User.objects.active(Role.REVIEWER).exists():
        yield "There is no active reviewer, so nothing can be approved."
    setup = ReviewSetup()
    for rule in Rule.objects.in_force().filter(effect=Effect.REVIEW):
        # No tools are passed, because warnings about tools do not depend on accounts.
        yield from (f"The rule “{rule}” is short of reviewers. {caution}" for caution in cautions(rule, [], setup))
