import importlib.util
import json
import logging
import os
import subprocess
import sys
import threading
from functools import partial

import pytest

from agents import Agent, MCPServer, PlanExecute, ProgramAgent, ProposedCall, Supervisor, actions, testing, tool
from agents.catalogue import RunCatalogue
from agents.engine import mcp_step
from agents.llm.scripted import call
from agents.models import WorkerQuerySet
from agents.tools.errors import DefinitionError
from agents.views.trace import Trace
from approvals.core.errors import Invalid
from hitl_project.doctor.mcp_servers import tools_of
from hitl_project.logs import TextFormatter
from tests.support.ledger import budget
from tests.support.mcp_servers import TOKEN, Shop
from tests.support.races import at_once, overtaken
from tests.support.regions import regions, to, waiting_in
from tests.support.runs import Driven

pytestmark = pytest.mark.xdist_group("mcp")

NUMBER = {"type": "object", "properties": {"number": {"type": "string"}}}
refund = partial(call, "shop_refund")


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    shops = {over: Shop(tmp_path_factory.mktemp(over), over) for over in ("stdio", "http")}
    yield shops
    for shop in shops.values():
        shop.server.connection.close()
        shop.stop()


@pytest.fixture
def shop(shops, request):
    shop = shops[getattr(request, "param", "stdio")]
    (shop.folder / "tools.json").unlink(missing_ok=True)
    (shop.folder / "calls").write_text("")
    shop.come_back()
    return shop


both = pytest.mark.parametrize("shop", ["stdio", "http"], indirect=True)


@both
def test_a_call_is_gated_whatever_the_server_hints_and_is_sent_as_shown(shop, start, reviewer):
    wrong = [
        refund(number=7),
        refund(number="A", dry_run=True),
        ProposedCall("shop_refund", '{"number":"A","amount":0.12345678901234567891}'),
    ]
    run = start(shop.clerk(), call("shop_find", number="A"), *wrong, refund(number="A", note=None), "Done.")
    assert (run.request.values, shop.effects) == ({"amount": 10, "note": None, "number": "A"}, [])

    with pytest.raises(Invalid, match="number: It must be text"):
        reviewer.edit(run.request, number=2)
    reviewer.edit(run.request, amount=10**20 + 1)
    assert run.advance().outcomes == ["executed", "invalid", "invalid", "invalid", "executed"]
    assert shop.effects == [{"amount": 10**20 + 1, "note": None, "number": "A"}]
    assert run.results[0] == "find A is done"


@both
def test_a_server_that_is_away_parks_the_run_and_costs_no_approval(shop, start, reviewer, operator, monkeypatch):
    monkeypatch.setattr(WorkerQuerySet, "agents_served", lambda self: {"clerk"})
    run = start(shop.clerk(), refund(number="A"), "Done.")
    model = run.model
    shop.go_away()
    reviewer.edit(run.request, number="B")  # which needs no server
    new = Driven(actions.start_run("clerk", "Another.", by=operator.actor))
    for each in (run, new):
        assert (each.advance().status, each.waiting_on) == ("waiting", "model")
        page = operator.client.get(each.get_absolute_url()).text
        assert "Waiting for an MCP server" in page
        assert "The MCP server shop is not available" in page
        assert TOKEN not in page
    assert run.skip_the_wait().advance().journal[-1].data["retry_in"] == 3
    assert run.requests[0].claimed_at is None

    shop.come_back()
    assert (run.skip_the_wait().advance().status, len(run.requests)) == ("completed", 1)
    assert shop.effects == [{"amount": 10, "number": "B"}]
    model.replies.append("Nothing to do.")
    assert new.skip_the_wait().advance().status == "completed"


@both
def test_a_connection_that_dies_just_before_the_call_is_sent_is_an_outage(shop, start, reviewer):
    run = start(shop.clerk(), refund(number="fail"), "Done.")
    reviewer.approve(run.request)
    with overtaken("claim", by=shop.go_away):
        run.advance()
    assert (run.waiting_on, run.outcomes, run.pending, shop.effects) == ("model", ["pending"], [], [])
    shop.come_back()
    assert (run.skip_the_wait().advance().outcomes, len(run.requests), len(shop.effects)) == (["failed"], 1, 1)


def test_a_run_that_is_cancelled_with_a_call_unsent_asks_nobody_about_it(shop, start, reviewer, operator):
    run = start(shop.clerk(), refund(number="A"), "Done.")
    reviewer.approve(run.request)
    with overtaken("claim", by=shop.go_away):
        run.advance()
    actions.cancel_run(run.pk, by=operator.actor)
    assert (run.advance().status, run.pending, shop.effects) == ("cancelled", [], [])
    assert "unknown" not in run.outcomes


