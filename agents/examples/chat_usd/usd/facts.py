"""Reading the stage, in answers that stay small however large it is."""

from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path

from pxr import Sdf, Usd, UsdGeom, UsdShade

from ..results import Listed, Listing, PrimFacts, StageFacts, Transform, Vector
from . import placement, stages

MOST = 40


def of_stage(stage: Usd.Stage) -> StageFacts:
    layers = _names([*stage.GetLayerStack(), *sorted(stage.GetUsedLayers(), key=lambda layer: layer.identifier)])
    default = stage.GetDefaultPrim()
    return StageFacts(
        file=layers[0],
        up_axis=UsdGeom.GetStageUpAxis(stage),
        meters_per_unit=UsdGeom.GetStageMetersPerUnit(stage),
        default_prim=str(default.GetPath()) if default else None,
        prim_count=sum(1 for _ in stages.prims(stage)),
        root_prims=_paths(stage.GetPseudoRoot().GetChildren()),
        layers=layers[:MOST],
        layer_count=len(layers),
        metadata=_texts(stage.GetPseudoRoot().GetAllAuthoredMetadata()),
        problems=[str(error)[:300] for error in stage.GetCompositionErrors()[:5]],
    )


def listing(stage: Usd.Stage, matching: str, under: str) -> Listing:
    top, wanted = stages.prim_at(stage, under), _letters(matching)
    below = (prim for prim in Usd.PrimRange(top, Usd.TraverseInstanceProxies()) if prim != top)
    found = [prim for prim in below if wanted in _letters(prim.GetName()) or wanted in _letters(prim.GetTypeName())]
    # What is cut off is the deepest and the least alike, so the top of the hierarchy is always there.
    best = sorted(found, key=lambda prim: (_letters(prim.GetName()) != wanted, prim.GetPath().pathElementCount))[:MOST]
    in_order = sorted(best, key=lambda prim: prim.GetPath())
    return Listing([Listed(str(prim.GetPath()), prim.GetTypeName()) for prim in in_order], len(found))


def of_prim(stage: Usd.Stage, path: str) -> PrimFacts:
    prim = stages.prim_at(stage, path)
    material, _ = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()
    children = prim.GetFilteredChildren(Usd.TraverseInstanceProxies())
    attributes = sorted(filter(Usd.Attribute.HasValue, prim.GetAttributes()), key=lambda a: not a.HasAuthoredValue())
    return PrimFacts(
        path=str(prim.GetPath()),
        type=prim.GetTypeName(),
        transform=_transform(prim) if prim.IsA(UsdGeom.Xformable) else None,
        world_bounds=_bounds(prim),
        material=str(material.GetPath()) if material else None,
        children=_paths(children),
        child_count=len(children),
        attributes=_texts({attribute.GetName(): attribute.Get(placement.TIME) for attribute in attributes[:MOST]}),
        attribute_count=len(attributes),
        metadata=_texts(prim.GetAllAuthoredMetadata()),
        layers=_names(spec.layer for spec in prim.GetPrimStack())[:MOST],
    )


def _transform(prim: Usd.Prim) -> Transform:
    ops = [op.GetOpName() for op in UsdGeom.Xformable(prim).GetOrderedXformOps()]
    return Transform(placement.position(prim), placement.rotation(prim), placement.scale(prim), ops[:MOST])


def _bounds(prim: Usd.Prim) -> tuple[Vector, Vector] | None:
    box = UsdGeom.BBoxCache(placement.TIME, ["default", "render"]).ComputeWorldBound(prim).ComputeAlignedRange()
    return None if box.IsEmpty() else (placement.vector(box.GetMin()), placement.vector(box.GetMax()))


def _paths(prims: list[Usd.Prim]) -> list[str]:
    return [str(prim.GetPath()) for prim in prims[:MOST]]


def _names(layers: Iterable[Sdf.Layer]) -> list[str]:
    return [Path(path).name for path in dict.fromkeys(layer.realPath for layer in layers if not layer.anonymous)]


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    return {name: _text(value) for name, value in islice(values.items(), MOST)}


def _text(value: object) -> str:
    if getattr(value, "_isVtArray", False) and (count := len(value)) > 8:  # type: ignore[arg-type]
        return f"{count:,} values"
    text = str(value)
    return text if len(text) <= 200 else f"{text[:200]}…"


def _letters(name: str) -> str:
    """So that "floor lamp" finds FloorLamp and floor_lamp."""
    return "".join(filter(str.isalnum, name.lower()))
