"""The figures of a storm, and its verdict."""

from collections import Counter

from tests.chaos.verdict import CHECKS

EXAMPLES = 3


class Report:
    def __init__(self, records, seconds):
        self.records, self.seconds = records, seconds
        self.violations = {check.__name__: list(check(records)) for check in CHECKS}

    @property
    def is_clean(self):
        return not any(self.violations.values())

    def __str__(self):
        lines = [f"{name:<22}{figure}" for name, figure in self._figures().items()]
        lines.append("")
        for name, cases in self.violations.items():
            lines.append(f"{name.replace('_', ' '):<32}{len(cases)}")
            lines += [f"    {str(case)[:1200]}" for case in cases[:EXAMPLES]]
        return "\n".join([*lines, "", "Clean." if self.is_clean else "FAILED."])

    def _figures(self):
        records = self.records
        events = Counter(event["type"] for journal in records.journals.values() for event in journal)
        blocked = sum(entry["action"] == "call.blocked" for entry in records.audit)
        answers = {200: "acknowledged", 409: "lost a race", None: "unanswered"}
        reserved = [effect["key"] for effect in records.effects if effect["tool"] == "reserve"]
        return {
            "seconds": f"{self.seconds:.0f}",
            "runs": _tally(run["status"] for run in records.runs.values()),
            "parallel runs": events["transfer.parallel"],
            "requests": _tally(request["kind"] for request in records.requests.values() if request["run"]),
            "filed in floods": f"{len(records.faults.filed):,}",
            "decisions sent": _tally(answers.get(each.status, f"HTTP {each.status}") for each in records.decisions),
            "acknowledged": _tally(each.action for each in records.decisions if each.status == 200),
            "cancels acknowledged": len(records.cancels),
            "ledger lines": _tally(effect["tool"] for effect in records.effects),
            "tips": f"{records.tips():,} of {records.most_tips:,}, and {blocked:,} calls blocked",
            "repeats with one key": len(reserved) - len(set(reserved)),
            "faults": _tally(kind.replace("_", " ") for kind in records.faults.injected.elements()),
            "model failures": records.model_failures,
            "runs taken back": events["run.interrupted"],
            "audit entries": f"{len(records.audit):,}",
        }


def _tally(things):
    counts = Counter(things)
    return f"{counts.total():,}: " + ", ".join(f"{count:,} {thing}" for thing, count in counts.most_common())
