"""A worker's connection to Slack, in Socket Mode. Only a process that has the tokens imports this."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.db import connection
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from approvals.notifications.channels import slack
from approvals.slack import interactions

logger = logging.getLogger(__name__)

RECONNECT_SECONDS = 5.0
STOP_SECONDS = 5
THREADS = 4


class Listener(threading.Thread):
    """Makes the first connection, however long Slack is away. From then on the SDK keeps one open."""

    def __init__(self) -> None:
        super().__init__(name="slack", daemon=True)
        self._stopped = threading.Event()
        # Apart from the SDK's threads, so that clicks which wait for the database hold up no acknowledgement.
        self._handlers = ThreadPoolExecutor(THREADS, "slack")

    def run(self) -> None:
        token = settings.SAYSO_SLACK["app_token"]
        client = SocketModeClient(token, web_client=slack.client(), ping_interval=RECONNECT_SECONDS)
        client.socket_mode_request_listeners.append(self._receive)
        while not self._connect(client) and not self._stopped.wait(RECONNECT_SECONDS):
            pass
        self._stopped.wait()
        client.close()

    def stop(self) -> None:
        """Hangs up, then finishes the clicks that were acknowledged."""
        self._stopped.set()
        self.join(STOP_SECONDS)
        self._handlers.shutdown()

    def _connect(self, client: SocketModeClient) -> bool:
        try:
            client.connect()
        except Exception as error:
            logger.warning("Slack cannot be reached (%s). `sayso doctor` says why.", type(error).__name__)
            return False
        return True

    def _receive(self, client: BaseSocketModeClient, envelope: SocketModeRequest) -> None:
        if self._stopped.is_set():  # without an acknowledgement, Slack tells the person that it failed
            return
        self._handlers.submit(_handle, envelope)
        client.send_socket_mode_response(SocketModeResponse(envelope.envelope_id))


def _handle(envelope: SocketModeRequest) -> None:
    try:
        interactions.handle(envelope.type, envelope.payload)
    except Exception:
        logger.exception("A click or command from Slack could not be handled.")
    finally:
        connection.close()
