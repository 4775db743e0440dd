import signal
import socket
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from http.client import HTTPException
from unittest.mock import ANY
from uuid import uuid4

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from hitl_project.web.stopping import GRACE
from tests.support import servers
from tests.support.ports import free_port
from tests.support.provider import HOLD, Provider, Raw, call
from tests.support.waiting import eventually

AGENTS = '''
import time
from pathlib import Path
from agents import Agent, register, tool

def check(amount):
    while amount == 6 and Path("hold").exists():
        Path("checking").touch()
        time.sleep(0.02)

@tool(guard=check)
def pay(amount: int) -> str:
    """Pay, and linger while the test holds it."""
    with open("ledger", "a") as ledger:
        print(amount, file=ledger)
    while Path("hold").exists():
        time.sleep(0.02)
    return "paid"

register(Agent("payer", tools=[pay]))
'''


class Payment:
    """One run of an agent of the user's own, followed through the API."""

    def __init__(self, installation):
        self.installation, self.token = installation, installation.token("person", "operator", "reviewer")
        self.hold, self.ledger = installation.folder / "hold", installation.folder / "ledger"
        self.run = self.api("/runs", {"agent": "payer", "task": "Pay 5."})["id"]

    def api(self, path, body=None):
        status, answer = self.installation.api(self.token, path, body)
        assert status < 300, answer
        return answer

    def waiting(self):
        return eventually(lambda: self.api("/requests?status=pending")["items"])[0]

    def decide(self, action):
        request = self.waiting()
        self.api(f"/requests/{request['id']}/decisions", {"action": action, "digest": request["digest"]})

    def get_stuck_in_the_call(self):
        self.hold.touch()
        self.decide("approve")
        eventually(self.ledger.exists)

    def assert_paid_once(self):
        eventually(lambda: self.api(f"/runs/{self.run}")["status"] == "completed")
        assert self.ledger.read_text() == "5\n"


@pytest.fixture
def payer(installation):
    (installation.folder / "payer.py").write_text(AGENTS)
    with Provider() as provider:
        provider.otherwise = lambda request: "Done." if request.results else call("pay", amount=5)
        installation.env |= {"SAYSO_AGENTS": "payer.py", **provider.environment}
        installation.model = provider
        yield installation


def test_a_kill_inside_a_call_is_put_to_an_operator(payer):
    payer.serve()
    payment = Payment(payer)
    payment.get_stuck_in_the_call()
    payer.kill()
    payment.hold.unlink()
    payer.serve()
    assert payment.waiting()["kind"] == "recovery"
    payment.decide("mark_done")
    payment.assert_paid_once()


def test_doctor_stops_a_deploy_that_would_fail_a_waiting_run(payer):
    payer.serve()
    payment, source = Payment(payer), payer.folder / "payer.py"
    payment.waiting()
    assert (
        "ok    Runs         This code can resume every unfinished run (1)."
        in payer.command("doctor", check=False).stdout
    )

    source.write_text(AGENTS.replace("tools=[pay]", "tools=[]"))
    done = payer.command("doctor", check=False)
    assert done.returncode == 1
    assert f"/runs/{payment.run} (payer): The agent's structure has changed" in done.stdout
    assert "FAIL  Runs         1 of 1 unfinished runs would fail with this code." in done.stdout
    payment.decide("approve")
    payment.assert_paid_once()


def test_stopping_inside_a_call_finishes_it_and_opens_no_recovery(payer):
    payer.serve()
    payment = Payment(payer)
    payment.get_stuck_in_the_call()
    payer.server.send_signal(signal.SIGTERM)
    eventually(lambda: "Waiting for the tool pay" in payer.server.log.read_text())
    payment.hold.unlink()
    assert payer.server.wait(30) == 0
    assert payer.command("shell", "-v0", "-c", "print(Worker.objects.count())").stdout == "0\n"
    payer.serve()
    payment.assert_paid_once()
    assert len(payment.api("/requests")["items"]) == 1


