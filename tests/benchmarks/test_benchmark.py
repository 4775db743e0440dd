"""What can be held without the peers installed."""

from importlib import import_module
from pathlib import Path

from agents import registry
from benchmarks import report, steps
from benchmarks.figures import Figure, Row, Target
from benchmarks.workload import Claim

PAGE = Path(__file__).parents[2] / "docs/benchmarks.md"


def test_the_workload_takes_19_steps_and_one_approval(start, reviewer, monkeypatch, tmp_path):
    monkeypatch.setenv(steps.VARIABLE, str(log := tmp_path / "steps"))
    monkeypatch.setattr(registry, "registered", {})
    claim = Claim(100_001)

    run = start(import_module("benchmarks.systems.sayso_agent").supervisor, task=claim.task)
    assert "refund" not in [step.name for step in steps.read(log)[claim.number]]
    reviewer.approve(run.request)

    assert run.advance().status == "completed"
    assert [step.name for step in steps.read(log)[claim.number]] == claim.steps
    assert (len(claim.steps), len(run.requests)) == (19, 1)


def test_a_table_gives_the_median_with_its_spread_and_says_which_targets_are_missed():
    row = Row("Stored", {"Sayso": Figure.of([24.04, 1200, 25])}, [Target(25, 25, "KB"), Target(0.34, 1 / 3)])

    assert report.table("Cost", [row]).splitlines()[-1] == (
        "| Stored | 25 (24 to 1,200) | 25 KB (at most 25): met<br>0.34 (at most 0.333): **missed** |"
    )


def test_new_figures_replace_the_old_and_leave_the_rest_of_the_page():
    first = report.with_figures(PAGE.read_text(), ["### Earlier\n"])
    second = report.with_figures(first, ["### Later\n"])

    assert second == first.replace("### Earlier", "### Later")
    assert "make bench ONLY=" in second
    assert "## Figures\n\n### Later\n\n## Reading the figures" in second
