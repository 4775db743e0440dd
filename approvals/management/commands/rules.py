"""`sayso rules`: exports the rules as a policy file, compares one with them, and applies it."""

import io
import json
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from django.core.management.base import CommandError

from approvals.accounts.actor import Actor, Via
from approvals.accounts.models import User
from approvals.calls.models import Choice
from approvals.calls.trial import EFFECT_WORDS, Trial, try_rules
from approvals.core.commands import SaysoCommand, require_migrated
from approvals.core.display.hidden import reveal
from approvals.core.text import clipped
from approvals.core.urls import absolute_url
from approvals.policy import policy_file
from approvals.policy.catalogue import known_tools
from approvals.policy.cautions import cautions
from approvals.policy.labels import bound, counted, sentence
from approvals.policy.models import Rule
from approvals.policy.plans import Plan

MAX_OVERRULED = 50


class Command(SaysoCommand):
    help = "Keep the rules in a TOML file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parts = parser.add_subparsers(dest="part", required=True)
        parts.add_parser("export", help="write the rules in force to standard output")
        diff = parts.add_parser("diff", help="print what `apply --prune` would change; exit with 1 if anything")
        diff.add_argument("file", metavar="FILE")
        apply = parts.add_parser("apply", help="add and change rules as the file says: all of them, or none")
        apply.add_argument("file", metavar="FILE")
        apply.add_argument("--as", dest="admin", metavar="ADMIN", required=True, help="whom the audit log names")
        apply.add_argument("--prune", action="store_true", help="also remove the rules that the file lacks")

    def execute(self, *args: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # TOML is UTF-8, whatever the locale
        try:
            return super().execute(*args, **options)
        except CommandError as error:  # 1 is for "there are differences"
            raise CommandError(reveal(str(error)), returncode=2) from error

    def handle(self, *args: Any, **options: Any) -> None:
        require_migrated()
        getattr(self, options["part"])(options)

    def export(self, options: dict[str, Any]) -> None:
        # Not in the order of their rows, or each change would move a rule to the end of the file.
        rules = sorted(Rule.objects.in_force(), key=lambda rule: (rule.tool, rule.stage, rule.name, rule.key))
        self.stdout.write(policy_file.dumps(rules))

    def diff(self, options: dict[str, Any]) -> None:
        plan = Plan.of(policy_file.read(options["file"]), prune=True)
        if plan.is_empty:
            self.say("The rules in force are as the file says.")
            return
        self.say(*_changes(plan), *_trial(try_rules(plan.rules_afterwards)))
        sys.exit(1)

    def apply(self, options: dict[str, Any]) -> None:
        if not (admin := User.objects.filter(username__iexact=options["admin"], is_active=True).first()):
            raise CommandError(f"No active account is named {options['admin']!r}. Give an admin's name after --as.")
        plan = Plan.of(policy_file.read(options["file"]), prune=options["prune"])
        lines = list(_changes(plan))
        plan.apply(by=Actor(admin, Via.TERMINAL))
        added = sum(not change.old for change in plan.changes)
        done = f"Added {added}, changed {len(plan.changes) - added} and removed {len(plan.removals)}."
        self.say(*lines, "Nothing needed changing." if plan.is_empty else done)
        self.say(*(f"“{rule}” is not in the file, and stays. --prune removes it." for rule in plan.left_alone))

    def say(self, *lines: str) -> None:
        """Text from a file or a call can neither steer the terminal nor start a line of its own."""
        for line in lines:
            self.stdout.write(reveal(line).replace("\r", "[U+000D]").replace("\n", "[U+000A]"))


def _changes(plan: Plan) -> Iterator[str]:
    known = known_tools() if plan.changes else []
    for change in plan.changes:
        old, new = change.old, change.new
        yield f"~ Change “{old}”" if old else f"+ Add “{new}”"
        if old:
            before, after = policy_file.table_of(old), policy_file.table_of(new)
            for field in before | after:
                was, now = (
                    json.dumps(table[field], ensure_ascii=False) if field in table else "the default"
                    for table in (before, after)
                )
                if was != now:
                    yield f"    {field}: {was} → {now}"
        yield f"    {sentence(new)}"
        for limit in new.restarted_since(old) if old else ():
            yield f"    Totals restart at zero for the limit of {bound(limit)}."
        yield from (f"    Caution: {caution}" for caution in cautions(new, known))
    for rule in plan.removals:
        yield f"- Remove “{rule}”"
        yield f"    {sentence(rule)}"
    # A rule that is renamed in a file without ids is one removed and one added, and loses its totals.
    if any(rule.counters for rule in plan.removals) and any(not c.old and c.new.counters for c in plan.changes):
        yield "Totals restart at zero for the added rules. To rename a rule and keep its totals, give its `id`."


def _trial(trial: Trial) -> Iterator[str]:
    yield ""
    if not trial.examined:
        yield "There are no past calls to try it on."
        return
    yield f"Tried on {'the latest ' if trial.is_cut_short else ''}{counted(trial.examined, 'past call')}:"
    for (today, then), count in trial.changes.most_common():
        yield f"    {count:,} {EFFECT_WORDS[today]} today would be {EFFECT_WORDS[then]}."
    if not trial.changes:
        yield "    None would fare otherwise than under today's rules."
    if trial.overruled:
        yield f"{counted(len(trial.overruled), 'call')} that a person denied or edited would have run unasked:"
    for each in trial.overruled[:MAX_OVERRULED]:
        request, did = each.decision.request, "edited" if each.decision.action == Choice.EDIT else "denied"
        link = absolute_url(request.get_absolute_url())
        yield f"    {each.decision.by} {did} {request.tool} {clipped(each.arguments, 200)} {link}"
