"""Rewriting a wish as an order, with the paths and numbers that the experts give."""

from itertools import count
from pathlib import PurePosixPath

from ..results import written
from . import orders
from .experts import SYNONYMS
from .reading import COLOURS, IT, Wish
from .replay import Stop
from .scene import Scene, assets_in, listed

TYPES = {name.lower(): name for name in ("Sphere", "Cube", "Cylinder", "Cone", "Capsule", "Plane", "Xform", "Camera")}
TYPES["light"] = "SphereLight"
SHRINKING = ("smaller", "half", "halve", "shrink", "down")


def move(scene: Scene, wish: Wish) -> str:
    prim = scene.prim(wish["thing"], "position")
    # Forward is towards a viewer who has X to their right.
    depth, forward = (2, 1) if scene.up == 1 else (1, -1)
    ways = {"right": (0, 1), "left": (0, -1), "forward": (depth, forward), "back": (depth, -forward)}
    axis, sign = ways.get(wish["way"], (scene.up, -1 if wish["way"] in ("down", "lower") else 1))
    unit = {"m": scene.metre, "c": scene.metre / 100}.get(wish["unit"][:1], 1)
    position = prim.vector("Position")
    position[axis] += sign * (float(wish["number"]) * unit if wish["number"] else scene.metre)
    return orders.POSITION.format(prim_path=prim.path, position=_written(position))


def place(scene: Scene, wish: Wish) -> str:
    prim = scene.prim(wish["thing"], "position")
    position = _place(scene, wish)
    if wish["relation"].startswith("on"):
        position[scene.up] += prim.vector("Position")[scene.up] - prim.vector("Bounds")[scene.up]
    elif wish["relation"]:
        position[scene.up] = prim.vector("Position")[scene.up]
    return orders.POSITION.format(prim_path=prim.path, position=_written(position))


def rotate(scene: Scene, wish: Wish) -> str:
    prim = scene.prim(wish["thing"], "rotation")
    rotation = prim.vector("Rotation")
    rotation["xyz".index(wish["axis"]) if wish["axis"] else scene.up] += float(wish["number"])
    return orders.ROTATION.format(prim_path=prim.path, rotation=_written(rotation))


def scale(scene: Scene, wish: Wish) -> str:
    if (factor := float(wish["number"] or 2)) <= 0:
        raise Stop("A prim can only be scaled by a number above zero.")
    prim = scene.prim(wish["thing"], "scale")
    factor = min(factor, 1 / factor) if wish["size"] in SHRINKING else factor
    return orders.SCALE.format(prim_path=prim.path, scale=_written([size * factor for size in prim.vector("Scale")]))


def colour(scene: Scene, wish: Wish) -> str:
    prim, name = scene.prim(wish["thing"], "material"), wish["colour"]
    answer = scene.ask("Which materials are there?")
    materials = listed(answer) or answer.split("`")[1:2]
    if material := next((path for path in materials if PurePosixPath(path).name.lower().startswith(name)), None):
        return orders.MATERIAL.format(prim_path=prim.path, material_path=material)
    if "- Material: none" not in prim.facts:
        raise Stop(
            f"`{prim.path}` has a material, which would hide a plain colour, and no material is {name}. {answer}"
        )
    return orders.ATTRIBUTE.format(prim_path=prim.path, attribute="primvars:displayColor", value=COLOURS[name])


def set_number(scene: Scene, wish: Wish) -> str:
    path = scene.prim(wish["thing"], "type").path
    return orders.ATTRIBUTE.format(prim_path=path, attribute=wish["attribute"], value=f"{float(wish['number']):.12g}")


def show(scene: Scene, wish: Wish) -> str:
    path, value = scene.prim(wish["thing"], "type").path, "invisible" if wish["verb"] == "hide" else "inherited"
    return orders.ATTRIBUTE.format(prim_path=path, attribute="visibility", value=repr(value))


def remove(scene: Scene, wish: Wish) -> str:
    return orders.REMOVE.format(prim_path=scene.prim(wish["thing"], "type").path)


def create(scene: Scene, wish: Wish) -> str:
    thing = wish["thing"].lower()
    kind = TYPES.get(SYNONYMS.get(thing, thing))
    asset = "" if kind else scene.last_asset() if thing in IT else _asset(scene, thing)
    name = wish["name"] or kind or "".join(filter(str.isalnum, PurePosixPath(asset).stem.title()))
    path, position = _free_path(scene, name), _written(_place(scene, wish))
    order = orders.CREATE if kind else orders.REFERENCE
    return order.format(prim_type=kind, asset=asset, prim_path=path, position=position)


def _asset(scene: Scene, words: str) -> str:
    if not (found := assets_in(answer := scene.search(words))):
        raise Stop(answer)
    return found[0]


def _free_path(scene: Scene, name: str) -> str:
    taken = listed(scene.ask("Which prims are there?"))
    parent = "/World" if "/World" in taken else next(iter(taken), "")
    paths = (f"{parent}/{name}{f'_{number}' if number > 1 else ''}" for number in count(1))
    return next(path for path in paths if path not in taken)


def _place(scene: Scene, wish: Wish) -> list[float]:
    if not wish["relation"]:
        return [float(number) for number in (wish["point"] or "0,0,0").split(",")]
    low, high = scene.prim(wish["other"], "extent").vectors("Bounds")
    position = [(start + end) / 2 for start, end in zip(low, high, strict=True)]
    if wish["relation"].startswith("on"):
        position[scene.up] = high[scene.up]
    else:
        position[0], position[scene.up] = high[0] + scene.metre, low[scene.up]
    return position


def _written(vector: list[float]) -> str:
    x, y, z = (round(value, 6) for value in vector)
    return written((x, y, z))


ORDERS = {
    "move": move,
    "place": place,
    "rotate": rotate,
    "scale": scale,
    "colour": colour,
    "set": set_number,
    "show": show,
    "remove": remove,
    "create": create,
}
