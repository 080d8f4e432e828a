"""Reads a search area from KML, KMZ or GeoJSON, as map programs save them."""

import io
import json
import re
import zlib
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

import numpy as np
import orjson
import shapely

from foveate.boxes import Array
from foveate.errors import UsageError
from foveate.geo.shapes import Shape, area_m2, enclosed, polygons
from foveate.pose import offset_m

MOST_BYTES, MOST_CORNERS = 30_000_000, 50_000
LEAST_M2 = 1.0
CLOSED_WITHIN = 0.02
"""A line is an outline if its ends are no further apart than this share of its length."""
LIKE_WGS_84 = "CRS84", "CRS83", "4326", "4979", "4258", "4269", "6318", "4617", "4283", "7844", "4167"
"""WGS 84, and the datums of Europe, North America, Australia and New Zealand that lie within 2 m of it."""
_USE_WGS_84 = "save it again in WGS 84 (EPSG:4326), with each longitude before its latitude"

Drawn = tuple[list[list[Any]], list[Any]]
"""A file's polygons, each as its outline and then its holes, and its lines."""


def read_search_area(path: Path) -> Shape:
    """All the polygons of the file together, or if it has none, its closed lines. Raises UsageError."""
    try:
        drawn = [_shapes(data) for data in _documents(path)]
        return _area([area for areas, _ in drawn for area in areas], [line for _, lines in drawn for line in lines])
    except OSError as error:
        why = f"the file can't be read: {error.strerror}"
    except (BadZipFile, zlib.error, RuntimeError, EOFError):
        why = "the KMZ is damaged: save it again"
    except (expat.ExpatError, orjson.JSONDecodeError) as error:
        why = f"the file is damaged or cut short at line {error.lineno}: save it again"
    except (TypeError, KeyError):
        why = "a shape in it has no proper coordinates"
    except ValueError as error:
        why = str(error)
    raise UsageError(f"search_area {path}: {why}")


def as_geojson(path: Path) -> bytes:
    """The file's search area as one GeoJSON shape. Raises UsageError."""
    return orjson.dumps(read_search_area(path).__geo_interface__)


def _documents(path: Path) -> list[bytes]:
    """The file, or each KML in a KMZ. GDAL, and so QGIS, puts each layer in one of its own."""
    too_large = ValueError(f"the file is over the limit of {MOST_BYTES // 10**6} MB: export the area alone")
    with path.open("rb") as file:
        if len(data := file.read(MOST_BYTES + 1)) > MOST_BYTES:
            raise too_large
    if not data.startswith(b"PK"):
        return [data]
    with ZipFile(io.BytesIO(data)) as archive:
        # A Mac adds a file of its own, with a dot in front, for each one that it packs.
        packed = [each for each in archive.infolist() if fnmatch(Path(each.filename.lower()).name, "[!.]*.kml")]
        if not packed:
            raise ValueError("the archive has no KML in it: export the area as KML or GeoJSON")
        if sum(each.file_size for each in packed) > MOST_BYTES:
            raise too_large
        return [archive.open(each).read(each.file_size) for each in packed]


def _shapes(data: bytes) -> Drawn:
    text = data.decode(json.detect_encoding(data), "replace").strip()  # Only its numbers matter.
    if not text.startswith(("<", "{", "[")):
        raise ValueError("it is not KML, KMZ or GeoJSON: export the area from your map as one of these")
    return _kml(text) if text.startswith("<") else _geojson(text)


def _kml(text: str) -> Drawn:
    """Namespaces are not checked, as Google Earth has written prefixes that it never declared."""
    areas: list[list[Any]] = []
    lines: list[Any] = []
    inside: list[str] = []
    words: list[str] = []

    def begin(name: str, _: object) -> None:
        inside.append(name.rpartition(":")[2].lower())
        words.clear()
        if inside[-1] == "polygon":
            areas.append([])

    def end(_: str) -> None:
        if inside.pop() != "coordinates":
            return
        points = [point.split(",") for point in re.sub(r" ?, ?", ",", " ".join("".join(words).split())).split()]
        if inside[-3:] == ["polygon", "outerboundaryis", "linearring"]:
            areas[-1].insert(0, points)
        elif inside[-3:] == ["polygon", "innerboundaryis", "linearring"]:
            areas[-1].append(points)
        elif inside[-1:] in (["linearring"], ["linestring"]):
            lines.append(points)

    def refuse(*_: object) -> None:
        raise ValueError("it declares XML entities, which KML does not use")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = begin, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = words.append, refuse
    parser.Parse(text, True)
    return areas, lines


def _geojson(text: str) -> Drawn:
    areas: list[list[Any]] = []
    lines: list[Any] = []
    for item in _objects(orjson.loads(text)):
        if (crs := item.get("crs")) and not set(re.findall(r"\w+", str(crs).upper())).intersection(LIKE_WGS_84):
            raise ValueError(f"it is in another coordinate system: {_USE_WGS_84}")
        kind = str(item.get("type")).lower()
        if kind.endswith(("polygon", "linestring")):
            own = item["coordinates"] if kind.startswith("multi") else [item["coordinates"]]
            (areas if kind.endswith("polygon") else lines).extend(own)
    return areas, lines


def _objects(whole: Any) -> Iterator[dict[str, Any]]:
    waiting = [whole]
    while waiting:
        if isinstance(item := waiting.pop(), list):
            waiting += item
        elif isinstance(item, dict):
            yield item
            waiting += [item.get(name) for name in ("features", "geometry", "geometries")]


def _area(areas: list[list[Any]], lines: list[Any]) -> Shape:
    areas = [rings for rings in areas if any(rings)] or [[line] for line in lines if line and _is_closed(_points(line))]
    if sum(len(ring) for rings in areas for ring in rings) > MOST_CORNERS:
        raise ValueError(f"it has more than the limit of {MOST_CORNERS:,} corners: simplify it")
    outlined = ([_points(ring) for ring in rings if ring] for rings in areas)
    area = polygons(shapely.union_all([enclosed(rings[:1]) - enclosed(rings[1:]) for rings in outlined]))
    if area_m2(area) < LEAST_M2:
        raise ValueError("it has no polygon: draw the area as a polygon, and export that itself, not a link to it")
    return area


def _points(ring: Any) -> Array:
    """CalTopo adds a height and a time to each point."""
    try:
        points = np.array([[float(lon), float(lat)] for lon, lat, *_ in ring])
    except ValueError:
        raise ValueError("a corner is not written as longitude,latitude") from None
    if any(isinstance(point, list) and len(point) > 4 for point in ring):
        raise ValueError("a corner has too many numbers: write decimals with a point, and a space between corners")
    if not (abs(points) <= (360, 90)).all():
        raise ValueError(f"its corners are not longitudes and latitudes: {_USE_WGS_84}")
    return points


def _is_closed(points: Array) -> bool:
    (lon, lat), (to_lon, to_lat) = points.T, np.roll(points, -1, 0).T
    steps_m = np.hypot(*offset_m(lat, lon, to_lat, to_lon))
    return bool(steps_m[-1] <= CLOSED_WITHIN * steps_m.sum())
