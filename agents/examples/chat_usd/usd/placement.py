"""A prim's position, rotation and scale, changed through the xformOps that it already has.

The position is in world space. Rotation and scale are the whole of what the prim's ops do within its parent, leaving
out an asset's conversion and the asset's own ops, which stay innermost.
"""

from collections.abc import Sequence
from math import isclose

from pxr import Gf, Usd, UsdGeom

from ..files import Refused
from ..results import Vector
from . import stages

Op = UsdGeom.XformOp
AXES = (Gf.Vec3d.XAxis(), Gf.Vec3d.YAxis(), Gf.Vec3d.ZAxis())
TIME = Usd.TimeCode.EarliestTime()
CONVERSIONS = (":upAxis", ":units", ":unitsResolve")
"""The suffixes of the ops that convert an asset's axis and units: ours, and Omniverse's."""


def vector(values: Sequence[float]) -> Vector:
    # By index, since iterating over a Gf vector ends in a slow C++ exception. Adding zero turns -0.0 into 0.0.
    return round(values[0], 6) + 0.0, round(values[1], 6) + 0.0, round(values[2], 6) + 0.0


def world(prim: Usd.Prim) -> Gf.Matrix4d:
    return UsdGeom.XformCache(TIME).GetLocalToWorldTransform(prim)


def position(prim: Usd.Prim) -> Vector:
    return vector(world(prim).ExtractTranslation())


def rotation_and_scale(prim: Usd.Prim) -> tuple[Vector, Vector]:
    """The ops' own values, if they describe the whole transform. Factoring a matrix would turn 270 degrees into -90."""
    ops = _placing(prim)
    matrix, values = _product(ops), {op.GetOpType(): op.Get(TIME) for op in ops}
    turn, size = values.get(Op.TypeRotateXYZ) or (0, 0, 0), values.get(Op.TypeScale) or (1, 1, 1)
    if not _alike(matrix, _matrix(turn, size)):
        factors = Gf.Transform(matrix)
        turn, size = factors.GetRotation().Decompose(*reversed(AXES))[::-1], factors.GetScale()
    return vector(turn), vector(size)


def is_at(point: Vector, prim: Usd.Prim) -> bool:
    return all(isclose(a, b, rel_tol=1e-6, abs_tol=1e-4) for a, b in zip(position(prim), point, strict=True))


def has(prim: Usd.Prim, *, rotation: Vector | None = None, scale: Vector | None = None) -> bool:
    turn, size = rotation_and_scale(prim)
    return _alike(_product(_placing(prim)), _matrix(rotation or turn, scale or size))


def move(prim: Usd.Prim, to: Vector) -> None:
    xformable, ops = UsdGeom.Xformable(prim), _placing(prim)
    shift = _from_world(prim).Transform(Gf.Vec3d(to)) - xformable.GetLocalTransformation(TIME).ExtractTranslation()
    # Only the outermost op moves a prim along its parent's axes.
    if ops and ops[0].GetOpType() == Op.TypeTransform and not ops[0].IsInverseOp():
        matrix = ops[0].Get(TIME) or Gf.Matrix4d(1)
        _set(ops[0], matrix.SetTranslateOnly(Gf.Vec3d(vector(matrix.ExtractTranslation() + shift))))
    elif ops and _moves(ops[0]) and not any(op.IsInverseOp() and op.GetName() == ops[0].GetName() for op in ops):
        _set(ops[0], vector(Gf.Vec3d(ops[0].Get(TIME) or Gf.Vec3d()) + shift))
    elif any(vector(shift)):
        _set(_insert(prim, 0, Op.TypeTranslate), vector(shift))


def reshape(prim: Usd.Prim, rotation: Vector | None, scale: Vector | None) -> None:
    """Turn and scale a prim where it stands: about its pivot if it has one, and otherwise about its origin."""
    ops, stood = _placing(prim), position(prim)
    turns, scales = [op for op in ops if _turns(op)], [op for op in ops if op.GetOpType() == Op.TypeScale]
    others = [op for op in ops if not (_turns(op) or op.GetOpType() in (Op.TypeScale, Op.TypeTranslate))]
    has_pivot = any(op.IsInverseOp() for op in ops)
    shaping = [op for op in ops if op.GetOpType() != Op.TypeTranslate]
    is_plain = not others and all(_turns(op) for op in shaping[: len(turns)])  # it scales first, and then turns
    can_turn = not rotation or [op.GetOpType() for op in turns] in ([], [Op.TypeRotateXYZ], [Op.TypeOrient])

    if is_plain and can_turn and (not scale or len(scales) <= 1):
        if scale:
            innermost = max((index + 1 for index, op in enumerate(ops) if not op.IsInverseOp()), default=0)
            _set(scales[0] if scales else _insert(prim, innermost, Op.TypeScale), scale)
        if rotation and turns and turns[0].GetOpType() == Op.TypeOrient:
            _set(turns[0], turns[0].GetTypeName().type.pythonClass(_rotation(rotation).GetQuat()))
        elif rotation:
            inside_moves = next((index for index, op in enumerate(ops) if not _moves(op)), len(ops))
            _set(turns[0] if turns else _insert(prim, inside_moves, Op.TypeRotateXYZ), rotation)
    else:
        names = ", ".join(op.GetOpName() for op in ops)
        if not (rotation and scale) and not has(prim):
            raise Refused(f"{prim.GetPath()} is sheared by {names}. Give both a rotation and a scale to replace that.")
        turn, size = rotation_and_scale(prim)
        if len(shaping) == 1 and shaping[0].GetOpType() == Op.TypeTransform:
            offset = shaping[0].GetOpTransform(TIME).ExtractTranslation()
            _set(shaping[0], _matrix(rotation or turn, scale or size).SetTranslateOnly(offset))
        elif has_pivot:
            raise Refused(f"{prim.GetPath()} is placed by {names}. Change one of those with set_attribute.")
        else:
            _restack(prim, rotation or turn, scale or size)
    if not has_pivot and not is_at(stood, prim):
        move(prim, stood)


