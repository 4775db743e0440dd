"""A fixed cast. `reviewer` is in no team; `starter` is an operator who also reviews."""

from functools import cached_property

import pytest
from django.test import Client

from approvals.accounts.actor import SHELL, Actor, Via
from approvals.calls import decisions
from approvals.core import canonical
from approvals.people import add_user, issue_token

PASSWORD = "a long enough password"


class Person:
    def __init__(self, name, *roles, teams=()):
        self.name = name
        password = None if "service" in roles else PASSWORD
        self.user = add_user(name, by=SHELL, roles=roles, teams=teams, password=password, email=f"{name}@example.com")
        self.actor = Actor(self.user, Via.SCRIPT)

    @cached_property
    def client(self):
        """Signed in, as in a browser."""
        client = Client()
        client.force_login(self.user)
        return client

    @cached_property
    def token(self):
        return issue_token(self.user, by=SHELL, name="tests")

    def api(self, method, path, body=None, **headers):
        """`body` is sent as it is if it is text, and else as JSON."""
        text = body if isinstance(body, str) else "" if body is None else canonical.dumps_in_order(body)
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        return Client().generic(method, f"/api/v1{path}", text, "application/json", headers=headers)

    def decide(self, request, action, **more):
        return decisions.decide(request.pk, by=self.actor, action=action, digest=request.digest, **more)

    def approve(self, request, reason=""):
        return self.decide(request, "approve", reason=reason)

    def deny(self, request, reason=""):
        return self.decide(request, "deny", reason=reason)

    def send_back(self, request, note):
        return self.decide(request, "revise", reason=note)

    def ask(self, request, question):
        return self.decide(request, "ask", reason=question)

    def edit(self, request, /, **changes):
        return self.decide(request, "edit", arguments=canonical.dumps_in_order(request.values | changes))

    def answer(self, request, answer):
        return self.decide(request, "answer", answer=answer)

    def becomes(self, **fields):
        """Change the account behind the product's back, as in `becomes(is_reviewer=False)`."""
        type(self.user).objects.filter(pk=self.user.pk).update(**fields)
        self.user.refresh_from_db()


def _cast(name, *roles, teams=()):
    return pytest.fixture(name=name)(lambda database: Person(name, *roles, teams=teams))


reviewer = _cast("reviewer", "reviewer")
finance1 = _cast("finance1", "reviewer", teams=["finance"])
finance2 = _cast("finance2", "reviewer", teams=["finance"])
legal1 = _cast("legal1", "reviewer", teams=["legal"])
operator = _cast("operator", "operator")
starter = _cast("starter", "operator", "reviewer")
auditor = _cast("auditor", "auditor")
admin = _cast("admin", "admin")
bot = _cast("bot", "service")
