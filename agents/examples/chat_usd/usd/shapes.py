"""What a stage shows, as a list of pieces that outlive the stage, and those pieces as triangles."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pxr import Gf, Sdf, Usd, UsdGeom, UsdShade, Vt

from ..results import Vector
from . import materials
from .placement import TIME

Array = NDArray[Any]

MOST_PIECES = 10_000
MOST_TRIANGLES = 150_000
"""Past this, the pieces that have the most are drawn as their bounding boxes."""
PLAIN = (0.6, 0.56, 0.5)
"""The colour of a prim that has none."""
CORNERS = np.array([(*corner, 1) for corner in product((-1, 1), repeat=3)], float)
ROUND = ("Sphere", "Cylinder", "Cone", "Capsule")
Z_TO = {
    "X": Gf.Matrix4d(0, 0, -1, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1),
    "Y": Gf.Matrix4d(1, 0, 0, 0, 0, 0, -1, 0, 0, 1, 0, 0, 0, 0, 0, 1),
}


class Mesh(NamedTuple):
    points: Vt.Vec3fArray
    counts: Vt.IntArray
    indices: Vt.IntArray
    colours: Vt.Vec3fArray | None
    interpolation: str
    subsets: list[tuple[Vt.IntArray, Vector]]


@dataclass(frozen=True)
class Piece:
    """A shape that fills the cube from -1 to 1, and the matrix that takes that cube to its place in the world."""

    path: Sdf.Path
    kind: str
    matrix: Gf.Matrix4d
    colour: Vector
    cap: float = 0
    """For a capsule, the share of its length that is round."""
    mesh: Mesh | None = None


class Triangles(NamedTuple):
    corners: Array
    normals: Array
    """At each corner."""
    colours: Array
    pieces: Array

    def where(self, wanted: Array) -> "Triangles":
        return Triangles(*(part[wanted] for part in self))


def pieces(stage: Usd.Stage, first: list[Sdf.Path]) -> list[Piece]:
    """Up to MOST_PIECES, starting with those at or below the paths in `first`."""
    reader, seen = _Reader(), set[Sdf.Path]()
    tops = [prim for prim in map(stage.GetPrimAtPath, first) if prim and _is_shown(prim)]
    found = (piece for top in [*tops, stage.GetPseudoRoot()] for piece in reader.below(top, seen))
    return list(islice(found, MOST_PIECES))


def matrices(pieces: list[Piece]) -> Array:
    return np.array(Vt.Matrix4dArray([piece.matrix for piece in pieces])).reshape(-1, 4, 4)


def triangles(pieces: list[Piece], sides: int) -> tuple[Triangles, int]:
    """The pieces' triangles in world space, and how many became boxes. Round shapes get that many `sides`."""
    costs = [
        len(piece.mesh.indices) - 2 * len(piece.mesh.counts)
        if piece.mesh
        else len(_unit(piece.kind, piece.cap, sides)[0])
        for piece in pieces
    ]
    cheapest = np.argsort(costs, kind="stable")
    boxed = set(cheapest[np.cumsum(np.take(costs, cheapest)) > MOST_TRIANGLES].tolist())
    placed, colours = matrices(pieces), np.array([piece.colour for piece in pieces]).reshape(-1, 3)
    alike, parts = defaultdict(list), []
    for index, piece in enumerate(pieces):
        if piece.mesh and index not in boxed:
            corners, painted = _faces(piece.mesh, piece.colour)
            corners = corners @ placed[index, :3, :3] + placed[index, 3, :3]
            parts.append((corners, _flat_normals(corners), painted, np.full(len(corners), index)))
        else:
            alike[("Cube", 0.0) if index in boxed else (piece.kind, piece.cap)].append(index)
    for (kind, cap), indices in alike.items():
        (unit, normals), linear = _unit(kind, cap, sides), placed[indices, :3, :3]
        corners = (unit.reshape(-1, 3) @ linear + placed[indices, 3:, :3]).reshape(-1, 3, 3)
        # The cofactors turn normals rightly under any scale, even one of zero.
        cofactors = np.cross(linear[:, [1, 2, 0]], linear[:, [2, 0, 1]])
        owners = np.repeat(indices, len(unit))
        parts.append((corners, (normals.reshape(-1, 3) @ cofactors).reshape(-1, 3, 3), colours[owners], owners))
    parts.append((np.empty((0, 3, 3)), np.empty((0, 3, 3)), np.empty((0, 3)), np.empty(0, int)))
    return Triangles(*map(np.concatenate, zip(*parts, strict=True))), len(boxed)


