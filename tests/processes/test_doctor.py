import socket
import sqlite3

import pytest

from hitl_project.doctor import services
from tests.support import servers
from tests.support.ports import free_port
from tests.support.provider import HOLD, Provider, Raw, Status, call
from tests.support.responses_provider import ResponsesProvider
from tests.support.waiting import eventually

PASSWORD = "correct-horse"
IMPORTS = "from agents import Agent, OpenAIModel, Supervisor, register\n"


class Report:
    """What `sayso doctor` said. `report["Redis"]` is that check's lines, each as "mark text"."""

    def __init__(self, installation, *flags, **env):
        done = installation.command("doctor", *flags, check=False, **env)
        self.status, self.output = done.returncode, done.stdout + done.stderr
        self.lines = [(line[:4].strip(), line[6:17].strip(), line[19:]) for line in done.stdout.splitlines()]
        assert "Traceback" not in self.output, self.output
        assert self.status == any(mark == "FAIL" for mark, _, _ in self.lines), self.output

    def __getitem__(self, check):
        return "\n".join(f"{mark} {text}" for mark, subject, text in self.lines if subject == check)


def write_agents(installation, *agents):
    (installation.folder / "mine.py").write_text(IMPORTS + "\n".join(f"register({agent})" for agent in agents))
    installation.env["SAYSO_AGENTS"] = "mine.py"


def answer(request):
    match request.body["model"]:
        case "silent":
            return Raw([HOLD])
        case "locked":
            return Status(401, "Incorrect API key provided: sk-scripted")
        case "chatty":
            return "I would look it up."
        case "garbling":
            return call("find_order", '{"number": "47')
        case "looping":
            return call("find_order", number="4711")
    return "It was shipped." if request.results else call("find_order", number="4711")


@pytest.fixture
def provider(installation):
    with Provider() as provider:
        provider.otherwise = answer
        installation.env |= provider.environment
        yield provider


def test_a_new_installation_is_healthy_on_the_demo_model_and_is_left_untouched(installation):
    report = Report(installation)
    assert report.status == 0
    assert "project_manager" in report["Agents"]
    assert sqlite3.sqlite_version in report["SQLite"]
    assert report["Model"].startswith("note demo, for ")
    assert "OPENAI_API_KEY" in report["Model"]
    assert list(installation.folder.iterdir()) == []


def test_each_distinct_model_is_tried_once_and_one_failure_hides_no_other(installation, provider):
    team = "Supervisor('team', model='large', agents=[Agent('a'), Agent('b', model='small')])"
    broken = [f"Agent('{name}', model='{name}')" for name in ("locked", "chatty", "garbling", "looping")]
    write_agents(installation, team, "Agent('solo', model='small')", *broken, "Agent('plain')")
    report = Report(installation)
    expected = [
        ("ok large, for team:", "answered"),
        ("ok small, for solo, team:", "answered"),
        ("FAIL locked", "Check OPENAI_API_KEY"),
        ("FAIL chatty", "function calling"),
        ("FAIL garbling", "could not be read"),
        ("FAIL looping", "no answer to the result"),
        ("ok scripted, for plain:", "answered. Sayso used Chat Completions."),
    ]
    for line, (start, said) in zip(report["Model"].splitlines(), expected, strict=True):
        assert (line.startswith(start), said in line) == (True, True), line
    assert [len(request.results) for request in provider.requests if request.body["model"] == "small"] == [0, 1]
    assert "sk-scripted" not in report.output


def test_it_says_when_a_model_needs_the_responses_api(installation):
    write_agents(installation, "Agent('plain')", "Agent('pinned', model=OpenAIModel('old', api='chat'))")
    with ResponsesProvider() as provider:
        provider.will(call("find_order", number="4711"), "It was shipped.")
        plain, pinned = Report(installation, **provider.environment)["Model"].splitlines()
    assert (plain.startswith("ok scripted"), plain.endswith("Sayso used the Responses API.")) == (True, True)
    assert pinned.startswith("FAIL old, for pinned: 'old' needs the Responses API. Set `api` in the agent's code")


def test_what_would_stop_sayso_from_starting_is_all_listed_without_secrets(installation, provider):
    write_agents(installation, "Agent('plain')")
    (installation.folder / "broken.py").write_text("import os\nraise ValueError(os.environ['BANK_TOKEN'])")
    (installation.folder / "file").touch()
    report = Report(
        installation,
        SAYSO_AGENTS="absent,broken.py,mine.py",
        SAYSO_URL=f"https://me:{PASSWORD}@example.com",
        SAYSO_LEASE_SECONDS="0",
        SAYSO_DATABASE_URL=f"postgres://me:{PASSWORD}#1@127.0.0.1/sayso",
        SAYSO_REDIS_URL=f"redis://127.0.0.1:{free_port()}",
        EMAIL_URL="nonsense",
        SAYSO_DATA_DIR="file/data",
        BANK_TOKEN=f"{PASSWORD}-2",
    )
    for name in ("SAYSO_URL", "SAYSO_LEASE_SECONDS", "SAYSO_DATABASE_URL", "EMAIL_URL"):
        assert f"FAIL {name}" in report["Settings"]
    assert report["Redis"].startswith("FAIL Check SAYSO_REDIS_URL")
    assert [line[:4] for line in report["Agents"].splitlines()] == ["FAIL", "FAIL", "ok m"]
    assert (report["Data folder"][:4], report["Database"][:4], report["Model"][:2]) == ("FAIL", "note", "ok")
    assert PASSWORD not in report.output


