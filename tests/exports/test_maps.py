import csv
import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely

from foveate.exports import maps
from foveate.exports.finds import reviewed
from foveate.exports.ground import write_ground
from foveate.exports.maps import FINDS, GROUND
from foveate.geo.coverage import Coverage
from foveate.geo.fleet import merge_finds
from foveate.store.verdicts import Remarks
from tests.geo.world import FIJI, HOME, degrees, geo, ring, track

ODD = '=1+1 <b>&amp; "Zoë", ]]>'


def write_exports(folder, finds, verdicts):
    remarks = Remarks()
    for key, said in verdicts.items():
        remarks.add({"keys": [key]} | said)
    maps.write_finds(folder, reviewed(finds, remarks))


def fly(folder, lines):
    (coverage := Coverage()).add({"seen": seen, "examined": rings} for seen, rings in lines)
    coverage.settle()
    write_ground(folder, coverage.whole(), None, None, "")


def features(path):
    return json.loads(path.read_bytes())["features"]


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_exports_hold_confirmed_objects_and_follow_the_reviewer(tmp_path):
    events = [e for n in (1, 2) for e in track("a", n, geo(50 * n, 0))]
    events += [e for n in (3, 4) for e in track("a", n, geo(50 * n, 0), event="sighting")]
    verdicts = {"a/2": {"verdict": "dismissed", "note": ""}, "a/4": {"verdict": "confirmed", "note": "red coat"}}
    write_exports(tmp_path, merge_finds(events), verdicts)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(FINDS)
    rows = table(tmp_path / "finds.csv")
    assert [(row["name"], row["note"]) for row in rows] == [("person a/4", "red coat"), ("person a/1", "")]
    assert features(tmp_path / "finds.geojson")[1]["geometry"]["coordinates"] == list(degrees(50, 0))[::-1]
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(FINDS)


def test_a_find_with_no_place_keeps_its_camera_and_times(tmp_path):
    start, end = track("uav1", 1, None, 12.5, 20)
    write_exports(tmp_path, merge_finds([start | {"utc": "2025-01-01T10:00:00Z"}, end | {"utc": "later"}]), {})
    (row,) = table(tmp_path / "finds.csv")
    assert (row["camera"], row["utc"], row["time_s"], row["lat"]) == ("uav1", "2025-01-01T10:00:00.000Z", "12.5", "")
    assert features(tmp_path / "finds.geojson")[0]["geometry"] is None


def test_names_stay_text_and_southern_latitudes_stay_numbers(tmp_path):
    finds = merge_finds(track("@uav", 1, geo(0, 0), origin="-x\x00\udcff.jpg", **{"class": ODD}))
    write_exports(tmp_path, finds, {"@uav/1": {"verdict": "confirmed", "note": "\t+SUM(A1)\nsecond line"}})
    (row,) = table(tmp_path / "finds.csv")
    assert [row[name][:2] for name in ("name", "camera", "origin", "note")] == ["'=", "'@", "'-", "'\t"]
    assert (row["class"], float(row["lat"])) == (f"'{ODD}", pytest.approx(-33.9))
    assert ElementTree.parse(tmp_path / "finds.kml").findtext(".//{*}Placemark/{*}name") == f"{ODD} @uav/1"


def test_a_kml_marker_shows_its_verdict_and_its_note_as_text(tmp_path):
    finds = merge_finds(track("a", 1, geo(0, 0)) + track("a", 2, geo(50, 0)))
    write_exports(tmp_path, finds, {"a/1": {"verdict": "confirmed", "note": "<b>red</b> & blue"}})
    kml = ElementTree.parse(tmp_path / "finds.kml")
    colours = {f"#{style.get('id')}": style.findtext("{*}IconStyle/{*}color") for style in kml.iterfind(".//{*}Style")}
    assert [colours[url.text] for url in kml.iterfind(".//{*}styleUrl")] == ["ff00ff00", "ff0000ff"]
    shown = kml.findtext(".//{*}description").split("<br>")
    assert {"verdict: confirmed", "note: &lt;b&gt;red&lt;/b&gt; &amp; blue", "error_m: 7.0"} < set(shown)


@pytest.mark.parametrize("home", [HOME, FIJI])
def test_the_ground_is_united_and_what_was_seen_but_not_examined_is_missed(tmp_path, home):
    tiles = [ring(x, y, x + 20, y + 20, home) for x in range(-50, 50, 20) for y in range(0, 100, 20)]
    del tiles[12]
    fly(tmp_path, [(ring(-50, 0, 50, 100, home), tiles[:10]), (None, tiles[5:])])
    examined, missed = features(tmp_path / "ground.geojson")
    assert examined["properties"] == {"name": "examined", "area_m2": pytest.approx(9600, rel=0.005)}
    assert missed["properties"] == {"name": "missed", "area_m2": pytest.approx(400, rel=0.01)}
    parts = shapely.geometry.shape(examined["geometry"]).geoms
    assert len(parts) == (2 if home == FIJI else 1)
    for part in parts:
        west, _, east, _ = part.bounds
        assert part.is_valid
        assert part.exterior.is_ccw
        assert -180 <= west < east <= min(west + 0.01, 180)


def test_a_long_flight_makes_a_small_file(tmp_path):
    tile = np.array(ring(0, 0, 20, 20))
    fly(
        tmp_path,
        [(None, [np.add(tile, (n * 5e-5, k * 1e-4)).round(7).tolist() for k in range(6)]) for n in range(2000)],
    )
    (examined,) = features(tmp_path / "ground.geojson")
    assert shapely.get_num_coordinates(shapely.geometry.shape(examined["geometry"])) < 20


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's ogrinfo is not installed")
@pytest.mark.parametrize("empty", [False, True])
def test_gdal_opens_every_export(tmp_path, empty):
    fly(tmp_path, [(None, [])] if empty else [(ring(-50, 0, 50, 100, FIJI), [ring(-50, 0, 50, 50, FIJI)])])
    events = track("a", 1, geo(30, 0, home=FIJI), **{"class": ODD}) + track("a", 2, geo(-30, 0, home=FIJI))
    write_exports(tmp_path, [] if empty else merge_finds(events), {})
    for name in FINDS + GROUND:
        columns = ["-oo", "X_POSSIBLE_NAMES=lon", "-oo", "Y_POSSIBLE_NAMES=lat"] if name == "finds.csv" else []
        done = subprocess.run(["ogrinfo", "-ro", "-al", *columns, tmp_path / name], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), name
        if not empty:
            assert "Feature Count: 2" in done.stdout, name
            assert ("POINT (-179.9997" if name in FINDS else "MULTIPOLYGON") in done.stdout, name
