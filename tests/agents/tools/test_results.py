from decimal import Decimal

from pydantic import SecretStr

from agents import ProgramAgent, tool
from agents.llm.scripted import call
from tests.support.ledger import solo


@tool
def pay(amount: Decimal, note: str = "") -> None: ...


def test_a_plan_adds_decimals_as_numbers_even_if_no_annotation_names_them(start):
    @tool(read_only=True)
    def invoice() -> dict:
        return {"net": Decimal(100), "taxes": (Decimal("20.5"),), "code": "7"}

    run = start(ProgramAgent("payer", tools=[invoice, pay]), "x = invoice()\npay(x.net + x.taxes[0], x.code + x.code)")
    assert run.request.values == {"amount": "120.5", "note": "77"}


def test_a_plan_never_passes_a_masked_secret_on(start):
    @tool(read_only=True)
    def password() -> SecretStr:
        return SecretStr("open sesame")

    run = start(ProgramAgent("payer", tools=[password, pay]), "pay(1, password())")
    assert (run.requests, "It needs the result of password" in run.answer) == ([], True)


def test_an_amount_is_never_shown_with_an_exponent(start):
    assert start(solo(pay), call("pay", amount="15e4")).request.summary == "Pay: amount 150000"
