"""Renders an audit entry as an HTML sentence. An action with no line in SENTENCES gets FALLBACK."""

import json
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any

from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString, mark_safe

from approvals.accounts.actor import Via
from approvals.audit.models import Action, Entry
from approvals.core import canonical
from approvals.core.display.markup import visible
from approvals.core.display.values import is_amount, is_numeral, is_reordered, plain, with_amounts
from approvals.core.text import clipped

MAX_CHANGES = 3
MAX_VALUE = 60
_ABSENT = object()


def name(text: str) -> SafeString:
    return format_html("<b>{}</b>", visible(text))


def code(text: str) -> SafeString:
    return format_html("<code>{}</code>", visible(text))


def quoted(text: object) -> SafeString:
    return format_html("“{}”", visible(clipped(str(text), 160)))


def listed(items: Iterable[str]) -> SafeString:
    *others, last = map(conditional_escape, items)
    return mark_safe(f"{', '.join(others)} and {last}") if others else last


def _object_as_text(text: str) -> str:
    """A JSON object as its names and values. Any other text stays as it is."""
    try:
        pairs = canonical.loads(text).items()
    except (canonical.Unreadable, AttributeError):
        return text
    return " · ".join(f"{key}: {plain(with_amounts(value, '', key), key)}" for key, value in pairs)


def changes(edit: dict[str, Any]) -> SafeString:
    old, new = edit.get("old_given", edit["old_arguments"]), edit.get("given", edit["arguments"])
    differences = _differences(json.loads(old), json.loads(new))
    found: list[str] = [_change(*difference, edit.get("summary", "")) for difference in differences]
    if len(found) > MAX_CHANGES + 1:
        found[MAX_CHANGES:] = [f"{len(found) - MAX_CHANGES} more values"]
    return format_html("changing {}", listed(found))


def _differences(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key, _ABSENT), new.get(key, _ABSENT)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _differences(before, after, f"{prefix}{key}.")
        elif repr(before) != repr(after):  # Python holds 1 and true to be equal
            yield prefix + key, before, after
    if is_reordered(old, new):
        yield f"the order of {prefix.removesuffix('.') or 'the arguments'}", list(old), list(new)


def _change(field: str, old: Any, new: Any, summary: str) -> SafeString:
    are_amounts = is_numeral(old) and is_numeral(new) and any(is_amount(field, each, summary) for each in (old, new))
    before, after = (_value(Decimal(value) if are_amounts else value) for value in (old, new))
    if max(len(before), len(after)) > MAX_VALUE:
        return visible(field)  # long values may begin with the same words, so a clipped pair would show no change
    return format_html("{} from {} to {}", visible(field), visible(before), visible(after))


def _value(value: Any) -> str:
    if value is _ABSENT:
        return "nothing"
    return f"“{value}”" if isinstance(value, str) and not is_numeral(value) else plain(value)