class _Reader:
    def __init__(self) -> None:
        self._transforms = UsdGeom.XformCache(TIME)
        self._colours: dict[Sdf.Path, Vector | None] = {}

    def below(self, top: Usd.Prim, seen: set[Sdf.Path]) -> Iterator[Piece]:
        walk = iter(Usd.PrimRange(top, Usd.TraverseInstanceProxies(Usd.PrimIsActive & ~Usd.PrimIsAbstract)))
        for prim in walk:
            path, drawn = prim.GetPath(), UsdGeom.Imageable(prim)
            is_hidden = drawn and (
                drawn.GetVisibilityAttr().Get(TIME) == "invisible" or drawn.GetPurposeAttr().Get() in ("guide", "proxy")
            )
            if is_hidden or path in seen or (prim != top and not prim.HasDefiningSpecifier()):
                walk.PruneChildren()
            elif prim.IsA(UsdGeom.PointInstancer):
                walk.PruneChildren()
                yield from self._instances(UsdGeom.PointInstancer(prim), seen | {path})
            elif prim.IsA(UsdGeom.Gprim) and (piece := self._piece(prim)):
                yield piece
            seen.add(path)

    def _piece(self, prim: Usd.Prim) -> Piece | None:
        kind, cap, mesh = prim.GetTypeName().removesuffix("_1"), 0.0, None
        colour = self._material_colour(prim)
        painted = None if colour else UsdGeom.PrimvarsAPI(prim).FindPrimvarWithInheritance("displayColor")
        colours = painted.ComputeFlattened(TIME) if painted else None
        colours = colours if isinstance(colours, Vt.Vec3fArray) and len(colours) else None
        extent = UsdGeom.Boundable.ComputeExtentFromPlugins(UsdGeom.Boundable(prim), TIME)
        if not extent:
            return None
        low, high = Gf.Vec3d(extent[0]), Gf.Vec3d(extent[1])
        centre, half = (high + low) / 2, (high - low) / 2
        matrix = Gf.Matrix4d().SetScale(half).SetTranslateOnly(centre)
        if kind in ("Cylinder", "Cone", "Capsule", "Plane"):
            axis = prim.GetAttribute("axis").Get()
            matrix = Z_TO.get(axis, Gf.Matrix4d(1)) * matrix
            cap = round(min(half) / (max(half) or 1), 2) if kind == "Capsule" else 0
        elif kind == "Mesh":
            shape = UsdGeom.Mesh(prim)
            counts, indices = shape.GetFaceVertexCountsAttr().Get(TIME), shape.GetFaceVertexIndicesAttr().Get(TIME)
            subsets = [
                (subset.GetIndicesAttr().Get(TIME) or Vt.IntArray(), its_colour)
                for subset in UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets()
                if (its_colour := self._material_colour(subset.GetPrim()))
            ]
            if counts and indices:
                spread = painted.GetInterpolation() if painted else ""
                mesh = Mesh(shape.GetPointsAttr().Get(TIME), counts, indices, colours, spread, subsets)
        if not mesh and kind not in (*ROUND, "Plane"):
            kind = "Cube"  # curves, points and volumes too
        red, green, blue = colour or (np.array(colours).mean(axis=0).tolist() if colours else PLAIN)
        world = self._transforms.GetLocalToWorldTransform(prim)
        matrix *= world
        if not matrix.Transform(Gf.Vec3d(1)).GetLength() < 1e30:  # an empty extent, or not a number
            return None
        return Piece(prim.GetPath(), kind, matrix, (red, green, blue), cap, mesh)

    def _material_colour(self, prim: Usd.Prim) -> Vector | None:
        [material] = materials.bound([prim])
        if (path := material.GetPath()) not in self._colours:
            self._colours[path] = materials.colour_of(material)
        return self._colours[path]

    def _instances(self, instancer: UsdGeom.PointInstancer, seen: set[Sdf.Path]) -> Iterator[Piece]:
        prim, prototypes = instancer.GetPrim(), []
        for path in instancer.GetPrototypesRel().GetTargets():
            top = prim.GetStage().GetPrimAtPath(path)
            undo = self._transforms.GetParentToWorldTransform(top).GetInverse() if top else None
            # A prototype may be drawn in its own right too, but none may lead back to an instancer that it is in.
            above = {each for each in seen if not each.HasPrefix(path)} | {prim.GetPath()}
            prototypes.append(
                [replace(each, matrix=each.matrix * undo) for each in self.below(top, above)] if top else []
            )
        world, mask = self._transforms.GetLocalToWorldTransform(prim), instancer.ComputeMaskAtTime(TIME)
        places = instancer.ComputeInstanceTransformsAtTime(
            TIME, TIME, instancer.ExcludeProtoXform, instancer.IgnoreMask
        )
        for number, (index, place) in enumerate(
            zip(instancer.GetProtoIndicesAttr().Get(TIME) or (), places, strict=False)
        ):
            for piece in prototypes[index] if 0 <= index < len(prototypes) and (not mask or mask[number]) else ():
                yield replace(piece, path=prim.GetPath(), matrix=piece.matrix * place * world)


