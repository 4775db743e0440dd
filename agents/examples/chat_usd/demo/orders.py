"""The sentences in which the supervisor orders a change, and the plan that the code expert writes for them."""

import ast
import re

from ...demo import CannotHandle
from .replay import Replay

POSITION = "Set the position of {prim_path} to {position}."
ROTATION = "Set the rotation of {prim_path} to {rotation}."
SCALE = "Set the scale of {prim_path} to {scale}."
ATTRIBUTE = "Set the attribute {attribute} of {prim_path} to {value}."
MATERIAL = "Bind the material {material_path} to {prim_path}."
CREATE = "Create a {prim_type} as {prim_path} at {position}."
REFERENCE = "Add the asset {asset} as {prim_path} at {position}."
REMOVE = "Remove {prim_path}."

TOOLS = {
    POSITION: "transform_prim",
    ROTATION: "transform_prim",
    SCALE: "transform_prim",
    ATTRIBUTE: "set_attribute",
    MATERIAL: "bind_material",
    CREATE: "create_prim",
    REFERENCE: "reference_asset",
    REMOVE: "remove_prim",
}
LITERALS = ("position", "rotation", "scale", "value")


def plan(replay: Replay) -> str:
    for order, tool in TOOLS.items():
        if match := re.fullmatch(re.sub(r"{(\w+)}", r"(?P<\1>.+)", order), replay.turn.task):
            values = {
                name: ast.literal_eval(text) if name in LITERALS else text for name, text in match.groupdict().items()
            }
            arguments = ", ".join(f"{name}={list(v) if isinstance(v, tuple) else v!r}" for name, v in values.items())
            return f"{replay.turn.task}\n\n```python\nresult = {tool}({arguments})\nreturn result\n```"
    raise CannotHandle("It needs a change with exact prim paths and values.")