# A placeholder is one of PHRASES, or else a detail in quotes. A pair is an action and the value of its VARIES_BY.
SENTENCES: dict[str | tuple[str, str], str] = {
    Action.RUN_STARTED: "{who} started {agent}.",
    Action.RUN_MESSAGE: "{who} sent a message to a run of {agent}: {text}",
    Action.RUN_CANCELLED: "{who} cancelled a run of {agent}.",
    (Action.RUN_FINISHED, "completed"): "A run of {agent} completed.",
    (Action.RUN_FINISHED, "failed"): "A run of {agent} failed.",
    (Action.RUN_FINISHED, "cancelled"): "A cancelled run of {agent} ended.",
    (Action.REQUEST_OPENED, "approval"): "{agent} asked for approval of {tool}.",
    (Action.REQUEST_OPENED, "question"): "{agent} asked a question.",
    (Action.REQUEST_OPENED, "recovery"): "{who} asked whether an interrupted call of {tool} took effect.",
    Action.REQUEST_ESCALATED: "The request for {tool} was escalated to {teams}.",
    (Action.STAGE_OPENED, "on"): "The request for {tool} went on to {stage}, and waited for {asks}.",
    (Action.STAGE_OPENED, "back"): "The request for {tool} went back to {stage}, and waited for {asks} again.",
    Action.REQUEST_EXPIRED: "The request for {tool} expired. Nothing ran on it.",
    Action.REQUEST_WITHDRAWN: "{who} withdrew the request for {tool}{ending_in_reason}",
    Action.REQUEST_SUPERSEDED: "A new request for {tool} replaced the old one{ending_in_reason}",
    Action.THREAD_ASKED: "{who} asked the agent about {tool}: {question}",
    Action.THREAD_ANSWERED: "The model of {agent} answered a question about {tool}.",
    Action.THREAD_UNANSWERED: "The model of {agent} gave no answer to a question about {tool}.",
    (Action.DECISION_MADE, "approve"): "{who} approved {tool}{how}{in_stage}{ending_in_reason}{still_waiting}",
    (Action.DECISION_MADE, "edit"): "{who} {approved_or_edited} {tool}{how}, {changes}{ending_in_reason}{after_edit}",
    (Action.DECISION_MADE, "deny"): "{who} denied {tool}{in_batch}{in_stage}{ending_in_reason}",
    (Action.DECISION_MADE, "revise"): "{who} sent {tool} back{in_stage}{ending_in_reason}",
    (Action.DECISION_MADE, "answer"): "{who} answered a question: {answer}",
    (Action.DECISION_MADE, "mark_done"): "{who} said that the interrupted {tool} took effect{ending_in_reason}",
    (Action.DECISION_MADE, "mark_failed"): "{who} said that the interrupted {tool} failed{ending_in_reason}",
    (Action.DECISION_MADE, "retry"): "{who} chose to retry the interrupted {tool}{ending_in_reason}",
    (Action.DECISION_REFUSED, "ask"): "{who} tried to ask about {tool}, and was refused{ending_in_reason}",
    Action.DECISION_REFUSED: "{who} tried to decide {tool}{in_batch}, and was refused{ending_in_reason}",
    Action.ROSTER_RECORDED: "{who} listed the {headcount} people who could decide a request.",
    Action.CALL_COUNTED: "{tool} was held against the limits of the rules.",
    Action.CALL_CLAIMED: "{who} began {tool}, as {authority}.",
    (Action.CALL_FINISHED, "executed"): "{tool} ran.",
    (Action.CALL_FINISHED, "failed"): "{tool} ran, and failed.",
    (Action.CALL_FINISHED, "unknown"): "{tool} was interrupted, and may have taken effect.",
    Action.CALL_FINISHED: "{tool} ended as {outcome}.",
    Action.CALL_ALLOWED: "{tool} was allowed without review by {rules}.",
    Action.CALL_BLOCKED: "{tool} was blocked by {rules}.",
    Action.PAUSED: "{who} paused {agent}{ending_in_reason}",
    Action.RESUMED: "{who} resumed {agent}.",
    Action.RULE_ADDED: "{who} added {rules}.",
    Action.RULE_CHANGED: "{who} changed {rules}.",
    Action.RULE_REMOVED: "{who} removed {rules}.",
    Action.DESTINATION_ADDED: "{who} added {destination} as a place to send notifications.",
    (Action.DESTINATION_ADDED, "True"): "{who} added {destination} as a place to send requests, with their values.",
    Action.DESTINATION_REMOVED: "{who} stopped notifications to {destination}.",
    (Action.AUDIT_EXPORTED, "log"): "{who} exported the audit log.",
    (Action.AUDIT_EXPORTED, "csv"): "{who} exported audit entries as CSV.",
    (Action.AUDIT_EXPORTED, "evidence"): "{who} exported the evidence for a request.",
    Action.CHECKPOINT_SIGNED: "{who} took a signed checkpoint.",
    (Action.CONTENT_ERASED, "run"): "{who} erased the content of a run of {agent}{ending_in_reason}",
    (Action.CONTENT_ERASED, "call"): "{who} erased the content of a call of {tool}{ending_in_reason}",
    (Action.CONTENT_ERASED, "entry"): "{who} erased the content of an audit entry{ending_in_reason}",
    Action.KEYS_CHANGED: "{who} changed the keys of this installation.",
    Action.USER_ADDED: "{who} added {user}, {roles_and_teams}.",
    (Action.USER_ADDED, "groups"): "{who} added {user} at their first single sign-on, {roles_and_teams}, for {groups}.",
    (Action.USER_SIGNED_IN, "link"): "{who} signed in with a one-time link.",
    (Action.USER_SIGNED_IN, "sso"): "{who} signed in with single sign-on.",
    (Action.USER_SIGNED_IN, "passkey"): "{who} signed in with a passkey.",
    Action.USER_SIGNED_IN: "{who} signed in.",
    Action.USER_SIGNED_OUT: "{who} signed out.",
    Action.PASSWORD_CHANGED: "{who} changed the password of {user}.",
    Action.TOKEN_ISSUED: "{who} made the API token {token} for {user}.",
    Action.TOKEN_REVOKED: "{who} revoked the API token {token} of {user}.",
    Action.USER_CHANGED: "{who} changed {user}: {account_changes}.{still_from_groups}",
    (Action.USER_CHANGED, "groups"): "{who} changed {user} to match their groups: {account_changes}.",
    (Action.USER_CHANGED, "groups_missing"): "{who} got no list of groups for {user}, and {account_changes}.",
    (
        Action.USER_CHANGED,
        "groups_truncated",
    ): "{who} got a truncated list of groups for {user}, and {account_changes}.",
    (Action.USER_CHANGED, "groups_lapsed"): "{user} had no single sign-on for seven days, so {who} {account_changes}.",
    (Action.USER_CHANGED, "unlinked"): "{who} ended what groups gave {user}: {account_changes}.",
    Action.USER_DEACTIVATED: "{who} deactivated {user}{ending_in_reason}",
    Action.USER_REACTIVATED: "{who} reactivated {user}.",
    (Action.LINK_ISSUED, "invitation"): "{who} made an invitation link for {user}.",
    (Action.LINK_ISSUED, "sign_in"): "{who} made a one-time sign-in link for {user}.",
    (Action.LINK_ISSUED, "reset"): "{who} made a password reset link for {user}.",
    (Action.LINK_ISSUED, "forgotten"): "Someone asked for a password reset link to be mailed to {user}.",
    (Action.PASSWORD_RESET, "invitation"): "{who} accepted an invitation, and chose a password.",
    (Action.PASSWORD_RESET, "reset"): "{who} chose a new password, with a link that an admin made.",
    (Action.PASSWORD_RESET, "forgotten"): "{who} chose a new password, with a link that was mailed to them.",
    Action.TEAM_ADDED: "{who} added the team {team}.",
    Action.TEAM_REMOVED: "{who} removed the team {team}.",
    Action.STAND_IN_NAMED: "{who} named {deputy} to stand in for {user} {period}.",
    Action.STAND_IN_REVOKED: "{who} revoked {deputy} as the stand-in for {user}.",
    Action.APPROVAL_UNCOUNTED: "The approval of {tool} by {user} no longer counts{ending_in_reason}",
    Action.IDENTITY_LINKED: "{who} was linked to single sign-on, by the verified email {email}.",
    (Action.IDENTITY_LINKED, "False"): "{who} was linked to single sign-on, by the email {email} in a trusted domain.",
    Action.IDENTITY_UNLINKED: "{who} unlinked {user} from single sign-on.",
    Action.PASSKEY_ADDED: "{who} added the passkey {name}.",
    Action.PASSKEY_REMOVED: "{who} removed the passkey {name} of {user}.",
    Action.SLACK_LINKED: "{who} was linked to the Slack member {member} of the workspace {workspace}.",
    Action.SLACK_UNLINKED: "{who} unlinked {user} from the Slack member {member}.",
    Action.SIGN_IN_REFUSED: "Single sign-on as {person} was refused{ending_in_reason}",
    (Action.SIGN_IN_FAILED, "password"): "Someone tried to sign in as {user}, with a wrong password.{no_more}",
    (Action.SIGN_IN_FAILED, "account"): "Someone tried to sign in as {user}, who may not sign in.{no_more}",
    (Action.SIGN_IN_FAILED, "name"): "Someone tried to sign in with a name that no account has.{no_more}",
}
ERASED_SENTENCES = {
    SENTENCES[Action.RUN_MESSAGE]: "{who} sent a message to a run of {agent}.",
    SENTENCES[Action.THREAD_ASKED]: "{who} asked the agent about {tool}.",
    SENTENCES[Action.DECISION_MADE, "edit"]: "{who} {approved_or_edited} {tool}, changing its arguments.{after_edit}",
    SENTENCES[Action.DECISION_MADE, "answer"]: "{who} answered a question.",
}
"""For an erased entry, these replace the sentences that quote content."""
VARIES_BY: dict[str, str] = {
    Action.CONTENT_ERASED: "of",
    Action.RUN_FINISHED: "status",
    Action.REQUEST_OPENED: "kind",
    Action.STAGE_OPENED: "direction",
    Action.DECISION_MADE: "choice",
    Action.DECISION_REFUSED: "choice",
    Action.CALL_FINISHED: "outcome",
    Action.DESTINATION_ADDED: "sends_values",
    Action.AUDIT_EXPORTED: "form",
    Action.USER_ADDED: "cause",
    Action.USER_CHANGED: "cause",
    Action.IDENTITY_LINKED: "email_verified",
    Action.USER_SIGNED_IN: "method",
    Action.SIGN_IN_FAILED: "fault",
    Action.LINK_ISSUED: "purpose",
    Action.PASSWORD_RESET: "purpose",
}
FALLBACK = "{who} recorded {action} on {subject}."
GIST = ("summary", "task", "result", "error", "answer", "arguments", "address")
"""The first of these details that an entry has is shown under its sentence."""


