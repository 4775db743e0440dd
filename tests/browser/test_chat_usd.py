import pytest
from playwright.sync_api import expect

from agents.examples import reset
from agents.examples.chat_usd import chat_usd, chat_usd_ui, files
from agents.examples.demo import DemoModel
from agents.models import Run
from tests.support.browser import assert_usable
from tests.support.reviewing import wait_for_keys
from tests.support.runs import Driven
from tests.support.servers import require_usd


@pytest.fixture
def scene(monkeypatch, tmp_path):
    require_usd()
    monkeypatch.setattr(DemoModel, "seconds_per_word", 0)
    monkeypatch.setenv("SAYSO_DATA_DIR", str(tmp_path))
    reset()
    return files.stage_file()


def started(page, task):
    expect(page.locator("h1")).to_have_text(task)
    return Driven(Run.objects.get(task=task)).advance()


def start(page, agent, number):
    page.goto("/runs")
    page.get_by_role("radio", name=f"{agent.name} {agent.description}").check()
    page.get_by_role("link", name=agent.samples[number]).click()
    page.get_by_role("button", name="Start run").click()
    return started(page, agent.samples[number])


def review(page, line):
    page.get_by_role("link", name="Review").click()
    expect(page.locator("#connection")).to_have_text("Live")
    expect(page.locator(".diff")).to_contain_text(line)


def decide(page, run, reason=None):
    """Approve, or deny with a reason. Then go back to the run."""
    wait_for_keys(page)
    page.keyboard.press("d" if reason else "a")
    page.keyboard.type(reason or "")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#actions")).to_contain_text("You denied this" if reason else "The call has not run yet")
    run.advance()
    page.goto(f"/runs/{run.pk}")


def test_a_grid_is_one_approval_with_a_picture_and_a_denial_leaves_the_file_alone(visit, starter, scene):
    before, page = scene.read_bytes(), visit(starter)
    for reason in ("Not there", None):
        assert scene.read_bytes() == before
        Run.objects.update(task="An earlier one")
        run = start(page, chat_usd, 5)
        review(page, 'def Cube "Cube_4_4"')
        picture = page.locator(".details img")
        expect(picture).to_be_in_viewport()
        expect(picture).to_have_js_property("naturalWidth", run.request.images[0]["width"])
        decide(page, run, reason)
        assert (run.status, len(run.requests)) == ("completed", 1)
    assert scene.read_text().count('def Cube "Cube_') == 25

    page.get_by_label("Follow up").fill("make the cube green")
    page.get_by_role("button", name="Send").click()
    run = started(page, "make the cube green")
    review(page, 'def Material "Green"')
    decide(page, run)
    expect(page.locator(".answer pre")).to_contain_text('paint(stage, prim, "Green"')
    assert "rel material:binding = </World/Looks/Green>" in scene.read_text()


def test_a_window_is_shown_as_code(visit, starter, scene):
    start(page := visit(starter), chat_usd_ui, 0)
    expect(page.locator(".answer pre").last).to_contain_text("import omni.ui as ui")
    assert_usable(page)