@both
@pytest.mark.parametrize("how", ["ask", "crash", "hang", "die"])
def test_a_call_without_a_clear_answer_goes_to_an_operator_and_is_not_sent_again(
    shop, start, reviewer, operator, how, monkeypatch
):
    run = start(shop.clerk(), refund(number=how), "Done.")
    reviewer.approve(run.request)
    monkeypatch.setattr(shop.server.connection._session._server, "timeout", 0.3 if how == "hang" else 30)
    assert (run.advance().outcomes, run.request.kind) == (["unknown"], "recovery")
    assert TOKEN not in run.request.cause
    operator.decide(run.request, "mark_done")
    assert (run.advance().status, len(shop.effects)) == ("completed", 1)


def test_an_idempotent_call_is_repeated_under_its_approval(shop, start, reviewer):
    run = start(shop.clerk(idempotent=["refund"]), refund(number="crash"), "Done.")
    reviewer.approve(run.request)
    assert (run.advance().request.kind, len(shop.effects)) == ("recovery", 3)


@both
def test_results_and_errors_hold_no_credential(shop, start, caplog):
    caplog.set_level(logging.DEBUG)
    numbers = ["echo", "fail", "refuse", "crash", "data", "mixed", "huge"]
    run = start(shop.clerk(), [call("shop_find", number=number) for number in numbers], "Done.")
    assert run.outcomes == ["executed", "failed", "failed", "failed", "executed", "executed", "executed"]
    assert all("[secret]" in result for result in run.results[:4])
    assert json.loads(run.results[4]) == {"number": "A-7", "total": 12.1}
    assert all(part in run.results[5] for part in ("image/png", "No returns.", "shop://invoice"))
    assert "characters left out" in run.results[6]
    logged = [TextFormatter().format(record) for record in caplog.records if len(record.getMessage()) < 10_000]
    assert TOKEN not in repr([run.journal, logged, shop.server])


def test_a_changed_schema_asks_again_and_a_tool_that_has_gone_does_not_run(shop, start, reviewer):
    run = start(shop.clerk(), refund(number="A"), refund(number="B"), "Done.")
    reviewer.approve(run.request)
    shop.lists(("refund", {**NUMBER, "properties": {"number": {}, "amount": {}, "currency": {"default": "EUR"}}}))
    assert (run.advance().request.cause, shop.effects) == ("The tool changed after it was approved.", [])
    reviewer.edit(run.request, currency="USD")
    reviewer.approve(run.advance().request)
    assert "currency" in run.model.prompts[-1].tools[1]["parameters"]["properties"]
    shop.lists()
    assert run.advance().outcomes == ["executed", "invalid"]
    assert "no longer offers it" in run.results[1]
    assert shop.effects == [{"amount": 10, "currency": "USD", "number": "A"}]


def test_a_replay_needs_no_server_and_a_list_takes_no_address(shop, start, deploy, reviewer, effects, monkeypatch):
    run = start(Agent("clerk", tools=[budget]), call("budget", amount=5), refund(number="A"), "Done.")
    deploy(Agent("clerk", tools=[budget, shop.server]), run.model)
    reviewer.approve(run.request)
    reviewer.deny(run.advance().request)
    monkeypatch.setattr(shop.server.connection, "list_tools", lambda: pytest.fail("The server was asked."))
    assert (run.advance().status, run.outcomes, len(effects)) == ("completed", ["executed", "denied"], 1)
    assert [event.address.step for event in run.journal if event.type == "tools.listed"] == [""]


def test_a_planner_below_a_supervisor_has_the_tools(shop, start, reviewer):
    team = Supervisor("team", agents=[PlanExecute("clerk", tools=[shop.server])])
    down = [call("transfer_to_agent", agent_name="clerk", task="Refund"), call("plan", steps=["Refund A"])]
    run = start(team, *down, refund(number="A"), "Ok.", call("respond", response="Ok."), "Done.")
    assert "shop_refund(number, optional amount, optional note)" in run.last_prompt("Planner")
    reviewer.edit(run.request, number="B")
    assert (run.advance().status, shop.effects) == ("completed", [{"amount": 10, "number": "B"}])


