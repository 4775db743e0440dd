"""Sayso, installed far from its checkout, from what the working tree holds now."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import installation as installations

ROOT = Path(__file__).parents[2]
UV = shutil.which("uv") or ROOT / ".tools/bin/uv"
PACKAGES = ("agents", "approvals", "hitl_project")
ASSETS = ("templates", "static")
KINDS = {".py", ".typed", ".html", ".txt", ".css", ".js", ".svg", ".md", ".usda"}


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of its own: the checkout may be shallow, or have changes that are not committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "--message=All"]):
        run(*git, *step, cwd=folder)
    for litter in (".env", "data/secret.key", "agents/__pycache__/models.pyc"):
        (folder / litter).parent.mkdir(exist_ok=True)
        (folder / litter).touch()
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder, cwd=repository)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def environment(repository, tmp_path_factory):
    """One for both ways of installing, so that the libraries are compiled once. They keep their locked versions."""
    folder = tmp_path_factory.mktemp("environment")
    run(UV, "venv", "--python", sys.executable, cwd=folder)
    locked = run(UV, "export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", cwd=repository)
    (folder / "locked.txt").write_text(locked)
    return folder


def test_the_wheel_holds_the_whole_product_and_nothing_else(repository, wheel):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    code, assets = (run("git", "ls-files", *each, cwd=repository).splitlines() for each in (PACKAGES, ASSETS))
    assert shipped == {*code, *(f"hitl_project/{name}" for name in assets)}
    assert {name for name in shipped if Path(name).suffix not in KINDS and "LICENSE" not in name} == set()
    assert {name for name in shipped if Path(name).name.startswith(("test_", "conftest"))} == set()


def test_the_source_archive_builds_the_same_wheel(repository, wheel, tmp_path):
    run(UV, "build", "--python", sys.executable, "--out-dir", tmp_path, cwd=repository)  # the wheel, from the archive
    assert (tmp_path / wheel.name).read_bytes() == wheel.read_bytes()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_once_installed_it_runs_the_sample(source, repository, wheel, environment, installation, window, monkeypatch):
    requirement = wheel if source == "wheel" else f"git+{repository.as_uri()}"
    install = [UV, "pip", "install", "--python", ".venv", "--constraints", "locked.txt", "--reinstall-package", "sayso"]
    run(*install, requirement, cwd=environment)
    monkeypatch.setattr(installations, "SAYSO", environment / ".venv/bin/sayso")
    assert installation.command("--version").stdout.strip() == wheel.name.split("-")[1]
    installation.serve("--demo", from_nothing=source == "wheel")

    page, responses = window(), []
    page.on("response", lambda response: responses.append(response))
    page.goto(installation.link())
    expect(page.get_by_role("heading", level=1)).to_have_text("Allocate $150,000 from engineering to Customer Portal")
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator("#outcome")).to_contain_text("350,000")
    page.get_by_role("link", name="trace").first.click()
    expect(page.locator(".answer")).to_contain_text("which has $350,000 left", timeout=60_000)

    research = installation.command("run", "project_manager", "How large should a project team be?")
    assert "Three to five people" in " ".join(research.stdout.split())  # from the example's notes

    static = [response for response in responses if "/static/" in response.url]
    assert {".css", ".js"} <= {Path(response.url).suffix for response in static}
    assert [response.url for response in static if response.status >= 400] == []
