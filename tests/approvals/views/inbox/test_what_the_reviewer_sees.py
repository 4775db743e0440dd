import json

import pytest

from agents import ProgramAgent, tool
from agents.llm.interface import Reply
from agents.llm.scripted import call
from approvals.core.display.hidden import reveal
from approvals.core.display.markup import diff, markdown
from approvals.core.display.values import formatted
from tests.support.callers import Outsider
from tests.support.ledger import budget, solo
from tests.support.orders import ORDER, order
from tests.support.pages import RequestPage

ACTIVE = '"><script>alert(1)</script><img src=/x> ![x](/x.png)'
NOWHERE = " not in the task or any result"


def test_every_argument_is_shown_exactly_in_the_order_of_the_tool(start, reviewer):
    text = RequestPage(reviewer, start(solo(order), ORDER).request).text.replace(NOWHERE, "")
    assert "Total 12,500.50 Due 2030-03-25 Speed normal Lines Product Quantity Desk 2 مصباح 1" in text
    assert "Gift No Weight 1.125 Serial 9223372036854775809" in text
    assert "your order[U+202E] is[U+0000] on its way.[U+000D]Yours" in text
    assert "This call holds text that you would not see" in text


def test_short_lists_take_one_line_and_nothing_can_pass_for_a_keyword():
    assert formatted([1, 20_000]).startswith('<ol class="in-line"><li><span class="number">1</span></li><li>')
    assert formatted(["a long line " * 5, "short"]).startswith('<ol class="value">')
    for value, word in ((None, "No value"), (False, "No"), ([], "Empty list"), ("", "Empty")):
        assert formatted(value) == f'<i class="keyword"><bdi>{word}</bdi></i>'
        assert formatted(word) == f'<code class="literal"><bdi>&quot;{word}&quot;</bdi></code>'


def test_text_cannot_pass_for_a_number(bot, reviewer):
    either = {"type": ["number", "string"]}
    arguments = {"a": "5", "b": 5, "c": "20,000", "d": 20_000, "e": "5 kg"}
    request = Outsider(bot).request(arguments=arguments, schema={"additionalProperties": either})
    assert 'a "5" b 5 c "20,000" d 20,000 e 5 kg' in RequestPage(reviewer, request).text
    page = RequestPage(reviewer, request, "?edit=json").fill("Arguments", json.dumps(arguments | {"a": 5, "b": "5"}))
    assert 'a "5" 5 b 5 "5"' in page.press("Review changes").text


@pytest.mark.parametrize("name", ["id", "order_id", "customerId", "userID", "invoice_number", "account"])
def test_an_integer_id_has_no_separators(name):
    for value in (1048576, [1048576], [{name: 1048576}] * 2):
        assert ">1048576<" in formatted({name: value})
    assert ">1,048,576<" in formatted({name: {"paid": 1048576}})


def test_an_id_has_no_separators_while_it_is_edited(bot, reviewer):
    request = Outsider(bot).request(arguments={"user_ids": [1048576], "rows": 1048576})
    assert "user_ids 1048576 rows 1,048,576" in RequestPage(reviewer, request).text
    page = RequestPage(reviewer, request, "?edit=fields")
    assert (page.value("Item 1"), page.value("rows")) == ("1048576", "1,048,576")
    assert "Was 1048576" in page.text
    assert "Item 1 1048576 1048577" in page.fill("Item 1", "1048577").press("Review changes").text


def test_space_at_the_ends_of_a_line_is_shown_in_quotes():
    assert "&quot;A-1 &quot;" in formatted("A-1 ")
    assert "&quot;A-1\\n&quot;" in formatted("A-1\n")
    assert "&quot;" not in formatted("A-1") + formatted("Dear Ann,\nYours\n")


def test_only_records_with_the_same_names_share_a_table():
    assert formatted([{"a": 1}, {"a": 2}]).startswith("<table")
    assert "<bdi>b</bdi>" in formatted([{"a": 1}, {"a": 2, "b": 3}])


