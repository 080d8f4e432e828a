"""The finds and the examined ground, as files that maps and spreadsheets open."""

import csv
import html
import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, tostring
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
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_COLOURS = {"unreviewed": "0000ff", "confirmed": "00ff00", "examined": "00c000", "missed": "0080ff"}
"""KML's order is blue, green, red."""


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
    return {name: _NOT_XML.sub("\ufffd", value) if isinstance(value, str) else value for name, value in row.items()}


def write_ground(folder: Path, lines: Iterable[Mapping[str, Any]], unread: str = "") -> list[Any]:
    """Writes `GROUND` from lines of ground.jsonl. Returns its areas as GeoJSON features."""
    from foveate.exports.coverage import covered

    areas = covered(lines)
    rows: list[Row] = [{"name": name, "area_m2": round(area_m2)} for name, _, area_m2 in areas]
    shapes = [shape.__geo_interface__ for _, shape, _ in areas]
    marks = [_placemark(row, row["name"], shape["coordinates"]) for row, shape in zip(rows, shapes, strict=True)]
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


def _kml(name: str, placemarks: Iterable[Element], unread: str) -> bytes:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    SubElement(document, "name").text = name + " (unfinished run)" * bool(unread)
    if unread:
        SubElement(document, "description").text = html.escape(_NOT_XML.sub("\ufffd", UNFINISHED + unread))
    for style_id, colour in _COLOURS.items():
        style = SubElement(document, "Style", id=style_id)
        for part, opacity in ("IconStyle", "ff"), ("LineStyle", "ff"), ("PolyStyle", "50"):
            SubElement(SubElement(style, part), "color").text = opacity + colour
        # The default balloon would show the data's values as HTML.
        SubElement(SubElement(style, "BalloonStyle"), "text").text = "$[description]"
    layer = SubElement(document, "Folder")
    SubElement(layer, "name").text = name
    layer.extend(placemarks)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _find_placemark(row: Row) -> Element:
    mark = _placemark(row, row["verdict"] or "unreviewed", [])
    if row["lat"] is not None:
        SubElement(SubElement(mark, "Point"), "coordinates").text = _coordinates([(row["lon"], row["lat"])])
    return mark


def _placemark(row: Row, style_id: str, polygons: Any) -> Element:
    mark = Element("Placemark")
    SubElement(mark, "name").text = row["name"]
    given = {name: str(value) for name, value in row.items() if value not in (None, "")}
    # Many maps show a description and no data.
    picture = [f'<img src="{quote(given["picture"])}">'] if "picture" in given else []
    facts = [html.escape(f"{name}: {given[name]}") for name in _DESCRIBED if name in given]
    SubElement(mark, "description").text = "<br>".join(facts + picture)
    SubElement(mark, "styleUrl").text = f"#{style_id}"
    data = SubElement(mark, "ExtendedData")
    for name, value in given.items():
        if name != "name":
            SubElement(SubElement(data, "Data", name=name), "value").text = value
    if polygons:
        parts = SubElement(mark, "MultiGeometry")
        for rings in polygons:
            polygon = SubElement(parts, "Polygon")
            for index, ring in enumerate(rings):
                boundary = SubElement(polygon, "innerBoundaryIs" if index else "outerBoundaryIs")
                SubElement(SubElement(boundary, "LinearRing"), "coordinates").text = _coordinates(ring)
    return mark


def _coordinates(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{lon:.7f},{lat:.7f}" for lon, lat in points)
