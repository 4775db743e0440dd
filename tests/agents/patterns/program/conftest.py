import pytest

from agents import ProgramAgent
from tests.support.ledger import budget, lookup, note


@pytest.fixture
def planner():
    """A ProgramAgent with these tools as well as the ledger's."""
    return lambda *tools: ProgramAgent("planner", tools={t.name: t for t in (lookup, note, budget, *tools)}.values())
