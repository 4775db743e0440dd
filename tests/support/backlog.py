"""A fortnight of a company's work, made through the real engine: decided history, and a mixed queue that waits.

    with backlog(waiting=60, decided=20) as company:   # on an empty database; it brings its own people and rules
        visit(company.finance1, "/inbox")

`finance1` can decide everything that waits. The same seed gives the same requests.
"""

import json
import random
from contextlib import contextmanager
from datetime import timedelta
from itertools import count, cycle, islice

import pytest
from django.utils import timezone

from agents import actions, registry
from agents.examples import reset
from agents.examples.demo import DemoModel
from approvals.accounts.actor import SHELL
from approvals.calls import outside
from approvals.calls.models import Kind, Request
from approvals.calls.outside import Filing
from approvals.policy.actions import add_rule
from tests.support import shop
from tests.support.people import Person
from tests.support.rules import draft, when
from tests.support.runs import Driven
from tests.support.servers import require_usd

MIX = (
    *("budget", "email", "refund", "question", "scene", "quorum", "outside", "purchase", "recovery", "choice"),
    *("budget", "email", "refund", "outside", "budget", "scene", "email", "refund", "budget", "purchase"),
)
PROJECTS = ("Customer Portal", "Spring Campaign", "Field App", "Data Warehouse", "Partner API", "Billing Migration")
DEPARTMENTS = ("engineering", "marketing", "operations")
RECIPIENTS = ("accounts@example.com", "press@example.org", "suppliers@example.net", "board@example.com")
LETTERS = (
    ("Project status", "The Customer Portal is on schedule. The first demo is on Friday."),
    ("Budget review has moved", "It is now on Tuesday at 10:00. Please bring last quarter's figures."),
    ("Invoice 2291 is overdue", "We have not received payment. Please settle it within seven days."),
)
SCENE_TASKS = ("Move the sphere up", "Find a chair and add it next to the cube", "Create a cone at (0, 0, 3)")
REASONS = ("Over this quarter's cap", "No purchase order", "Ask the owner of the account first")


@contextmanager
def backlog(waiting=60, decided=20, seed=1):
    require_usd()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DemoModel, "seconds_per_word", 0)
        patch.setattr(registry, "registered", dict(registry.registered))
        registry.register(shop.support)
        reset()
        with pytest.MonkeyPatch.context() as past:
            company = Company(random.Random(seed), Past(past))
            company.work(waiting, decided)
        yield company


class Past:
    """Python's clock, set back by `ago`."""

    def __init__(self, patch):
        self.ago = timedelta(days=14)
        past, real = self, timezone.datetime

        class Earlier(real):
            @classmethod
            def now(cls, tz=None):
                return real.now(tz) - past.ago

        patch.setattr(timezone, "datetime", Earlier)


class Company:
    def __init__(self, chance, past):
        self.chance, self.past, self.runs, self._orders = chance, past, [], count(1041)
        self.finance1 = Person("finance1", "reviewer", "operator", teams=["finance"])
        self.finance2 = Person("finance2", "reviewer", teams=["finance"])
        self.operator, self.auditor = Person("operator", "operator"), Person("auditor", "auditor")
        self.admin, self.bot = Person("admin", "admin"), Person("billing-bot", "service")
        large = {"tool": "allocate_budget", "name": "Large budgets", "team": "finance", "approvals": 2}
        add_rule(draft("review", when("args.amount", "gt", 25_000), **large, expires_in=6 * 3600), by=SHELL)
        add_rule(draft("review", tool="refund", name="Refunds", team="finance", expires_in=24 * 3600), by=SHELL)

    @property
    def waiting(self):
        return list(Request.objects.pending())

    def work(self, waiting, decided):
        for number, kind in enumerate(islice(cycle(MIX), decided)):
            self.past.ago = timedelta(days=13) * (1 - number / decided) + timedelta(hours=6)
            self._settle(getattr(self, kind)())
        for number, kind in enumerate(islice(cycle(MIX), waiting)):
            self.past.ago = timedelta(hours=5) * (1 - number / waiting)
            getattr(self, kind)()

    def budget(self, amount=None, department=None):
        amount = amount or self.chance.randrange(10, 120) * 100
        project, department = self.chance.choice(PROJECTS), department or self.chance.choice(DEPARTMENTS)
        task = f'Assign Dana and Eli to "{project}" from 2030-03-04, then allocate ${amount:,} from {department}.'
        return self._start("project_manager", task)

    def quorum(self):
        """It has the first of its two approvals."""
        request = self.budget(self.chance.randrange(26, 45) * 1000, "engineering")
        return self.finance2.approve(request, "Agreed at the planning meeting.")

    def email(self):
        to, (subject, body) = self.chance.choice(RECIPIENTS), self.chance.choice(LETTERS)
        return self._start("email_agent", f'Send an email to {to} with the subject "{subject}" saying "{body}"')

    def scene(self):
        return self._start("chat_usd", self.chance.choice(SCENE_TASKS))

    def refund(self):
        return self._support("Refund order {}: it arrived damaged.")

    def purchase(self):
        return self._support("Restock what order {} used up.")

    def question(self):
        return self._support("Find out why order {} was returned.")

    def choice(self):
        return self._support("Reship order {}, which was lost.")

    def recovery(self):
        self.finance2.approve(self._support("Pay the courier for order {}."))
        return self.runs[-1].advance().request

    def outside(self):
        order = f"A-{next(self._orders)}"
        filing = {
            "key": order,
            "tool": "credit_account",
            "arguments": {"customer": f"C-{self.chance.randrange(1000, 9999)}", "credits": 250, "notify": True},
            "summary": f"Order {order} came nine days late, so I suggest a goodwill credit.",
            "context": {"order": order},
            "expires_in": 8 * 3600,
        }
        return outside.file(Filing.model_validate_json(json.dumps(filing)), by=self.bot.actor)[0]

    def _support(self, task):
        order = f"A-{next(self._orders)}"
        return self._start("support", task.format(order), context={"order": order})

    def _start(self, agent, task, **more):
        self.runs.append(Driven(actions.start_run(agent, task, by=self.operator.actor, **more)))
        return self.runs[-1].advance().request

    def _settle(self, request):
        self.past.ago -= timedelta(minutes=self.chance.randrange(2, 90))
        if request.kind == Kind.RECOVERY:
            self.finance1.decide(request, "mark_done", reason="It is on the bank statement.")
        elif request.kind == Kind.QUESTION:
            self.finance1.answer(request, next(iter(request.options), "It was the wrong size."))
        elif request.tool == "refund" and self.chance.random() < 0.5:
            self.finance1.edit(request, amount="25.00")
        elif request.agent == "chat_usd" or self.chance.random() < 0.25:  # the scene stays as it was shipped
            self.finance1.deny(request, self.chance.choice(REASONS))
        elif self.finance1.approve(request).owner == self.bot.user:
            outside.claim(request.pk, by=self.bot.actor, key="", timeout=60)
            outside.report(request.pk, "executed", "Credited.", by=self.bot.actor)
        if request.run_id:
            self.runs[-1].advance()