def variant(entry: Entry) -> str:
    return str(entry.data.get(VARIES_BY.get(entry.action, "")))


def sentence(entry: Entry) -> SafeString:
    template = SENTENCES.get((entry.action, variant(entry))) or SENTENCES.get(entry.action, FALLBACK)
    if entry.erased_by_id:
        template = ERASED_SENTENCES.get(template, template)
    try:
        return mark_safe(template.format_map(_Placeholders(entry)))
    except (AttributeError, LookupError, TypeError, ValueError):
        # Entries outlive the code that wrote them, and one with other details must not take the page down.
        return mark_safe(FALLBACK.format_map(_Placeholders(entry)))


def gist(entry: Entry) -> str:
    if entry.erased_by_id:
        return f"Erased: see entry {entry.erased_by_id:,}"
    text = next((str(entry.data[key]) for key in GIST if entry.data.get(key)), "")
    return clipped(_object_as_text(text), 200)


def _who(entry: Entry) -> SafeString:
    if not entry.actor:
        return format_html("{}", "Sayso" if entry.via == Via.SYSTEM else "Someone on the server")
    if away := entry.data.get("on_behalf_of"):
        return format_html("{}, standing in for {},", name(entry.actor), name(away))
    return name(entry.actor)


def _roles_and_teams(entry: Entry) -> SafeString:
    roles, teams = entry.data["roles"], entry.data["teams"]
    held = format_html("as {}", listed(roles)) if roles else "with no role"
    return format_html("{}{}", held, format_html(" in {}", listed(map(visible, teams))) if teams else "")


