"""Every Python block of the manual is a module that runs. A first line such as `# shop.py` names its file."""

import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from agents import Agent, registry, tool
from agents.testing import approve, call, deny, run

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n((?:# (\w+\.py)\n)?.*?)^```", re.DOTALL | re.MULTILINE)


def modules_of(page):
    blocks = BLOCK.findall((ROOT / page).read_text())
    return {name or f"example_{number}.py": code for number, (code, name) in enumerate(blocks)}


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


PAGES = [page.relative_to(ROOT) for page in (*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")))]
WITH_TESTS_OF_THEIR_OWN = {"mcp-tools.md", "outside-agents.md", "scripts.md", "writing-agents.md"}


@pytest.fixture
def load(monkeypatch):
    monkeypatch.setattr(registry, "registered", {})

    def load(code):
        exec(code, names := {"__name__": "example"})
        return names

    return load


def python(installation, page, *arguments, stdin=""):
    for name, code in modules_of(page).items():
        (installation.folder / name).write_text(code)
    options = {"cwd": installation.folder, "env": installation.env, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, *arguments], input=stdin, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [p for p in PAGES if p.name not in WITH_TESTS_OF_THEIR_OWN and modules_of(p)], ids=str)
def test_a_pages_examples_load(page, load):
    for code in modules_of(page).values():
        assert len(load(code)) > 2


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_a_pages_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = ROOT / page.parent / (name or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_an_agent_is_tested_from_a_plain_pytest_file_and_leaves_no_data(installation):
    (installation.folder / ".env").write_text("SAYSO_DATABASE_URL=not for tests")
    assert "3 passed" in python(installation, "docs/writing-agents.md", "-m", "pytest", "-q")
    assert not (installation.folder / "data").exists()


def test_the_clerk_uses_its_mcp_server(installation):
    assert "1 passed" in python(installation, "docs/mcp-tools.md", "-m", "pytest", "-q")


def test_the_stepwise_script_allocates(installation):
    installation.skip_migrating()
    installation.command("adduser", "reviewer", "--role", "reviewer")
    assert "$180,000 left" in python(installation, "docs/scripts.md", "stepwise_demo.py", stdin="y\n")


def test_the_readmes_agent_refunds(database, load):
    load(modules_of("README.md")["example_0.py"])
    replies = [call("refund", number="7", amount=1200), "Done."]
    result = run(registry.registered["support"], "Refund it.", replies=replies, decisions=[approve()])
    assert (result.requests[0].summary, result.outcomes) == ("Refund $1,200 on order 7", [("refund", "executed")])


def test_a_type_of_your_own_crosses_the_pause(database, load):
    payer = load(modules_of("docs/writing-agents.md")["money.py"])["payer"]
    result = run(payer, "Pay.", replies=[call("pay", price="5.00 EUR"), "Done."], decisions=[approve()])
    assert result.calls[0].result == "Paid in EUR."


def test_the_shop_counts_before_it_buys(database, load):
    buy = call("transfer_to_agent", agent_name="buyer", task="Order lamps")
    count = [call("transfer_to_agent", agent_name="counter", task="Count lamps"), call("stock", item="lamp"), "3 left."]
    plan = [call("plan", steps=["Order 7"]), call("order", item="lamp", count=7), "Ok.", call("respond", response="Ok")]
    shop = load(modules_of("docs/patterns.md")["shop.py"])["shop"]
    result = run(
        shop, "Restock with 4111111111111111.", replies=[buy, *count, buy, *plan, "Done."], decisions=[approve()]
    )

    assert result.outcomes == [("stock", "executed"), ("order", "executed")]
    assert result.prompts[0].messages[1]["content"] == "Restock with [card]."
    assert "needs an answer from counter" in result.prompts[1].messages[-1]["content"]
    assert "counter: 3 left." in next(p for p in result.prompts if p.path[-1] == "Planner").messages[1]["content"]


def test_the_stocktake_is_typed(database, load):
    stocktake = load(modules_of("docs/patterns.md")["stocktake.py"])["stocktake"]
    replies = [call("final_answer", value=-1), call("final_answer", value="59.70", running_low=["lamp"])]
    assert run(stocktake, "3 lamps at $19.90", replies=replies).output == {"value": "59.70", "running_low": ["lamp"]}


def test_the_offices_pay_their_rent_side_by_side(database, load):
    offices = load(modules_of("docs/patterns.md")["offices.py"])["offices"]
    transfers = [call("transfer_to_agent", agent_name=city, task="Pay the rent") for city in offices.members]
    replies = [transfers, *(call("pay_rent", city=city, amount=900) for city in offices.members), "Paid."]
    result = run(offices, "Pay the rents.", replies=replies, decisions=[approve()])
    assert (result.status, result.outcomes) == ("waiting", [("pay_rent", "executed"), ("pay_rent", "pending")])


def test_the_refund_policy_does_what_it_says(database, tmp_path):
    @tool
    def refund(customer: str, amount: Decimal) -> None: ...

    (policy := tmp_path / "policy.toml").write_text(
        re.search(r"(?s)```toml\n(.*?)```", (ROOT / "docs/rules.md").read_text())[1]
    )
    unasked = [("a", 10)] * 3 + [(f"c{number}", "47.00") for number in range(10)]
    asked = [("A", 1), ("b", "0.01"), ("b", 50), ("b", "1000.01")]
    replies = [*(call("refund", customer=who, amount=amount) for who, amount in [*unasked, *asked]), "Done."]
    decisions = [
        deny("Fourth"),
        deny("Over 500"),
        approve(team="leads"),
        approve(team="leads"),
        approve(team="finance"),
    ]
    result = run(Agent("support", tools=[refund]), "Refund.", replies=replies, decisions=decisions, rules=policy)
    assert [outcome for _, outcome in result.outcomes] == ["executed"] * 13 + ["denied"] * 2 + ["executed"] * 2
