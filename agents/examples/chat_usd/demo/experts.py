"""The scene expert and the search expert: which tools they call, and how they word what they find."""

import re
from typing import Any

from ..results import written
from .replay import Replay, Stop

SYNONYMS = {"ball": "sphere", "box": "cube", "ground": "floor"}
_ABOUT_THE_STAGE = re.compile(r"\b(?:layers?|metadata|axis|units?|default prim)\b", re.IGNORECASE)
_NOT_A_NAME = re.compile(
    r"a|about|all|an|and|any|are|at|big|bounds?|children|colou?r|describe|do|does|exists?|find|has|have|hierarchy|how|"
    r"in|is|its?|large|list|located|many|me|objects?|of|on|path|position|prims?|rotation|s|scale|scene|show|size|stage|"
    r"tell|the|there|this|transform|types?|under|uses?|what|where|which|attributes?|radius|now"
)


def read_scene(replay: Replay) -> str:
    question = replay.turn.task
    if path := re.search(r"(?:/\w+)+", question):
        return _prim(replay.read("inspect_prim", prim_path=path[0]))
    if '"' not in question and _ABOUT_THE_STAGE.search(question):
        return _stage(replay.read("describe_stage"))
    name = _name_in(question)
    found = replay.read("list_prims", matching=name)
    if not found["total"] and name in SYNONYMS:
        found = replay.read("list_prims", matching=SYNONYMS[name])
    if not found["total"]:
        raise Stop(f'The stage has no prim whose name or type contains "{name}".' if name else "The stage is empty.")
    paths = [prim["path"] for prim in found["prims"]]
    # "The cube" is the prim of that name, even if a chair is made of cubes too.
    named = [path for path in paths if path.lower().endswith(f"/{SYNONYMS.get(name, name).replace(' ', '')}")]
    if name and len(meant := paths if f"{name}s" in question.lower() else named or paths) == 1:
        return _prim(replay.read("inspect_prim", prim_path=meant[0]))
    shown = f" These are {len(found['prims'])} of them." if found["total"] > len(found["prims"]) else ""
    lines = (f"- `{prim['path']}`: {prim['type'] or 'no type'}" for prim in found["prims"])
    return "\n".join([f"There are {found['total']:,} {'such ' if name else ''}prims.{shown}\n", *lines])


def search(replay: Replay) -> str:
    query = replay.turn.task.partition(": ")[2]
    found = replay.read("search_assets", query=query)
    if not found["assets"]:
        return f'None of the {found["files_searched"]:,} assets matches "{query}".'
    lines = (f"- `{asset['asset']}`: {asset['description'] or 'no description'}" for asset in found["assets"])
    return "\n".join([f"Found {len(found['assets'])} of {found['files_searched']:,} assets:\n", *lines])


def _name_in(question: str) -> str:
    if quoted := re.search(r'"(.+)"', question):
        return quoted[1].lower()
    words = [word for word in re.findall(r"\w+", question.lower()) if not _NOT_A_NAME.fullmatch(word)]
    # "The material of the cube" asks about the cube, and "the materials" about those.
    words = [word for word in words if not word.startswith("material")] or words
    return re.sub(r"(?<=sh)es$|(?<!s)s$", "", " ".join(words))


def _stage(stage: dict[str, Any]) -> str:
    return (
        f"The stage has {stage['prim_count']:,} prims, and its default prim is `{stage['default_prim']}`. "
        f"Its up axis is {stage['up_axis']}, and a unit is {stage['meters_per_unit']:g} m. "
        f"Layers: {', '.join(stage['layers'])}. "
        f"Metadata: {'; '.join(f'{name} = {value}' for name, value in stage['metadata'].items()) or 'none'}"
    )


def _prim(prim: dict[str, Any]) -> str:
    facts = {}
    if transform := prim["transform"]:
        facts["Position"] = written(transform["world_position"])
        facts |= {"Rotation": written(transform["rotation"]), "Scale": written(transform["scale"])}
    if prim["world_bounds"]:
        facts["Bounds"] = " to ".join(map(written, prim["world_bounds"]))
    facts["Material"] = f"`{prim['material']}`" if prim["material"] else "none"
    for name in ("radius", "size", "height", "primvars:displayColor"):
        facts[name.rpartition(":display")[2].capitalize()] = prim["attributes"].get(name, "")
    facts["Children"] = ", ".join(f"`{child}`" for child in prim["children"])
    lines = (f"- {name}: {value}" for name, value in facts.items() if value)
    return "\n".join([f"`{prim['path']}` is of type {prim['type'] or 'none'}.\n", *lines])
