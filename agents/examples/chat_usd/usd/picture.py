"""The picture of a change: the scene before and after, from one camera, with the changed prims marked."""

import io
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pxr import Sdf, Usd, UsdGeom

import agents

from . import placement, raster, shapes
from .effects import Effect, renamed
from .raster import Camera
from .shapes import Array, Piece

PANEL, INSET = (900, 720), (300, 240)
GAP, HEADER, FOOTER = 12, 96, 84
SHRINK = 1.5
"""It is drawn larger and then shrunk, which smooths its edges."""
INK, PAPER = (24, 30, 42), (255, 255, 255)
MOST_BADGES = 12
ADDED, CHANGED, REMOVED = "added", "changed", "removed"


@dataclass
class Scene:
    """One side of the picture."""

    pieces: list[Piece]
    corners: Array
    """The corners of each piece's bounding box."""
    owners: Array
    """For each piece, its index among the marks, or -1."""
    places: dict[int, Array]
    """For each mark that this side has, the corners of its pieces, or the one point of a light or a camera."""


def of_change(stage: Usd.Stage, edit: Callable[[Usd.Stage], Effect]) -> tuple[agents.Image, list[str]]:
    """The picture, and the notes to show with it. It leaves the stage as it is on disk."""
    effect = edit(stage)
    after = _read(stage, effect.paths)
    stage.GetRootLayer().Reload(force=True)
    before = _read(stage, effect.paths | effect.renamed.keys())
    return draw(before, after, effect, UsdGeom.GetStageUpAxis(stage)), effect.notes[:10]


Reading = tuple[list[Piece], dict[Sdf.Path, Array | None]]
"""A stage's pieces, and which of the edited prims it has, with the position of those that have one."""


def _read(stage: Usd.Stage, edited: set[Sdf.Path]) -> Reading:
    prims = [prim for prim in map(stage.GetPrimAtPath, sorted(edited)) if prim and prim.IsActive()]
    places = {
        prim.GetPath(): np.array([placement.position(prim)]) if prim.IsA(UsdGeom.Xformable) else None for prim in prims
    }
    return shapes.pieces(stage, list(places)), places


