"""What the planner is told when a denial asks for a new plan.

No tool's result may reach it, and arguments, summaries, loop variables and rulings can all be made of results. So the
real run gives only the place of each call. Every value comes from interpreting the plan again with no results at all.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from agents.patterns.conversation import json_for_section, paragraphs, section
from agents.patterns.program.executor import Attempt, Entry
from agents.patterns.program.functions import Function
from agents.patterns.program.interpreter import UNKNOWN, Call, Interpreter
from agents.patterns.program.limits import MAX_CALLS
from agents.patterns.program.values import is_number, text_of

MAX_VALUE = 1000

LEAD = "A reviewer denied a call, so that plan has stopped. This is the system's record of it."
REQUEST = """\
Write a new plan for what remains of the task, as far as the reviewer's reason allows. Reply with it in one block.
- The calls in "ran" are done, as are those of any earlier record. Leave them out. A call that changes something and \
is written again with the same arguments is not made again, and gives its earlier result.
- {denied}
- The calls in "not_run" are made only if the new plan has them.
- Values that came from results are left out of the record, as are long ones. The variables in "names" still hold \
their values, and the new plan can use them. "passes" counts from 1, for each loop around the call.
- If nothing more should be done, the plan is one line: `return "what was done, and what was not"`."""
DENIED = "Do not repeat the denied call. Change it as the reason asks, or leave it out."
SENT_BACK = "The denied call was only sent back, and is not banned. Write it again, as the reason asks."


def request_for(attempt: Attempt, functions: Mapping[str, Function], variables: Sequence[str]) -> str:
    blind = Interpreter(attempt.plan, functions, dict.fromkeys(attempt.inherited, UNKNOWN)).run()
    written = {call.place: call for call in blind.unmade}

    def described(entry: Entry) -> dict[str, Any]:
        return _described(entry, written.get(entry.call.place))

    assert attempt.unsuccessful
    assert attempt.unsuccessful.result
    was_sent_back = attempt.unsuccessful.result.was_sent_back
    record = {
        "ran": [described(entry) for entry in (*attempt.reused, *attempt.submitted) if entry.ran],
        "denied": described(attempt.unsuccessful),
        "reason": attempt.objection,
        **({"sent_back": True} if was_sent_back else {}),
        "not_run": [described(entry) for entry in attempt.unreached[:MAX_CALLS]],
        "names": [name for name in variables if name != "_"],
    }
    advice = SENT_BACK if was_sent_back else DENIED
    return paragraphs(LEAD, section("replan", json_for_section(record)), REQUEST.format(denied=advice))


def _described(entry: Entry, blind: Call | None) -> dict[str, Any]:
    call = entry.call
    arguments = json.loads(call.function.arguments(_short(blind.known))) if blind else {}
    variables = {name: value for each in (blind.passes if blind else ()) for name, value in each.variables.items()}
    loop = {
        name: value if isinstance(value, int) else text_of(value)
        for name, value in variables.items()
        if isinstance(value, str) or is_number(value)
    }
    return {
        "line": call.statement.lineno,
        "tool": call.function.name,
        "passes": [each.number or None for each in call.passes],
        "loop": _short(loop),
        "arguments": arguments,
        **({"edited_by_reviewer": True} if entry.result and entry.result.was_edited else {}),
        **({"depends_on_a_result": True} if call.is_conditional else {}),
    }


def _short(named: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in list(named.items())[:20] if len(text_of(value)) <= MAX_VALUE}
