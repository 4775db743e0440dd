"""Each place where Sayso works on what a model or an outside agent sent, with plain and awkward input for it.

A place is a function that takes an input, does what is not to be timed, and returns the work to time.
"""

import gc
import itertools
import json
import resource
import time
import uuid
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

from django.conf import settings
from django.test import Client
from django.urls import reverse

from agents import Agent, local_runs, testing, tool
from agents.engine import store
from agents.engine.origins import with_origins
from agents.llm import chat_completions, responses
from agents.llm.events import read_events
from agents.llm.interface import BrokenReply, Prompt, ProposedCall
from agents.models import Run
from agents.patterns import text_calls
from agents.patterns.program import checker
from agents.patterns.program.errors import PlanRefused, PlanStopped
from agents.patterns.program.interpreter import Interpreter
from agents.patterns.program.plan import Plan
from agents.tools.errors import InvalidArguments
from approvals.accounts.actor import SHELL, Via
from approvals.accounts.models import User
from approvals.audit.models import Entry
from approvals.calls import decisions, outside, schemas
from approvals.calls.models import Request
from approvals.calls.sources import ValidatedCall
from approvals.core import canonical
from approvals.core.commands import prepare_database
from approvals.core.display import markup
from approvals.core.errors import Invalid
from approvals.people import add_user
from approvals.policy.catalogue import KnownTool
from approvals.policy.models import Effect, Rule
from approvals.policy.verdicts import Facts, evaluate

MEMORY = 2**30
"""The cap on the process's address space."""
REFUSALS = (Invalid, InvalidArguments, PlanRefused, PlanStopped, BrokenReply)
CALL, SCHEMA, REPLY = 199_000, 49_000, 1_990_000
"""Each limit, less room for what wraps the input."""

Work = Callable[[], object]
Place = Callable[[Any], Work]
PLACES: dict[str, tuple[Place, dict[str, Any]]] = {}


def install() -> dict[str, list[str]]:
    prepare_database()
    add_user("reader", by=SHELL, roles=["reviewer", "operator", "auditor"])
    add_user("bot", by=SHELL, roles=["service"])
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    return {name: list(inputs) for name, (_, inputs) in PLACES.items()}


def cpu_ms(name: str, kind: str) -> float:
    prepare, inputs = PLACES[name]
    work = prepare(inputs[kind])
    gc.collect()
    began = time.process_time()
    try:
        work()
    except REFUSALS as refusal:
        if kind == "plain" or isinstance(refusal.__cause__, MemoryError):
            raise
    return 1000 * (time.process_time() - began)


def place(name: str, inputs: dict[str, Any]) -> Callable[[Place], Place]:
    def register(prepare: Place) -> Place:
        PLACES[name] = prepare, inputs
        return prepare

    return register