def _account_changes(entry: Entry) -> SafeString:
    old, new = entry.data["old"], entry.data["new"]
    found = [
        format_html("{} the {} {}", verb, noun, visible(each))
        for key, noun in (("roles", "role"), ("teams", "team"))
        for verb, held, lacking in (("added", new, old), ("removed", old, new))
        for each in held[key]
        if each not in lacking[key]
    ]
    if old["email"] != new["email"]:
        found.append(format_html("set the email to {}", quoted(new["email"]) if new["email"] else "none"))
    return listed(found)


def _still_from_groups(entry: Entry) -> str:
    old, new, given = entry.data["old"], entry.data["new"], entry.data.get("from_groups", {})
    kept = [each for key, names in given.items() for each in names if each in old[key] and each not in new[key]]
    return format_html(" Their groups still give {}.", listed(map(visible, kept))) if kept else ""


def _rules(entry: Entry) -> SafeString:
    names = [quoted(rule["name"]) for rule in entry.data["rules"]]
    return format_html("the rule{} {}", "s" if len(names) > 1 else "", listed(names))


def _authority(entry: Entry) -> str:
    approvers = entry.data["approvers"]
    return format_html("approved by {}", listed(map(name, approvers))) if approvers else "a rule allowed"


def _is_still_pending(entry: Entry) -> bool:
    return bool(entry.data["status"] == "pending")


