import copy
from dataclasses import replace

from tests.chaos import storm
from tests.chaos.report import Report


def findings(records, **changes):
    vars(changed := copy.copy(records)).update(changes)
    return {name for name, cases in Report(changed, 0).violations.items() if cases}


def test_a_short_storm_breaks_no_guarantee(tmp_path):
    report = storm.run(tmp_path, seed=1, runs=33)
    assert report.is_clean, str(report)

    assert any(entry["action"] == "call.blocked" for entry in report.records.audit), "the limit was never met"
    assert any(effect["arguments"].get("part") == 3 for effect in report.records.effects), "no parallel member paid"

    # And the verdict would have seen it.
    records = report.records
    paid = next(effect for effect in records.effects if effect["tool"] == "pay")
    overpaid = paid | {"arguments": paid["arguments"] | {"amount": 5000}}
    decided = next(decision for decision in records.decisions if decision.status == 200)
    run, journal = next(iter(records.journals.items()))
    for finding, changes in {
        "unapproved_effects": {"effects": [overpaid]},
        "repeated_effects": {"effects": [paid, paid]},
        "limits_passed": {"most_tips": records.tips() - 1},
        "requests_decided_twice": {"decisions": [decided, replace(decided, action="deny")]},
        "acknowledged_decisions_lost": {"effects": []},
        "silent_models_not_hung_up_on": {"on_the_line": [7]},
        "stranded_runs": {"runs": records.runs | {run: records.runs[run] | {"status": "queued"}}},
        "damaged_journals": {"journals": records.journals | {run: journal + journal[-1:]}},
        "deadlocks": {"database_log": "ERROR:  deadlock detected"},
    }.items():
        assert finding in findings(records, **changes)
