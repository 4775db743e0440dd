"""Pages that list, show, edit and remove rules."""

import uuid
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views import View
from django.views.decorators.http import require_http_methods, require_safe

from approvals.accounts.access import require_admin
from approvals.accounts.actor import Actor
from approvals.audit.models import Action, Entry
from approvals.calls.access import get_request
from approvals.core.errors import Conflict, NotFound
from approvals.policy import access, actions
from approvals.policy.catalogue import KnownTool, known_tools
from approvals.policy.cautions import ReviewSetup, cautions
from approvals.policy.labels import sentence
from approvals.policy.models import Effect, Rule
from approvals.views.responses import actor_of
from approvals.views.rules.editor import Editor, Impact, RuleChange
from approvals.views.rules.meters import Gauge, gauges
from approvals.views.rules.precedent import Precedent

GROUPS_IN_LIST = 3
GROUPS_ON_PAGE = 10
METERED_AT_ONCE = 8
"""A meter costs several queries, so the list fetches those of further rules as they scroll into view."""


@dataclass(frozen=True)
class RuleRow:
    rule: Rule
    cautions: list[str]
    entry: Entry | None = None
    """The audit entry that records this version."""
    gauges: list[Gauge] | None = None

    @property
    def sentence(self) -> str:
        return sentence(self.rule)


def _rules_by_effect(known: list[KnownTool]) -> dict[Effect, list[RuleRow]]:
    """The rules in force, grouped by effect in order of precedence."""
    order, setup = [Effect.BLOCK, Effect.REVIEW, Effect.ALLOW], ReviewSetup()
    rules = sorted(
        Rule.objects.in_force().order_by("tool", "stage", "name"), key=lambda rule: order.index(Effect(rule.effect))
    )
    metered = {
        rule: gauges(rule, GROUPS_IN_LIST) for rule in [each for each in rules if each.counters][:METERED_AT_ONCE]
    }
    rows = [RuleRow(rule, cautions(rule, known, setup), gauges=metered.get(rule)) for rule in rules]
    return {effect: found for effect in order if (found := [each for each in rows if each.rule.effect == effect])}


def _tool_defaults(known: list[KnownTool]) -> list[list[KnownTool]]:
    """The known tools, grouped by name and by whether they need approval. Those that need it come first."""

    def row(tool: KnownTool) -> tuple[bool, str]:
        return not tool.needs_approval, tool.name

    return [list(tools) for _, tools in groupby(sorted(known, key=row), key=row)]


def _history(versions: list[Rule], known: list[KnownTool]) -> tuple[list[RuleRow], Entry | None]:
    """Each version with who wrote it, and the entry that records the rule's removal."""
    entries = Entry.objects.filter(subject=versions[0].subject)
    written = entries.filter(action__in=[Action.RULE_ADDED, Action.RULE_CHANGED])
    of_version = {cited["version"]: entry for entry in written for cited in entry.data.get("rules", ())}
    shown = [
        RuleRow(rule, [] if rule.retired_at else cautions(rule, known), of_version.get(rule.version))
        for rule in versions
    ]
    return shown, entries.filter(action=Action.RULE_REMOVED).first()


@require_safe
def rules(request: HttpRequest) -> HttpResponse:
    access.require_reader(request.user)
    known = known_tools()
    return render(request, "rules/list.html", {"groups": _rules_by_effect(known), "defaults": _tool_defaults(known)})


@require_safe
def rule(request: HttpRequest, key: uuid.UUID) -> HttpResponse:
    access.require_reader(request.user)
    versions, removal = _history(access.versions_of(key), known_tools())
    latest = versions[0]
    shown = [] if latest.rule.retired_at else gauges(latest.rule, GROUPS_ON_PAGE)
    context = {"latest": latest, "versions": versions, "removal": removal, "gauges": shown}
    return render(request, "rules/rule.html", context)


@require_safe
def meters(request: HttpRequest, key: uuid.UUID) -> HttpResponse:
    access.require_reader(request.user)
    latest = access.versions_of(key)[0]
    return render(request, "rules/meters.html", {"gauges": [] if latest.retired_at else gauges(latest, GROUPS_IN_LIST)})