def draw(before: Reading, after: Reading, effect: Effect, up: str) -> agents.Image:
    names = effect.renamed
    before = (
        [replace(piece, path=renamed(piece.path, names)) for piece in before[0]] if names else before[0],
        {renamed(path, names): place for path, place in before[1].items()},
    )
    marks, scenes = _compare(before, after)
    axes = raster.looking(up, around=28, above=30)
    focus, context = _worth_framing(scenes, "XYZ".index(up))
    camera = Camera.framing(context, axes, PANEL, 0.8)
    close_up = Camera.framing(focus, axes, INSET, 0.55)
    needs_inset = bool(marks) and np.ptp(focus, axis=0).any() and close_up.zoom > 6 * camera.zoom

    canvas = Image.new("RGB", (2 * PANEL[0] + GAP, HEADER + PANEL[1] + FOOTER), PAPER)
    pen, remarks = ImageDraw.Draw(canvas), set[str]()
    round_ones = max(sum(piece.kind in shapes.ROUND for piece in scene.pieces) for scene in scenes)
    sides = 48 if round_ones <= 20 else 24 if round_ones <= 150 else 12 if round_ones <= 500 else 8
    solids = [shapes.triangles(scene.pieces, sides) for scene in scenes]
    walls = {path for scene, solid in zip(scenes, solids, strict=True) for path in _in_the_way(scene, solid[0], camera)}
    remarks |= {"cut open"} if walls else set()
    for scene, (whole, boxed), title, left in zip(
        scenes, solids, ("Before", "After"), (0, PANEL[0] + GAP), strict=True
    ):
        triangles = _cut_open(scene, whole, walls, focus, camera) if walls else whole
        panel, owners = _view(scene, triangles, camera, context, up)
        _annotate(panel, scene, scenes[0] if left else None, list(marks.items()), camera, owners)
        if needs_inset:
            inset = _view(scene, triangles, close_up, focus, up)[0]
            ImageDraw.Draw(inset).rectangle((0, 0, INSET[0] - 1, INSET[1] - 1), outline=INK, width=3)
            ImageDraw.Draw(inset).text((14, 8), "Close-up", INK, _font(34), stroke_width=3, stroke_fill=PAPER)
            is_right = camera.project(focus).mean(axis=0)[0] > PANEL[0] / 2
            panel.paste(inset, (16 if is_right else PANEL[0] - INSET[0] - 16, PANEL[1] - INSET[1] - 16))
        if not scene.pieces and not scene.places:
            ImageDraw.Draw(panel).text((PANEL[0] / 2, PANEL[1] / 2), "Nothing to see", (96, 105, 122), _font(52), "mm")
        canvas.paste(panel, (left, HEADER))
        pen.text((left + 28, HEADER / 2), title, INK, _font(60), "lm", stroke_width=1)
        remarks |= {"some drawn as boxes"} if boxed else set()
        remarks |= {f"first {shapes.MOST_PIECES:,} shapes"} if len(scene.pieces) == shapes.MOST_PIECES else set()

    x, y, sentences = 28.0, HEADER + PANEL[1] + FOOTER / 2, []
    for kind in (ADDED, CHANGED, REMOVED):
        if paths := [str(path) for path in marks if marks[path] == kind]:
            _badge(pen, x + 26, y, kind)
            pen.text((x + 66, y), label := f"{len(paths):,} {kind}", INK, _font(50), "lm")
            x += pen.textlength(label, _font(50)) + 110
            named = ", ".join(path if len(path) <= 36 else f"…{path[-35:]}" for path in paths[:3])
            sentences.append(f"{kind.title()}: {named}{f' and {len(paths) - 3:,} more' if paths[3:] else ''}.")
    pen.text((canvas.width - 28, HEADER / 2), ", ".join(sorted(remarks)), INK, _font(30), "rm")

    file = io.BytesIO()
    canvas = canvas.resize((round(canvas.width / SHRINK), round(canvas.height / SHRINK)), Image.Resampling.HAMMING)
    canvas.save(file, "PNG", compress_level=3)
    if file.tell() > 900_000:  # near what an Image may hold
        canvas.quantize().save(file := io.BytesIO(), "PNG")
    said = effect.report if len(effect.report) <= 160 and "\n" not in effect.report else " ".join(sentences)
    return agents.Image(file.getvalue(), alt=f"The scene before and after. {said}")


def _compare(before: Reading, after: Reading) -> tuple[dict[Sdf.Path, str], list[Scene]]:
    """The marks, and both sides. A mark is an edited prim with all its pieces, or any other that looks different."""
    edited = before[1].keys() | after[1].keys()
    old, new = defaultdict[Sdf.Path, list[Piece]](list), defaultdict[Sdf.Path, list[Piece]](list)
    for by_path, (pieces, _) in ((old, before), (new, after)):
        for piece in pieces:
            by_path[piece.path].append(piece)
    # Where the list was cut short, a piece that one side lacks may only have been left out.
    is_cut = shapes.MOST_PIECES in (len(before[0]), len(after[0]))
    owners = {}
    for path in old.keys() | new.keys():
        if owner := next((above for above in path.GetAncestorsRange() if above in edited), None):
            owners[path] = owner
        elif old.get(path) != new.get(path) and not (is_cut and len(old[path]) != len(new[path])):
            owners[path] = path
    # A new parent gets no mark of its own if its children have theirs.
    parents = {above for path in set(owners.values()) for above in path.GetPrefixes()[:-1]}
    marks = {}
    for path in sorted({*owners.values(), *(edited - parents)}):
        was, stays = (path in places if path in edited else True for _, places in (before, after))
        marks[path] = CHANGED if was == stays else ADDED if stays else REMOVED
    numbers, drawn, scenes = {path: number for number, path in enumerate(marks)}, set(owners.values()), []
    for pieces, points in (before, after):
        corners = (shapes.CORNERS @ shapes.matrices(pieces))[..., :3]
        of_pieces = np.array([numbers.get(owners.get(piece.path), -1) for piece in pieces], int)
        places = {number: corners[of_pieces == number].reshape(-1, 3) for number in set(of_pieces.tolist()) - {-1}}
        places |= {
            numbers[path]: at for path, at in points.items() if at is not None and path in marks and path not in drawn
        }
        scenes.append(Scene(pieces, corners, of_pieces, places))
    return marks, scenes


