"""The search area, its examined share and its gaps, from the store to the pages and the exports."""

import json
import subprocess
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

import foveate
from foveate.exports.maps import GAPS, GROUND
from foveate.geo import coverage
from foveate.report import Report
from foveate.sinks.sink import to_json
from foveate.store import mapped
from foveate.store.results import Results
from tests.geo.world import area_file, lane, metres
from tests.graph import flight
from tests.made import table
from tests.servers import program, wait_for


@pytest.fixture
def run(publish, tmp_path):
    publisher = publish(search_area=area_file(tmp_path / "area.kml", 0, 0, 100, 100))
    publisher.write(Report(ground=lane("gate", 20, 0, 100) + lane("gate", 95, 0, 100, 10, examined=False, began=99)))
    publisher.close()
    (tmp_path / "area.kml").unlink()
    assert publisher.search_progress()[0].endswith("% of the search area of 1.0 ha, which leaves 2 gaps.")
    return publisher.folder


def test_the_exports_give_the_share_and_the_gaps_without_the_areas_own_file(run):
    for name in GAPS:
        (run / name).unlink()
    Results.of(run).publish()
    rows = table((run / "gaps.csv").read_text("utf-8"))[1:]
    assert [row[:2] for row in rows] == [("gap 1", "not flown"), ("gap 2", "out of budget")]
    assert [float(row[2]) for row in rows] == pytest.approx([5000, 1000], rel=0.005)
    area = json.loads((run / "ground.geojson").read_bytes())["features"][-1]["properties"]
    assert (area["name"], area["examined_share"]) == ("search area", pytest.approx(0.4, abs=0.001))
    gpx = ElementTree.parse(run / "gaps.gpx")
    places = np.array([metres(float(at.get("lat")), float(at.get("lon"))) for at in gpx.iterfind("{*}wpt")])
    assert abs(places - [(65, 50), (95, 50)]).max() < 0.5
    for about in gpx.findtext(".//{*}desc"), ElementTree.parse(run / "gaps.kml").findtext(".//{*}description"):
        assert "% of the search area" in about and "under trees" in about


@pytest.mark.parametrize(("name", "features"), [*zip(GAPS + GROUND, (2, 2, 2, 14, 3, 3, 3), strict=True)])
def test_gdal_opens_them(run, name, features):
    """The GPX has two waypoints, and two tracks of five points."""
    said = subprocess.run([program("ogrinfo"), "-al", run / name], capture_output=True, text=True, check=True)
    assert (said.stdout.count("OGRFeature("), said.stderr) == (features, "")


def test_a_later_run_into_the_same_out_closes_gaps_and_a_review_can_change_the_area(run, publish, tmp_path):
    later = publish()
    later.write(Report(ground=lane("gate", 65, 0, 100, 50)))
    later.close()
    assert [row[1] for row in table((run / "gaps.csv").read_text("utf-8"))[1:]] == ["out of budget"]
    results = Results.of(run)
    known = results.shown()["versions"]
    results.set_area(area_file(tmp_path / "wider.kml", 0, 0, 200, 100))
    assert results.shown(known)["ground"]["search"]["examined_share"] == pytest.approx(0.45, abs=0.001)


def test_an_update_late_in_a_flight_unites_and_sends_no_more_than_an_early_one(publish, tmp_path, monkeypatch):
    monkeypatch.setattr(coverage, "MOST_CORNERS", 150)
    monkeypatch.setattr(mapped, "BATCH_LINES", 30)
    publisher = publish(live=True, search_area=area_file(tmp_path / "area.kml", 0, 0, 400, 400))
    ground, rng, known, sizes = Results.of(publisher.folder).map, np.random.default_rng(0), "", []
    lines = [
        lane("gate", 20 + 40 * (n // 40) + rng.uniform(-3, 3), 10 * (n % 40), 10 * (n % 40), began=n)[0]
        for n in range(400)
    ]
    publisher.write(Report(ground=lines))
    wait_for(lambda: ground.shown()["behind"])
    while (news := ground.shown(known))["behind"]:
        known = news["version"]
        sizes.append(len(to_json(news["shapes"])))
    assert max(sizes[-4:]) < 1.5 * max(sizes[:4]) and len(to_json(ground.shown()["shapes"])) > 3 * max(sizes[-4:])
    assert "shapes" not in ground.shown(news["version"])


def test_real_pictures_give_each_cause(tmp_path, monkeypatch):
    """Photos straight down: a good one, a blurred one, and one from too high."""
    render = flight.render
    monkeypatch.setattr(
        flight, "render", lambda shot: cv2.GaussianBlur(render(shot), (0, 0), 9) if shot.east == 40 else render(shot)
    )
    shots = [flight.Shot(-40, -15, 25, 0, -90), flight.Shot(40, -15, 25, 0, -90), flight.Shot(0, 40, 90, 0, -90)]
    card, model = flight.photograph(tmp_path / "card", shots, flight.degrees(0, 0)), flight.disc_detector(tmp_path)
    area = area_file(tmp_path / "area.kml", -80, -30, 80, 90)
    for _ in foveate.run(card, model=model, out=tmp_path / "out", search_area=area):
        pass
    found = {row[1]: float(row[2]) for row in table((tmp_path / "out/gaps.csv").read_text("utf-8"))[:0:-1]}
    view_m2, high_m2 = 37.5 * 21.1, 135 * 75.9
    wanted = {"too high": high_m2, "blurred": view_m2, "not flown": 160 * 120 - high_m2 - 2 * view_m2}
    assert found == pytest.approx(wanted, rel=0.03)
