import subprocess
import sys

import pytest

from support.docs import examples
from support.models import REFUND, langchain_model, openai_model, pydantic_model
from support.waiting import meanwhile

PAGES = ("docs/outside-agents.md", "docs/mcp.md", "client/README.md")
EXAMPLES = {f"{page}:{n}": code for page in PAGES for n, code in enumerate(examples(page, "python"), 1)}
MODELS = {"langchain": langchain_model, "openai_agents": openai_model, "pydantic_ai": pydantic_model}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_waits_for_its_approval_and_then_refunds(name, server, token, person, monkeypatch, capsys):
    monkeypatch.setenv("SAYSO_URL", server.url)
    monkeypatch.setenv("SAYSO_TOKEN", token)
    code = EXAMPLES[name]
    model = next((make(REFUND) for module, make in MODELS.items() if f"sayso_client.{module}" in code), None)
    finished = meanwhile(exec, code, {"__name__": "__main__", "model": model})
    request = person.approve()
    finished()
    assert capsys.readouterr().out.endswith("Refunded 49.90 on A-1001.\n")
    assert person.read(request)["outcome"] == "executed"


def test_the_program_on_a_new_service_accounts_page_works_when_pasted(person):
    program = person.add_service("newcomer")["snippet"]
    finished = meanwhile(subprocess.run, [sys.executable, "-Ii"], input=program, capture_output=True, text=True)
    assert person.approve()["path"] == ["newcomer"]
    assert finished().stdout.endswith("Refunded 49.90 on A-1001.\n")
    assert "Error" not in finished().stderr


def test_a_persons_token_comes_with_no_program(person):
    page = person.submit("/people/1/tokens/new", name="mine", lifetime="90").text
    assert 'id="secret"' in page
    assert 'id="snippet"' not in page


def test_the_client_and_the_gateway_need_no_framework():
    code = "import sys, sayso_client._mcp.command; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "sayso_client" in loaded
    assert not loaded & {"django", "approvals", "agents", "langchain", "langgraph", "pydantic_ai", "mcp"}