def _worth_framing(scenes: list[Scene], up: int) -> tuple[Array, Array]:
    """The corners of what changed, and those together with its neighbours. A ground or a sky would dwarf both."""
    changed = [points for scene in scenes for points in scene.places.values()]
    others = np.concatenate([scene.corners[scene.owners < 0] for scene in scenes])
    sizes = np.ptp(others, axis=1)
    spans = np.linalg.norm(sizes, axis=1)
    if not changed:
        usual = others[spans <= 10 * np.median(spans)].reshape(-1, 3) if len(others) else np.zeros((1, 3))
        return usual, usual
    focus = np.concatenate(changed)
    reach = np.linalg.norm(np.ptp(focus, axis=0))
    distances = np.linalg.norm(others.mean(axis=1) - focus.mean(axis=0), axis=1)
    is_ground = (sizes[:, up] < 0.05 * spans) & (spans > 1.5 * reach)
    is_around = (spans > 12 * reach) & (distances < spans / 2) & (reach > 0)
    others, distances = others[~is_ground & ~is_around], distances[~is_ground & ~is_around]
    near = others[distances <= max(2.5 * reach, 2 * distances.min())] if len(others) else others
    return focus, np.concatenate([focus, near.reshape(-1, 3)])


def _in_the_way(scene: Scene, triangles: shapes.Triangles, camera: Camera) -> set[Sdf.Path]:
    """The prims that hide nearly all of the change, such as a room's walls and ceiling, up to three deep."""
    is_marked, walls = np.append(scene.owners, -1) >= 0, set[Sdf.Path]()
    if is_marked.sum() in (0, len(scene.pieces)):
        return walls
    covered = raster.front_pieces(triangles.where(is_marked[triangles.pieces]), camera) >= 0
    for _ in range(3):
        front = raster.front_pieces(triangles, camera)[covered]
        if np.count_nonzero(is_marked[front]) >= 0.2 * len(front):
            break
        hiding = np.unique(front[~is_marked[front]])
        walls |= {scene.pieces[index].path for index in hiding}
        triangles = triangles.where(~np.isin(triangles.pieces, hiding))
    return walls


def _cut_open(
    scene: Scene, triangles: shapes.Triangles, walls: set[Sdf.Path], focus: Array, camera: Camera
) -> shapes.Triangles:
    """Without those faces of the walls that have the camera on one side and the change on the other."""
    is_wall = np.array([piece.path in walls for piece in scene.pieces], bool)[triangles.pieces]
    normals, to_change = triangles.normals.sum(axis=1), focus.mean(axis=0) - triangles.corners[:, 0]
    return triangles.where(~is_wall | ((normals @ camera.axes[:, 2]) * (normals * to_change).sum(axis=1) >= 0))


def _view(
    scene: Scene, triangles: shapes.Triangles, camera: Camera, framed: Array, up: str
) -> tuple[Image.Image, Array]:
    """The scene with its marked prims outlined, and the mark that each pixel shows."""
    sun = Camera.framing(framed, raster.looking(up, around=-22, above=60), (900, 900), 0.7)
    image, pieces = raster.render(triangles, camera, sun)
    _rule_ground(image, scene, pieces, camera, "XYZ".index(up))
    # A faint line parts neighbours of one colour.
    edges = np.zeros(pieces.shape, bool)
    edges[:-1] |= pieces[:-1] != pieces[1:]
    edges[:, :-1] |= pieces[:, :-1] != pieces[:, 1:]
    image.paste(INK, mask=Image.fromarray(edges * np.uint8(70)))
    owners = np.append(scene.owners, -1)[pieces]
    # The outline lies outside the prim, to leave its colour alone, and is light and dark, to show on any ground.
    marked, width = owners >= 0, 3 if len(scene.places) <= 100 else 1
    if marked.any():
        halo = _grown(marked, width)
        for colour, area in ((INK, _grown(halo, width + 1)), (PAPER, halo)):
            image.paste(colour, mask=Image.fromarray(area & ~marked))
    return image, owners