def repeated(unit: str, size: int) -> str:
    return unit * (size // len(unit))


def as_many(make: Callable[[int], Any], size: int) -> list[Any]:
    """The longest list of `make(0)`, `make(1)` and so on whose JSON has at most `size` characters."""
    items, counted = itertools.tee(map(make, itertools.count()))
    sizes = itertools.accumulate(len(canonical.dumps(item)) + 1 for item in counted)
    return [item for item, _ in zip(items, itertools.takewhile(size.__ge__, sizes), strict=False)]


def nested(value: Any, levels: int) -> Any:
    return nested([value], levels - 1) if levels else value


def accents(size: int) -> str:
    """In the order that normalising must reverse."""
    return "a" + "\u0301" * (size // 2) + "\u0316" * (size // 2)


PROSE = "The refund of **order 1042** went out today, and `status` says so.\nSee [the log](https://example.com).\n\n"
ADDRESSES = as_many(lambda at: f"u{at}@example.com", CALL)
ROWS = as_many(lambda at: {"id": at, "name": f"Item {at}", "price": "9.50"}, CALL)
FIELDS = dict(as_many(lambda at: (f"field_{at}", {"type": "string", "description": "What it holds."}), SCHEMA))
ARGUMENTS = {
    "plain": {"to": ROWS},
    "99,000 items": {"to": [0] * 99_000},
    "deep lists": {"to": nested([0] * 99_000, 28)},
    "fractions": {"to": [0.1] * 49_000},
    "20,000 keys": dict(as_many(lambda at: (f"{at:x}", 0), CALL)),
    "a tree": {"to": [[[0] * 38] * 50] * 50},
    "empty objects": {"to": [{}] * 66_000},
    "distinct numbers": {"to": as_many(int, CALL)},
    "a long key over many items": {"k" * 100_000: ["1"] * 24_000},
    "hidden characters": {"to": repeated("a\u200b", CALL)},
    "accents": {"to": accents(CALL)},
}
TEXTS = {
    "Chinese": "退款已经发出。",
    "emoji": "👩\u200d💻",
    "hidden characters": "a\u200b",
    "blank lines": "\n",
    "short gaps": " " * 40 + "a",
    "markup": "<&",
}


def rules(count: int, op: str, value: Callable[[int], Any], field: str = "args.to") -> list[Rule]:
    conditions = ([{"field": field.format(at), "op": op, "value": value(at)}] for at in range(count))
    return [Rule(tool="*", effect=Effect.BLOCK, conditions=json.dumps(each)) for each in conditions]


ALLOW_LIST = rules(1, "in", lambda _: [f"o{at}@example.com" for at in range(950)])


@place(
    "One rule",
    {
        "plain": (rules(1, "eq", lambda _: "a@example.com"), {"to": ADDRESSES}),
        "950 options": (ALLOW_LIST, {"to": ADDRESSES}),
        "a glob of many stars": (rules(1, "glob", lambda _: "*a" * 50 + "b"), {"to": "a" * CALL}),
        "a long glob": (rules(1, "glob", lambda _: "*" + "a" * 5000 + "b*"), {"to": "a" * CALL}),
        "ligatures": (ALLOW_LIST, {"to": "\ufdfa" * CALL}),
        **{kind: (ALLOW_LIST, ARGUMENTS[kind]) for kind in ("deep lists", "accents", "20,000 keys")},
    },
)
@place(
    "1,000 rules",
    {
        "plain": (rules(1000, "eq", lambda at: f"o{at}@example.com"), {"to": ADDRESSES}),
        "globs that nearly match": (rules(1000, "glob", lambda at: f"*@example.com*{at}"), {"to": ADDRESSES}),
        "globs": (rules(1000, "glob", lambda at: f"*@{at}.test"), {"to": ADDRESSES}),
        "bounds": (rules(1000, "lt", lambda at: -at), {"to": as_many(int, CALL)}),
        "one number in many spellings": (
            rules(1000, "eq", lambda _: 0),
            {"to": as_many(lambda at: f"0E-{at % 9999}", CALL)},
        ),
        "a field each": (rules(1000, "eq", str, "args.f{}"), ARGUMENTS["20,000 keys"]),
    },
)
def _rules(given: tuple[list[Rule], Any]) -> Work:
    facts = Facts("pay", canonical.dumps(given[1]), "{}", "bot", [])
    return partial(evaluate, facts, needs_approval=True, rules=given[0])


@place(
    "Checking a schema",
    {
        "plain": {"properties": FIELDS},
        "a `type` of 3,700 items": {"type": [{"a": at} for at in range(3700)]},
        "16,000 subschemas": {"anyOf": [{}] * 16_000},
        "distinct subschemas": {"anyOf": as_many(lambda at: {f"{at:x}": 0}, SCHEMA)},
        "nested subschemas": {"anyOf": as_many(lambda at: {"not": {"if": {"if": {f"{at:x}": 0}}}}, SCHEMA)},
        "mixed names": {"required": as_many(lambda at: at if at % 2 else str(at), SCHEMA)},
    },
)
def _schema(schema: Any) -> Work:
    return partial(schemas.check_schema, schema)


DOUBLING: dict[str, Any] = {
    f"{at}": {"allOf": [{"$ref": f"#/properties/to/$defs/{at + 1}"}] * 2} for at in range(40)
} | {"40": {}}


@place(
    "Checking an edit against a schema",
    {
        "plain": ({"items": {"properties": {"id": {"type": "integer"}, "name": {"pattern": "^Item"}}}}, ROWS),
        "`uniqueItems`": ({"uniqueItems": True}, ROWS),
        "99,000 items": ({"items": {"type": "integer"}}, [0] * 99_000),
        "`unevaluatedItems`": ({"contains": {}, "unevaluatedItems": False}, [0] * 99_000),
        "nested repeats": ({"pattern": "((a{200}){200}){200}"}, "a"),
        "nested pluses": ({"pattern": "(" * 30 + "a" + ")+" * 30}, "a"),
        "the largest pattern": ({"pattern": "(a{300}){300}"}, "a"),
        "backtracking": ({"pattern": "^(a|aa)+$"}, "a" * 99 + "b"),
        "captures": ({"pattern": "^(?:(?=(.)*).)*$"}, "a" * CALL),
        "recursion in a pattern": ({"pattern": "(?R)"}, "a"),
        "doubling references": ({"$defs": DOUBLING, "$ref": "#/properties/to/$defs/0"}, 1),
        "8,000 failures": ({"anyOf": [False] * 8000}, "a" * CALL),
        "a pattern as the value": ({"format": "regex"}, "(?i)" + repeated("[ -\uffff]", CALL)),
    },
)
def _edit(given: tuple[Any, Any]) -> Work:
    return partial(schemas.check_arguments, {"to": given[1]}, {"properties": {"to": given[0]}})


@cache
def _browser() -> Client:
    browser = Client(HTTP_HOST=settings.ALLOWED_HOSTS[0])
    browser.force_login(User.objects.get(username="reader"))
    return browser


def _page(address: str, posted: dict[str, str] | None = None) -> None:
    response = _browser().post(address, posted) if posted else _browser().get(address)
    assert response.status_code in (200, 422), response.status_code


def _filed(arguments: Any, **more: Any) -> Request:
    filing = outside.Filing(key=str(uuid.uuid4()), tool="pay", arguments=arguments, **more)
    return outside.file(filing, by=local_runs.actor_named("bot", Via.SCRIPT))[0]


@place("Filing a request", ARGUMENTS)
def _filing(arguments: Any) -> Work:
    text = canonical.dumps(arguments)
    return lambda: _filed(canonical.loads(text))


def _listing(item: Any, values: Any, **definitions: Any) -> dict[str, Any]:
    schema = {"properties": {"to": {"type": "array", "items": item}}, "$defs": definitions}
    return {"arguments": {"to": values}, "schema": schema}


FILINGS = {kind: {"arguments": arguments} for kind, arguments in ARGUMENTS.items()} | {
    "many forms": _listing({"anyOf": [{"const": at} for at in range(300)]}, [0] * 1900),
    "many declared fields": _listing({"properties": {f"{at:x}": {} for at in range(5000)}}, [{}] * 1900),
    "400 fields": {"arguments": {f"{at}": [[0] * 60] * 4 for at in range(399)}},
    "a long description": _listing({"items": {"description": "a\u200b" * 24_000}}, [[0] * 19] * 19),
    "many choices": _listing({"items": {"enum": list(range(9000))}}, [[0] * 19] * 19),
    "a preview of short lines": {"arguments": {}, "preview": "@@ -1 +1 @@" + "\n" * CALL},
}


@place("A request's page", FILINGS)
def _request_page(filing: Any) -> Work:
    return partial(_page, _filed(**filing).get_absolute_url())


@place("The editor", FILINGS)
def _editor(filing: Any) -> Work:
    return partial(_page, _filed(**filing).get_absolute_url() + "?edit=fields")


NODE = {"$ref": "#/$defs/node"}
BRANCHES = {f"{at:x}": {"$ref": "#/$defs/leaf"} for at in range(900)}


@place(
    "Adding an item in the editor",
    {
        "plain": _listing({"type": "object", "properties": dict(list(FIELDS.items())[:40])}, []),
        "a recursive tree": _listing(NODE, [], node={"type": "object", "properties": dict.fromkeys(BRANCHES, NODE)}),
        "a recursive tuple": _listing(NODE, [], node={"type": "array", "prefixItems": [NODE] * 2000}),
        "large defaults": _listing(
            NODE, [], node={"type": "object", "properties": BRANCHES}, leaf={"default": [0] * 9000}
        ),
        "references in a circle": _listing(
            NODE, [], node={"type": "object", "properties": BRANCHES}, leaf={"allOf": [{"anyOf": [{}, {}]}] * 1000}
        ),
    },
)
def _adding(filing: Any) -> Work:
    request = _filed(**filing)
    return partial(_page, request.get_absolute_url(), {"mode": "fields", "digest": request.digest, "add": "field-0"})


@place(
    "A schema's fields, for the rule editor",
    {
        "plain": {"properties": FIELDS},
        "a recursive tree": {"properties": {f"{at:x}": {"$ref": "#"} for at in range(2500)}},
        "long names": {"properties": {f"{at:x}" * 200: {"$ref": "#"} for at in range(100)}},
        "many forms": {
            "properties": {"a": {"$ref": "#"}},
            "anyOf": [{"properties": {f"{at:x}": {}}} for at in range(300)],
        },
    },
)
def _fields(schema: Any) -> Work:
    return lambda: KnownTool("pay", "bot", "", schema, needs_approval=True).fields


def _lines(numbers: Iterable[int]) -> str:
    return "\n".join(map(str, numbers))


@place(
    "The page of an edited request",
    {
        "plain": (ROWS, ROWS[1:]),
        "every item changed": ([0] * 99_000, [1] * 98_000),
        "shuffled lines": (_lines(at % 199 for at in range(40_000)), _lines(at * 7 % 199 for at in range(40_000))),
        "every other line": (_lines(range(28_000)), _lines(at * (at % 2) for at in range(28_000))),
        "many lists": ([[1, *[0] * 198, 1]] * 490, [[2, *[0] * 198, 2]] * 490),
    },
)
def _edited(given: tuple[Any, Any]) -> Work:
    request, reader = _filed({"to": given[0]}), local_runs.actor_named("reader", Via.SCRIPT)
    edit = canonical.dumps({"to": given[1]})
    decisions.decide(request.pk, by=reader, action="edit", digest=request.digest, arguments=edit)
    return partial(_page, request.get_absolute_url())


@place("An audit entry's page", ARGUMENTS)
def _entry_page(arguments: Any) -> Work:
    return partial(_page, Entry.objects.filter(subject=_filed(arguments).subject)[0].get_absolute_url())


@tool
def pay(to: Any) -> None:
    """Takes anything."""


@place("The audit log's list", ARGUMENTS)
def _entries(arguments: Any) -> Work:
    for _ in range(25):
        _filed(arguments)
    return partial(_page, reverse("audit"))


@place("Reading a tool's arguments", ARGUMENTS)
def _arguments(arguments: Any) -> Work:
    return partial(pay.signature.read, canonical.dumps({"to": arguments}))


def _proposed(arguments: Any) -> tuple[Run, Request]:
    testing.run(Agent("payer", tools=[pay]), "Pay.", replies=[ProposedCall("pay", canonical.dumps({"to": arguments}))])
    return Run.objects.latest("number"), Request.objects.latest("number")


@place("Finding where a call's values came from", ARGUMENTS)
def _origins(arguments: Any) -> Work:
    run, request = _proposed(arguments)
    return partial(with_origins, ValidatedCall.of(request), run, store.read(run.pk), "1.2", edited=False)


@place("A request's page, with those places marked", ARGUMENTS)
def _traced_page(arguments: Any) -> Work:
    return partial(_page, _proposed({"of": "order 1042", **arguments})[1].get_absolute_url())


@place("A run's page, open at a call", ARGUMENTS)
def _step_page(arguments: Any) -> Work:
    return partial(_page, _proposed(arguments)[0].get_absolute_url() + "?step=1.2")


@place("Marking hidden characters", {"plain": PROSE, **TEXTS})
def _hidden(unit: str) -> Work:
    return partial(markup.visible, repeated(unit, REPLY))


MARKDOWN = {
    "plain": PROSE,
    "wide headers over short rows": "|a" * 370 + "\n" + "|-" * 370 + "\n" + "a\n" * 1500 + "\n",
    "brackets": "[",
    "parentheses": "[a](" + "(" * 30,
    "open angles": "<a:",
    "backticks": "".join("`" * at + "a" for at in range(1, 90)),
    "long titles": "[a](b (" + "a" * 500,
    "unmatched brackets": "[" * 19 + "a" * 300 + "*",
    "open links": '[a](b "',
    "emphasis": "*a **b ",
    "nested quotes": "> " * 18 + "a\nb\n",
    "list items": "- a\n",
    "entities": "&",
    "hidden characters": "a\u200b",
}


for size in (4500, 100_000, REPLY):
    place(f"Markdown of {size:,} characters", {kind: repeated(unit, size) for kind, unit in MARKDOWN.items()})(
        lambda text: partial(markup.markdown, text)
    )


@place(
    "Looking for a call written as text",
    {
        "plain": PROSE,
        "quotations": "`a` ",
        "objects": '{"a":1}',
        "open objects": '{"a":{',
        "braces": '{"":0,' + "{}" * 100_000,
        "examples": "For example [pay(to=1)]\n",
        "elements": "<a b",
        "open calls": "a(1" + "(" * 50 + "\n",
        "blank lines": "\n",
    },
)
def _text_calls(unit: str) -> Work:
    return partial(text_calls.holds_call, repeated(unit, REPLY), {"pay": ["to"]})


@place(
    "A written plan",
    {
        "plain": repeated(PROSE, 179_000) + "```python\n" + repeated("total = 19.99 * 3 + 5\n", 19_900) + "```",
        "many blocks": repeated("```\na\n```\n", CALL),
        "powers": repeated("2.1**.7\n", 19_900),
        "doubling": "a = [1, 1]\n" + "a = [a, a]\n" * 39,
        "one long line": "[" + repeated("1.5,", 19_900) + "]",
        "blank lines": "\n" * CALL + "1",
    },
)
def _plan(reply: str) -> Work:
    def work() -> None:
        checker.check(plan := Plan.in_reply(reply), {})
        Interpreter(plan, {}, {}, print).run()

    return work


def _stream(api: Any, events: Iterable[Any]) -> Work:
    body = [f"data: {json.dumps(event)}\n\n".encode() for event in events]
    return lambda: api.read_reply(read_events(body), Prompt([], [], ()), lambda text: None)


def _call(arguments: str, index: int = 0) -> dict[str, Any]:
    return {"tool_calls": [{"index": index, "function": {"name": "pay", "arguments": arguments}}]}


CHUNKS, PIECE = 30_000, "a" * 66


@place(
    "A reply of Chat Completions, in 30,000 chunks",
    {
        "plain": [{"content": PIECE}] * CHUNKS,
        "reasoning": [{"reasoning_content": PIECE}] * CHUNKS,
        "arguments": [_call(PIECE)] * CHUNKS,
        "arguments that seem to end": [_call('{"a":[' + "{}," * 20_000 + '"'), *[_call("{}")] * CHUNKS],
        "blocks of reasoning": [{"reasoning_details": [{"type": "text", "index": at}]} for at in range(CHUNKS)],
        "500 calls": [_call("a", at % 500) for at in range(CHUNKS)],
    },
)
def _chat(deltas: list[Any]) -> Work:
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    return _stream(chat_completions, [*chunks, {"choices": [{"delta": {}, "finish_reason": "stop"}]}])


@place(
    "A reply of the Responses API, in one piece",
    {"plain": {"to": ROWS * 4}, "fractions": {"to": [0.1] * 199_000}, "objects": {"to": [{}] * 265_000}},
)
def _responses(arguments: Any) -> Work:
    output = [{"type": "function_call", "name": "pay", "arguments": arguments}]
    return _stream(responses, [{"object": "response", "output": output}])
