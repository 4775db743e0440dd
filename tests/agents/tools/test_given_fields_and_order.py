"""Which fields a call gives, and the order of a mapping, are shown, bound by the digest and delivered."""

import json

import pytest

from agents import tool
from agents.llm.scripted import call
from approvals.audit.models import Entry
from approvals.core.errors import StaleDigest
from tests.agents.tools.everyday_tools import ContactChange
from tests.support.ledger import effects as delivered
from tests.support.ledger import solo
from tests.support.pages import RequestPage, words
from tests.support.rules import when


@tool
def update(change: ContactChange) -> None:
    delivered.append(change.model_dump(exclude_unset=True))


@tool
def update_many(changes: list[ContactChange]) -> None:
    delivered.extend(change.model_dump(exclude_unset=True) for change in changes)


@tool
def purge(sort: dict[str, int], limit: int = 1) -> None:
    delivered.append(list(sort))


@pytest.fixture
def run(start):
    return start(solo(update), call("update", change={"town": "York"}), "Done.")


def test_a_field_that_was_left_out_is_shown_as_such_and_rules_see_its_default(start, rule, finance1, auditor):
    rule("review", when("args.change.newsletter", "eq", True), tool="update", team="finance")
    run = start(solo(update), call("update", change={"town": "York"}), "Done.")
    shown = finance1.api("GET", f"/requests/{run.request.pk}").json()
    assert shown["arguments"] == {"change": {"newsletter": True, "phone": None, "town": "York"}}
    assert (shown["given"], len(shown["rules"])) == ({"change": {"town": "York"}}, 1)
    shown = "Town York not in the task or any result Phone Not given Newsletter Not given, defaults to Yes"
    assert shown in RequestPage(finance1, run.request).text
    assert "phone Not given" in words(auditor.client.get(Entry.objects.get(seq=run.request.number).get_absolute_url()))


def test_the_digest_binds_it(run, reviewer):
    request = run.request
    digest, request.given = request.computed_digest(), request.given.replace("}}", ',"phone":null}}')
    assert request.computed_digest() != digest == request.digest


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"town": "Bath", "phone": None, "newsletter": True}, {"town": "Bath"}),
        ({"town": "York", "phone": "555", "newsletter": True}, {"town": "York", "phone": "555"}),
        ({"town": None, "phone": None, "newsletter": True}, {"town": None}),
        ({"newsletter": False}, {"newsletter": False}),
    ],
)
def test_an_edit_gives_the_fields_that_it_changes_and_no_others(run, reviewer, edit, expected):
    reviewer.edit(run.request, change=edit)
    assert (run.advance().status, delivered) == ("completed", [expected])


def test_the_form_marks_what_is_not_given_and_changing_one_field_gives_only_that(run, reviewer, operator):
    page = RequestPage(reviewer, run.request, "?edit=fields")
    assert page.text.count("Was not given") == 2
    page.fill("Phone", "555").press("Edit as JSON")
    assert json.loads(page.form.values["json"]) == {"change": {"phone": "555", "town": "York"}}
    page.press("Edit as fields").press("Review changes").press("Change again").press("Review changes")
    page.press("Approve with changes")
    assert (run.advance().status, delivered) == ("completed", [{"town": "York", "phone": "555"}])
    assert "newsletter" not in run.results[0]
    assert "newsletter Not given" in words(operator.client.get(f"{run.get_absolute_url()}?step=1.2"))


def test_a_field_can_be_given_the_value_that_is_its_default(run, reviewer):
    page = RequestPage(reviewer, run.request, "?edit=json")
    page.form.values["json"] = '{"change": {"town": "York", "newsletter": true}}'
    assert "Newsletter not given Yes" in page.press("Review changes").text
    page.press("Approve with changes")
    assert (run.advance().status, delivered) == ("completed", [{"town": "York", "newsletter": True}])


