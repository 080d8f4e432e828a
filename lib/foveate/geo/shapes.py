"""Areas on the map, as Shapely's polygons of longitude and latitude."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely
from shapely import MultiPolygon

from foveate.boxes import Array
from foveate.pose import metres_per_degree, signed_deg

Shape = Any
GRAIN_DEG = 2e-6
"""About 0.2 m. Finer detail is dropped, and so are the slivers that rounding leaves between rings."""
WORLD = (-180.0, -90.0, 180.0, 90.0)
NOTHING = MultiPolygon()


def enclosed(rings: Iterable[Any]) -> Shape:
    """All that lies inside any of these rings of [lon, lat]. It is cut at the antimeridian, as RFC 7946 asks."""
    if not (rings := [ring for ring in rings if len(ring) >= 3]):
        return NOTHING
    lengths = [len(ring) for ring in rings]
    points, owners = np.concatenate(rings, dtype=float), np.repeat(np.arange(len(lengths)), lengths)
    first = points[np.cumsum(lengths) - lengths, 0][owners]
    points[:, 0] = np.where(abs(points[:, 0] - first) > 180, first + signed_deg(points[:, 0] - first), points[:, 0])
    whole = shapely.union_all(_valid(shapely.polygons(shapely.linearrings(points, indices=owners))))
    if abs(points[:, 0]).max() <= 180:
        return whole
    return shapely.union_all([within(_valid(turned(whole, turn)), WORLD) for turn in (-360, 0, 360)])


def turned(shape: Shape, east_deg: float) -> Shape:
    return shapely.transform(shape, lambda xy: np.add(xy, (east_deg, 0)))


def polygons(shape: Shape) -> MultiPolygon:
    """Without the lines and points that are left where two shapes only touch."""
    return shapely.multipolygons(parts) if len(parts := _parts(shape)) else NOTHING


def within(shape: Shape, bounds: Any) -> MultiPolygon:
    return polygons(shape & shapely.box(*bounds))


def smoothed(shape: Shape, degrees: float) -> Shape:
    """Grown and shrunk again, which fills cracks; or with negative degrees the reverse, which removes slivers."""
    return _valid(shape.buffer(degrees, join_style="mitre").buffer(-degrees, join_style="mitre"))


def simplified(shape: Shape, degrees: float = GRAIN_DEG / 4) -> Shape:
    return _valid(shape.simplify(degrees))


def joined(pieces: Iterable[Shape]) -> MultiPolygon:
    """One shape as an export holds it: rounded to a centimetre, with anticlockwise outlines."""
    whole = shapely.union_all(list(pieces), grid_size=1e-7)
    return shapely.orient_polygons(polygons(shapely.set_precision(simplified(whole, GRAIN_DEG), 1e-7)))


def area_m2(shape: Shape) -> float:
    return float(areas_m2(_parts(shape)).sum())


def areas_m2(parts: Array) -> Array:
    east, north = metres_per_degree(shapely.get_y(shapely.centroid(parts)))
    return shapely.area(parts) * east * north


def rings_of(shape: Shape) -> list[Any]:
    """Its outlines and holes, as a page draws them."""
    rings = shapely.get_rings(_parts(shape))
    return [shapely.get_coordinates(ring).round(7).tolist() for ring in rings]


def _parts(shape: Shape) -> Array:
    parts = shapely.get_parts(shapely.get_parts(shape))
    return parts[shapely.area(parts) > 0]


def _valid(shape: Shape) -> Shape:
    return shapely.make_valid(shape, method="structure", keep_collapsed=False)
