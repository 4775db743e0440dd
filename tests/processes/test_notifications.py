import re
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from tests.support.receivers import TOKEN, Receiver
from tests.support.waiting import eventually

PASSWORD = "a long enough password"
TASK = "Email bob@example.com about the budget review: It has moved to Tuesday."


def submit(browser, url, shown_at=None, **fields):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.open(shown_at or url).read().decode())[1]
    return browser.open(url, urlencode(fields | {"csrfmiddlewaretoken": token}, doseq=True).encode()).read().decode()


def test_a_served_installation_mails_chats_and_calls_past_a_silent_receiver(installation, mail_server, settings):
    installation.env |= {"EMAIL_URL": settings.EMAIL_URL}
    installation.serve()
    account = ["ana", "--role=admin", "--role=operator", "--role=reviewer", "--email=ana@example.com"]
    token = installation.command("adduser", *account, "--password-stdin", "--token", stdin=PASSWORD).stdout.split()[-1]
    browser, new = build_opener(ProxyHandler({}), HTTPCookieProcessor()), "/notifications/destinations/new"
    submit(browser, browser.open(f"{installation.url}/notifications").url, login="ana", password=PASSWORD)

    with Receiver() as silent, Receiver() as ledger, Receiver() as chat:
        silent.answering.clear()
        add, events = f"{installation.url}{new}", ["request.opened", "request.closed", "run.finished"]
        submit(browser, f"{add}/webhook", label="Silent", address=silent.url, events=events)
        page = submit(browser, f"{add}/webhook", label="Ledger", address=ledger.url, events=events)
        secret = re.search(r"whsec_[\w+/=]+", page)[0]
        submit(browser, f"{add}/chat", label="Chat", address=f"mmost://{chat.place}", audience="all")
        with pytest.raises(HTTPError, match="422"):  # Apprise would log this one whole
            submit(browser, f"{add}/chat", label="Mistyped", address=f"slack {TOKEN}", audience="all")

        _, run = installation.api(token, "/runs", {"agent": "email_agent", "task": TASK})
        request = eventually(lambda: installation.api(token, "/requests?status=pending")[1]["items"])[0]
        link = f"{installation.url}/requests/{request['id']}"
        assert link in eventually(lambda: mail_server.messages)[0].get_content()
        assert link in eventually(lambda: chat.calls)[0].json["text"]

        installation.api(token, f"/runs/{run['id']}/cancel", {})
        eventually(lambda: len(ledger.calls) == 3)
        assert [call.verified(secret)["type"] for call in ledger.calls] == events
        assert silent.calls
    assert TOKEN not in installation.server.log.read_text()


def test_a_served_installation_is_decided_from_slack_and_stops_cleanly(installation, slack):
    slack.install(installation)
    installation.serve()
    account = ["ana", "--role=admin", "--role=operator", "--role=reviewer", "--password-stdin", "--token"]
    token = installation.command("adduser", *account, stdin=PASSWORD).stdout.split()[-1]
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    submit(browser, browser.open(f"{installation.url}/account").url, login="ana", password=PASSWORD)
    add = f"{installation.url}/notifications/destinations/new/slack"
    submit(browser, add, label="Refunds", address="C100", audience="all", sends_values="on")
    page = submit(browser, f"{installation.url}/account/slack", shown_at=f"{installation.url}/account")
    slack.push(*slack.command("U100", re.search(r"/sayso (link [\w-]+)", page)[1]))
    assert "linked to the Sayso account ana" in eventually(lambda: slack.messages).pop().words

    bot = installation.token("bot", "service")
    _, request = installation.api(bot, "/requests", {"key": "1", "tool": "refund", "arguments": {"amount": 5}})
    slack.push(*slack.click("U100", eventually(lambda: slack.messages)[0], "Approve"))
    eventually(lambda: "Approved by ana" in slack.messages[0].words)
    assert installation.api(token, f"/requests/{request['id']}")[1]["decisions"][0]["via"] == "slack"

    installation.server.terminate()
    assert installation.server.wait(30) == 0
    assert not re.search("xoxb|xapp|Traceback|error", installation.server.log.read_text())
    assert "Both tokens work, for sayso in Acme" in installation.command("doctor", check=False).stdout
