"""How the demo models answer a reviewer's question: whatever it is, by saying where the call came from."""

import json
import re
from textwrap import shorten

from agents import Prompt

RECORD = re.compile(r"<work>\n(.*)\n</work>\n\n<call>\n(.*?)\n</call>", re.DOTALL)
STEERING = ("I will read your message before I go on.", "An instruction from the people who oversee this run")
"""How the two turns begin that bring a person's message into a prompt."""
LIMITS = "As a demo model I follow fixed rules, so I can say no more than that, whatever the question."


def explain(prompt: Prompt) -> str:
    record = RECORD.match(prompt.messages[1]["content"])
    assert record
    work, call = [json.loads(line) for line in record[1].split("\n")], json.loads(record[2])
    work = [turn for turn in work if not str(turn["content"]).startswith(STEERING)]
    briefs = [turn["content"] for turn in work if turn["role"] == "user" and "<replan>" not in turn["content"]]
    task = shorten(briefs[-1].partition("\n\n<")[0], 300, placeholder="…")
    said = [f"I was told: “{task}”"]
    if "statement" in call:
        said.append(f"This call is the line `{shorten(call['statement'], 200, placeholder='…')}` of my plan for that.")
    else:
        others = "what my tools returned" if any(turn["role"] == "tool" for turn in work) else "any answers I was given"
        said.append(f"I took the values for `{call['tool']}` from those words, and from {others}.")
    if call.get("edited_by_a_reviewer"):
        said.append("A reviewer has changed the values since.")
    return "\n\n".join([*said, LIMITS])
