"""What lies outside Sayso: the model that it asks, and the ledger of what its tools really did."""

import json
import random
import re
import time

from tests.support.provider import DROP, HOLD, Raw, Status, call, chunk

FAILURES = (
    Status(503),
    Status(429, headers={"Retry-After": "1"}),
    Raw([chunk(role="assistant", content="The cla"), DROP]),
    Status(401),  # this one fails the run, which the operator then retries
)


def claim_in(text):
    return int(re.search(r"claim (\d+)", text)[1])


class Model:
    """Answers from the prompt alone, so a request that is sent again gets the same reply."""

    def __init__(self, seed):
        self.seed, self.is_failing, self.failures = seed, False, []
        self.to_silence, self.silenced = 0, set()
        """It says nothing ever again about the next so many claims, so their runs must be cancelled."""
        self.on_the_line = []
        """The claim of each silent response that Sayso has not hung up on."""

    def __call__(self, request):
        claim = claim_in(request.messages[1]["content"])
        chance = random.Random(f"{self.seed} model {claim}")
        time.sleep(chance.uniform(0, 0.15))
        if self.to_silence > 0:
            self.to_silence -= 1
            self.silenced.add(claim)
        if claim in self.silenced:
            return Raw(self._silence(claim))
        if self.is_failing:
            self.failures.append(claim)
            return FAILURES[len(self.failures) % len(FAILURES)]
        offered = {each["function"]["name"] for each in request.body["tools"]}
        if request.results:
            return f"I have dealt with claim {claim}."
        if "transfer_to_agent" in offered:
            settle = call("transfer_to_agent", agent_name="settlement", task=f"Settle claim {claim}.")
            costs = call("transfer_to_agent", agent_name="costs", task=f"Pay the costs of claim {claim}.")
            return settle if claim % 3 else [settle, costs]
        if offered == {"pay"}:
            return call("pay", claim=claim, part=3, amount=chance.randrange(1, 1000))
        if "plan" in offered and "<steps_done>" in request.messages[1]["content"]:
            return call("respond", response="The plan is over.")
        if "plan" in offered:
            return call("plan", steps=[f"Pay claim {claim}."])
        return self._calls(claim, chance)

    def _silence(self, claim):
        self.on_the_line.append(claim)
        try:
            yield HOLD
        finally:
            self.on_the_line.remove(claim)

    def _calls(self, claim, chance):
        payments = [call("pay", claim=claim, part=part, amount=chance.randrange(1, 1000)) for part in (1, 2)]
        second = chance.choice([[], payments[1:], [call("reserve", claim=claim, amount=chance.randrange(1, 1000))]])
        unasked = chance.choice([call("note", claim=claim), call("tip", claim=claim, amount=chance.randrange(1, 20))])
        return [unasked, payments[0], *second]


class Ledger:
    def __init__(self, folder):
        self.path = folder / "ledger"
        self.path.touch()

    def lines(self):
        *whole, _ = self.path.read_text().split("\n")
        return [json.loads(line) for line in whole]

    def has(self, key):
        return f'"key": "{key}"' in self.path.read_text()

    def watch(self, seconds):
        """Each line as it is written, for so long."""
        deadline = time.monotonic() + seconds
        with self.path.open() as ledger:
            ledger.read()
            while time.monotonic() < deadline:
                if (line := ledger.readline()).startswith("{") and line.endswith("\n"):
                    yield json.loads(line)
                else:
                    time.sleep(0.005)