def _still_waiting(entry: Entry) -> str:
    return " It needed a further approval." if _is_still_pending(entry) else ""


def _stage(entry: Entry) -> str:
    return f"stage {entry.data['stage']} of {entry.data['stages']}"


def _after_edit(entry: Entry) -> str:
    if "stage" not in entry.data:
        return _still_waiting(entry)
    return f" It started again at {_stage(entry)}{', with their approval' if entry.data['counts'] else ''}."


PHRASES: dict[str, Callable[[Entry], str]] = {
    "who": _who,
    "action": lambda entry: code(entry.action),
    "subject": lambda entry: code(entry.subject),
    "tool": lambda entry: code(entry.data["tool"]),
    "agent": lambda entry: code(entry.data["agent"]),
    "user": lambda entry: name(entry.data["user"]),
    "teams": lambda entry: listed(map(visible, entry.data["teams"])),
    "headcount": lambda entry: f"{len(entry.data['eligible']):,}",
    "authority": _authority,
    "deputy": lambda entry: name(entry.data["deputy"]),
    "period": lambda entry: entry.data["period"],
    "account_changes": _account_changes,
    "still_from_groups": _still_from_groups,
    "groups": lambda entry: format_html("being in {}", listed(map(quoted, entry.data["groups"]))),
    "rules": _rules,
    "roles_and_teams": _roles_and_teams,
    "changes": lambda entry: changes(entry.data),
    "approved_or_edited": lambda entry: "edited" if _is_still_pending(entry) else "approved",
    "still_waiting": _still_waiting,
    "after_edit": _after_edit,
    "stage": _stage,
    "in_stage": lambda entry: f" in {_stage(entry)}" if "stage" in entry.data else "",
    "in_batch": lambda entry: " in a batch" if "batch" in entry.data else "",
    "how": lambda entry: " with a passkey" if "passkey" in entry.data else PHRASES["in_batch"](entry),
    "asks": lambda entry: visible(entry.data["asks"]),
    "no_more": lambda entry: " Further tries in this hour are not recorded." if entry.data["is_last"] else "",
    "ending_in_reason": lambda entry: format_html(": {}", quoted(why)) if (why := entry.data.get("reason")) else ".",
}


class _Placeholders:
    def __init__(self, entry: Entry) -> None:
        self.entry = entry

    def __getitem__(self, key: str) -> str:
        return conditional_escape(PHRASES[key](self.entry) if key in PHRASES else quoted(self.entry.data[key]))