def test_names_that_would_read_alike_are_shown_as_written(start, reviewer):
    @tool
    def move(to: str, to_: str, tags: dict[str, str]) -> str:
        """Move something."""

    request = start(solo(move), call("move", to="here", to_="there", tags={"my_key": "x"})).request
    assert "to here to_ there tags my_key x" in RequestPage(reviewer, request).text.replace(NOWHERE, "")
    page = RequestPage(reviewer, request, "?edit=fields").fill("to_", "away").fill("my_key", "y")
    assert "to_ there away tags › my_key x y" in page.press("Review changes").text  # noqa: RUF001


def test_a_long_value_is_shown_whole_with_its_length_and_no_warning(start, reviewer):
    text = RequestPage(reviewer, start(solo(), call("budget", amount=1, memo="word " * 999 + "end")).request).text
    assert "word " * 999 + "end4,998 characters" in text
    assert "would not see" not in text


@pytest.mark.parametrize("query", ["", "?edit=fields", "?edit=json"])
def test_markup_stays_text_wherever_it_comes_from(start, rule, reviewer, query):
    rule("review", name=ACTIVE, approvals=2)
    calls = [call("budget", amount=amount, memo=ACTIVE) for amount in (1, 2)]
    run = start(solo(), Reply(ACTIVE, calls), task=ACTIVE, context={ACTIVE: ACTIVE})
    reviewer.deny(run.requests[0], ACTIVE)
    reviewer.edit(run.request, memo=ACTIVE * 2)
    page = RequestPage(reviewer, run.request, query)
    assert ACTIVE in page.text
    assert "<script>" not in page.html
    assert page.html.count("<img") == 1  # the logo


@pytest.mark.parametrize("hidden", "\u202e\u200b\u2066\u00ad\u00a0\u3164\ufe01\U000e0041\x1b\x85\u2028\u200d\ufe0f")
def test_a_hidden_character_is_spelled_out(hidden):
    assert reveal(f"pay{hidden}pal") == f"pay[U+{ord(hidden):04X}]pal"


@pytest.mark.parametrize(
    "text", ["مرحبًا بالعالم", "می" + "\u200c" + "خواهم", "你好\u3000世界", "👩\u200d💻 ❤\ufe0f 🇫🇷", "a\r\n\r\n\tb"]
)
def test_ordinary_writing_is_left_alone(text):
    assert reveal(text) == text


def test_a_gap_that_pushes_text_out_of_sight_is_folded():
    assert reveal("Hello" + "\n" * 301 + "and" + " " * 500 + "more") == "Hello\n[300 blank lines]\nand[500 spaces]more"


def test_markdown_is_formatted_but_cannot_hide_or_run_anything():
    html = markdown("**Yes** &#x202E; [go](javascript:alert(1))\n\n[unseen]: https://example.com")
    assert "<strong>Yes</strong> [U+202E]" in html
    assert "[unseen]" in html
    assert "href" not in html


def test_only_a_real_diff_is_coloured():
    assert '<span class="removed">--- old\n</span>' in diff("--- a\n+++ b\n@@ -1 +1 @@\n--- old\n+new\n")
    assert "removed" not in diff("- milk\n- eggs")


def test_of_identical_statements_only_the_one_that_waits_is_marked(start, reviewer):
    plan = "# für budget(amount=1)\nbudget(amount=1)\nbudget(amount=1)\nbudget(amount=1)"
    run = start(ProgramAgent("writer", tools=[budget]), f"```python\n{plan}\n```")
    reviewer.approve(run.request)
    marked = "für budget(amount=1)\nbudget(amount=1)\n<mark>budget(amount=1)</mark>\nbudget(amount=1)"
    assert marked in RequestPage(reviewer, run.advance().request).html


def test_a_written_plan_is_shown_whole_with_the_statement_that_is_asked_about(start, reviewer):
    plan = "first = budget(\n    amount=1,\n)  # the deposit\nreturn budget(amount=2)"
    run = start(ProgramAgent("writer", tools=[budget]), f"```python\n{plan}\n```")
    assert (
        "<mark>first = budget(\n    amount=1,\n)</mark>  # the deposit\nreturn"
        in RequestPage(reviewer, run.request).html
    )
    reviewer.approve(run.request)
    assert "deposit\n<mark>return budget(amount=2)</mark>" in RequestPage(reviewer, run.advance().request).html


def test_an_amount_per_customer_is_not_taken_for_an_id():
    assert "1,500,000" in formatted({"limit_per_customer": 1_500_000})
