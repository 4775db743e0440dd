"""Slack's Web API and Socket Mode on loopback, for the real SDK.

Whatever gives Sayso the tokens also points the SDK here, so that no test can dial Slack itself.
"""

import itertools
import json
import os
import threading
from functools import partialmethod
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from slack_sdk import WebClient
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.waiting import eventually

TOKENS = {"bot_token": "xoxb-for-the-mock", "app_token": "xapp-for-the-mock"}
PROXIES = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")
SETTINGS = """\
import os
from functools import partialmethod

from slack_sdk import WebClient

WebClient.__init__ = partialmethod(WebClient.__init__, base_url={url!r})
os.environ.update(SAYSO_SLACK_BOT_TOKEN={bot_token!r}, SAYSO_SLACK_APP_TOKEN={app_token!r})

from hitl_project.settings import *
"""


def parts(value):
    """Every object in a message."""
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from parts(item)


class Message(dict):
    @property
    def words(self):
        return "\n".join(block["text"]["text"] for block in self["blocks"] if "text" in block)

    @property
    def buttons(self):
        return {part["text"]["text"]: part for part in parts(self["blocks"]) if part.get("type") == "button"}


class Slack(ThreadingHTTPServer):
    """`failures` are the next answers, each (status, body, headers). While `outage` is one, it is every answer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.ids = f"http://127.0.0.1:{self.server_port}/api/", itertools.count(1)
        self.calls, self.messages, self.whispers, self.forms = [], [], [], []
        self.failures, self.outage, self.sockets, self.acknowledged = [], None, [], []
        # The SDK notices that it should hang up only when something arrives.
        self._socket_mode = serve(self._connected, "127.0.0.1", 0, ping_interval=0.05, close_timeout=0.1)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        threading.Thread(target=self._socket_mode.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self._socket_mode.shutdown()
        self.shutdown()
        self.server_close()

    def install(self, installation):
        """For Sayso's own processes."""
        (installation.folder / "with_slack.py").write_text(SETTINGS.format(url=self.url, **TOKENS))
        path = os.pathsep.join(filter(None, [str(installation.folder), installation.env.get("PYTHONPATH")]))
        installation.env = {name: value for name, value in installation.env.items() if name not in PROXIES}
        installation.env |= {"DJANGO_SETTINGS_MODULE": "with_slack", "PYTHONPATH": path}

    def answer(self, method, token, body):
        self.calls.append(method)
        if self.failures or self.outage:
            return self.failures.pop(0) if self.failures else self.outage
        if token != TOKENS["app_token" if method == "apps.connections.open" else "bot_token"]:
            return refusal("invalid_auth")
        texts = [part["text"] for part in parts(body) if part.get("type") == "plain_text"]
        if len(body.get("blocks", ())) > 50 or not all(0 < len(text) <= 3000 for text in texts):
            return refusal("invalid_blocks")
        more = {}
        if method == "apps.connections.open":
            more = {"url": f"ws://127.0.0.1:{self._socket_mode.socket.getsockname()[1]}/link?ticket=1"}
        elif method == "auth.test":
            more = {"team": "Acme", "user": "sayso"}
        elif method == "chat.postMessage":
            more = {"channel": body["channel"].replace("U", "D", 1), "ts": f"1700000000.{next(self.ids):06}"}
            self.messages.append(Message(body | more))
        elif method == "chat.update":
            more = {"channel": body["channel"], "ts": body["ts"]}
            if not (found := [at for at, each in enumerate(self.messages) if more.items() <= each.items()]):
                return refusal("message_not_found")
            self.messages[found[0]] = Message(body)
        elif method == "chat.postEphemeral":
            self.whispers.append(Message(body))
        elif method == "views.open":
            self.forms.append(body["view"])
        else:
            return refusal("unknown_method")
        return 200, json.dumps({"ok": True} | more), {}

    def click(self, member, message, label, workspace="T1", **forged):
        button = message.buttons.get(label, {}) | forged
        container = {"type": "message", "channel_id": message["channel"], "message_ts": message["ts"]}
        return "interactive", self._by(member, workspace, type="block_actions", container=container, actions=[button])

    def submit(self, member, form, reason):
        state = {"values": {"reason": {"reason": {"type": "plain_text_input", "value": reason}}}}
        return "interactive", self._by(member, "T1", type="view_submission", view=form | {"state": state})

    def command(self, member, text, workspace="T1"):
        typed = {"command": "/sayso", "text": text, "trigger_id": str(next(self.ids))}
        return "slash_commands", typed | {"team_id": workspace, "user_id": member, "channel_id": "C9"}

    def push(self, kind, payload, socket=-1):
        """Over Socket Mode. Returns once it is acknowledged."""
        envelope = {"type": kind, "payload": payload, "envelope_id": f"e{next(self.ids)}"}
        eventually(lambda: self.sockets)[socket].send(json.dumps(envelope))
        eventually(lambda: envelope["envelope_id"] in self.acknowledged)

    def _by(self, member, workspace, **payload):
        user = {"id": member, "team_id": workspace}
        return payload | {"user": user, "team": {"id": "T1"}, "trigger_id": str(next(self.ids))}

    def _connected(self, socket):
        socket.send(json.dumps({"type": "hello"}))
        self.sockets.append(socket)
        try:
            for text in socket:
                self.acknowledged.append(json.loads(text)["envelope_id"])
        except ConnectionClosed:
            pass
        finally:
            self.sockets.remove(socket)


def refusal(code):
    return 200, json.dumps({"ok": False, "error": code}), {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(sent) if sent.startswith(b"{") else {}
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        status, text, headers = self.server.answer(self.path.removeprefix("/api/"), token, body)
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json; charset=utf-8"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def slack(monkeypatch, settings):
    with Slack() as slack:
        for name in PROXIES:
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setattr(WebClient, "__init__", partialmethod(WebClient.__init__, base_url=slack.url))
        settings.SAYSO_SLACK = TOKENS
        yield slack
        settings.SAYSO_SLACK = {}
