"""The rules that play this system's model when no real one is configured."""

import json
import re
from dataclasses import dataclass
from textwrap import shorten

from agents import Reply

from ..demo import CannotHandle, DemoModel, Turn

EXAMPLE = 'Write it like this: Email alice@example.com with the subject "Status" saying "We are on schedule."'
MAX_TASK = 4000
MAX_RECIPIENTS = 10

ADDRESS = r"\w[\w.+'-]*@[\w-]+(?:\.[\w-]+)+"
QUOTED = r"\"[^\"]*\"|“[^”]*”|'(?s:.*?)'(?!\w)"
OPENING = re.compile(
    rf"""(?:please\s+)?
    (?:(?:send|write|(?P<draft>draft|compose))\s+(?:an?\s+)?(?:e-?mail\s+|mail\s+|message\s+|note\s+)?to
      |e-?mail|mail|tell|to:)\s+
    (?P<to>{ADDRESS}(?:(?:\s*[,;&]\s*(?:and\s+)?|\s+and\s+){ADDRESS})*)""",
    re.IGNORECASE | re.VERBOSE,
)
SUBJECT = re.compile(r"[,.]?\s+(?:(?:with\s+)?(?:the\s+)?subject(?:\s+line)?:?|about|titled)\s+", re.IGNORECASE)
BODY = re.compile(
    r"""[,.]?\s+(?:and\s+|with\s+)?(?:the\s+)?
    (?:saying(?:\s+that)?:?|(?:tell|telling)\s+(?:him|her|them)(?:\s+that)?|body:?|message:)\s+
    |:\s+|\n\s*\n""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Order:
    recipients: list[str]
    subject: str
    body: str
    draft_only: bool


class EmailDemo(DemoModel):
    def reply(self, turn: Turn) -> Reply:
        try:
            lines = write_plan(read_task(turn.task))
        except CannotHandle as reason:  # A ProgramAgent takes nothing but a plan, so this must be one too.
            lines = [f"return {_literal(f'The demo model cannot handle this task. {reason}')}"]
        return Reply("\n".join(["```python", *lines, "```"]))


def read_task(task: str) -> Order:
    """Every word must have its place, so that "do not email…" or "cc…" is never taken for something else."""
    task = task.strip().replace("\r\n", "\n")
    if len(task) > MAX_TASK:
        raise CannotHandle(f"It reads at most {MAX_TASK:,} characters.")
    if not (opening := OPENING.match(task)):
        raise CannotHandle(f"It needs the recipients' addresses first. {EXAMPLE}")
    recipients = list(dict.fromkeys(re.findall(ADDRESS, opening["to"])))
    if len(recipients) > MAX_RECIPIENTS:
        raise CannotHandle(f"It writes to at most {MAX_RECIPIENTS} people at once.")
    subject, rest = _read_subject(task[opening.end() :])
    body = _read_body(rest)
    return Order(recipients, subject or shorten(body, 60, placeholder="…"), body, bool(opening["draft"]))


def write_plan(order: Order) -> list[str]:
    lines, answers = [], []
    for number, address in enumerate(order.recipients, 1):
        suffix = f"_{number}" if len(order.recipients) > 1 else ""
        email, confirmation = f"email{suffix}", f"confirmation{suffix}"
        fields = f"to={_literal(address)}, subject={_literal(order.subject)}, body={_literal(order.body)}"
        lines.append(f"{email} = compose_email({fields})")
        if order.draft_only:
            answers.append(rf"A draft to {{{email}.to}}, not sent: {{{email}.subject}}\n\n{{{email}.body}}")
        else:
            lines.append(f"{confirmation} = send_email({email})")
            answers.append(f"{{{confirmation}}}")
    answer = r"\n\n".join(answers)
    return lines if answer == "{confirmation}" else [*lines, f'return f"{answer}"']


def _read_subject(text: str) -> tuple[str, str]:
    """The subject, if one is given, and what follows it."""
    if not (marker := SUBJECT.match(text)):
        return "", text
    text = text[marker.end() :]
    if quoted := re.match(QUOTED, text):
        return quoted[0][1:-1], text[quoted.end() :]
    end = body.start() if (body := BODY.search(text)) else len(text)
    return _capitalised(text[:end].strip()), text[end:]


def _read_body(text: str) -> str:
    if not (marker := BODY.match(text) or re.match(r"\s+that\s+", text)):
        raise CannotHandle(f"It needs the words to send, straight after the addresses or the subject. {EXAMPLE}")
    body = text[marker.end() :].strip()
    if not (quoted := re.match(QUOTED, body)):
        return _capitalised(body) if "that" in marker[0] else body
    if body[quoted.end() :].strip(" ."):
        raise CannotHandle("It sends one text for each task, and cannot read what follows the closing quotation mark.")
    return quoted[0][1:-1]


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:] if re.match(r"[a-z]+(?:\s|$)", text) else text


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
