"""The live map of `foveate run`, with three simulated drones that push RTMP and send MAVLink."""

import json
import re
import time
from contextlib import ExitStack
from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import expect

from foveate.pose import Pose
from tests.drones import SimulatedDrone, free_udp_port
from tests.geo.world import area_file, degrees, metres
from tests.graph.flight import FPS, Shot, disc_detector, film
from tests.graph.test_flight import Controller
from tests.made import fetch, table
from tests.servers import Foveate, free_port

HEIGHT_M, VIEW_M = 25, 37.5
LANES = {"west": -45, "middle": -10, "east": 45}
STRIP = LANES["middle"] + VIEW_M / 2, LANES["east"] - VIEW_M / 2
AREA = -60, -20, 60, 20
LEG_FRAMES = 30
"""Each leg ends on a key frame, which a hovering drone can send again and again."""
LATE_S = 0.5


def shots(*waypoints):
    legs = [np.linspace(a, b, LEG_FRAMES, endpoint=False) for a, b in pairwise(waypoints)]
    return [Shot(east, north, HEIGHT_M, 0, -90) for east, north in [*np.concatenate(legs).tolist(), waypoints[-1]]]


def size_m2(row):
    return float(re.search(r"([\d,]+) m²", row)[1].replace(",", ""))


class Fleet:
    """Each drone flies its lane northwards. The eastern one can then cross to the strip and fly down it."""

    def __init__(self, folder, stack):
        self.port, radio, middle = free_port(), free_udp_port(), np.mean(STRIP)
        back = {"east": [(middle, 20), (middle, -20)]}
        self._routes = {name: shots((east, -20), (east, 20), *back.get(name, ())) for name, east in LANES.items()}
        self._at = dict.fromkeys(LANES, 0)
        self._links = {name: Controller(film(folder / name, own), stack) for name, own in self._routes.items()}
        self.cameras = {}
        for system, name in enumerate(LANES, 1):
            stack.enter_context(SimulatedDrone(radio, lambda name=name: self._pose(name), system))
            poses = f"mavlink://127.0.0.1:{radio}?system={system}"
            self.cameras[name] = {"source": self._links[name].url, "listen": True, "poses": poses}

    def fly(self, frames):
        """On a busy machine the drones wait, as a frame's pose is that of the moment when it is decoded."""
        for frame in frames:
            for name, link in self._links.items():
                self._at[name] = min(frame, len(self._routes[name]) - 1)
                link.send(self._at[name])
            deadline = time.monotonic() + 0.5
            time.sleep(1 / FPS)
            while frame and self._behind_s() > LATE_S and time.monotonic() < deadline:
                time.sleep(0.05)

    def _behind_s(self):
        cameras = json.loads(fetch(f"http://127.0.0.1:{self.port}/api/live")[1])["summary"]["cameras"]
        return max(link.sent / FPS - cameras[name]["time_s"] for name, link in self._links.items())

    def _pose(self, name):
        shot = self._routes[name][self._at[name]]
        return Pose(*degrees(shot.east, shot.north), shot.height, shot.yaw, shot.pitch, hfov_deg=shot.hfov)


def test_the_strip_that_three_drones_leave_is_the_first_gap_and_closes_when_one_flies_it(tmp_path, visit):
    with ExitStack() as stack:
        fleet, area = Fleet(tmp_path, stack), area_file(tmp_path / "area.kml", *AREA)
        settings = {"model": disc_detector(tmp_path), "defaults": {"min_size": 24}, "search_area": area}
        run = stack.enter_context(Foveate(tmp_path, cameras=fleet.cameras, serve=fleet.port, **settings))
        run.until(lambda: "Live page" in run.said())
        run.until(lambda: fleet.fly([0]) or {line["camera"] for line in run.lines("ground")} == set(LANES), 120)
        page = visit(f"http://127.0.0.1:{fleet.port}/", faults=True)
        rows, true_m2 = page.locator(".gap-list button"), np.ptp(STRIP) * (AREA[3] - AREA[1])

        def hover_until(frame, most_m2):
            """Until the page shows no more ground than this as not flown. Returns the percentage that is examined."""

            def unflown_m2():
                return sum(size_m2(text) for text in rows.all_inner_texts() if "not flown" in text)

            expect(page.locator(".map .share")).to_be_visible()
            run.until(lambda: fleet.fly([frame]) or unflown_m2() <= most_m2, 30)
            return float(page.locator(".map .share").inner_text().rstrip("%"))

        fleet.fly(range(LEG_FRAMES))
        before = hover_until(LEG_FRAMES, 1.1 * true_m2)
        name, cause, _, place = (first := rows.first.inner_text()).split("\n")
        assert (name, cause, size_m2(first)) == ("gap 1", "not flown", pytest.approx(true_m2, rel=0.1))
        assert metres(*map(float, place.split(","))) == pytest.approx((np.mean(STRIP), 0), abs=3)
        assert page.evaluate("search.map.ground.drones.filter(drone => drone.seen).length") == 3

        fleet.fly(range(LEG_FRAMES, 3 * LEG_FRAMES))
        # The strip is 15% of the area. On a busy machine, some of it is left as out of budget.
        assert hover_until(3 * LEG_FRAMES, 0) > before + 7
        expect(page.locator(".found .item").first).to_contain_text("person")
        assert run.stop()[0] == 0, run.said()
    assert "% of the search area" in run.said()
    assert "not flown" not in [row[1] for row in table((run.out / "gaps.csv").read_text("utf-8"))]