@require_http_methods(["GET", "HEAD", "POST"])
def remove(request: HttpRequest, key: uuid.UUID) -> HttpResponse:
    by, old = _admin(request), access.versions_of(key)[0]
    if old.retired_at:
        return redirect(old)
    impact, confirmed = Impact(old, None), request.POST.get("confirm")
    if confirmed != impact.digest:
        context = {"rule": old, "sentence": sentence(old), "impact": impact, "is_stale": bool(confirmed)}
        return render(request, "rules/remove.html", context, status=409 if confirmed else 200)
    with suppress(NotFound):  # the other half of a double click came first
        actions.remove_rule(key, by=by)
    return redirect(old)


class EditorPage(View):
    """Each button sends the whole form. Only `save` and `confirm` change anything."""

    def get(self, request: HttpRequest, key: uuid.UUID | None = None) -> HttpResponse:
        by = _admin(request)
        if key:
            return self.show(Editor.opening(access.find_rule(key)))
        if "request" in request.GET:
            try:
                request_id = uuid.UUID(request.GET.get("request"))
            except ValueError:
                raise NotFound("There is no such request. Check the link.") from None
            precedent = Precedent(get_request(by.current_user(), request_id))
            return self.show(Editor.opening(precedent.rule), precedent=precedent)
        return self.show(Editor.opening(Rule(tool=request.GET.get("tool", ""), effect=Effect.REVIEW)))

    def post(self, request: HttpRequest, key: uuid.UUID | None = None) -> HttpResponse:
        by, sent = _admin(request), request.POST
        old = access.versions_of(key)[0] if key else None
        editor = Editor(sent.dict(), old)
        if old and old.retired_at:
            refusal = "Someone has removed this rule. Save again to add what you wrote as a new one."
            return self.show(Editor(editor.data, None), status=409, refusal=refusal)
        if "add" in sent:
            return self.show(editor.with_row())
        if "add_limit" in sent:
            return self.show(editor.with_limit())
        if "drop" in sent:
            row = sent.get("drop", "")
            return self.show(editor.without_row(row), dropped="limit" if row.startswith("limit") else "condition")
        if "read" in sent:
            editor = editor.unnamed()
            return render(request, "rules/live.html", {"editor": editor, "proposal": editor.proposal()})
        if not (proposal := editor.proposal()):
            return self.show(editor, status=422)
        if "save" in sent or "confirm" in sent:
            return self.save(editor, proposal, by)
        return self.show(editor, impact=proposal)

    def save(self, editor: Editor, proposal: RuleChange, by: Actor) -> HttpResponse:
        old, sent = editor.old, self.request.POST
        if old and sent.get("version") != str(old.version) and not proposal.changes_nothing:
            editor.data["version"] = old.version
            differences = _differences(old, sent.get("version"))
            refusal = f"Someone else has changed this rule. {differences} Save again to replace that."
            return self.show(editor, status=409, refusal=refusal)
        if proposal.needs_confirming and sent.get("confirm") != proposal.digest:
            return self.show(editor, impact=proposal, confirming=True)
        waiting = proposal.waiting  # counted first, because a block ends them
        try:
            saved = proposal.save(by=by)
        except Conflict as refusal:
            return self.show(editor, status=409, refusal=str(refusal))
        untouched = proposal.changes_nothing and sent.get("version") == str(saved.version)
        messages.success(self.request, "Nothing was changed." if untouched else "The rule is saved and in force.")
        for note in [*proposal.fresh_totals, *waiting]:
            messages.info(self.request, note)
        return redirect(saved)

    def show(self, editor: Editor, status: int = 200, **more: Any) -> HttpResponse:
        editor.hide_errors(everywhere=status != 422)
        context = {"editor": editor, "proposal": more.get("impact") or editor.unnamed().proposal(), **more}
        return render(self.request, "rules/editor.html", context, status=status)


def _differences(now: Rule, version_seen: str | None) -> str:
    """The name and the sentence, between them, hold all that an admin sets."""
    seen = next((each for each in access.versions_of(now.key) if str(each.version) == version_seen), None)
    found = []
    if not seen or seen.name != now.name:
        found.append(f"It is now named “{now}”" + (f", and was “{seen}”." if seen else "."))
    if not seen or sentence(seen) != sentence(now):
        found.append(f"It now says: {sentence(now)}" + (f" It said: {sentence(seen)}" if seen else ""))
    return " ".join(found) or f"It still has its name, and says: {sentence(now)}"


def _admin(request: HttpRequest) -> Actor:
    require_admin(by := actor_of(request), "change the rules")
    return by