def test_a_written_plan_calls_them_and_replays_by_the_list_that_it_was_written_for(shop, start, reviewer):
    line = {"type": "object", "properties": {"sum": {"type": ["number", "null"]}, "any": True}}
    fields = {"from": {"type": "string"}, "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}}}
    schema = {"type": "object", "properties": fields, "$defs": {"Line": line}}
    shop.lists(("find", NUMBER), ("pay-back", schema))
    plan = 'order = shop_find("data")\nreturn shop_pay_back(order["number"], lines=[{"sum": order["total"] + 0.2}])'
    run = start(ProgramAgent("clerk", tools=[shop.server]), f"```python\n{plan}\n```")
    assert "from_: str" in run.last_prompt("clerk")
    assert "sum: float | None" in run.last_prompt("clerk")

    reviewer.approve(run.request)
    shop.lists(("pay-back", schema | {"properties": dict(reversed(fields.items())), "required": ["from"]}))
    reviewer.approve(run.advance().request)
    assert (run.advance().status, run.requests[0].tool) == ("completed", "shop_pay-back")
    assert shop.effects == [{"from": "A-7", "lines": [{"sum": 12.3}]}]


def test_a_long_and_awkward_list_gives_names_and_schemas_that_models_take(shop, start):
    doubling = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {}}
    unusable = [
        ("remote", {"type": "object", "properties": {"a": {"$ref": "other.json"}}}),
        ("endless", {"type": "object", "properties": {"a": {"$ref": "#/$defs/d0"}}, "$defs": doubling}),
    ]
    awkward = ["a.b", "a_b", "c/d", "x" * 100, "x" * 101]
    shop.lists(*((name, NUMBER) for name in [*awkward, *(f"t{n}" for n in range(110))]), *unusable)
    run = start(shop.clerk(read_only=["c/d"]), call("shop_c_d", number="A"), "Done.")
    names = {offer["name"] for offer in run.model.prompts[0].tools}
    assert (len(names), max(map(len, names)), run.results) == (115, 64, ["c/d A is done"])
    finding = tools_of(shop.having(read_only=[]), [], {})
    assert (finding.mark, finding.text.count("is left out")) == ("note", 2)

    shop.lists(*((f"t{n}", NUMBER) for n in range(501)))
    assert "Choose some with `only`" in start(shop.clerk(), "Done.").error
    assert start(shop.clerk(only=["t500"]), "Done.").status == "completed"


def test_a_misspelt_or_colliding_name_is_reported_and_grants_nothing(shop, start):
    @tool
    def shop_find() -> None: ...

    assert "names 'fnd', which it lacks. Its own names are: find, refund" in start(shop.clerk(only=["fnd"]), "-").error
    assert start(shop.clerk(read_only=["shop_find"]), call("shop_find", number="A")).request.tool == "shop_find"
    clash = Agent("clerk", tools=[shop_find, shop.server])
    assert "two tools named 'shop_find'" in start(clash, "-").error

    assert tools_of(shop.server, [shop.clerk()], {}).text.startswith("It offers 2 tools, with approval needed for 1")
    assert tools_of(shop.server, [clash], {}).mark == "FAIL"
    assert tools_of(shop.having(idempotent=["refnd"]), [], {}).mark == "FAIL"


def test_the_rule_editor_knows_the_tools_from_the_last_list(shop, start, deploy):
    def known():
        return {
            each.name: (each.needs_approval, set(each.fields))
            for each in RunCatalogue().tools()
            if each.agent == "clerk"
        }

    deploy(shop.clerk())
    assert known() == {"shop_find": (False, set())}
    start(shop.clerk(), "Done.")
    assert known()["shop_refund"] == (True, {"args.number", "args.amount", "args.note"})


def test_a_long_outage_fails_the_run_which_can_be_retried(shop, start, operator, monkeypatch):
    monkeypatch.setattr(mcp_step, "MAX_OUTAGE", 1)
    shop.go_away()
    run = start(shop.clerk(), "Done.").skip_the_wait().advance()
    assert run.error.endswith("It last printed: Cannot sign in with [secret] It was tried 2 times.")
    shop.come_back()
    assert Driven(actions.retry_run(run.pk, by=operator.actor)).advance().status == "completed"


@pytest.mark.parametrize("shop", ["http"], indirect=True)
def test_a_scripted_test_is_told_at_once_why_a_server_is_away(shop, database):
    locked = MCPServer("shop", url=f"{shop.url}?key={TOKEN}")
    assert "HTTP 401 (check its credentials)" in testing.run(Agent("a", tools=[locked]), "Go.").error
    missing = MCPServer("shop", command=[str(shop.folder / "nothing")])
    assert "could not be started (No such file" in testing.run(Agent("a", tools=[missing]), "Go.").error