def keep(prim: Usd.Prim, matrix: Gf.Matrix4d) -> None:
    """Give a prim that has a new parent the world transform that it had."""
    if not _alike(world(prim), matrix):
        local = UsdGeom.Xformable(prim).GetLocalTransformation(TIME)
        _set(_insert(prim, 0, Op.TypeTransform), local.GetInverse() * matrix * _from_world(prim))
    elif not is_at(stood := vector(matrix.ExtractTranslation()), prim):
        move(prim, stood)


def has_world(matrix: Gf.Matrix4d, prim: Usd.Prim) -> bool:
    return _alike(world(prim), matrix) and is_at(vector(matrix.ExtractTranslation()), prim)


def convert(prim: Usd.Prim, *, tilt: float, factor: float) -> None:
    """USD does not reconcile an asset's up axis and units with the stage's. Later ops all go outside these."""
    # Even a factor of 1 marks where the asset's own rotation and scale begin, so that placing it leaves them alone.
    if factor != 1 or (not tilt and not _alike(_product(_ops(prim)), Gf.Matrix4d(1))):
        _set(_insert(prim, 0, Op.TypeScale, "units"), (factor, factor, factor))
    if tilt:
        _set(_insert(prim, 0, Op.TypeRotateX, "upAxis"), tilt)


def _restack(prim: Usd.Prim, rotation: Vector, scale: Vector) -> None:
    """Put the usual three ops in place of those that no single value can correct."""
    xformable, placing = UsdGeom.Xformable(prim), _placing(prim)
    for op in placing:
        stages.require_plain(op.GetAttr())
    xformable.SetXformOpOrder(_ops(prim)[len(placing) :], xformable.GetResetXformStack())
    _set(_insert(prim, 0, Op.TypeScale), scale)
    _set(_insert(prim, 0, Op.TypeRotateXYZ), rotation)


def _ops(prim: Usd.Prim) -> list[UsdGeom.XformOp]:
    """Outermost first."""
    if not prim.IsA(UsdGeom.Xformable):
        raise Refused(f"{prim.GetPath()} is a {prim.GetTypeName() or 'prim without a type'}, which has no transform.")
    return list(UsdGeom.Xformable(prim).GetOrderedXformOps())


def _placing(prim: Usd.Prim) -> list[UsdGeom.XformOp]:
    ops = _ops(prim)
    return ops[: next((index for index, op in enumerate(ops) if op.GetOpName().endswith(CONVERSIONS)), len(ops))]


def _moves(op: UsdGeom.XformOp) -> bool:
    return bool(op.GetOpType() == Op.TypeTranslate and not op.IsInverseOp())


def _turns(op: UsdGeom.XformOp) -> bool:
    return bool(op.GetOpName().startswith(("xformOp:rotate", "xformOp:orient")))


def _from_world(prim: Usd.Prim) -> Gf.Matrix4d:
    parent = Gf.Matrix4d(1) if UsdGeom.Xformable(prim).GetResetXformStack() else world(prim.GetParent())
    if not parent.GetDeterminant():
        raise Refused(f"A parent of {prim.GetPath()} is scaled to nothing, so it cannot be moved.")
    return parent.GetInverse()


def _rotation(degrees: Sequence[float]) -> Gf.Rotation:
    x, y, z = (Gf.Rotation(axis, degrees[index]) for index, axis in enumerate(AXES))
    return x * y * z


def _matrix(rotation: Sequence[float], scale: Sequence[float]) -> Gf.Matrix4d:
    return Gf.Matrix4d().SetScale(Gf.Vec3d(scale)) * Gf.Matrix4d().SetRotate(_rotation(rotation))


def _product(ops: list[UsdGeom.XformOp]) -> Gf.Matrix4d:
    matrix = Gf.Matrix4d(1)
    for op in ops:
        matrix = op.GetOpTransform(TIME) * matrix
    return matrix


def _alike(one: Gf.Matrix4d, other: Gf.Matrix4d) -> bool:
    """Whether two matrices are equal apart from translation. The tolerance allows for ops of half precision."""
    rows = ((one.GetRow3(index), other.GetRow3(index)) for index in range(3))
    return all((a - b).GetLength() <= 1e-3 * b.GetLength() + 1e-6 for a, b in rows)


def _insert(prim: Usd.Prim, index: int, kind: UsdGeom.XformOp.Type, suffix: str = "") -> UsdGeom.XformOp:
    xformable, ops = UsdGeom.Xformable(prim), _ops(prim)
    taken, stem = {op.GetName() for op in ops}, f"xformOp:{Op.GetOpTypeToken(kind)}"
    while (name := f"{stem}:{suffix}".rstrip(":")) in taken:
        suffix = f"outer:{suffix}".rstrip(":")
    unused = prim.GetAttribute(name)
    op = xformable.AddXformOp(kind, Op(unused).GetPrecision() if unused else Op.PrecisionDouble, suffix)
    xformable.SetXformOpOrder([*ops[:index], op, *ops[index:]], xformable.GetResetXformStack())
    return op


def _set(op: UsdGeom.XformOp, value: object) -> None:
    stages.require_plain(op.GetAttr())
    op.Set(value)
