"""A run's secrets reach its tools, and nothing else."""

import json
import logging
from urllib.parse import quote

import pytest
from django.core import serializers

from agents import OutcomeUnknown, ToolCall, actions, tool
from agents.engine import secrets
from agents.llm.interface import ModelError
from agents.llm.scripted import call
from agents.models import Run
from approvals.audit.models import Entry
from approvals.calls.models import Call, Request
from approvals.core.errors import Invalid
from hitl_project.logs import JsonFormatter, TextFormatter
from tests.support.ledger import solo
from tests.support.pages import RequestPage
from tests.support.runs import Driven

KEY = 'hunter"/8841 é\\key'
HELD = {"key": KEY, "pin": "77001234", "pem": "first-line-of-it\nsecond-line-of-it\n"}
logger = logging.getLogger(__name__)


@pytest.fixture
def logged():
    """As the two formatters write each record, at the time that it is logged."""
    lines, handler = [], logging.Handler()
    handler.emit = lambda record: lines.extend(each().format(record) for each in (TextFormatter, JsonFormatter))
    logging.root.addHandler(handler)
    yield lines
    logging.root.removeHandler(handler)


def everything(run):
    rows = serializers.serialize("json", [row for model in (Run, Call, Request, Entry) for row in model.objects.all()])
    return rows + repr([event.payload for event in run.journal]) + repr(run.model.prompts)


def fail(error):
    raise error


class NotData:
    def __repr__(self):
        return f"<client {KEY!r}>"


@pytest.mark.parametrize(
    "options",
    [
        {"body": lambda call: f"{'x' * 14_995}{KEY}{'x' * 1_000_000}"},
        {"body": lambda call: {KEY: [json.dumps(KEY), quote(KEY), 177001234, KEY.encode(), call.secrets]}},
        {"body": lambda call: [NotData()]},
        {"body": lambda call: fail(KeyError(f"{'x' * 2985}{KEY}{'x' * 5000}"))},
        {"body": lambda call: fail(OutcomeUnknown(KEY))},
        {"body": lambda call: fail(TimeoutError(KEY))},
        {"body": lambda call: logger.warning("Using %r", KEY) or KEY, "timeout": 30},
        {"guard": lambda call: f"Not with {KEY}"},
        {"guard": lambda call: [KEY]},
        {"guard": lambda call: fail(ValueError(KEY))},
        {"preview": lambda call: "+first-line-of-it\n+second-line-of-it"},
        {"preview": lambda call: fail(ValueError(KEY.encode()))},
        {"details": lambda call: ["With", KEY]},
        {"details": lambda call: fail(ValueError(KEY))},
    ],
)
def test_a_careless_tool_leaks_nothing(start, reviewer, logged, options):
    options = dict(options)
    body = options.pop("body", lambda call: "done")

    @tool(**options)
    def deploy(call: ToolCall):
        """Deploy."""
        assert call.secrets == HELD
        return body(call)

    run = start(solo(deploy), call("deploy"), "Done.", secrets=HELD)
    seen = everything(run)
    if run.pending:
        reviewer.approve(run.request)
    seen += everything(run.advance())
    assert "[sec" in seen  # where a long text is cut, so is the mark
    assert [part for part in ("hunte", "8841 ", "77001234", "line-of-it") if part in seen + "".join(logged)] == []


def test_a_masked_preview_warns_and_binds_its_whole_text(start, reviewer):
    shown = ["pin"]

    @tool(preview=lambda call, to: f"Send {call.secrets[shown[0]]} to {to}")
    def send(call: ToolCall, to: str) -> str:
        """Send it."""
        return "sent"

    run = start(solo(send), call("send", to="a"), "Done.", secrets=HELD)
    reviewer.edit(run.request, to="b")
    shown[0] = "key"
    again = run.advance().request
    assert (again.cause, again.preview[-18:]) == ("The preview changed after it was approved.", "Send [secret] to b")
    assert "You cannot see all of this preview" in RequestPage(reviewer, again).text
    reviewer.approve(again)
    assert run.advance().outcomes == ["executed"]


@tool(approval=False)
def count(call: ToolCall) -> int:
    """Count them."""
    return len(call.secrets)


def test_they_are_kept_only_while_the_run_can_go_on_or_be_retried(start, operator):
    failed = start(solo(count), ModelError("no"), call("count"), "Done.", call("count"), "Done.", secrets=HELD)
    assert (failed.status, secrets.decrypt(failed)) == ("failed", HELD)
    retry = Driven(actions.retry_run(failed.pk, by=operator.actor), failed.model).advance()
    assert (retry.results, failed.secrets, retry.secrets) == (["3"], "", "")
    follow_up = Driven(actions.start_run("solo", "More.", by=operator.actor, follows=retry.pk), failed.model)
    assert follow_up.advance().results == ["0"]
    waiting = start(solo(), call("budget", amount=5), secrets=HELD)
    assert (bool(waiting.secrets), actions.cancel_run(waiting.pk, by=operator.actor).secrets) == (True, "")


def test_under_another_key_nothing_runs_until_the_first_is_back(start, reviewer, operator, settings, effects):
    run, first = start(solo(), call("budget", amount=5), "Done.", secrets=HELD), settings.SECRET_KEY
    settings.SECRET_KEY = "another"
    with pytest.raises(Invalid, match="SAYSO_SECRET_KEY has changed"):
        reviewer.edit(run.request, amount=6)
    reviewer.approve(run.request)
    assert (run.advance().status, effects, "Restore the earlier key" in run.error) == ("failed", [], True)
    settings.SECRET_KEY = first
    retry = Driven(actions.retry_run(run.pk, by=operator.actor)).advance()
    reviewer.approve(retry.request)
    assert (retry.advance().status, effects) == ("completed", [5])


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ({"secrets": {"key": "hunter7"}}, "under 8 characters"),
        ({"secrets": {"key": "hunter    "}}, "under 8 characters"),
        ({"secrets": {"key": 12345678}}, "valid string"),
        ({"secrets": {"key": "hunter" * 10_000}}, "at most 50"),
        ({"secrets": {"key": KEY}, "context": {"also": KEY}}, "which people see"),
        ({"secrets": {"key": KEY}, "task": f"Use {KEY}"}, "which people see"),
    ],
)
def test_a_bad_secret_is_refused_without_being_quoted(deploy, operator, body, problem):
    deploy(solo())
    refused = operator.api("POST", "/runs", {"agent": "solo", "task": "Go."} | body)
    assert (refused.status_code, problem in refused.text, "hunter" in refused.text) == (422, True, False)
    assert not Run.objects.exists()


def test_an_idempotency_key_covers_them(deploy, operator):
    def post(key):
        body = {"agent": "solo", "task": "Go.", "secrets": {"key": key}}
        return operator.api("POST", "/runs", body, **{"Idempotency-Key": "one"})

    deploy(solo())
    first, again, other = post(KEY), post(KEY), post("another-key")
    assert (again.json()["id"], other.status_code, "hunter" in first.text) == (first.json()["id"], 409, False)