def test_stopping_under_load_answers_what_it_took_and_waits_for_no_model_poll_or_socket(payer):
    payer.serve()
    payment, bot, answers = Payment(payer), payer.token("bot", "service"), []
    waiting = payment.waiting()

    def file_until_refused():
        with suppress(OSError, HTTPException):
            while True:
                answers.append(payer.api(bot, "/requests", {"key": uuid4().hex, "tool": "refund", "arguments": {}})[0])

    payer.model.will(Raw([HOLD]))
    silent = payment.api("/runs", {"agent": "payer", "task": "Think."})["id"]
    slot = {"run": silent, "agent": "payer", "activity": "the model scripted", "since": ANY}
    eventually(lambda: payment.api("/status")["workers"][0]["busy"] == [slot])
    address, headers = f"ws://127.0.0.1:{payer.port}/ws/runs/{silent}", {"Authorization": f"Bearer {payment.token}"}
    with ThreadPoolExecutor(20) as clients, connect(address, additional_headers=headers, proxy=None) as viewer:
        polls = [clients.submit(payment.api, f"/requests/{waiting['id']}?wait=60") for _ in range(12)]
        for _ in range(8):
            clients.submit(file_until_refused)
        eventually(lambda: len(answers) > 16)
        payer.server.send_signal(signal.SIGTERM)
        assert payer.server.wait(30) == 0
        with pytest.raises(ConnectionClosed):
            list(viewer)
    assert (viewer.close_code, payer.model.hung_up.is_set()) == (4503, True)
    assert {poll.result()["status"] for poll in polls} == {"pending"}
    assert set(answers) <= {201, 503}
    stored = f"print(Request.objects.filter(tool='refund').count(), Run.objects.get(pk='{silent}').status)"
    assert payer.command("shell", "-v0", "-c", stored).stdout.split() == [str(answers.count(201)), "queued"]
    assert "Traceback" not in payer.server.log.read_text()


def test_a_slow_decision_that_will_commit_is_answered_before_the_server_stops(payer):
    payer.serve()
    payment = Payment(payer)
    request = payment.waiting()
    payment.hold.touch()
    edit = {"action": "edit", "digest": request["digest"], "arguments": {"amount": 6}}
    with ThreadPoolExecutor(1) as client:
        answer = client.submit(payment.api, f"/requests/{request['id']}/decisions", edit)
        eventually((payer.folder / "checking").exists)
        payer.server.send_signal(signal.SIGTERM)
        wait([answer], GRACE + 1)
        payment.hold.unlink()
    assert (answer.result()["status"], payer.server.wait(30)) == ("approved", 0)


def test_separate_processes_act_on_a_decision_that_redis_lost(payer):
    port = free_port()
    with servers.postgresql(free_port()) as database:
        with servers.redis(port) as redis:
            payer.env |= {"SAYSO_DATABASE_URL": database, "SAYSO_REDIS_URL": redis}
            payer.serve("--no-worker")
            payer.spawn("worker")
            payment = Payment(payer)
            payment.waiting()
        payment.decide("approve")
        with servers.redis(port):
            payment.assert_paid_once()


@pytest.mark.parametrize(
    ("arguments", "env", "said"),
    [
        (["serve", "--demo", "--host", "0.0.0.0"], {}, "only on loopback"),
        (["serve", "--no-worker"], {}, "SAYSO_REDIS_URL"),
        (["serve"], {"SAYSO_AGENTS": "untyped.py"}, "Parameter 'amount' of tool 'pay' needs a type"),
        (["serve"], {"SAYSO_AGENTS": "absent"}, "SAYSO_AGENTS lists 'absent'"),
        (["adduser", "someone"], {}, "sayso migrate"),
    ],
)
def test_a_start_that_cannot_work_says_why_without_a_traceback(installation, arguments, env, said):
    (installation.folder / "untyped.py").write_text(AGENTS.replace("amount: int", "amount"))
    done = installation.command(*arguments, check=False, **env)
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr


def test_a_port_in_use_is_named(installation):
    with socket.create_server(("127.0.0.1", installation.port)):
        assert (
            "Choose another with --port"
            in installation.command("serve", "--port", installation.port, check=False).stderr
        )