@both
def test_threads_share_one_connection(shop):
    connection = shop.server.connection

    def find(number):
        session, _ = connection.list_tools()
        return session, connection.call(session, "find", {"number": str(number)})

    sessions, results = zip(*at_once(*(partial(find, number) for number in range(12))), strict=True)
    assert (len(set(sessions)), list(results)) == (1, [f"find {number} is done" for number in range(12)])


def test_a_member_that_is_asked_twice_in_a_turn_has_one_list_and_two_approvals(shop, start, reviewer, monkeypatch):
    together, list_tools = threading.Barrier(2, timeout=30), shop.server.connection.list_tools
    with monkeypatch.context() as at_first:
        at_first.setattr(shop.server.connection, "list_tools", lambda: (together.wait(), list_tools())[1])
        run = start(regions(shop.server, north=[refund(number="A")], regions=[to("north", "north")]))
    assert [event.type for event in run.journal].count("tools.listed") == 1
    reviewer.edit(run.pending[0], number="B")
    reviewer.approve(run.request)
    assert (run.advance().status, sorted(each["number"] for each in shop.effects)) == ("completed", ["A", "B"])


def test_a_member_whose_server_is_away_says_so_while_the_others_go_on(shop, start, reviewer, operator, monkeypatch):
    monkeypatch.setattr(WorkerQuerySet, "agents_served", lambda self: {"regions"})
    monkeypatch.setattr(mcp_step, "BACKOFF", (600,))
    run = start(regions(shop.server, north=[refund(number="A")], south=[call("budget", amount=2)]))
    shop.go_away()
    reviewer.approve(waiting_in(run, "north"))
    assert run.advance().waiting_on == "approval"
    assert "The MCP server shop is not available" in operator.client.get(run.get_absolute_url()).text
    assert [step.state for step in Trace(run.journal, None).steps if step.is_lane] == ["waiting"] * 2

    reviewer.approve(run.request)
    assert (run.advance().waiting_on, run.journal[-1].type) == ("model", "agent.finished")
    assert "Waiting for an MCP server" in operator.client.get("/runs").text
    assert [event.type for event in run.journal].count("server.failed") == 1


FORKING = """
import json, os, sys
from agents import MCPServer
server = MCPServer("shop", command=sys.argv[1:], env={"SHOP_TOKEN": "given"})
assert "mcp" not in sys.modules and "django" not in sys.modules
def ask():
    session, _ = server.connection.list_tools()
    print(json.dumps(server.connection.call(session, "find", {"number": "process"})), flush=True)
ask()
if not os.fork():
    sys.exit(ask())
os.wait()
ask()
"""


def test_each_process_has_its_own_child_which_gets_no_secret_and_ends_with_it(shop):
    env = os.environ | {"SAYSO_SECRET_KEY": TOKEN, "OPENAI_API_KEY": TOKEN}
    output = subprocess.check_output([sys.executable, "-c", FORKING, *shop.command], env=env, timeout=60)
    first, forked, again = map(json.loads, output.splitlines())
    assert first["id"] == again["id"] != forked["id"]
    assert set(first["environment"]) - {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LC_CTYPE"} == {
        "SHOP_TOKEN"
    }
    for child in (first, forked):
        with pytest.raises(ProcessLookupError):
            os.kill(child["id"], 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either `command` or `url`"),
        ({"command": f"server --key {TOKEN}"}, "must be a list"),
        ({"command": ["server"], "read_only": "find"}, "must be a list"),
        ({"command": ["server"], "only": []}, "is empty"),
        ({"command": ["server"], "env": {"KEY": None}}, "Is its variable set"),
        ({"command": ["server"], "headers": {"Key": TOKEN}}, "only with `url`"),
        ({"command": ["server"], "timeout": 0}, "above zero"),
        ({"url": f"user:{TOKEN}@localhost/mcp"}, "must be an address"),
        ({"url": "http://localhost/mcp", "headers": {"Key": f"{TOKEN}\n"}}, "one line"),
    ],
)
def test_a_mistake_stops_start_up_and_quotes_no_value(options, message):
    with pytest.raises(DefinitionError, match=message) as raised:
        MCPServer("shop", **options)
    assert TOKEN not in str(raised.value)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(DefinitionError, match=r"needs the extra `mcp`"):
        MCPServer("shop", command=["server"])
