"""Unites the many small polygons of ground.jsonl into the ground that was examined, and the ground that was not.

The world is kept as tiles, and one that has grown intricate is cut in two. New lines change only the tiles that they
touch, so adding one costs the same however long the flight has been.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, islice, repeat
from typing import Any

import numpy as np
import shapely

from foveate.boxes import Array
from foveate.geo.shapes import (
    GRAIN_DEG,
    NOTHING,
    WORLD,
    Shape,
    area_m2,
    areas_m2,
    enclosed,
    joined,
    polygons,
    simplified,
    smoothed,
    turned,
    within,
)

NOT_FLOWN = "not flown"
CAUSES = {
    "usable": "out of budget",
    **{cause: cause for cause in ("blurred", "glare", "dark", "covered", "thermal", "masked", "hidden")},
    "too far": "too high",
}
"""A gap's cause, by what a view of it was like. Ground that was in several views takes the first that applies."""
MOST_CORNERS = 300
SLIVER_DEG = 2 * GRAIN_DEG
"""Unexamined ground that is under twice as wide as this is left out."""
MARGIN = 12 * SLIVER_DEG * np.array([-1, -1, 1, 1])
"""A tile also holds this much of its surroundings, since smoothing reaches so far at a sharp corner."""
TOUCHING_DEG = 1e-9


@dataclass(frozen=True, slots=True)
class Piece:
    """The part of a gap that lies in one tile."""

    number: int
    cause: str
    shape: Shape
    area_m2: float


@dataclass(eq=False, slots=True)
class Tile:
    number: int
    bounds: Array
    layers: dict[str, Shape]
    """The search "area", the ground "seen" and "examined", and that of each of `CAUSES`. The rest follows from them."""
    examined: Shape = NOTHING
    missed: Shape = NOTHING
    """In view, but never examined."""
    searched_m2: float = 0.0
    """What is examined of the search area."""
    pieces: list[Piece] = field(default_factory=list)
    links: list[tuple[int, int]] = field(default_factory=list)
    """The numbers of its pieces and of those that they touched when it last changed."""


class Coverage:
    def __init__(self, area: Shape | None = None) -> None:
        self._numbers = count()
        self.tiles = [Tile(next(self._numbers), np.array(WORLD), {})]
        self._changed: dict[int, Tile | None] = {}
        self._spread({"area": area or NOTHING})

    def add(self, lines: Iterable[Mapping[str, Any]]) -> None:
        """Takes some hundreds of lines of ground.jsonl, or fewer."""
        examined: list[Any] = []
        clear, layers = [], defaultdict(list)
        for line in lines:
            examined += line.get("examined") or []
            if line.get("seen") and not line.get("unusable"):
                clear.append(line["seen"])
            elif line.get("seen"):
                # Grown, so that rounding leaves no usable hairline along the edge of the view.
                seen, unusable = enclosed([line["seen"]]), line["unusable"].items()
                grown = {cause: enclosed(rings).buffer(SLIVER_DEG, join_style="bevel") for cause, rings in unusable}
                faults = {cause: polygons(shape & seen) for cause, shape in grown.items()}
                usable = seen - shapely.union_all(list(grown.values()))
                for name, shape in (faults | {"seen": seen, "usable": usable}).items():
                    layers[name].append(shape)
        layers["examined"], seen = [enclosed(examined)], enclosed(clear)
        layers["seen"].append(seen)
        layers["usable"].append(seen)
        self._spread({name: simplified(shapely.union_all(shapes)) for name, shapes in layers.items()})

    def settle(self) -> dict[int, Tile | None]:
        """Brings the tiles up to date. Returns those that have changed, with None for those that are gone."""
        changed, self._changed = self._changed, {}
        for tile in filter(None, changed.values()):
            self._work_out(tile)
        for tile in filter(None, changed.values()):
            self._link(tile)
        return changed

    def whole(self) -> dict[str, Shape]:
        """The "examined" and the "missed" ground as last settled, where there is any."""
        shapes = {name: joined(getattr(tile, name) for tile in self.tiles) for name in ("examined", "missed")}
        return {name: shape for name, shape in shapes.items() if not shape.is_empty}

    def _touched(self, shape: Shape) -> list[Tile]:
        boxes = shapely.box(*(np.array([tile.bounds for tile in self.tiles]) + MARGIN).T)
        shapely.prepare(shape)
        return [self.tiles[at] for at in np.flatnonzero(shapely.intersects(shape, boxes))]

    def _spread(self, layers: dict[str, Shape]) -> None:
        touched = set()
        for name, shape in layers.items():
            for tile in self._touched(shape):
                old, new = tile.layers.get(name, NOTHING), within(shape, tile.bounds + MARGIN)
                if not old.covers(new):
                    tile.layers[name] = simplified(old | new)
                    touched.add(tile)
        self.tiles = [part for tile in self.tiles for part in (self._cut(tile) if tile in touched else [tile])]

    def _cut(self, tile: Tile) -> Iterator[Tile]:
        """A changed tile, or its parts if it has too many corners."""
        corners = shapely.get_coordinates(list(tile.layers.values())).clip(tile.bounds[:2], tile.bounds[2:])
        if len(corners) <= MOST_CORNERS or (sides := np.ptp(corners, axis=0)).max() < 4 * MARGIN[-1]:
            self._changed[tile.number] = tile
            yield tile
            return
        self._changed[tile.number], axis = None, int(sides.argmax())
        for edge in axis, axis + 2:
            bounds = tile.bounds.copy()
            bounds[edge] = round(corners[:, axis].min() + sides[axis] / 2, 6)
            layers = {name: within(shape, bounds + MARGIN) for name, shape in tile.layers.items()}
            yield from self._cut(Tile(next(self._numbers), bounds, layers))

    def _work_out(self, tile: Tile) -> None:
        def inside(shape: Shape) -> Shape:
            return NOTHING if shape.is_empty else within(smoothed(shape, -SLIVER_DEG), tile.bounds)

        examined = smoothed(tile.layers.get("examined", NOTHING), GRAIN_DEG)
        missed, area = polygons(tile.layers.get("seen", NOTHING) - examined), tile.layers.get("area", NOTHING)
        tile.examined, tile.missed = within(examined, tile.bounds), inside(missed)
        tile.searched_m2, left, gaps = area_m2(tile.examined & area), polygons(area - examined), {}
        for name, cause in CAUSES.items():
            if name in tile.layers:
                gaps[cause] = polygons(left & tile.layers[name])
                left = polygons(left - tile.layers[name])
        tile.pieces = []
        for cause, shape in (gaps | {NOT_FLOWN: left}).items():
            parts = shapely.get_parts(inside(shape))
            tile.pieces += map(Piece, islice(self._numbers, len(parts)), repeat(cause), parts, areas_m2(parts).tolist())

    def _link(self, tile: Tile) -> None:
        tile.links, shapes = [], np.array([piece.shape for piece in tile.pieces])
        for turn in (-360, 0, 360) if tile.pieces else ():
            around = self._touched(turned(shapely.box(*shapely.total_bounds(shapes)), turn))
            others = [piece for other in around if turn or other is not tile for piece in other.pieces]
            tree = shapely.STRtree([piece.shape for piece in others])
            for own, other in tree.query(turned(shapes, turn), "dwithin", TOUCHING_DEG).T.tolist():
                if tile.pieces[own].cause == others[other].cause:
                    tile.links.append((tile.pieces[own].number, others[other].number))
