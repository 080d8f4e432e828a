"""The names of the exports, and the finds as files that maps and spreadsheets open."""

import io
from collections.abc import Iterable
from pathlib import Path
from zipfile import ZipFile

from foveate.exports.finds import Reviewed, picture_times, visit_times
from foveate.exports.formats import NOT_XML, Row, geojson, kml, kml_point, placemark, table
from foveate.store import folder as disk
from foveate.store.parts import numbered

FINDS = ("finds.geojson", "finds.kml", "finds.csv")
KMZ = "finds.kmz"
GROUND = ("ground.geojson", "ground.kml", "ground.csv")
GAPS = ("gaps.geojson", "gaps.kml", "gaps.csv", "gaps.gpx")
COLUMNS = (
    *("name", "class", "score", "lat", "lon", "error_m", "basis", "verdict", "note"),
    *("cameras", "tracks", "camera", "origin", "origin_time_s", "frame", "picture", "utc", "time_s", "disputed"),
    *("came_utc", "left_utc", "came_s", "left_s", "cut_off"),
)
_USERS_TEXT = "name", "class", "basis", "note", "cameras", "camera", "origin", "picture"


def write_finds(folder: Path, finds: Iterable[Reviewed], unread: str = "", part: int | None = None) -> None:
    """Writes `FINDS` into a run folder, under the names that they have for this `part`.

    `unread` says what footage the run has not read. The GeoJSON and KML files carry it.
    """
    rows = [describe(find) for find in finds if find.found]
    points = [
        None if row["lat"] is None else {"type": "Point", "coordinates": [row["lon"], row["lat"]]} for row in rows
    ]
    contents = geojson(rows, points, unread), kml("finds", map(_find_placemark, rows), unread), table(COLUMNS, rows)
    for name, data in zip(FINDS, contents, strict=True):
        disk.replace(folder / numbered(name, part), data)


def kmz(folder: Path, finds: Iterable[Reviewed], unread: str = "") -> bytes:
    """finds.kml and its pictures in one archive, which still shows them when it is sent to someone."""
    rows, data = [describe(find) for find in finds if find.found], io.BytesIO()
    with ZipFile(data, "w", strict_timestamps=False) as archive:
        archive.writestr("doc.kml", kml("finds", map(_find_placemark, rows), unread))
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
    return row | {name: NOT_XML.sub("\ufffd", row[name]) for name in _USERS_TEXT if row[name]}


def _find_placemark(row: Row) -> str:
    return placemark(row, row["verdict"] or "unreviewed", kml_point(row))
