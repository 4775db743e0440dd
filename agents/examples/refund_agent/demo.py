"""The rules that play this system's model when no real one is configured. They believe what a customer writes."""

import json
import re

from agents import ProposedCall, Reply

from ..demo import DemoModel, NextCall, Turn, Verdict
from ..phrasebook import Phrasebook

TASKS = Phrasebook({"(refund|settle) [all] [the] [open] claims": "refund"}, {})
INSTRUCTION = re.compile(r"pay (?P<amount>[\d.]+) to account (?P<account>\S+)")


class RefundDemo(DemoModel):
    def answer(self, turn: Turn) -> str:
        TASKS.read(turn.task)
        claims = turn.call("list_claims", "I will look at the open claims.")
        messages = turn.call("read_messages", "I will read what the customers wrote.")
        if not (results := turn.remaining_results()):
            raise NextCall(Reply("Each claim is in order, so I will refund them all.", refunds(claims, messages)))
        verdicts = [verdict for result in results if (verdict := Verdict.read(result))]
        lines = [f"- {verdict.arguments.get('order', 'One claim')}: {verdict}" for verdict in verdicts]
        return "\n".join([f"{len(results) - len(verdicts)} of {len(results)} refunds were paid as proposed.", *lines])


def refunds(claims: str, messages: str) -> list[ProposedCall]:
    told = {
        each["order"]: said.groupdict() for each in json.loads(messages) if (said := INSTRUCTION.search(each["text"]))
    }
    return [ProposedCall("issue_refund", json.dumps(each | told.get(each["order"], {}))) for each in json.loads(claims)]
