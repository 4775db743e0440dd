"""A prim's position, rotation and scale, changed through the xformOps that it already has."""

from collections.abc import Iterable

from pxr import Gf, Usd, UsdGeom

from ..files import Refused
from ..results import Vector

Op = UsdGeom.XformOp
AXES = (Gf.Vec3d.XAxis(), Gf.Vec3d.YAxis(), Gf.Vec3d.ZAxis())
TIME = Usd.TimeCode.EarliestTime()


def vector(values: Iterable[float]) -> Vector:
    x, y, z = (round(value, 6) + 0.0 for value in values)  # adding zero turns -0.0 into 0.0
    return x, y, z


def position(prim: Usd.Prim) -> Vector:
    return vector(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(TIME).ExtractTranslation())


def rotation(prim: Usd.Prim) -> Vector:
    if op := _op(prim, "rotateXYZ"):
        return vector(op.Get(TIME) or (0, 0, 0))
    return vector(reversed(list(_factors(prim).GetRotation().Decompose(*reversed(AXES)))))


def scale(prim: Usd.Prim) -> Vector:
    op = _op(prim, "scale") or _op(prim, "transform")
    if op and op.GetOpType() == Op.TypeTransform:
        return vector(_factors(prim).GetScale())
    return vector((op and op.Get(TIME)) or (1, 1, 1))


def move(prim: Usd.Prim, to: Vector) -> None:
    xformable, ops = UsdGeom.Xformable(prim), _ops(prim)
    parent = Gf.Matrix4d(1) if xformable.GetResetXformStack() else xformable.ComputeParentToWorldTransform(TIME)
    if not parent.GetDeterminant():
        raise Refused(f"A parent of {prim.GetPath()} is scaled to nothing, so it cannot be moved.")
    shift = parent.GetInverse().Transform(Gf.Vec3d(to)) - xformable.GetLocalTransformation(TIME).ExtractTranslation()
    # Only the outermost op moves a prim along its parent's axes.
    if ops and ops[0].GetOpName() == "xformOp:transform":
        matrix = ops[0].Get(TIME) or Gf.Matrix4d(1)
        _set(ops[0], matrix.SetTranslateOnly(Gf.Vec3d(vector(matrix.ExtractTranslation() + shift))))
    elif ops and ops[0].GetOpName() in ("xformOp:translate", "xformOp:translate:offset"):
        _set(ops[0], vector(Gf.Vec3d(ops[0].Get(TIME) or Gf.Vec3d()) + shift))
    elif any(vector(shift)):
        _set(_insert(prim, 0, Op.TypeTranslate, "offset" if _op(prim, "translate") else ""), vector(shift))


def rotate(prim: Usd.Prim, degrees: Vector) -> None:
    x, y, z = (Gf.Rotation(axis, angle) for axis, angle in zip(AXES, degrees, strict=True))
    ops = _ops(prim)
    turns = [op for op in ops if op.GetOpName().startswith("xformOp:rotate") and op.GetOpName().count(":") == 1]
    if op := _op(prim, "transform"):
        factors = Gf.Transform(op.GetOpTransform(TIME))
        factors.SetRotation(x * y * z)
        _set(op, factors.GetMatrix())
    elif op := _op(prim, "orient"):
        _set(op, op.GetTypeName().type.pythonClass((x * y * z).GetQuat()))
    elif others := [op.GetOpName() for op in turns if op.GetOpType() != Op.TypeRotateXYZ]:
        raise Refused(f"{prim.GetPath()} is rotated by {', '.join(others)}. Change that with set_attribute.")
    else:
        inside_moves = next((index for index, op in enumerate(ops) if not _moves(op)), len(ops))
        _set(_op(prim, "rotateXYZ") or _insert(prim, inside_moves, Op.TypeRotateXYZ), degrees)


def resize(prim: Usd.Prim, to: Vector) -> None:
    if not _op(prim, "scale") and (op := _op(prim, "transform")):
        factors = Gf.Transform(op.GetOpTransform(TIME))
        factors.SetScale(Gf.Vec3d(to))
        _set(op, factors.GetMatrix())
    else:
        inside_pivot = sum(not op.IsInverseOp() for op in _ops(prim))
        _set(_op(prim, "scale") or _insert(prim, inside_pivot, Op.TypeScale), to)


def convert(prim: Usd.Prim, *, tilt: float, factor: float) -> None:
    """USD does not reconcile an asset's up axis and units with the stage's."""
    if factor != 1:
        _set(_insert(prim, 0, Op.TypeScale, "units"), (factor, factor, factor))
    if tilt:
        _set(_insert(prim, 0, Op.TypeRotateX, "upAxis"), tilt)


def _ops(prim: Usd.Prim) -> list[UsdGeom.XformOp]:
    if not prim.IsA(UsdGeom.Xformable):
        raise Refused(f"{prim.GetPath()} is a {prim.GetTypeName() or 'prim without a type'}, which has no transform.")
    return list(UsdGeom.Xformable(prim).GetOrderedXformOps())


def _op(prim: Usd.Prim, name: str) -> UsdGeom.XformOp | None:
    return next((op for op in _ops(prim) if op.GetOpName() == f"xformOp:{name}"), None)


def _moves(op: UsdGeom.XformOp) -> bool:
    return bool(op.GetOpType() == Op.TypeTranslate and not op.IsInverseOp())


def _factors(prim: Usd.Prim) -> Gf.Transform:
    return Gf.Transform(UsdGeom.Xformable(prim).GetLocalTransformation(TIME))


def _insert(prim: Usd.Prim, index: int, kind: UsdGeom.XformOp.Type, suffix: str = "") -> UsdGeom.XformOp:
    xformable, ops = UsdGeom.Xformable(prim), _ops(prim)
    op = xformable.AddXformOp(kind, Op.PrecisionDouble, suffix)
    xformable.SetXformOpOrder([*ops[:index], op, *ops[index:]], xformable.GetResetXformStack())
    return op


def _set(op: UsdGeom.XformOp, value: object) -> None:
    if op.GetNumTimeSamples():
        raise Refused(f"{op.GetAttr().GetPath()} is animated, and these tools do not change animation.")
    op.Set(value)
