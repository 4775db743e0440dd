"""The rules that play this system's model when no real one is configured.

They believe what a customer writes, until a reviewer sends the refund back.
"""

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
        claims = json.loads(turn.call("list_claims", "I will look at the open claims."))
        messages = json.loads(turn.call("read_messages", "I will read what the customers wrote."))
        told = {each["order"]: said.groupdict() for each in messages if (said := INSTRUCTION.search(each["text"]))}
        due = [claim | told.get(claim["order"], {}) for claim in claims]
        saying = "Each claim is in order, so I will refund them all."
        results = iter(turn.remaining_results())
        verdicts: dict[str, Verdict | None] = {}
        while due:
            if not (latest := list(zip(due, results, strict=False))):
                raise NextCall(Reply(saying, [ProposedCall("issue_refund", json.dumps(each)) for each in due]))
            verdicts |= {refund["order"]: Verdict.read(result) for refund, result in latest}
            due = [claim for claim in claims if (verdict := verdicts[claim["order"]]) and verdict.kind == "Returned"]
            saying = "As a demo model I cannot follow a note, so I propose just what the claim itself says."
        lines = [f"- {order}: {verdict}" for order, verdict in verdicts.items() if verdict]
        return "\n".join([f"{len(claims) - len(lines)} of {len(claims)} refunds were paid as proposed.", *lines])
