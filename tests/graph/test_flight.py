"""A search from end to end, through `foveate run`: from cards, from cards with too small a budget, and live."""

import json
import re
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from datetime import datetime
from fractions import Fraction
from types import SimpleNamespace
from xml.etree.ElementTree import fromstring

import av
import msgpack
import numpy as np
import pytest
import shapely
import zmq

from foveate.detection.formats import FORMATS
from foveate.exports.maps import FINDS, GROUND
from foveate.frame import Frame
from foveate.geo.ground import locate
from foveate.optics.lenses import LENSES
from foveate.pose import Pose
from tests.geo.world import HOME, degrees, metres
from tests.graph.flight import FPS, FRAMES, PEOPLE, ROUTES, SIZE, TAKE_OFF, Shot, disc_detector, film, photograph, route
from tests.graph.ray_run import WITHOUT_RAY
from tests.servers import Foveate, Listener, free_port, program, unended

MIN_SIZE = 24
ISLAND = (-16.8, 180.0)
"""The photos are of a field like the first, on the antimeridian."""
PHOTOS = [Shot(east, 1, 25, 90 + east, -90) for east in (-12, -4, 4, 12)]
LEVEL = route(Shot(-30, 0, 25, 70, -90), Shot(30, 0, 25, 110, -90))
"""At one height and straight down, shares of the picture are shares of the ground."""


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flight")
    cards = {name: film(folder / name, shots) for name, shots in ROUTES.items()}
    settings = {"model": disc_detector(folder), "defaults": {"min_size": MIN_SIZE}}
    return SimpleNamespace(cards=cards, photos=photograph(folder / "photos", PHOTOS, ISLAND), settings=settings)


def finished(folder, **config):
    with Foveate(folder, **config) as run:
        assert run.process.wait(240) == 0, run.said()
    return run


@pytest.fixture(scope="module")
def search(kit, tmp_path_factory):
    skyward = {"lat": 10, "lon": 10, "height": 20, "yaw": 0, "pitch": 40}
    mast = {"source": kit.photos, "pose": skyward}
    with socket.socket(type=socket.SOCK_DGRAM) as tak:
        tak.bind(("127.0.0.1", 0))
        outputs = {"cot": f"udp://127.0.0.1:{tak.getsockname()[1]}"}
        cameras = kit.cards | {"photos": kit.photos, "mast": mast}
        run = finished(tmp_path_factory.mktemp("search"), cameras=cameras, outputs=outputs, **kit.settings)
        tak.setblocking(False)
        run.markers = []
        with suppress(BlockingIOError):
            while True:
                run.markers.append(fromstring(tak.recv(4096)))
    return run


