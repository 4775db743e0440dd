"""Takes the README's pictures. `make screenshots` runs it; it is not one of the tests."""

from datetime import timedelta
from pathlib import Path

from django.utils import timezone
from playwright.sync_api import expect

from agents import actions, registry
from agents.models import Worker
from tests.support.backlog import backlog
from tests.support.runs import Driven

FOLDER = Path(__file__).parents[1] / "docs" / "screenshots"


def sample(company, number, agent="project_manager"):
    task = registry.registered[agent].samples[number]
    return Driven(actions.start_run(agent, task, by=company.operator.actor)).advance()


def test_take_them(visit):
    with backlog(waiting=5, decided=12) as company:
        # The runs are advanced in this process, which stands for the worker.
        Worker.objects.create(
            name="worker", agents=list(registry.registered), slots=8, seen_at=timezone.now() + timedelta(hours=1)
        )
        run = sample(company, 0)
        company.finance2.approve(run.request, "Agreed at the planning meeting.")
        company.finance1.deny(company.email(), "Ask the owner of the account first")
        company.finance2.approve(company.refund())
        company.runs[-1].advance()
        company.finance1.edit(company.budget(12_000), amount="9500")

        def show(person, path, height=944):
            page = visit(person, path, width=1360, height=height)
            expect(page.locator("#connection")).to_have_text("Live")
            return page

        def take(name, page):
            page.screenshot(path=FOLDER / f"{name}.png")

        reviewer = company.finance1
        take("audit", show(company.auditor, "/audit"))
        take("inbox", show(reviewer, run.request.get_absolute_url()))
        take("scene", show(reviewer, sample(company, 5, "chat_usd").request.get_absolute_url()))
        take("run", show(reviewer, sample(company, -1).get_absolute_url()))  # the sample with parallel members

        sample(company, 0, "refund_agent")
        table = show(reviewer, "/inbox", height=760)
        table.get_by_role("link", name="Review together").click()
        table.get_by_role("button", name="Select all 39").click()
        expect(table.locator("#selected")).to_contain_text("Amount total")
        take("batch", table)
