"""What the reading tools return. Every list comes a page at a time, with its full length beside it."""

from dataclasses import dataclass

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class StageFacts:
    file: str
    up_axis: str
    meters_per_unit: float
    world_bounds: tuple[Vector, Vector] | None
    default_prim: str | None
    prim_count: int
    root_prims: list[str]
    layers: list[str]
    layer_count: int
    metadata: dict[str, str]
    problems: list[str]


@dataclass(frozen=True)
class Listed:
    path: str
    type: str
    position: Vector | None
    """In world space."""
    rotation: Vector | None
    scale: Vector | None
    world_bounds: tuple[Vector, Vector] | None
    material: str | None
    colour: Vector | None
    user_count: int | None
    """For a material, how many surfaces show it."""


@dataclass(frozen=True)
class Listing:
    prims: list[Listed]
    total: int
    next_offset: int | None


@dataclass(frozen=True)
class Transform:
    world_position: Vector
    rotation: Vector
    scale: Vector
    ops: list[str]


@dataclass(frozen=True)
class PrimFacts:
    path: str
    type: str
    transform: Transform | None
    world_bounds: tuple[Vector, Vector] | None
    material: str | None
    colour: Vector | None
    used_by: list[str]
    """For a material, the surfaces that show it."""
    user_count: int
    children: list[str]
    child_count: int
    attributes: dict[str, str]
    attribute_count: int
    metadata: dict[str, str]
    layers: list[str]


@dataclass(frozen=True)
class Asset:
    asset: str
    """Its path inside the asset folder."""
    description: str
    size: Vector | None
    """In the stage's units and axes."""
    bounds: tuple[Vector, Vector] | None
    """Its lowest and highest corner if it is added at (0, 0, 0)."""
    note: str


@dataclass(frozen=True)
class Matches:
    assets: list[Asset]
    files_searched: int
    files_left_out: int
    total: int
    next_offset: int | None


def written(vector: Vector) -> str:
    return f"({', '.join(f'{value:.12g}' for value in vector)})"