@pytest.fixture(scope="module")
def starved(kit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("starved")
    cameras = {"level": film(folder / "card", LEVEL), "photos": kit.photos}
    return finished(folder, cameras=cameras, budget=2, prelude=WITHOUT_RAY, **kit.settings)


class Controller:
    """Pushes a card's video over RTMP, a frame at a time."""

    def __init__(self, card, stack):
        self.url, self.sent = f"rtmp://127.0.0.1:{free_port()}/live/drone", 0
        self._stack, self._out = stack, None
        self._file = stack.enter_context(av.open(next(card.rglob("*.MP4"))))
        self._packets = [(bytes(packet), packet.is_keyframe) for packet in self._file.demux() if packet.size]

    def send(self, frame):
        # Like a real one, it tries again until its first handshake works.
        with suppress(*() if self._out else (ConnectionError, EOFError)):
            if self._out is None:
                out = av.open(self.url, "w", "flv", container_options={"flush_packets": "1", "tcp_nodelay": "1"})
                out.add_stream_from_template(self._file.streams.video[0])
                out.start_encoding()
                self._out = out
                self._stack.callback(self._hang_up)
            packet = av.Packet(self._packets[frame][0])
            packet.stream, packet.is_keyframe = self._out.streams[0], self._packets[frame][1]
            packet.time_base, packet.pts, packet.dts = Fraction(1, FPS), self.sent, self.sent
            self._out.mux(packet)
            self.sent += 1

    def _hang_up(self):
        with suppress(OSError, av.FFmpegError):
            self._out.close()


@pytest.fixture(scope="module")
def live(kit, tmp_path_factory):
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        cards = kit.cards | {"plain": kit.cards["turning"]}
        controllers = {name: Controller(card, stack) for name, card in cards.items()}
        cameras = {name: {"source": one.url, "listen": True} for name, one in controllers.items()}
        radios = {name: stack.enter_context(context.socket(zmq.PUB)) for name in ROUTES}
        for name, radio in radios.items():
            cameras[name]["poses"] = f"tcp://127.0.0.1:{radio.bind_to_random_port('tcp://127.0.0.1')}"
        outputs = {"zmq": f"tcp://127.0.0.1:{free_port()}"}
        heard = stack.enter_context(Listener(outputs["zmq"]))
        folder = tmp_path_factory.mktemp("live")
        run = stack.enter_context(Foveate(folder, cameras=cameras, outputs=outputs, **kit.settings))

        def report(frame):
            for name, radio in radios.items():
                shot = ROUTES[name][frame]
                lat, lon = degrees(shot.east, shot.north)
                pose = {key: getattr(shot, key) for key in ("height", "yaw", "pitch", "hfov")}
                radio.send(msgpack.packb({"time": time.time(), "lat": lat, "lon": lon, **pose}))

        def hover():
            report(0)
            for controller in controllers.values():
                controller.send(0)
            return len({record["camera"] for _, record in list(heard.records)}) == len(cameras)

        def caught_up(frame, since):
            report(frame)
            times = {record["camera"]: heard.decoded_at(record) for _, record in list(heard.records)}
            return min(times.values()) > since

        run.until(hover, 120)
        sent = [time.time()] * 2
        for frame in range(FRAMES):
            # On a busy machine the drones wait, as a frame's pose is that of the moment when it is decoded.
            deadline = time.monotonic() + 2
            while not caught_up(max(frame - 1, 0), sent[-3] if frame > 2 else 0) and time.monotonic() < deadline:
                time.sleep(0.02)
            time.sleep(max(sent[-1] + 1 / FPS - time.time(), 0))
            sent.append(time.time())
            report(frame)
            for controller in controllers.values():
                controller.send(frame)
        assert run.stop()[0] == 0, run.said()
    return run


def finds(run, *cameras):
    rows = [feature["properties"] for feature in json.loads((run.out / "finds.geojson").read_bytes())["features"]]
    return [row for row in rows if row["camera"] in cameras]


def assert_each_person_once(places, home=HOME):
    found = np.array([metres(float(place["lat"]), float(place["lon"]), home) for place in places])
    apart_m = np.linalg.norm(found[:, None] - PEOPLE, axis=-1)
    assert sorted(apart_m.argmin(1)) == list(range(len(PEOPLE))), found
    assert apart_m.min(1).max() < 1, found


def records(run, camera):
    return [record for record in run.lines("frames") if record["camera"] == camera]


def counted(run, camera, shots):
    """Which points of a grid on the ground were in view, and which were in a look close enough for `min_size`."""
    points = np.mgrid[-60:60:0.25, -30:30:0.25].reshape(2, -1).T
    seen, examined = np.zeros((2, len(shots), len(points)), bool)
    for n, (record, shot) in enumerate(zip(records(run, camera), shots, strict=True)):
        xy = shot.pixels(points)
        seen[n] = ((xy >= 0) & (xy <= SIZE)).all(1)
        for look in record["looks"]:
            if look["scale"] * MIN_SIZE >= 0.97 * FORMATS["end-to-end"].detectable_px:
                examined[n] |= ((xy >= look["box"][:2]) & (xy <= look["box"][2:])).all(1)
    return points, seen, examined


def exported(run, name, points, home):
    """Which of the points lie in an area of ground.geojson."""
    features = json.loads((run.out / "ground.geojson").read_bytes())["features"]
    area = shapely.union_all(
        [shapely.geometry.shape(f["geometry"]) for f in features if f["properties"]["name"] == name]
    )
    lat, lon = (home + points[:, ::-1] * 1e-4 / metres(*np.add(home, 1e-4), home)[::-1]).T
    return shapely.contains_xy(area, (lon + 180) % 360 - 180, lat)


def test_three_drones_cards_give_each_person_once_within_a_metre(search):
    rows = finds(search, *ROUTES)
    assert_each_person_once(rows)
    assert all(", " in row["cameras"] and (search.out / row["picture"]).is_file() for row in rows)
    assert not unended(search.lines("events"))
    for row in rows:
        assert (datetime.fromisoformat(row["utc"]) - TAKE_OFF).total_seconds() == pytest.approx(row["time_s"], abs=0.01)


def test_three_live_drones_give_each_person_once_within_a_metre(live):
    assert_each_person_once(finds(live, *ROUTES))


def test_overlapping_photos_give_each_person_once_within_a_metre(search):
    assert_each_person_once(finds(search, "photos"), ISLAND)


def test_with_noisy_sensors_on_a_slope_95_in_100_are_within_their_error(search):
    rng, lens, within = np.random.default_rng(1), LENSES["flat"](Frame.from_rgb(np.zeros((*SIZE[::-1], 3), "u1"))), []
    for name, shots in ROUTES.items():
        hits = []
        for record, shot in zip(records(search, name), shots, strict=True):
            for one in record["objects"]:
                person = PEOPLE[np.linalg.norm(PEOPLE - metres(one["geo"]["lat"], one["geo"]["lon"]), axis=1).argmin()]
                # The hill passes through the point under the drone; the person is where the same ray meets it.
                ray, uphill = person - shot[:2], np.exp(1j * rng.uniform(0, 2 * np.pi))
                rise_m = np.tan(np.radians(15)) * ray @ (uphill.real, uphill.imag)
                truth = shot[:2] + ray * shot.height / (shot.height + rise_m)
                east, north, height, yaw, pitch = shot[:5] + rng.normal(0, (2, 2, 1, 3, 1))
                pose = Pose(*degrees(east, north), height, yaw, pitch, rng.normal(), shot.hfov * rng.normal(1, 0.02))
                [geo] = locate(pose, SIZE, lens, np.array([one["box"]]), 10)
                hits.append(np.linalg.norm(metres(geo["lat"], geo["lon"]) - truth) <= geo["error_m"])
        assert len(hits) > 100
        within += hits
    assert np.mean(within) >= 0.95


def test_without_a_budget_all_the_ground_is_examined(search):
    assert {name: camera["missed_share"] for name, camera in search.summary()["cameras"].items()} == pytest.approx(
        dict.fromkeys([*ROUTES, "photos", "mast"], 0), abs=0.0005
    )
    points, seen, examined = counted(search, "photos", PHOTOS)
    assert (examined == seen).all()
    assert (exported(search, "examined", points, ISLAND) != seen.any(0)).sum() < 0.01 * seen.any(0).sum()
    assert "Never examined" not in search.said()
    assert "missed" not in (search.out / "ground.csv").read_text()


def test_with_too_small_a_budget_the_share_missed_is_that_of_the_looks(starved):
    shares = {name: camera["missed_share"] for name, camera in starved.summary()["cameras"].items()}
    for name, shots, home in ("level", LEVEL, HOME), ("photos", PHOTOS, ISLAND):
        points, seen, examined = counted(starved, name, shots)
        missed = seen.any(0) & ~examined.any(0)
        # Each photo is a view of its own.
        share = 1 - examined.sum() / seen.sum() if name == "photos" else missed.sum() / seen.any(0).sum()
        assert 0.1 < share == pytest.approx(shares[name], abs=0.03)
        assert (exported(starved, "examined", points, home) != examined.any(0)).sum() < 0.02 * seen.any(0).sum()
        assert (exported(starved, "missed", points, home) != missed).sum() < 0.03 * seen.any(0).sum()
    before_the_end = re.compile(r"Warning|Starting|Running|\w+: reading")
    opening = next(line for line in starved.said().splitlines() if not before_the_end.match(line))
    said = {name: float(percent) / 100 for percent, name in re.findall(r"([\d.]+)% of (\w+)", opening)}
    assert opening.startswith("Never examined: ") and "--budget" in opening and said == pytest.approx(shares, abs=6e-4)


@pytest.mark.parametrize("name", FINDS + GROUND)
def test_gdal_opens_each_export(search, name):
    said = subprocess.run([program("ogrinfo"), "-al", search.out / name], capture_output=True, text=True, check=True)
    features = len(finds(search, *ROUTES, "photos", "mast")) if name in FINDS else 1
    assert (said.stdout.count("OGRFeature("), said.stderr) == (features, "")


def test_rays_above_the_horizon_give_one_warning_and_finds_with_no_place(search):
    [warning] = search.summary()["warnings"]
    assert warning.startswith("mast: ")
    assert "horizon" in warning
    assert search.said().count("horizon") == 1
    assert {row["lat"] for row in finds(search, "mast")} == {None}


def test_cursor_on_target_leaves_one_marker_on_each_person(search):
    latest = {marker.get("uid"): marker for marker in search.markers}
    places = [marker.find("point").attrib for marker in latest.values() if marker.get("stale") > marker.get("time")]
    assert_each_person_once([place for place in places if float(place["lat"]) < -30])
    assert_each_person_once([place for place in places if float(place["lat"]) > -30], ISLAND)


def test_live_video_without_telemetry_says_so_and_its_finds_have_a_name_and_times(live):
    [warning] = [text for text in live.summary()["warnings"] if "no telemetry" in text]
    assert warning.startswith(live.summary()["cameras"]["plain"]["source"])
    assert "no telemetry" in live.said()
    rows, stamps = finds(live, "plain"), {(record["time"], record["utc"]) for record in records(live, "plain")}
    assert len(rows) >= len(PEOPLE)
    assert all("plain" in row["name"] and row["lat"] is None and (row["time_s"], row["utc"]) in stamps for row in rows)
