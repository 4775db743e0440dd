"""The changes. Each edits the root layer in memory and says what it did, or refuses."""

import os
from difflib import get_close_matches
from pathlib import Path

from pxr import Sdf, Tf, Usd, UsdGeom, UsdShade

from ..files import Refused
from ..results import Vector, written
from . import assets, placement, stages


def create(stage: Usd.Stage, path: str, kind: str, position: Vector | None) -> str:
    prim = _define(stage, path, kind)
    if position:
        placement.move(prim, position)
    return f"Created {path}, a new {kind}{f' at {written(position)}' if position else ''}."


def transform(
    stage: Usd.Stage, path: str, position: Vector | None, rotation: Vector | None, scale: Vector | None
) -> str:
    prim, changed = _editable(stage, path), []
    # Position comes last, because turning or scaling about a pivot moves the prim.
    for name, value, change in (
        ("scale", scale, placement.resize),
        ("rotation", rotation, placement.rotate),
        ("position", position, placement.move),
    ):
        if value:
            change(prim, value)
            changed.append(f"{name} {written(value)}")
    if not changed:
        raise Refused("Give at least one of position, rotation and scale.")
    return f"{path} now has {' and '.join(changed)}."


def set_attribute(stage: Usd.Stage, path: str, name: str, value: object) -> str:
    prim = _editable(stage, path)
    attribute = _settable(prim, name)
    if (allowed := attribute.GetMetadata("allowedTokens")) and value not in list(allowed):
        raise Refused(f"{name} must be one of: {', '.join(allowed)}.")
    try:
        attribute.Set(_as_type(attribute.GetTypeName(), value))
    except (Tf.ErrorException, TypeError, ValueError, OverflowError):
        raise Refused(f"{name} is of type {attribute.GetTypeName()}, which cannot hold {str(value)[:100]}.") from None
    _update_extent(prim, name)
    return f"{path} now has {name} = {str(value)[:200]}."


def bind_material(stage: Usd.Stage, path: str, material_path: str) -> str:
    prim, material = _editable(stage, path), UsdShade.Material(stages.prim_at(stage, material_path))
    if not material:
        raise Refused(f"{material_path} is not a Material. List the prims of that type to find one.")
    if not prim.IsA(UsdGeom.Imageable) and not prim.IsA(UsdGeom.Subset):
        raise Refused(f"{path} is not drawn, so it cannot have a material.")
    # By default the materials of an asset's parts would win, and nothing would look different.
    strength = UsdShade.Tokens.strongerThanDescendants if prim.GetChildren() or prim.IsInstance() else None
    UsdShade.MaterialBindingAPI.Apply(prim).Bind(material, strength or UsdShade.Tokens.fallbackStrength)
    return f"{path} now has the material {material_path}."


def reference(stage: Usd.Stage, path: str, asset: str, position: Vector | None) -> str:
    layer, root = assets.layer_of(asset), stage.GetRootLayer()
    if not layer.defaultPrim:
        raise Refused(f"The asset {asset} names no defaultPrim, so there is nothing to reference.")
    prim = _define(stage, path, "")
    relative = Path(os.path.relpath(layer.realPath, Path(root.realPath).parent)).as_posix()
    prim.GetReferences().AddReference(relative if relative.startswith("../") else f"./{relative}")
    if not prim.GetTypeName():
        prim.SetTypeName("Xform")
    if prim.IsA(UsdGeom.Xformable):
        (its_up, its_unit), (up, unit) = stages.conventions_of(layer), stages.conventions_of(root)
        placement.convert(prim, tilt=0 if its_up == up else 90 if up == "Z" else -90, factor=its_unit / unit)
    if position:
        placement.move(prim, position)
    return f"Added {path}, a reference to {asset}{f', at {written(position)}' if position else ''}."


def remove(stage: Usd.Stage, path: str) -> str:
    prim = _editable(stage, path)
    if prim == stage.GetDefaultPrim():
        raise Refused(f"{path} is the stage's default prim, which other files rely on. Remove its children instead.")
    stage.RemovePrim(path)
    if not (prim := stage.GetPrimAtPath(path)):
        return f"Removed {path}."
    prim.SetActive(False)
    return f"Deactivated {path}. It is defined in another layer or a variant, which stays as it is."


def _editable(stage: Usd.Stage, path: str) -> Usd.Prim:
    prim = stages.prim_at(stage, path)
    if prim.IsInstanceProxy():
        raise Refused(f"{path} is part of an instance, whose contents are shared. Change the instance as a whole.")
    return prim


def _define(stage: Usd.Stage, path: str, kind: str) -> Usd.Prim:
    if not Sdf.Path.IsValidPathString(path):
        raise Refused(f"{path} is not a prim path. A name has letters, digits and _, and starts with no digit.")
    if taken := stage.GetPrimAtPath(path):
        raise Refused(f"There is already a{'' if taken.IsActive() else ' deactivated'} prim at {path}. Use a new name.")
    if (parent := _editable(stage, str(Sdf.Path(path).GetParentPath()))).IsInstance():
        raise Refused(f"{parent.GetPath()} is an instance, which cannot have children of its own.")
    return stage.DefinePrim(path, kind)


def _settable(prim: Usd.Prim, name: str) -> Usd.Attribute:
    names = [attribute.GetName() for attribute in prim.GetAttributes()]
    if name not in names:
        similar = ", ".join(get_close_matches(name, names, n=5, cutoff=0.4))
        raise Refused(f"{prim.GetPath()} has no attribute {name}." + (f" Similar ones: {similar}." if similar else ""))
    attribute = prim.GetAttribute(name)
    if attribute.GetTypeName().scalarType == Sdf.ValueTypeNames.Asset:
        raise Refused(f"{name} names a file, and these tools set no file paths. Use reference_asset to add an asset.")
    if attribute.GetNumTimeSamples():
        raise Refused(f"{attribute.GetPath()} is animated, and these tools do not change animation.")
    return attribute


def _as_type(kind: Sdf.ValueTypeName, value: object) -> object:
    scalar = kind.scalarType.type.pythonClass
    if kind.isArray and isinstance(value, list):
        # A colour is often given alone, where USD wants a list of one.
        items = [value] if scalar and value and not isinstance(value[0], list | str) else value
        return kind.type.pythonClass([_as_type(kind.scalarType, item) for item in items])
    if isinstance(value, bool) != (kind == Sdf.ValueTypeNames.Bool):
        raise TypeError
    if isinstance(value, float) and type(kind.defaultValue) is int and not value.is_integer():
        raise ValueError  # USD would round it without a word
    return scalar(*value) if scalar and isinstance(value, list) and len(value) > 1 else value


def _update_extent(prim: Usd.Prim, changed: str) -> None:
    """Bounds come from a stored extent, which a new radius or size would leave behind."""
    shape = UsdGeom.Boundable(prim)
    if shape and changed != "extent" and shape.GetExtentAttr().HasAuthoredValue():
        extent = UsdGeom.Boundable.ComputeExtentFromPlugins(shape, placement.TIME)
        if extent and extent != shape.GetExtentAttr().Get() and not shape.GetExtentAttr().GetNumTimeSamples():
            shape.GetExtentAttr().Set(extent)