def _rule_ground(image: Image.Image, scene: Scene, pieces: Array, camera: Camera, up: int) -> None:
    """Faint lines on the widest level surface, a power of ten apart. Without them a large floor is a blank wall."""
    sizes = np.ptp(scene.corners, axis=1)
    widths = np.where(sizes[:, up] < 0.05 * sizes.max(axis=1), sizes.max(axis=1), 0)
    if not widths.any() or widths.max() * camera.zoom < camera.size[0] / 2:
        return
    ground, step = widths.argmax(), 10 ** np.ceil(np.log10(28 / camera.zoom))
    # Where the middle of the picture meets the ground.
    middle, towards = camera.axes @ camera.centre, camera.axes[:, 2]
    middle += towards * (scene.corners[ground, :, up].max() - middle[up]) / towards[up]
    level = [axis for axis in range(3) if axis != up]
    middle[level] = np.round(middle[level] / step) * step
    lines, (one, other) = Image.new("L", camera.size), np.eye(3)[level] * step
    for along, across in ((one, other), (other, one)):
        for line in range(-45, 46):
            ends = camera.project(middle + line * across + np.outer((-45, 45), along))
            ImageDraw.Draw(lines).line(ends[:, :2].ravel().tolist(), 20, 2)
    image.paste(INK, mask=Image.fromarray(np.asarray(lines) * (pieces == ground)))


def _grown(area: Array, steps: int) -> Array:
    for step in range(steps):
        source, area = area, area.copy()
        area[1:] |= source[:-1]
        area[:-1] |= source[1:]
        source = area.copy() if step % 2 else source  # a square and a cross in turn come close to a disc
        area[:, 1:] |= source[:, :-1]
        area[:, :-1] |= source[:, 1:]
    return area


def _annotate(
    panel: Image.Image,
    scene: Scene,
    earlier: Scene | None,
    marks: list[tuple[Sdf.Path, str]],
    camera: Camera,
    owners: Array,
) -> None:
    """Badges, a ring round what is hidden or tiny, and an arrow from where a prim was. Many would bury the scene."""
    if len(scene.places) > MOST_BADGES:
        return
    pen, badges = ImageDraw.Draw(panel), []
    for number, points in scene.places.items():
        seen = camera.project(points)[:, :2]
        centre, radius = seen.mean(axis=0), np.ptp(seen, axis=0).max() / 2
        showing = owners == number
        top = showing.any(axis=1).argmax()
        if np.count_nonzero(showing) < 150:
            radius = max(radius, 26)
            top = centre[1] - radius
            name = marks[number][0].name[:24]
            pen.text(
                (centre[0], centre[1] + radius + 10), name, INK, _font(40), "ma", stroke_width=4, stroke_fill=PAPER
            )
            for colour, grow, width in ((PAPER, 3, 11), (INK, 0, 5)):
                pen.circle(tuple(centre), radius + grow, outline=colour, width=width)
        if earlier and number in earlier.places:
            start = camera.project(earlier.places[number])[:, :2].mean(axis=0)
            if (length := np.linalg.norm(centre - start)) > 40:
                along = (centre - start) / length
                tip, side = centre - along * min(radius * 0.7, length * 0.4), np.array([-along[1], along[0]])
                for colour, grow in ((PAPER, 3), (INK, 0)):
                    base, spread = tip - along * (26 + grow), side * (14 + 2 * grow)
                    pen.line([*start, *base], colour, 6 + 2 * grow)
                    pen.circle(tuple(start), 9 + grow, colour)
                    pen.polygon([*(tip + along * 2 * grow), *(base + spread), *(base - spread)], colour)
        badges.append((centre[0], max(top - 38, 32), marks[number][1]))
    for x, y, kind in badges:
        _badge(pen, x, y, kind)


def _badge(pen: ImageDraw.ImageDraw, x: float, y: float, kind: str) -> None:
    """A plus, a minus, or a delta for a change."""
    pen.circle((x, y), 27, INK, PAPER, 3)
    if kind == CHANGED:
        pen.polygon([(x, y - 16), (x + 15, y + 11), (x - 15, y + 11)], outline=PAPER, width=4)
    else:
        pen.line((x - 13, y, x + 13, y), PAPER, 5)
    if kind == ADDED:
        pen.line((x, y - 13, x, y + 13), PAPER, 5)


def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
