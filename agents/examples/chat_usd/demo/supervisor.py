"""The supervisor: it takes the wishes in order, and merges what became of them into one answer."""

import re
from contextlib import suppress
from dataclasses import replace

from ...demo import CannotHandle, Verdict
from . import windows
from .changes import ORDERS
from .reading import COLOURS, NUMBER, Wish, read_task
from .replay import Replay, Stop
from .scene import PATH, Scene

_LIMIT = re.compile(rf"(?:at most|no more than|only|try|use|just) (?:by )?({NUMBER})(?: instead)?\.?$", re.IGNORECASE)
_OTHER_COLOUR = re.compile(rf"(?:(?:use|try) )?({'|'.join(COLOURS)})(?: instead)?\.?", re.IGNORECASE)


def supervise(replay: Replay) -> str:
    wishes, scene = read_task(replay.turn.task), Scene(replay)
    earlier = len(scene.said)
    try:
        while wishes:
            wish = wishes.pop(0)
            wishes = _grant(replay, scene, wish) + wishes
    except Stop as reason:
        scene.said.append(str(reason))
        scene.said += [f'So I left out "{wish.text}".' for wish in wishes]
    return "\n\n".join(scene.said[earlier:])


def _grant(replay: Replay, scene: Scene, wish: Wish) -> list[Wish]:
    """Adds to what is said, and returns any wishes that follow from this one."""
    if wish.kind in ORDERS:
        return _change(replay, scene, wish)
    if wish.kind == "find":
        scene.said.append(scene.search(wish["thing"]))
    elif wish.kind == "interface":
        scene.said.append(windows.commission(replay, scene, wish))
    else:
        scene.said.append(scene.ask(re.sub(r"\bit\b", lambda _: scene.it(), wish.text) + "?"))
    return []


def _change(replay: Replay, scene: Scene, wish: Wish) -> list[Wish]:
    order = ORDERS[wish.kind](scene, wish)
    answer = replay.transfer("ChatUSD_USDCodeInteractive", order, "Now the change, with exact paths and values.")
    verdicts = [v for part in re.split(r"\n+(?=[A-Z][a-z]+: |No call was)", answer) if (v := Verdict.read(part))]
    remarks = "".join(f" {verdict}" for verdict in verdicts)
    if not answer.startswith("The plan stopped"):
        scene.said.append(_marked(answer.partition("\n")[0]) + remarks)
        painted = wish.kind == "create" and wish["colour"]
        return [Wish("colour", f"make it {painted}", {"thing": "it", "colour": painted})] if painted else []
    report = f"Not done: {_marked(order)}{remarks}"
    if verdicts and verdicts[-1].kind == "Denied" and (instead := _instead(wish, verdicts[-1].reason)):
        scene.said.append(report)
        return instead
    raise Stop(report)


def _instead(wish: Wish, reason: str) -> list[Wish]:
    """What a reviewer's reason asks for: another amount, another colour, or another change altogether."""
    reason = " ".join(reason.split())
    limit = _LIMIT.search(reason)
    if (
        limit
        and wish.kind in ("move", "rotate", "scale", "set")
        and not re.search(r"(?:not|n.t|never)\b", reason, re.I)
    ):
        return [replace(wish, parts=wish.parts | {"number": limit[1]})]
    if wish.kind == "colour" and (other := _OTHER_COLOUR.fullmatch(reason)):
        return [replace(wish, parts=wish.parts | {"colour": other[1].lower()})]
    with suppress(CannotHandle):
        return [each for each in read_task(reason) if each.kind in ORDERS]
    return []


def _marked(sentence: str) -> str:
    return re.sub(PATH, r"`\g<0>`", sentence)
