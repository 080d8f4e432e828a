"""The finds and the examined ground, as files that maps and spreadsheets open."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from itertools import starmap
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import escape
from zipfile import ZipFile

import orjson

from foveate.exports.finds import Reviewed, picture_times, visit_times
from foveate.sinks.sink import to_json
from foveate.store import folder as disk
from foveate.store.parts import numbered

FINDS = ("finds.geojson", "finds.kml", "finds.csv")
KMZ = "finds.kmz"
GROUND = ("ground.geojson", "ground.kml", "ground.csv")
COLUMNS = (
    *("name", "class", "score", "lat", "lon", "error_m", "basis", "verdict", "note"),
    *("cameras", "tracks", "camera", "origin", "origin_time_s", "frame", "picture", "utc", "time_s", "disputed"),
    *("came_utc", "left_utc", "came_s", "left_s", "cut_off"),
)
UNFINISHED = "This run did not read all of its footage. "

Row = dict[str, Any]
_DESCRIBED = (
    *("name", "verdict", "disputed", "note", "score", "lat", "lon", "error_m"),
    *("came_utc", "left_utc", "utc", "origin", "origin_time_s", "area_m2"),
)
_USERS_TEXT = "name", "class", "basis", "note", "cameras", "camera", "origin", "picture"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_COLOURS = {"unreviewed": "0000ff", "confirmed": "00ff00", "examined": "00c000", "missed": "0080ff"}
"""KML's order is blue, green, red."""
_OPACITIES = {"IconStyle": "ff", "LineStyle": "ff", "PolyStyle": "50"}
_KML = "http://www.opengis.net/kml/2.2"


def write_finds(folder: Path, finds: Iterable[Reviewed], unread: str = "", part: int | None = None) -> None:
    """Writes `FINDS` into a run folder, under the names that they have for this `part`.

    `unread` says what footage the run has not read. The GeoJSON and KML files carry it.
    """
    rows = [describe(find) for find in finds if find.found]
    points = [
        None if row["lat"] is None else {"type": "Point", "coordinates": [row["lon"], row["lat"]]} for row in rows
    ]
    contents = _geojson(rows, points, unread), _kml("finds", map(_find_placemark, rows), unread), _csv(COLUMNS, rows)
    for name, data in zip(FINDS, contents, strict=True):
        disk.replace(folder / numbered(name, part), data)


def kmz(folder: Path, finds: Iterable[Reviewed], unread: str = "") -> bytes:
    """finds.kml and its pictures in one archive, which still shows them when it is sent to someone."""
    rows, data = [describe(find) for find in finds if find.found], io.BytesIO()
    with ZipFile(data, "w", strict_timestamps=False) as archive:
        archive.writestr("doc.kml", _kml("finds", map(_find_placemark, rows), unread))
        for name in dict.fromkeys(row["picture"] for row in rows if row["picture"]):
            if path := disk.picture_file(folder, name):
                archive.write(path, name)
    return data.getvalue()


def describe(reviewed: Reviewed) -> Row:
    """A find as `COLUMNS`, with text that any format can hold."""
    find = reviewed.find
    best, geo = find.best, find.geo or {}
    row = {"name": reviewed.name, "class": best["class"], "score": find.score}
    row |= {name: geo.get(name) for name in ("lat", "lon", "error_m", "basis")}
    row |= {"verdict": reviewed.verdict, "note": reviewed.note}
    row |= {"cameras": ", ".join(find.cameras), "tracks": len(find.members)}
    row |= {name: best.get(name) for name in ("camera", "origin", "frame", "picture")}
    row |= {"origin_time_s": None, **picture_times(best), "disputed": "yes" if reviewed.disputed else None}
    row |= visit_times(find.events, best["camera"])
    row["cut_off"] = "yes" if row["cut_off"] else None
    return row | {name: _NOT_XML.sub("\ufffd", row[name]) for name in _USERS_TEXT if row[name]}


