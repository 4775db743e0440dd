"""Applies a list of operations in order, and makes sure that each one's report is still true at the end."""

from collections.abc import Callable
from functools import partial

from pxr import Sdf, Usd

from ..files import Refused
from ..operations import Change, Operation
from ..results import written
from . import edits, hierarchy, materials, placement, stages
from .effects import GONE, Effect, renamed

MOST_COPIED = 20_000
"""The most prims that one change may copy. Twenty operations that each double a group would make a million."""
MOST_REPORTED = 40

EDITS: dict[str, Callable[..., Effect]] = {
    "create": partial(edits.create, upright=True),
    "transform": edits.transform,
    "set_attribute": edits.set_attribute,
    "colour": materials.colour,
    "bind_material": materials.bind,
    "reference_asset": edits.reference,
    "group": hierarchy.group,
    "duplicate": hierarchy.duplicate,
    "remove": hierarchy.remove,
}


def apply(stage: Usd.Stage, operations: list[Operation]) -> Effect:
    effects: list[Effect] = []
    names: dict[Sdf.Path, Sdf.Path] = {}
    copied = 0
    for number, operation in enumerate(operations, 1):
        fields = {name: value for name, value in operation.items() if name != "op"}
        try:
            with stages.explained("USD refused it"):
                if operation["op"] == "duplicate":
                    copied += sum(1 for _ in Usd.PrimRange(stages.prim_at(stage, operation["source_path"])))
                    if copied > MOST_COPIED:
                        raise Refused(f"One change may copy {MOST_COPIED:,} prims. Split it into several.")
                effect = EDITS[operation["op"]](stage, **fields)
                effect.check(stage)
        except Refused as reason:
            raise Refused(f"Operation {number} ({operation['op']} {operation['prim_path']}): {reason}") from None
        if moves := effect.renamed:
            names = moves | {old: renamed(new, moves) for old, new in names.items()}
            moved = tuple(map(str, moves))  # a quick first test, as this runs for every claim so far
            for claim in (claim for earlier in effects for claim in earlier.claims):
                if claim.path.pathString.startswith(moved):
                    claim.path = renamed(claim.path, moves)
        effects.append(effect)

    _require_none_undone(stage, effects, operations)
    lines = [f"{number}. {effect.report}" for number, effect in enumerate(effects[:MOST_REPORTED], 1)]
    if len(effects) > MOST_REPORTED:
        lines.append(f"\nThe other {len(effects) - MOST_REPORTED:,} were done too.")
    heading = f"Done, in {len(effects):,} operations: {Change(operations).headline}.\n"
    return Effect(
        report="\n".join([heading, *lines]) if len(effects) > 1 else effects[0].report,
        claims=[claim for effect in effects for claim in effect.claims],
        notes=list(dict.fromkeys(note for effect in effects for note in effect.notes)),
        renamed=names,
    )


def _require_none_undone(stage: Usd.Stage, effects: list[Effect], operations: list[Operation]) -> None:
    """Two things may supersede a report, and the result says both: a parent that moves, and a prim that is replaced."""
    last_edit: dict[Sdf.Path, int] = {}
    last_move: dict[Sdf.Path, int] = {}
    for number, effect in enumerate(effects, 1):
        last_edit |= dict.fromkeys(effect.paths, number)
        last_move |= {claim.path: number for claim in effect.claims if claim.follows_parent}
    for number, effect in enumerate(effects, 1):
        for claim in (claim for claim in effect.claims if not claim.is_true(stage)):
            prim = stage.GetPrimAtPath(claim.path)
            culprit = max(last_edit.get(path, 0) for path in claim.path.GetPrefixes())
            if claim.what == GONE and last_edit[claim.path] > number:
                claim.what, claim.holds = "be replaced", bool
            elif claim.follows_parent and prim and culprit > number == last_move[claim.path]:
                position = placement.position(prim)
                effect.report += f" Later operations carry {claim.path} to {written(position)}."
                claim.holds = partial(placement.is_at, position)
            else:
                named = f"Operation {culprit} ({operations[culprit - 1]['op']})"
                later = named if culprit > number else "A later operation"
                raise Refused(
                    f"{later} undoes operation {number} ({operations[number - 1]['op']}): {claim.path} would not "
                    f"{claim.what}. Leave one of them out, or change their order."
                )
