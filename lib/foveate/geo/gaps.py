"""The gaps of a search: the connected parts of its area that are not examined, each with one cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foveate.geo.coverage import Piece, Tile
from foveate.pose import signed_deg

LEAST_M2 = 2.0
"""About the ground that a person lies on."""
TREES = "Ground under trees, roofs or water can't be seen from the air, even where it counts as examined."
_COMPASS = np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)])


@dataclass(frozen=True, slots=True)
class Gap:
    name: str
    pieces: list[Piece]

    def fields(self) -> dict[str, Any]:
        """Its place is its centre, or if that lies outside it or at its edge, a point well inside."""
        shapes, areas_m2 = [piece.shape for piece in self.pieces], [piece.area_m2 for piece in self.pieces]
        lons, lats = shapely.get_coordinates(shapely.centroid(shapes)).T
        lon = signed_deg(lons[0] + np.average(signed_deg(lons - lons[0]), weights=areas_m2))
        lat = np.average(lats, weights=areas_m2)
        largest = shapes[int(np.argmax(areas_m2))]
        around = (lon, lat) + _COMPASS * largest.area / largest.length / 2  # For a strip, a quarter of its width.
        if not shapely.intersects_xy(np.array(shapes)[:, None], signed_deg(around[:, 0]), around[:, 1]).any(0).all():
            lon, lat = shapely.maximum_inscribed_circle(largest).coords[0]
        return {
            "name": self.name,
            "cause": self.pieces[0].cause,
            "area_m2": round(sum(areas_m2)),
            "lat": round(float(lat), 6),
            "lon": round(float(lon), 6),
        }


def ranked_gaps(tiles: Sequence[Tile], most: int | None = None) -> tuple[list[Gap], int]:
    """The gaps of these settled tiles, largest first and at most `most`, and how many there are."""
    if not (pieces := [piece for tile in tiles for piece in tile.pieces]):
        return [], 0
    at = {piece.number: index for index, piece in enumerate(pieces)}
    links = np.array([(at[a], at[b]) for tile in tiles for a, b in tile.links if b in at], int).reshape(-1, 2)
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(len(pieces),) * 2)
    labels = connected_components(graph, directed=False)[1]
    areas_m2 = np.bincount(labels, [piece.area_m2 for piece in pieces])
    order = np.argsort(-areas_m2, kind="stable")[: np.count_nonzero(areas_m2 >= LEAST_M2)]
    gaps = {label: Gap(f"gap {number}", []) for number, label in enumerate(order[:most].tolist(), 1)}
    for index in np.flatnonzero(np.isin(labels, order[:most])).tolist():
        gaps[labels[index]].pieces.append(pieces[index])
    return list(gaps.values()), len(order)
