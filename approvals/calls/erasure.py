"""Erases the content of calls, and keeps the record of who decided them."""

import re
import secrets
from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.db.models import Exists, Model, OuterRef, Q, QuerySet

from approvals.audit.models import Entry
from approvals.calls.models import Call, Choice, Decision, Exchange, ImageFile, Request, State
from approvals.core import canonical, signals
from approvals.core.errors import Invalid
from approvals.policy import totals

CONTENT: dict[type[Model], dict[str, Any]] = {
    Call: {"arguments": "{}", "given": "", "claim_key": ""},
    Request: {
        **dict.fromkeys(["task", "plan_step", "statement", "program", "rationale", "given", "summary", "preview"], ""),
        **dict.fromkeys(["details", "cause", "closing_reason", "result"], ""),
        **dict.fromkeys(["context", "arguments", "schema"], "{}"),
        "origins": {},
        "looked_at": [],
        "limits_met": [],
    },
    Decision: dict.fromkeys(["reason", "answer", "old_arguments", "new_arguments", "old_given", "new_given"], ""),
    Exchange: dict.fromkeys(["question", "answer", "failure"], ""),
}
"""The fields that are searched and erased, each with the value that replaces it."""
DIGESTS: dict[type[Model], dict[str, Any]] = {
    Call: {"content": ""},
    Request: {"identity": "", "digest": "", "images": []},
}
"""These are erased too, because a guess at the content could be checked against them."""
TO_CALL: dict[type[Model], str] = {Call: "pk", Request: "call", Decision: "request__call", Exchange: "request__call"}

FACTS = {
    *("run", "call", "tool", "agent", "kind", "choice", "outcome", "status", "code", "form", "batch", "superseded_by"),
    *("on_behalf_of", "user", "approvers", "teams", "rules", "demands"),
    *("stage", "stages", "direction", "asks", "counts"),
}
"""The details that an erased audit entry keeps. Any other goes, so a new one is content until it is listed here."""


def facts_of(entry: Entry) -> dict[str, Any]:
    facts = {key: value for key, value in entry.data.items() if key in FACTS}
    if facts.get("choice") not in Choice.values:  # a refused decision records whatever was sent
        facts.pop("choice", None)
    return facts


def is_open() -> Q:
    """Matches the calls for which a decision, a claim or an outcome is still to come."""
    return Q(state=State.RUNNING) | Q(Exists(Request.objects.unclaimed().filter(call=OuterRef("pk"))))


def rows_of(model: type[Model], call_ids: Collection[str]) -> QuerySet[Any]:
    return model._default_manager.filter(**{f"{TO_CALL[model]}__in": call_ids}).order_by()


def erase(call_ids: Collection[str], at: datetime) -> None:
    """Erases calls that are not open. Call it in an audited transaction."""
    # A late report can put an attempt back into its limits' totals, which until now knew it by its arguments.
    aliases = {taken_back: secrets.token_hex(32) for taken_back in totals.taken_back(call_ids)}
    attempts = rows_of(Request, {call for call, _ in aliases}).values_list("pk", "call", "arguments")
    identities = {pk: aliases.get((call, canonical.digest(arguments)), "") for pk, call, arguments in attempts}
    totals.forget_arguments(call_ids, aliases)

    for pk, owner_id, key in rows_of(Call, call_ids).filter(run_id=None).values_list("pk", "owner", "reference"):
        Call.objects.filter(pk=pk).update(reference=hashed_key(owner_id, key))
    for model, blanks in CONTENT.items():
        marks = {"erased_at": at} if model in (Call, Request) else {}
        rows_of(model, call_ids).update(**blanks, **DIGESTS.get(model, {}), **marks)
    for pk, identity in identities.items():
        Request.objects.filter(pk=pk).update(identity=identity)
    ImageFile.objects.filter(call__in=call_ids).delete()
    for request in rows_of(Request, call_ids):
        signals.request_changed.send(request)


def hashed_key(owner_id: int | None, key: str) -> str:
    """The hash that replaces an erased idempotency key. It is unkeyed, or changing a secret could repeat the call."""
    return f"erased:{canonical.digest([owner_id, key])}"


def stored_forms(owner_id: int | None, key: str) -> list[str]:
    """A key as it is stored, before erasure and after."""
    if re.fullmatch("erased:[0-9a-f]{64}", key):
        raise Invalid.field("key", "Keys of that form stand for erased ones. Use another.")
    return [key, hashed_key(owner_id, key)]