def _is_shown(prim: Usd.Prim) -> bool:
    """Whether a walk from the root would reach it."""
    drawn, above = UsdGeom.Imageable(prim), map(prim.GetStage().GetPrimAtPath, prim.GetPath().GetPrefixes()[:-1])
    if not (drawn and prim.IsDefined()) or any(each.IsA(UsdGeom.PointInstancer) for each in above):
        return False
    return bool(drawn.ComputeVisibility(TIME) != "invisible" and drawn.ComputePurpose() in ("default", "render"))


@lru_cache(maxsize=256)
def _unit(kind: str, cap: float, sides: int) -> tuple[Array, Array]:
    """The corners and normals of a shape along Z."""
    if kind not in ROUND:
        square = np.array([[(-1, -1, 1), (1, -1, 1), (1, 1, 1)], [(-1, -1, 1), (1, 1, 1), (-1, 1, 1)]], float)
        faces = [sign * np.roll(square, turn, axis=2) for turn in range(3) for sign in (1, -1)]
        corners = square * (1, 1, 0) if kind == "Plane" else np.concatenate(faces)
        return corners, _flat_normals(corners)
    # An outline from bottom to top, to be turned about Z: radius and height, and the same two for the normal.
    if kind in ("Sphere", "Capsule"):
        cap, quarter = cap or 1, np.linspace(0, np.pi / 2, max(2, sides // 4) + 1)
        top = [(np.cos(angle), 1 - cap + cap * np.sin(angle), cap * np.cos(angle), np.sin(angle)) for angle in quarter]
        outline = [(r, -z, nr, -nz) for r, z, nr, nz in reversed(top)] + top
    elif kind == "Cylinder":
        outline = [(0, -1, 0, -1), (1, -1, 0, -1), (1, -1, 1, 0), (1, 1, 1, 0), (1, 1, 0, 1), (0, 1, 0, 1)]
    else:
        outline = [(0, -1, 0, -1), (1, -1, 0, -1), (1, -1, 2, 1), (0.3, 0.4, 2, 1), (0, 1, 2, 1)]
    r, z, nr, nz = np.array(outline, float).T[:, :, None]
    around = np.linspace(0, 2 * np.pi, sides + 1)
    cos, sin = np.cos(around), np.sin(around)
    grid = np.stack(np.broadcast_arrays(r * cos, r * sin, z, nr * cos, nr * sin, nz), axis=-1)
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    both = np.concatenate([np.stack(corners, axis=2).reshape(-1, 3, 6) for corners in ((a, b, c), (a, c, d))])
    both = both[np.abs(_flat_normals(both[..., :3])[:, 0]).sum(axis=1) > 1e-9]
    return both[..., :3], both[..., 3:]


def _faces(mesh: Mesh, colour: Vector) -> tuple[Array, Array]:
    """A mesh's triangles within the cube from -1 to 1, and their colours. Faces with bad indices are left out."""
    points, counts, indices = np.array(mesh.points, float), np.array(mesh.counts).clip(0), np.array(mesh.indices)
    low, high = points.min(axis=0), points.max(axis=0)
    points = (2 * points - low - high) / np.where(high > low, high - low, 1)
    fans = np.where(np.cumsum(counts) <= len(indices), (counts - 2).clip(0), 0)
    faces = np.repeat(np.arange(len(counts)), fans)
    start, step = (np.cumsum(counts) - counts)[faces], np.arange(len(faces)) - (np.cumsum(fans) - fans)[faces]
    slots = np.stack([start, start + step + 1, start + step + 2], axis=1)
    is_sound = ((indices[slots] >= 0) & (indices[slots] < len(points))).all(axis=1)
    faces, slots = faces[is_sound], slots[is_sound]
    colours = np.tile(colour, (len(faces), 1))
    if mesh.colours and mesh.interpolation != "constant":
        lookup = {"uniform": faces[:, None], "faceVarying": slots}.get(mesh.interpolation, indices[slots])
        colours = np.take(np.array(mesh.colours), lookup, axis=0, mode="clip").mean(axis=1)
    for members, its_colour in mesh.subsets:
        colours[np.isin(faces, np.array(members))] = its_colour
    return points[indices[slots]], colours


def _flat_normals(corners: Array) -> Array:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, None].repeat(3, axis=1)