def test_taking_a_field_out_is_an_edit_even_if_it_held_its_default(start, reviewer, finance1, rule, auditor):
    rule("review", tool="update", approvals=2)
    run = start(solo(update), call("update", change={"town": "York", "phone": None}), "Done.")
    seen = run.request
    page = RequestPage(reviewer, seen, "?edit=json")
    page.form.values["json"] = '{"change": {"town": "York"}}'
    assert "Phone No value not given" in page.press("Review changes").text
    page.press("Approve with changes")
    with pytest.raises(StaleDigest):
        finance1.approve(seen)
    finance1.approve(run.request)
    assert (run.advance().status, delivered) == ("completed", [{"town": "York"}])
    assert "changing change.phone from null to nothing" in words(auditor.client.get("/audit"))


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda a, b: [b], [{"phone": "555"}]),
        (lambda a, b: [b, a], [{"phone": "555"}, {"town": "York", "newsletter": False}]),
        (lambda a, b: [b | {"phone": "556"}], [{"phone": "556"}]),
        (lambda a, b: [a | {"town": "Bath"}, b], [{"town": "Bath", "newsletter": False}, {"phone": "555"}]),
    ],
)
def test_an_item_of_a_list_keeps_its_own_given_fields_when_it_moves(start, reviewer, edit, expected):
    changes = [{"town": "York", "newsletter": False}, {"phone": "555"}]
    run = start(solo(update_many), call("update_many", changes=changes), "Done.")
    reviewer.edit(run.request, changes=edit(*run.request.values["changes"]))
    assert (run.advance().status, delivered) == ("completed", expected)


def test_a_mapping_is_shown_in_its_order_and_keeps_it_through_an_edit_of_something_else(start, reviewer):
    run = start(solo(purge), call("purge", sort={"year": 1, "day": 1}), "Done.")
    assert "year 1 day 1" in RequestPage(reviewer, run.request).text
    page = RequestPage(reviewer, run.request, "?edit=fields").fill("Limit", "2").press("Review changes")
    assert "Order" not in page.text
    page.press("Approve with changes")
    assert (run.advance().status, delivered) == ("completed", [["year", "day"]])


def test_changing_only_the_order_is_an_edit(start, reviewer, auditor):
    run = start(solo(purge), call("purge", sort={"year": 1, "day": 1}), "Done.")
    edited = reviewer.edit(run.request, sort={"day": 1, "year": 1})
    assert "Sort › Order" in RequestPage(reviewer, edited).text  # noqa: RUF001
    assert "changing the order of sort" in words(auditor.client.get("/audit"))
    assert (edited.revision, run.advance().status, delivered) == (2, "completed", [["day", "year"]])


def test_a_denial_holds_for_the_same_values_in_another_order(start, reviewer):
    run = start(solo(purge), call("purge", sort={"a": 1, "b": 1}), call("purge", sort={"b": 1, "a": 1}), "Done.")
    reviewer.deny(run.request)
    assert (run.advance().outcomes, len(run.requests)) == (["denied", "denied"], 1)


def test_an_outside_agent_gets_its_arguments_back_in_their_order(bot, reviewer):
    filing = {"key": "k", "tool": "purge", "arguments": {"sort": {"year": 1, "day": 1}, "limit": 1}}
    filed = bot.api("POST", "/requests", filing).json()
    reordered = filing | {"arguments": {"limit": 1, "sort": {"day": 1, "year": 1}}}
    assert bot.api("POST", "/requests", reordered).json()["id"] == filed["id"]
    edit = {"action": "edit", "digest": filed["digest"], "arguments": filed["arguments"] | {"limit": 2}}
    reviewer.api("POST", f"/requests/{filed['id']}/decisions", edit)
    claimed = bot.api("POST", f"/requests/{filed['id']}/claim").json()
    assert json.dumps(claimed["arguments"]) == '{"sort": {"year": 1, "day": 1}, "limit": 2}'