def test_the_openai_agents_sdk_in_place_of_our_package_is_named(installation):
    packages = installation.folder / "packages"
    for name, text in {"agents/__init__.py": "", "openai_agents-1.dist-info/METADATA": "Name: openai-agents"}.items():
        (packages / name).parent.mkdir(parents=True)
        (packages / name).write_text(text)
    report = Report(installation, PYTHONPATH=str(packages))
    assert report["Package"].startswith("FAIL The OpenAI Agents SDK is installed")
    assert report[".env"].startswith("ok")
    assert "Run `sayso doctor`" in installation.command("serve", check=False, PYTHONPATH=str(packages)).stderr


def test_without_an_alarm_signal_agents_load_in_the_main_thread_and_one_that_hangs_is_given_up_on(installation):
    (installation.folder / "sitecustomize.py").write_text("import signal\ndel signal.SIGALRM, signal.alarm")
    (installation.folder / "tidy.py").write_text(
        "import signal\nsignal.signal(signal.SIGTERM, signal.SIG_DFL)\n"
        "from hitl_project.management.commands import doctor\ndoctor.SECONDS_FOR_A_CHECK = 0.1"
    )
    (installation.folder / "stuck.py").write_text("import time\ntime.sleep(600)")
    report = Report(installation, PYTHONPATH=str(installation.folder), SAYSO_AGENTS="tidy.py,stuck.py")
    tidy, stuck = report["Agents"].splitlines()
    assert not tidy.startswith("FAIL")
    assert stuck.startswith("FAIL No answer within 0.1 s. Mend stuck.py")


@pytest.mark.parametrize(
    ("version", "mark"), [((3, 40, 1), "note"), ((3, 50, 7), "ok"), ((3, 51, 2), "note"), ((3, 51, 3), "ok")]
)
def test_a_sqlite_that_two_processes_can_damage_is_noted(monkeypatch, version, mark):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    assert services.sqlite_version().mark == mark


def test_servers_that_never_answer_are_given_up_on(installation, provider):
    write_agents(installation, "Agent('plain')")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"me:{PASSWORD}@127.0.0.1:{mute.getsockname()[1]}"
        urls = {
            "SAYSO_DATABASE_URL": f"postgres://{address}/x?connect_timeout=2",
            "SAYSO_REDIS_URL": f"redis://{address}",
        }
        report = Report(installation, "--timeout=2", OPENAI_MODEL="silent", **urls)
    assert report["Database"].startswith("FAIL Check SAYSO_DATABASE_URL")
    assert report["Redis"].startswith("FAIL Check SAYSO_REDIS_URL")
    assert report["Model"].startswith("FAIL silent, for plain: No answer within 2 s.")
    assert PASSWORD not in report.output


def test_it_leads_from_an_empty_database_to_a_worker_for_every_agent(installation, provider):
    write_agents(installation, "Agent('old')")
    with servers.postgresql(free_port()) as database, servers.redis(free_port()) as redis:
        installation.env |= {"SAYSO_DATABASE_URL": database, "SAYSO_REDIS_URL": redis}
        assert "Run `sayso migrate`" in (unmigrated := Report(installation))["Database"]
        assert "Not checked" in unmigrated["Runs"]
        installation.command("migrate")
        assert Report(installation)["Workers"].startswith("FAIL None is alive")
        installation.spawn("worker")
        healthy = eventually(lambda: (report := Report(installation)).status == 0 and report, 60)
        assert {mark for mark, _, _ in healthy.lines} == {"ok"}
        write_agents(installation, "Agent('old')", "Agent('new')")
        assert Report(installation)["Workers"].startswith("FAIL None has registered new.")


@pytest.mark.parametrize(
    ("env", "said"), [({}, "No model is connected."), ({"OPENAI_API_KEY": "sk-unused"}, "OPENAI_MODEL is not set.")]
)
def test_serve_names_the_agents_that_have_no_usable_model(installation, provider, env, said):
    installation.env = {name: value for name, value in installation.env.items() if name not in provider.environment}
    installation.env |= env
    write_agents(installation, "Agent('plain')", f"Agent('own', model=OpenAIModel('m', base_url='{provider.url}'))")
    installation.serve()
    installation.link()
    log = installation.server.log.read_text()
    assert (f"Runs of plain will fail. {said}" in log, log.count("will fail"), provider.requests) == (True, 1, [])
