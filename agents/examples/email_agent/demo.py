"""The rules that play this system's model when no real one is configured."""

import json
import re
from dataclasses import dataclass, replace
from textwrap import shorten

from ..demo import DemoModel, Turn, as_plan
from ..phrasebook import Phrasebook

MAX_RECIPIENTS = 10
NO_FACTS = "It was written by a demo model, which has no facts to put in it."
NOTHING_MORE = "Nothing more was sent. The demo model follows only two reasons: 'more formal', and 'skip' with a name."

_ADDRESS = r"\w[\w.+'-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}"
_PERSON = rf"(?:{_ADDRESS}|(?-i:[A-Z][a-z]+))"
_QUOTED = r"\"[^\"]+\"|“[^”]+”|'[^']+'"
# Without quotes, nothing marks where a message ends and the next instruction begins. So it has no comma or "and".
_WORD = r"(?!(?:and|but|or|then|also|if|unless|without|b?cc|saying)\b)"
_ANY_MESSAGE = r"(?i)(?:quick )?(?:(?:e-?)?mail|message|note)"
SLOTS = {
    "RECIPIENTS": rf"{_PERSON}(?:(?:,? and|,) {_PERSON})*",
    "KIND_OF_MESSAGE": rf"(?!to\b){_WORD}[a-z-]+(?: (?!to\b){_WORD}[a-z-]+){{0,3}}",
    "SUBJECT": rf"{_QUOTED}|{_WORD}[\w'-]+(?: (?!in\b){_WORD}[\w'-]+){{0,3}}",
    "TEXT": rf"{_QUOTED}|(?:{_WORD}[^\s@;\"“]*[^\s@;\"“.,!?] )*{_WORD}[^\s@;\"“]+(?=\s*$)",
}
_CONTENT = "[(about|with [the] subject) SUBJECT][(:|[,] saying [that]| and [the] body) TEXT]"
TASKS = Phrasebook(
    {
        f"email RECIPIENTS {_CONTENT}": "send",
        f"(send|write) [an] (email|message) to RECIPIENTS {_CONTENT}": "send",
        f"(send|write) RECIPIENTS (an email|a message) {_CONTENT}": "send",
        f"[(compose|write) and] send (a|an) KIND_OF_MESSAGE to RECIPIENTS {_CONTENT}": "send",
        "(tell|email) RECIPIENTS that TEXT": "send",
        f"draft an email to RECIPIENTS {_CONTENT}": "draft",
    },
    SLOTS,
    notes='Put TEXT in quotes if it has several sentences, a comma, an address, or a word such as "and". '
    "It asks for an address or a text that is missing.",
)


REASONS = Phrasebook({"[(be|make it)] more formal": "formal", "(skip|leave out) RECIPIENTS": "skip"}, SLOTS)
"""What a reviewer may say, in a denial, to get a new plan."""


@dataclass(frozen=True)
class Message:
    suffix: str
    """The suffix of its variables in a plan. They outlast a replan, so that no question is asked twice."""
    recipient: str
    """An address, or the name of someone whose address must be asked for."""
    subject: str
    body: str
    """Empty if it must be asked for."""
    is_draft: bool
    is_formal: bool = False

    @property
    def name(self) -> str:
        return re.split(r"[@.+]", self.recipient)[0].capitalize()


class EmailDemo(DemoModel):
    def answer(self, turn: Turn) -> str:
        messages, known = read_task(turn.task), []
        for stopped in turn.replans:
            sent = sum(call["tool"] == "send_email" for call in stopped["ran"])
            denied = [place for place, message in enumerate(messages) if not message.is_draft][sent]
            # What was only sent back is proposed again as it was, unless the note is understood.
            is_unchanged = "sent_back" in stopped and not REASONS.read_if_known(stopped["reason"])
            messages = messages[denied:] if is_unchanged else revised(messages[denied:], stopped["reason"])
            known = stopped["names"]
        return as_plan(*write_plan(messages, known))


def revised(remaining: list[Message], reason: str) -> list[Message]:
    """The messages to send after the first was denied. There are none unless the whole reason is understood."""
    clauses, denied = REASONS.read_if_known(reason), remaining[0]
    skipped = {each.lower() for clause in clauses for each in re.findall(_PERSON, clause["RECIPIENTS"])}
    kept = [each for each in remaining if not skipped & {each.recipient.lower(), each.name.lower()}]
    if not clauses or len(remaining) - len(kept) < len(skipped):
        return []
    if not denied.is_formal and any(clause.kind == "formal" for clause in clauses):
        return [replace(message, is_formal=True) for message in kept]
    return [message for message in kept if message != denied] if skipped else []


def read_task(task: str) -> list[Message]:
    messages = []
    for clause in TASKS.read(task):
        kind = "" if re.fullmatch(_ANY_MESSAGE, clause["KIND_OF_MESSAGE"]) else clause["KIND_OF_MESSAGE"]
        subject, body = _unquoted(clause["SUBJECT"]), _unquoted(clause["TEXT"])
        if kind and body and (subject or re.search(r"(?i)(mail|message)$", kind)):
            raise TASKS.refusal(f'It sends a text as it is given, so it cannot make it "{kind}".')
        if kind and not body:
            body = f"This is the {kind}{f' about {subject}' if subject else ''}. {NO_FACTS}"
        subject = subject if clause["SUBJECT"] != subject else _capitalised(subject or kind)
        subject = subject or shorten(body, 60, placeholder="…") or "A message for you"
        recipients = dict.fromkeys(re.findall(_PERSON, clause["RECIPIENTS"]))
        messages += [Message("", each, subject, body, clause.kind == "draft") for each in recipients]
    if len(messages) > MAX_RECIPIENTS:
        raise TASKS.refusal(f"It writes at most {MAX_RECIPIENTS} emails at once.")
    return [replace(each, suffix=f"_{n}") for n, each in enumerate(messages, 1)] if len(messages) > 1 else messages


def write_plan(messages: list[Message], known: list[str]) -> list[str]:
    """`known` names the variables that an earlier plan has set."""
    lines, answers = [], []

    def ask(variable: str, question: str) -> str:
        if variable not in known:
            lines.append(f"{variable} = ask_human({_literal(question)})")
        return variable

    for message in messages:
        to, body, email = _literal(message.recipient), _literal(message.body), f"email{message.suffix}"
        if "@" not in message.recipient:
            to = ask(f"address{message.suffix}", f"What is the email address of {message.recipient}?")
        if not message.body:
            body = ask(f"text{message.suffix}", f"What should the email to {message.recipient} say?")
        if message.is_formal:
            body = " + ".join([_literal(f"Dear {message.name},\n\n"), body, _literal("\n\nYours sincerely")])
        lines.append(f"{email} = compose_email(to={to}, subject={_literal(message.subject)}, body={body})")
        if message.is_draft:
            answers.append(rf"A draft to {{{email}.to}}, not sent: {{{email}.subject}}\n\n{{{email}.body}}")
        else:
            lines.append(f"confirmation{message.suffix} = send_email({email})")
            answers.append(f"{{confirmation{message.suffix}}}")
    answer = r"\n\n".join(answers) or NOTHING_MORE
    return lines if answer == "{confirmation}" else [*lines, f'return f"{answer}"']


def _unquoted(text: str) -> str:
    return text[1:-1].replace("\r\n", "\n") if re.fullmatch(_QUOTED, text) else text


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
