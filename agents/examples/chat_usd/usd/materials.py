"""Binding materials, making one for a colour, and reading the colour that a prim shows."""

from itertools import count

from pxr import Gf, Sdf, Usd, UsdGeom, UsdShade

from ..files import Refused
from ..results import Vector, written
from . import placement, stages
from .effects import Claim, Effect

COLOURS: dict[str, Vector] = {
    "red": (0.8, 0.05, 0.05),
    "orange": (0.9, 0.3, 0.02),
    "yellow": (0.9, 0.75, 0.03),
    "green": (0.05, 0.55, 0.08),
    "cyan": (0.03, 0.65, 0.75),
    "blue": (0.05, 0.2, 0.8),
    "purple": (0.3, 0.06, 0.6),
    "magenta": (0.75, 0.04, 0.6),
    "pink": (0.9, 0.35, 0.5),
    "brown": (0.25, 0.1, 0.03),
    "white": (0.9, 0.9, 0.9),
    "grey": (0.3, 0.3, 0.3),
    "gray": (0.3, 0.3, 0.3),
    "black": (0.02, 0.02, 0.02),
}
"""Linear, as USD's colours are."""
COLOUR_INPUTS = ("diffuseColor", "base_color", "diffuse_color_constant")
"""The names of the colour input in UsdPreviewSurface, MaterialX and OmniPBR."""
PURPOSES = (UsdShade.Tokens.preview, UsdShade.Tokens.full)
"""Each falls back on the binding for all purposes."""


def bind(stage: Usd.Stage, prim_path: str, material_path: str) -> Effect:
    prim, material = stages.editable(stage, prim_path), UsdShade.Material(stages.prim_at(stage, material_path))
    if not material:
        raise Refused(f"{material_path} is not a Material. List the prims of that type to find one.")
    if not prim.IsA(UsdGeom.Imageable) and not prim.IsA(UsdGeom.Subset):
        raise Refused(f"{prim_path} is not drawn, so it cannot have a material.")
    binding, path = UsdShade.MaterialBindingAPI.Apply(prim), material.GetPath()
    parts = [part for part in Usd.PrimRange(prim, Usd.TraverseInstanceProxies()) if part == prim or is_surface(part)]
    binding.Bind(material)
    if _overriding(parts, path):  # the materials of an asset's parts win by default
        binding.Bind(material, UsdShade.Tokens.strongerThanDescendants)
    if stronger := _overriding(parts, path):
        raise Refused(
            f"The binding {stronger} is stronger, so {prim_path} would not show {material_path}. "
            "Change the material that it binds, or bind another to the prim that has it."
        )
    claim = Claim(prim.GetPath(), f"have the material {material_path}", lambda now: not _overriding([now], path))
    return Effect(f"{prim_path} now has the material {material_path}.", [claim])


def colour(stage: Usd.Stage, prim_path: str, colour: str | Vector) -> Effect:
    prim = stages.editable(stage, prim_path)
    if prim.HasAPI("LightAPI"):
        raise Refused(f"{prim_path} is a light, which has no material. Set its attribute inputs:color.")
    if prim.IsA(UsdGeom.Camera):
        raise Refused(f"{prim_path} is a camera, which is not drawn, so it cannot have a colour.")
    if isinstance(colour, str):
        rgb, name, said = COLOURS[colour], colour.title(), colour
    else:
        rgb, name, said = colour, "Colour_" + "".join(f"{round(part * 255):02X}" for part in colour), written(colour)
    path = _material(prim, name, rgb)
    claims = bind(stage, prim_path, str(path)).claims
    claims.append(Claim(prim.GetPath(), f"be {said}", lambda now: _is_coloured(bound([now])[0], rgb)))
    return Effect(f"{prim_path} is now {said}, with the material {path}.", claims)


def is_surface(prim: Usd.Prim) -> bool:
    return bool(prim.IsA(UsdGeom.Gprim) or prim.IsA(UsdGeom.Subset))


def bound(prims: list[Usd.Prim]) -> list[UsdShade.Material]:
    """Each prim's material as a viewport shows it. It is false where there is none."""
    return list(UsdShade.MaterialBindingAPI.ComputeBoundMaterials(prims, UsdShade.Tokens.preview)[0])


def colour_of(material: UsdShade.Material) -> Vector | None:
    """None if it has no plain colour, as when a texture gives it."""
    shaders = (material.ComputeSurfaceSource(renderer)[0] for renderer in ("", "mtlx", "mdl") if material)
    inputs = (shader.GetInput(name) for shader in shaders if shader for name in COLOUR_INPUTS)
    if (colour := next(filter(None, inputs), None)) is None:
        return None
    values = (source.Get(placement.TIME) for source in colour.GetValueProducingAttributes())
    return next((placement.vector(value) for value in values if isinstance(value, Gf.Vec3f)), None)


def hides_display_colour(material: UsdShade.Material) -> bool:
    """Whether a material hides displayColor. Any does, unless one of its shaders reads that primvar."""
    read = (part.GetAttribute("inputs:varname") for part in (Usd.PrimRange(material.GetPrim()) if material else ()))
    return bool(material) and not any(name and name.Get() == "displayColor" for name in read)


def _is_coloured(material: UsdShade.Material, rgb: Vector) -> bool:
    found = colour_of(material)
    return found is not None and bool(Gf.IsClose(Gf.Vec3d(found), Gf.Vec3d(rgb), 1e-4))


def _overriding(prims: list[Usd.Prim], material: Sdf.Path) -> Sdf.Path | None:
    """The binding that gives one of the prims another material."""
    for purpose in PURPOSES:
        found, bindings = UsdShade.MaterialBindingAPI.ComputeBoundMaterials(prims, purpose)
        for prim, other, binding in zip(prims, found, bindings, strict=True):
            if other.GetPath() != material:
                return (binding or prim).GetPath()
    return None


def _material(prim: Usd.Prim, name: str, rgb: Vector) -> Sdf.Path:
    """Finds or makes a material under the default prim, so that it goes along when another file references this one."""
    stage = prim.GetStage()
    home = stage.GetDefaultPrim()
    if not home or home.IsInstance() or home.IsA(UsdGeom.Gprim):
        home = stage.GetPseudoRoot()
    looks = home.GetPath().AppendChild("Looks")
    if not stage.GetPrimAtPath(looks):
        stages.define(stage, str(looks), "Scope")
    for number in count(1):
        path = looks.AppendChild(f"{name}_{number}" if number > 1 else name)
        if not (taken := stage.GetPrimAtPath(path)):
            break
        if taken.IsActive() and _is_coloured(UsdShade.Material(taken), rgb):
            return path
    material = UsdShade.Material(stages.define(stage, str(path), "Material"))
    shader = UsdShade.Shader.Define(stage, path.AppendChild("Surface"))
    shader.CreateIdAttr("UsdPreviewSurface")
    shader.CreateInput("diffuseColor", Sdf.ValueTypeNames.Color3f).Set(Gf.Vec3f(*rgb))
    material.CreateSurfaceOutput().ConnectToSource(shader.CreateOutput("surface", Sdf.ValueTypeNames.Token))
    return path
