"""`Supervisor`: an agent that delegates to other agents."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from copy import deepcopy
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Annotated, Any, Unpack

from pydantic import BaseModel, StringConstraints

from agents.llm.interface import ProposedCall, Reply
from agents.patterns import prompts
from agents.patterns.base import Options, Pattern
from agents.patterns.context import Brief, Context, Note
from agents.patterns.conversation import Conversation, paragraphs, section, until_answered
from agents.tools.errors import DefinitionError, InvalidArguments
from agents.tools.signature import Signature


def transfer_to_agent(agent_name: str, task: Annotated[str, StringConstraints(pattern=r"\S")]) -> None:
    """Hand a task to one agent, and get its answer. `task` is all that the agent is told, so make it complete."""


TRANSFER = Signature(transfer_to_agent)
CODE_BLOCK = re.compile(r"^(`{3,10})\w+\n.*?(?:^\1$|\Z)", re.DOTALL | re.MULTILINE)

Answers = dict[str, list[str]]
"""What each member has answered, by its name."""


class _Refused(Exception):
    """Why a transfer does not take place."""


class Supervisor(Pattern):
    """A model that hands tasks to its members, and merges their answers."""

    def __init__(
        self,
        name: str,
        *,
        agents: Iterable[Pattern],
        output: type[BaseModel] | None = None,
        requires: Mapping[str, Sequence[str]] | None = None,
        attach_code: bool = False,
        parallel: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name, **options)
        self.members = self._by_name("agents", agents, Pattern, "pass the agent itself")
        self.requires, self.attach_code = dict(requires or {}), attach_code
        self.parallel = parallel
        if not isinstance(parallel, bool):
            raise DefinitionError(f"`parallel` of supervisor {name!r} must be True or False, not {parallel!r}.")
        if not self.members:
            raise DefinitionError(f"Supervisor {name!r} needs at least one member in `agents`.")
        self._check_requires()
        self._take_output(output)
        if self.output and attach_code:
            raise DefinitionError(
                f"Supervisor {name!r} cannot attach code to its `output`. Give that a field for code."
            )

    def run(self, context: Context, brief: Brief) -> str:
        answers: Answers = {}

        def make_transfers(reply: Reply) -> list[str]:
            # A turn that has begun goes on as it began, whatever `parallel` is now.
            is_new = not context.is_replaying()
            if context.recorded(Note.PARALLEL) or (is_new and self.parallel and len(reply.calls) > 1):
                return self._transfer_in_parallel(context, reply.calls, answers)
            return [self._transfer(context, call, answers, answers) for call in reply.calls]

        rules = prompts.PARALLEL_SUPERVISOR if self.parallel else prompts.SUPERVISOR
        duty = paragraphs(rules, prompts.CODE_IS_ATTACHED if self.attach_code else "")
        system = paragraphs(
            self.instructions, prompts.ending_with(self.output, duty), section("agents", self._roster())
        )
        conversation = Conversation(system, brief, context.started)
        answer = until_answered(self, context, conversation, [self._offer()], make_transfers)
        said = chain.from_iterable(answers.values()) if self.attach_code else ()
        blocks = dict.fromkeys(block[0] for each in said for block in CODE_BLOCK.finditer(each))
        return paragraphs(answer, *(block for block in blocks if block not in answer))

    def callables(self) -> dict[str, list[str]]:
        return super().callables() | {TRANSFER.name: list(TRANSFER.annotations)}

    def _transfer_in_parallel(self, context: Context, calls: Sequence[ProposedCall], answers: Answers) -> list[str]:
        """A transfer waits only for those earlier in the turn whose members it requires."""
        names = [self._member_name(call) for call in calls]
        required = [
            [place for place, earlier in enumerate(names[:own]) if earlier in self.requires.get(name, ())]
            for own, name in enumerate(names)
        ]
        after = context.note(Note.PARALLEL, after=required)["after"]
        given: list[Answers] = [{} for _ in calls]

        def transfer(place: int, branch: Context) -> str:
            known = _merged(answers, *(given[earlier] for earlier in after[place]))
            return self._transfer(branch, calls[place], known, given[place])

        results = context.in_parallel(transfer, after)
        answers |= _merged(answers, *given)
        return results

    def _member_name(self, call: ProposedCall) -> str:
        try:
            return self._read(call, self.members)[0].name
        except _Refused:
            return ""

    def _transfer(self, context: Context, call: ProposedCall, answers: Answers, into: Answers) -> str:
        """Makes one transfer. The member may be told of `answers`, and its own answer is added to `into`."""
        if context.recorded(Note.TRANSFER_REFUSED):  # on replay, a recorded refusal wins
            return str(context.note(Note.TRANSFER_REFUSED)["reason"])
        try:
            # And a recorded transfer stands, although `requires` may have grown since.
            member, task = self._read(call, self.members if context.is_replaying() else answers)
        except _Refused as refusal:
            return str(context.note(Note.TRANSFER_REFUSED, reason=f"No transfer was made: {refusal}")["reason"])
        earlier = context.decisions()
        required = self.requires.get(member.name, ())
        findings = [f"{name}: {answer}" for name in required for answer in answers.get(name, ())]
        background = paragraphs(section("findings", paragraphs(*findings)), prompts.decisions(earlier))
        answer = context.delegate(member, Brief(task, background))
        into.setdefault(member.name, []).append(answer)
        return paragraphs(answer or "(no answer)", prompts.decisions(context.decisions()[len(earlier) :]))

    def _read(self, call: ProposedCall, answered: Container[str]) -> tuple[Pattern, str]:
        """The member and the task of a transfer. `answered` names the members that count as having answered."""
        if call.name != TRANSFER.name:
            raise _Refused(f"there is no tool named {call.name[:100]!r}. You can call only {TRANSFER.name}.")
        try:
            arguments = TRANSFER.load(TRANSFER.read(call.arguments).text)
        except InvalidArguments as error:
            raise _Refused(f"the arguments are wrong: {error}.") from None
        name = arguments["agent_name"]
        if name not in self.members:
            raise _Refused(f"no agent is named {name[:100]!r}. Choose one of: {', '.join(self.members)}.")
        if missing := [required for required in self.requires.get(name, ()) if required not in answered]:
            raise _Refused(f"{name} needs an answer from {' and '.join(missing)} first. Transfer there, then again.")
        return self.members[name], arguments["task"]

    def _roster(self) -> str:
        lines = []
        for name, member in self.members.items():
            first = " and ".join(self.requires.get(name, ()))
            needs = f" (Ask {first} first; it is given what they answered.)" if first else ""
            lines.append(f"- {name}: {member.description or 'no description'}{needs}")
        return "\n".join(lines)

    def _offer(self) -> dict[str, Any]:
        offer = deepcopy(TRANSFER.offer)
        offer["parameters"]["properties"] = {
            "agent_name": {"type": "string", "enum": list(self.members)},
            "task": {"type": "string"},
        }
        return offer

    def _check_requires(self) -> None:
        where = f"`requires` of supervisor {self.name!r}"
        for name, required in self.requires.items():
            if isinstance(required, str):
                raise DefinitionError(f"{where} takes lists: write {{{name!r}: [{required!r}]}}.")
            for mentioned in (name, *required):
                if mentioned not in self.members:
                    raise DefinitionError(f"{where} names {mentioned!r}. Its members are: {', '.join(self.members)}.")
        try:
            TopologicalSorter(self.requires).prepare()
        except CycleError as error:
            raise DefinitionError(f"{where} goes in a circle: {' → '.join(error.args[1])}.") from None


def _merged(*parts: Answers) -> Answers:
    return {name: [answer for part in parts for answer in part.get(name, ())] for name in chain(*parts)}
