"""Unites the many small polygons of ground.jsonl into the ground that was examined and the ground that was missed."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import shapely
from shapely import MultiPolygon

from foveate.pose import metres_per_degree, signed_deg

GRAIN_DEG = 2e-6
"""About 0.2 m. Finer detail is dropped, and so are the slivers that rounding leaves between rings."""
BATCH = 5000
MOST_CORNERS = 10_000
MAP = (-180, -90, 180, 90)


def covered(lines: Iterable[Mapping[str, Any]]) -> list[tuple[str, MultiPolygon, float]]:
    """From lines of ground.jsonl: the name, shape and square metres of the "examined" and the "missed" ground."""
    seen, examined = _Union(), _Union()
    for line in lines:
        seen.add([line["seen"]] if line.get("seen") else [])
        examined.add(line.get("examined") or [])
    done = _smoothed(examined.shape(), GRAIN_DEG)
    missed = _smoothed(seen.shape() - done, -2 * GRAIN_DEG)
    shapes = {"examined": _tidy(done), "missed": _tidy(missed)}
    return [(name, shape, _area_m2(shape)) for name, shape in shapes.items() if not shape.is_empty]


class _Union:
    """Unites rings a batch at a time, so that memory depends on the result, not on the flight's length."""

    def __init__(self) -> None:
        self._rings: list[Any] = []
        self._parts: list[Any] = []

    def add(self, rings: list[Any]) -> None:
        self._rings += [ring for ring in rings if ring and len(ring) >= 3]
        if len(self._rings) >= BATCH:
            self._unite()

    def shape(self) -> Any:
        self._unite()
        return shapely.union_all(self._parts)

    def _unite(self) -> None:
        if not self._rings:
            return
        lengths = [len(ring) for ring in self._rings]
        points, owners = np.concatenate(self._rings, dtype=float), np.repeat(np.arange(len(lengths)), lengths)
        # Let each ring run on past the antimeridian, then cut it there, as RFC 7946 asks.
        first = points[np.cumsum(lengths) - lengths, 0][owners]
        points[:, 0] = np.where(abs(points[:, 0] - first) > 180, first + signed_deg(points[:, 0] - first), points[:, 0])
        polygons = shapely.polygons(shapely.linearrings(points, indices=owners))
        whole = shapely.union_all(shapely.make_valid(polygons, method="structure", keep_collapsed=False))
        whole = whole.simplify(GRAIN_DEG / 4)
        for turn in (-360, 0, 360):
            self._parts.append(_on_the_map(shapely.transform(whole, lambda xy, turn=turn: np.add(xy, (turn, 0)))))
        self._rings = []


def _on_the_map(shape: Any) -> MultiPolygon:
    return _within(shapely.make_valid(shape), MAP)


def _within(shape: Any, bounds: Any) -> MultiPolygon:
    parts = shapely.get_parts(shape & shapely.box(*bounds))
    return MultiPolygon([part for part in shapely.get_parts(parts) if part.area > 0])


def _smoothed(shape: Any, degrees: float) -> Any:
    """Grown and shrunk again, which fills cracks; or with negative degrees the reverse, which removes slivers."""
    return shapely.union_all(list(_smoothed_pieces(shape, degrees, MAP)))


def _smoothed_pieces(shape: Any, degrees: float, bounds: Any) -> Iterator[Any]:
    """A buffer's time grows with the square of a shape's holes and parts, so a large shape is cut in two."""
    if shape.is_empty:
        return
    # A mitre reaches five times as far as the buffer, both ways.
    margin = 12 * abs(degrees) * np.array([-1, -1, 1, 1])
    own = (shape.bounds + margin).reshape(2, 2).clip(bounds[:2], bounds[2:])
    axis = int(np.argmax(own[1] - own[0]))
    if shapely.get_num_coordinates(shape) <= MOST_CORNERS or own[1, axis] - own[0, axis] < 4 * margin[-1]:
        yield _within(shape.buffer(degrees, join_style="mitre").buffer(-degrees, join_style="mitre"), bounds)
        return
    for end in 0, 1:
        half = own.copy()
        half[end, axis] = own[:, axis].mean()
        yield from _smoothed_pieces(_within(shape, half.ravel() + margin), degrees, half.ravel())


def _tidy(shape: Any) -> MultiPolygon:
    rounded = shapely.set_precision(shapely.make_valid(shape.simplify(GRAIN_DEG)), 1e-7)
    return shapely.orient_polygons(_on_the_map(rounded))


def _area_m2(shape: MultiPolygon) -> float:
    parts = shapely.get_parts(shape)
    east, north = metres_per_degree(shapely.get_y(shapely.centroid(parts)))
    return float((shapely.area(parts) * east * north).sum())
