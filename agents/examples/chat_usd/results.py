"""What the reading tools return. Every list is cut short, with its full length beside it."""

from dataclasses import dataclass

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class StageFacts:
    file: str
    up_axis: str
    meters_per_unit: float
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


@dataclass(frozen=True)
class Listing:
    prims: list[Listed]
    total: int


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


@dataclass(frozen=True)
class Matches:
    assets: list[Asset]
    files_searched: int
    files_left_out: int


def written(vector: Vector) -> str:
    return f"({', '.join(f'{value:.12g}' for value in vector)})"
