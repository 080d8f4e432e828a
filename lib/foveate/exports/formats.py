"""Rows with shapes as GeoJSON, CSV and KML."""

import csv
import io
import re
from collections.abc import Iterable
from itertools import starmap
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import escape

from foveate.sinks.sink import to_json

Row = dict[str, Any]
UNFINISHED = "This run did not read all of its footage. "
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_DESCRIBED = (
    *("name", "verdict", "disputed", "note", "score", "cause", "lat", "lon", "error_m"),
    *("came_utc", "left_utc", "utc", "origin", "origin_time_s", "area_m2", "examined_share"),
)
_COLOURS = {"unreviewed": "0000ff", "confirmed": "00ff00", "examined": "00c000", "missed": "0080ff"}
_COLOURS |= {"unflown": "d326c0", "area": "ffffff"}
"""KML's order is blue, green, red."""
_OPACITIES = {"IconStyle": "ff", "LineStyle": "ff", "PolyStyle": "50"}
_KML = "http://www.opengis.net/kml/2.2"


def description(unread: str, about: str = "") -> str:
    """What a file says of itself. `unread` is the footage that its run has not read."""
    return NOT_XML.sub("\ufffd", f"{unread and UNFINISHED + unread} {about}".strip())


def geojson(rows: list[Row], geometries: list[Any], unread: str, about: str = "") -> bytes:
    pairs = zip(rows, geometries, strict=True)
    features = [{"type": "Feature", "geometry": geometry, "properties": row} for row, geometry in pairs]
    note = {"description": description(unread, about)} if unread or about else {}
    return to_json({"type": "FeatureCollection", **note, "features": features})


def table(columns: tuple[str, ...], rows: list[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([spreadsheet_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8.


def spreadsheet_cell(value: Any) -> Any:
    """The value, with an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def kml(name: str, placemarks: Iterable[str], unread: str, about: str = "") -> bytes:
    """It is put together as text, as a tree of elements takes seconds for a site's finds, and a stop waits for it."""
    note = tag("description", escape(escape(description(unread, about)))) if unread or about else ""
    head = tag("name", name + " (unfinished run)" * bool(unread)) + note + "".join(map(_style, _COLOURS))
    document = tag("Document", head, tag("Folder", tag("name", name), *placemarks))
    return f'<?xml version="1.0" encoding="utf-8"?>\n<kml xmlns="{_KML}">{document}</kml>'.encode()


def placemark(row: Row, style: str, geometry: str) -> str:
    given = {name: escape(str(value)) for name, value in row.items() if value is not None and value != ""}
    # Many maps show a description and no data. It is HTML inside XML, so its text is escaped twice.
    picture = [f'<img src="{quote(row["picture"])}">'] if "picture" in given else []
    facts = "<br>".join([f"{name}: {given[name]}" for name in _DESCRIBED if name in given] + picture)
    head = f"<name>{given.pop('name')}</name><description>{escape(facts)}</description><styleUrl>#{style}</styleUrl>"
    data = [f'<Data name="{name}"><value>{value}</value></Data>' for name, value in given.items()]
    return tag("Placemark", head, tag("ExtendedData", *data), geometry)


def kml_point(row: Row) -> str:
    return "" if row["lat"] is None else tag("Point", _coordinates([(row["lon"], row["lat"])]))


def kml_polygons(polygons: Any) -> str:
    """From the coordinates of a GeoJSON MultiPolygon."""

    def boundary(index: int, ring: Any) -> str:
        return tag("innerBoundaryIs" if index else "outerBoundaryIs", tag("LinearRing", _coordinates(ring)))

    parts = [tag("Polygon", *starmap(boundary, enumerate(rings))) for rings in polygons]
    return tag("MultiGeometry", *parts) if parts else ""


def tag(name: str, *xml: str) -> str:
    return f"<{name}>{''.join(xml)}</{name}>"


def _style(name: str) -> str:
    opacities = _OPACITIES | ({"PolyStyle": "00"} if name == "area" else {})  # The search area is only outlined.
    colours = (tag(part, tag("color", opacity + _COLOURS[name])) for part, opacity in opacities.items())
    # The default balloon would show the data's values as HTML.
    return f'<Style id="{name}">{"".join(colours)}<BalloonStyle><text>$[description]</text></BalloonStyle></Style>'


def _coordinates(points: Iterable[tuple[float, float]]) -> str:
    return tag("coordinates", " ".join(f"{lon:.7f},{lat:.7f}" for lon, lat in points))