def write_ground(folder: Path, lines: Iterable[Mapping[str, Any]], unread: str = "") -> list[Any]:
    """Writes `GROUND` from lines of ground.jsonl. Returns its areas as GeoJSON features."""
    from foveate.exports.coverage import covered

    areas = covered(lines)
    rows: list[Row] = [{"name": name, "area_m2": round(area_m2)} for name, _, area_m2 in areas]
    shapes = [shape.__geo_interface__ for _, shape, _ in areas]
    marks = [_area_placemark(row, shape["coordinates"]) for row, shape in zip(rows, shapes, strict=True)]
    # GDAL and QGIS take a column named WKT as the geometry.
    table = [row | {"WKT": shape.wkt} for row, (_, shape, _) in zip(rows, areas, strict=True)]
    contents = _geojson(rows, shapes, unread), _kml("ground", marks, unread), _csv(("name", "area_m2", "WKT"), table)
    for name, data in zip(GROUND, contents, strict=True):
        disk.replace(folder / name, data)
    return list(orjson.loads(contents[0])["features"])


def _geojson(rows: list[Row], geometries: list[Any], unread: str) -> bytes:
    pairs = zip(rows, geometries, strict=True)
    features = [{"type": "Feature", "geometry": geometry, "properties": row} for row, geometry in pairs]
    note = {"description": UNFINISHED + unread} if unread else {}
    return to_json({"type": "FeatureCollection", **note, "features": features})


def _csv(columns: tuple[str, ...], rows: list[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([spreadsheet_cell(row[name]) for name in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8.


def spreadsheet_cell(value: Any) -> Any:
    """The value, with an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _kml(name: str, placemarks: Iterable[str], unread: str) -> bytes:
    """It is put together as text, as a tree of elements takes seconds for a site's finds, and a stop waits for it."""
    note = _tag("description", escape(escape(_NOT_XML.sub("\ufffd", UNFINISHED + unread)))) if unread else ""
    head = _tag("name", name + " (unfinished run)" * bool(unread)) + note + "".join(map(_style, _COLOURS))
    document = _tag("Document", head, _tag("Folder", _tag("name", name), *placemarks))
    return f'<?xml version="1.0" encoding="utf-8"?>\n<kml xmlns="{_KML}">{document}</kml>'.encode()


def _style(name: str) -> str:
    colours = (_tag(part, _tag("color", opacity + _COLOURS[name])) for part, opacity in _OPACITIES.items())
    # The default balloon would show the data's values as HTML.
    return f'<Style id="{name}">{"".join(colours)}<BalloonStyle><text>$[description]</text></BalloonStyle></Style>'


def _find_placemark(row: Row) -> str:
    point = "" if row["lat"] is None else _tag("Point", _coordinates([(row["lon"], row["lat"])]))
    return _placemark(row, row["verdict"] or "unreviewed", point)


def _area_placemark(row: Row, polygons: Any) -> str:
    def boundary(index: int, ring: Any) -> str:
        return _tag("innerBoundaryIs" if index else "outerBoundaryIs", _tag("LinearRing", _coordinates(ring)))

    parts = [_tag("Polygon", *starmap(boundary, enumerate(rings))) for rings in polygons]
    return _placemark(row, row["name"], _tag("MultiGeometry", *parts) if parts else "")


def _placemark(row: Row, style: str, geometry: str) -> str:
    given = {name: escape(str(value)) for name, value in row.items() if value is not None and value != ""}
    # Many maps show a description and no data. It is HTML inside XML, so its text is escaped twice.
    picture = [f'<img src="{quote(row["picture"])}">'] if "picture" in given else []
    facts = "<br>".join([f"{name}: {given[name]}" for name in _DESCRIBED if name in given] + picture)
    head = f"<name>{given.pop('name')}</name><description>{escape(facts)}</description><styleUrl>#{style}</styleUrl>"
    data = [f'<Data name="{name}"><value>{value}</value></Data>' for name, value in given.items()]
    return _tag("Placemark", head, _tag("ExtendedData", *data), geometry)


def _coordinates(points: Iterable[tuple[float, float]]) -> str:
    return _tag("coordinates", " ".join(f"{lon:.7f},{lat:.7f}" for lon, lat in points))


def _tag(name: str, *xml: str) -> str:
    return f"<{name}>{''.join(xml)}</{name}>"
