"""A search area as map programs save it."""

import json
import subprocess
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.errors import UsageError
from foveate.geo import search_area
from foveate.geo.search_area import read_search_area
from foveate.geo.shapes import area_m2
from foveate.settings.load import make_settings
from tests.geo.world import FIJI, area_file, degrees, ring
from tests.servers import program

FIELD, POND, COPSE = ring(0, 0, 100, 100), ring(20, 20, 40, 40), ring(200, 0, 240, 10)
"""The field without its pond, and the copse, make one hectare."""


def corners(points, comma=","):
    return f"<coordinates>{' '.join(f'{lon}{comma}{lat}{comma}0' for lon, lat in points)}</coordinates>"


def boundary(side, points, comma=","):
    return f"<{side}BoundaryIs><LinearRing>{corners(points, comma)}</LinearRing></{side}BoundaryIs>"


def kml(comma=",", closed=slice(None)):
    field = boundary("inner", POND[closed], comma) + boundary("outer", FIELD[closed], comma)
    areas = f"<Polygon>{field}</Polygon><Polygon>{boundary('outer', COPSE[closed], comma)}</Polygon>"
    others = f"<Point>{corners(POND[:1])}</Point><LineString>{corners(ring(500, 0, 600, 90))}</LineString>"
    marks = f"<Placemark><name>Süd</name><MultiGeometry>{areas}{others}</MultiGeometry></Placemark>"
    return f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document><Folder>{marks}</Folder></Document></kml>'


def collection(*geometries, **more):
    features = [{"type": "Feature", "properties": {}, "geometry": each} for each in geometries]
    return json.dumps({"type": "FeatureCollection", "features": features} | more)


def polygon(*rings, extra=()):
    return {"type": "Polygon", "coordinates": [[[*point, *extra] for point in each] for each in rings]}


def crs(name):
    return {"type": "name", "properties": {"name": f"urn:ogc:def:crs:{name}"}}


BOTH = {"type": "MultiPolygon", "coordinates": [[FIELD, POND], [COPSE]]}
SAVED = {
    "Google Earth": kml().encode(),
    "a mark and blank lines": f'\ufeff\r\n<?xml version="1.0" encoding="UTF-8"?>\r\n{kml()}\r\n'.encode(),
    "UTF-16": f'<?xml version="1.0" encoding="UTF-16"?>{kml()}'.encode("utf-16"),
    "Latin-1": f'<?xml version="1.0" encoding="ISO-8859-1"?>{kml()}'.encode("latin-1"),
    "an undeclared prefix": kml().replace("<Document>", '<Document xsi:schemaLocation="a b">').encode(),
    "prefixes": kml().replace("<", "<kml:").replace("<kml:/", "</kml:").encode(),
    "spaces after commas": kml(", ").encode(),
    "open rings": kml(closed=slice(-1)).encode(),
    "a closed path": f"<kml><LineString>{corners(FIELD)}</LineString></kml>".encode(),
    "CalTopo": collection(
        None, {"type": "Point", "coordinates": [1, 2, 0, 0]}, polygon(FIELD, POND, extra=(0, 0)), polygon(COPSE)
    ).encode(),
    "QGIS": collection(BOTH, crs=crs("OGC:1.3:CRS84")).encode(),
    "overlapping sectors": collection(polygon(ring(0, 0, 70, 100)), polygon(ring(30, 0, 100, 100))).encode(),
    "a bare shape": json.dumps(BOTH).encode(),
    "across the antimeridian": collection(polygon(ring(-50, 0, 50, 100, FIJI))).encode(),
}
WRONG = {
    "it is not KML": b"lat,lon\n1,2",
    "cut short at line 1": kml()[:-30].encode(),
    "damaged or cut short": collection(BOTH)[:-9].encode(),
    "KMZ is damaged": b"PK\3\4 and no more",
    "another coordinate system": collection(BOTH, crs=crs("EPSG::27700")).encode(),
    "not longitudes and latitudes": collection(polygon([point[::-1] for point in FIELD])).encode(),
    "has no polygon": f"<kml><LineString>{corners(FIELD[:3])}</LineString></kml>".encode(),
    "not a link": b"<kml><NetworkLink><Link><href>area.kml</href></Link></NetworkLink></kml>",
    "too many numbers": kml().replace(".", ",").encode(),
    "no proper coordinates": b'{"type": "Polygon"}',
    "entities": b'<!DOCTYPE kml [<!ENTITY a "aaaa">]><kml>&a;</kml>',
}


@pytest.mark.parametrize("name", SAVED)
def test_an_area_is_the_same_however_it_was_saved(tmp_path, name):
    (path := tmp_path / "area").write_bytes(SAVED[name])
    assert area_m2(read_search_area(path)) == pytest.approx(10_000, rel=0.001)


@pytest.mark.parametrize(("driver", "name"), [("LIBKML", "a.kmz"), ("KML", "a.kml"), ("GeoJSON", "a.geojson")])
def test_what_gdal_writes_for_qgis_is_read(tmp_path, driver, name):
    (source := tmp_path / "source.json").write_text(collection(BOTH))
    subprocess.run([program("ogr2ogr"), "-f", driver, tmp_path / name, source], check=True)
    area = read_search_area(tmp_path / name)
    assert area_m2(area) == pytest.approx(10_000, rel=0.001)
    assert area.bounds[:2] == pytest.approx(degrees(0, 0)[::-1], abs=1e-6)


@pytest.mark.parametrize("message", WRONG)
def test_a_file_that_holds_no_area_stops_the_run_with_the_cause(tmp_path, message):
    (tmp_path / "area.kml").write_bytes(WRONG[message])
    (tmp_path / "search.yaml").write_text("search_area: area.kml\ncameras: {north: a.mp4}")
    with pytest.raises(UsageError, match=f"search_area .*area.kml: .*{message}"):
        make_settings(tmp_path / "search.yaml")


def test_an_archive_that_swells_and_too_many_corners_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(search_area, "MOST_BYTES", 5000)
    with ZipFile(tmp_path / "a.kmz", "w", ZIP_DEFLATED) as archive:
        archive.writestr("doc.kml", kml() + " " * 5000)
    with pytest.raises(UsageError, match="over the limit"):
        read_search_area(tmp_path / "a.kmz")
    monkeypatch.setattr(search_area, "MOST_CORNERS", 4)
    with pytest.raises(UsageError, match="limit of 4 corners"):
        read_search_area(area_file(tmp_path / "a.kml", 0, 0, 9, 9))


@given(
    st.sampled_from(["Polygon", "MultiPolygon", "LineString"]),
    st.recursive(st.none() | st.floats(-200, 200) | st.text("1,", max_size=2), st.lists, max_leaves=30),
)
def test_no_coordinates_give_a_traceback(tmp_path_factory, kind, coordinates):
    (path := tmp_path_factory.getbasetemp() / "odd.json").write_text(
        json.dumps({"type": kind, "coordinates": coordinates})
    )
    try:
        assert read_search_area(path).is_valid
    except UsageError as error:
        assert str(error).startswith("search_area")
