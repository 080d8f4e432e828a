"""The examined ground and the gaps of a search, as files that maps, spreadsheets and GPS units open."""

import math
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from foveate.exports.formats import Row, description, geojson, kml, kml_polygons, placemark, table, tag
from foveate.exports.maps import GAPS, GROUND
from foveate.geo.coverage import NOT_FLOWN
from foveate.geo.gaps import TREES, Gap
from foveate.geo.shapes import Shape, area_m2, joined, rings_of
from foveate.pose import signed_deg
from foveate.store import folder as disk

Search = dict[str, Any]
"""The search area's `area_m2`, `examined_share` and `gap_count`."""
_GPX = "http://www.topografix.com/GPX/1/1"


def write_ground(folder: Path, areas: dict[str, Shape], area: Shape | None, search: Search | None, unread: str) -> None:
    """Writes `GROUND`. `areas` are the examined and the missed ground, and `area` is the search area."""
    rows: list[Row] = [{"name": name, "area_m2": round(area_m2(shape))} for name, shape in areas.items()]
    shapes, styles = list(areas.values()), list(areas)
    if search:
        rows.append({"name": "search area"} | {name: search[name] for name in ("area_m2", "examined_share")})
        shapes, styles = [*shapes, joined([area])], [*styles, "area"]
    columns = ("name", "area_m2", "examined_share") if search else ("name", "area_m2")
    for name, data in zip(GROUND, _files("ground", columns, rows, shapes, styles, unread, search), strict=True):
        disk.replace(folder / name, data)


def write_gaps(folder: Path, gaps: list[Gap], search: Search | None, unread: str) -> None:
    """Writes `GAPS`, if there is a search area."""
    if not search:
        return
    rows, shapes = [gap.fields() for gap in gaps], [joined(piece.shape for piece in gap.pieces) for gap in gaps]
    styles = ["unflown" if row["cause"] == NOT_FLOWN else "missed" for row in rows]
    contents = _files("gaps", ("name", "cause", "area_m2", "lat", "lon"), rows, shapes, styles, unread, search)
    gpx = _gpx(rows, shapes, description(unread, f"{progress(search)} {TREES}"))
    for name, data in zip(GAPS, (*contents, gpx), strict=True):
        disk.replace(folder / name, data)


def progress(search: Search) -> str:
    """The share is rounded down, so that 100% means all of it.

    >>> progress({"examined_share": 0.9996, "area_m2": 52_000, "gap_count": 1})
    'Examined 99.9% of the search area of 5.2 ha, which leaves 1 gap.'
    """
    percent, count = math.floor(round(search["examined_share"] * 1000, 6)) / 10, search["gap_count"]
    gaps = f"{count or 'no'} gap{'s' * (count != 1)}"
    return f"Examined {percent:g}% of the search area of {_size(search['area_m2'])}, which leaves {gaps}."


def _size(m2: float) -> str:
    return f"{m2:,.0f} m²" if m2 < 1e4 else f"{m2 / 1e4:,.1f} ha"


def _files(
    name: str,
    columns: tuple[str, ...],
    rows: list[Row],
    shapes: list[Shape],
    styles: list[str],
    unread: str,
    search: Search | None,
) -> tuple[bytes, bytes, bytes]:
    about = f"{progress(search)} {TREES}" if search else TREES
    geometries = [shape.__geo_interface__ for shape in shapes]
    marks = map(placemark, rows, styles, (kml_polygons(each["coordinates"]) for each in geometries))
    # GDAL and QGIS take a column named WKT as the geometry.
    cells = [row | {"WKT": shape.wkt} for row, shape in zip(rows, shapes, strict=True)]
    return geojson(rows, geometries, unread, about), kml(name, marks, unread, about), table((*columns, "WKT"), cells)


def _gpx(rows: list[Row], shapes: list[Shape], about: str) -> bytes:
    """GPX has no areas, so each gap is a waypoint to go to, and a track around its edge."""

    def at(lon: float, lat: float) -> str:
        return f'lat="{lat:.7f}" lon="{signed_deg(lon):.7f}"'

    waypoints, tracks = [], []
    for row, shape in zip(rows, shapes, strict=True):
        words = tag("name", row["name"]) + tag("desc", f"{row['cause']}, {_size(row['area_m2'])}")
        waypoints.append(f"<wpt {at(row['lon'], row['lat'])}>{words}</wpt>")
        edges = (tag("trkseg", *(f"<trkpt {at(*point)}/>" for point in ring)) for ring in rings_of(shape))
        tracks.append(tag("trk", words, *edges))
    body = "".join([tag("metadata", tag("name", "gaps"), tag("desc", escape(about))), *waypoints, *tracks])
    head = f'<?xml version="1.0" encoding="utf-8"?>\n<gpx version="1.1" creator="foveate" xmlns="{_GPX}">'
    return f"{head}{body}</gpx>".encode()
