"""The demo's supervisor: carries out the clauses in order, and merges the results into one answer."""

import re
from dataclasses import replace

from agents import ModelError

from ...demo import Stop, Turn, Verdict
from ...phrasebook import Clause
from .changes import ORDERS
from .orders import FUNCTIONS, ONLY_CODE
from .scene import CODE, PATH, Scene
from .sentences import OFFERS, read_task

CODE_EXPERT = "ChatUSD_USDCodeInteractive"


def supervise(turn: Turn) -> str:
    (clauses, wants_code), scene = read_task(turn.agent, turn.task), Scene(turn)
    earlier = len(scene.said)
    try:
        while clauses:
            clause = clauses.pop(0)
            if clause.kind not in ORDERS:
                scene.said.append(_look_up(turn, scene, clause))
                continue
            try:
                order = ORDERS[clause.kind](scene, clause)
            except Stop as reason:  # as an answer, this would show as a completed run
                failure = f'The demo model could not do "{clause.text}". {reason}'
                done = [f"Before that: {said}" for said in scene.said[earlier:]]
                raise ModelError("\n\n".join([failure, *_left_out(clauses), *done])) from None
            if wants_code:
                scene.said.append(_write_code(turn, order))
            else:
                clauses = _change(turn, scene, clause, order) + clauses
    except Stop as reason:
        scene.said += [str(reason), *_left_out(clauses)]
    return "\n\n".join(scene.said[earlier:])


def _left_out(clauses: list[Clause]) -> list[str]:
    return [f'So I left out "{clause.text}".' for clause in clauses]


def _look_up(turn: Turn, scene: Scene, clause: Clause) -> str:
    match clause.kind:
        case "list":
            return scene.ask("Which prims are there?")
        case "describe":
            return scene.prim(clause["THING"], "transform").facts
        case "find":
            return scene.search(clause["ASSET"])
    wanted = {"a slider to move": clause["THING"], "a button to hide": clause["OTHER"]}
    controls = " and ".join(f"{what} {scene.prim(thing, 'type').path}" for what, thing in wanted.items() if thing)
    turn.transfer(CODE_EXPERT, FUNCTIONS, "First the USD code that the window will call.")
    answer = turn.transfer("OmniUI_Code", f"Write an omni.ui window with {controls}.", "Now the window.")
    return _without_code(answer) or "Here are the USD functions, and then the window that is built round them."


def _write_code(turn: Turn, order: str) -> str:
    answer = turn.transfer(CODE_EXPERT, ONLY_CODE + order, "Now the code, with exact paths and values.")
    return _without_code(answer) or f"I changed nothing. The code below is for this: {_marked(order)}"


def _change(turn: Turn, scene: Scene, clause: Clause, order: str) -> list[Clause]:
    """Adds to what is said, and returns what a reviewer has asked for in its place."""
    answer = turn.transfer(CODE_EXPERT, order, "Now the change, with exact paths and values.")
    parts = re.split(r"\n\n(?=[A-Z][a-z]+: |No call was|Th\w+ calls? )", _without_code(answer))
    verdicts = [verdict for part in parts if (verdict := Verdict.read(part))]
    remarks = "".join(f" {verdict}" for verdict in verdicts)
    if not answer.startswith("The plan stopped"):
        is_edited = CODE.search(answer) and any(verdict.kind == "Edited" for verdict in verdicts)
        remarks += " The code below is for the change as I proposed it." if is_edited else ""
        scene.said.append(_marked(answer.partition("\n")[0]) + remarks)
        return []
    if "\n\nThese calls ran:" in answer:  # a rule or a person stopped only the check of its code
        scene.said.append(f"Done, but without its code: {_marked(order)}{remarks}")
        return []
    report = f"Not done: {_marked(order)}{remarks}"
    if verdicts and verdicts[-1].is_denial and (instead := _instead(clause, verdicts[-1].reason)):
        scene.said.append(report)
        return instead
    raise Stop(report)


def _instead(clause: Clause, reason: str) -> list[Clause]:
    """What a reason that is wholly understood asks for: another amount, another colour, or other changes."""
    offers = [offer for offer in OFFERS.read_if_known(reason) if offer.kind != "remark"]
    match [offer.kind for offer in offers], clause.kind:
        case (["other number"], "move" | "rotate" | "scale") | (["other colour"], "colour" | "create" | "grid"):
            return [replace(clause, slots={**clause.slots, **offers[0].slots})]
    return offers if all(offer.kind in ORDERS for offer in offers) else []


def _without_code(answer: str) -> str:
    """Sayso adds the code below the supervisor's answer."""
    return CODE.sub("", answer).strip()


def _marked(sentence: str) -> str:
    return re.sub(PATH, r"`\g<0>`", sentence)
