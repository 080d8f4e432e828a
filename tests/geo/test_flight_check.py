"""Videos whose pictures contradict their telemetry."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from foveate.engine.memory import Contents, packed, unpacked
from foveate.frame import Frame
from foveate.geo.flight_check import FlightCheck, Verdict
from foveate.geo.ground import locate
from foveate.optics.flat import Flat
from foveate.pose import Pose
from foveate.saliency.cues import Cues, Watcher
from foveate.settings import Camera
from tests.geo.world import degrees, metres
from tests.graph.flight import FPS, ROUTES, SIZE, Shot, render, route
from tests.stage import Stage

CAMERA = Camera(source="made")
FLIGHTS = ROUTES | {
    "straight": route(Shot(0, -40, 50, 0, -90), Shot(0, 40, 50, 0, -90)),
    "slanted": route(Shot(0, -75, 30, 0, -55), Shot(0, 5, 30, 0, -55)),
    "panning": route(Shot(0, 0, 20, 0, -45), Shot(0, 0, 20, 300, -45)),
}


@cache
def filmed(name, upside_down=False):
    """Each frame, with its true pose, and its cues."""
    watcher, frames = Watcher(CAMERA), []
    for n, shot in enumerate(FLIGHTS[name]):
        pose = Pose(*degrees(shot.east, shot.north), shot.height, shot.yaw, shot.pitch, hfov_deg=shot.hfov)
        picture = np.rot90(render(shot), 2 * upside_down).copy()
        frames.append(Frame.from_rgb(picture, index=n, time_s=n / FPS, pose=pose))
    return [(frame, watcher.watch(frame)) for frame in frames]


def checked(film, misstated=lambda pose: pose, verdict=None):
    check = FlightCheck(CAMERA, verdict or Verdict())
    frames = [check.checked(replace(frame, pose=misstated(frame.pose)), cues) for frame, cues in film]
    return frames, check.take_warnings()


def miss_and_error_m(frame, shot, upside_down=False):
    """For a point on the ground far to the right of the view's middle."""
    point = np.add(shot[:2], (0.5 * shot.height, shot.height / np.tan(np.radians(-shot.pitch))))
    xy = shot.pixels([point])
    [geo] = locate(frame.pose, SIZE, Flat(frame), np.tile(SIZE - xy if upside_down else xy, 2), 10)
    return np.linalg.norm(metres(geo["lat"], geo["lon"]) - point), geo["error_m"]


@pytest.mark.parametrize("name", FLIGHTS)
def test_telemetry_within_its_errors_is_left_alone(name):
    def rough(pose):
        return replace(pose, yaw_deg=pose.yaw_deg + 6, pitch_deg=pose.pitch_deg + 2, height_m=pose.height_m * 1.2)

    frames, warnings = checked(filmed(name), rough)
    assert ([frame.pose for frame in frames], warnings) == ([rough(frame.pose) for frame, _ in filmed(name)], [])


def test_a_video_that_was_turned_is_put_right():
    frames, [warning] = checked(filmed("straight", upside_down=True))
    pairs = zip(frames, FLIGHTS["straight"], strict=True)
    misses_m, errors_m = np.transpose([miss_and_error_m(*each, upside_down=True) for each in pairs])
    assert misses_m[0] > 40 and (misses_m < errors_m)[2 * FPS :].all()
    assert misses_m[-1] < 1 and errors_m[-1] < 15 and "turned by 180°" in warning


@pytest.mark.parametrize(("name", "off_deg"), [("straight", 135), ("straight", -50), ("slanted", 180)])
def test_a_wrong_heading_widens_the_error_to_cover_the_miss(name, off_deg):
    frames, [warning] = checked(filmed(name), lambda pose: replace(pose, yaw_deg=pose.yaw_deg + off_deg))
    miss_m, error_m = miss_and_error_m(frames[-1], FLIGHTS[name][-1])
    assert 15 < miss_m < error_m and "unsure" in warning


def test_the_error_narrows_again_once_the_telemetry_fits():
    frames, warnings = checked(filmed("straight"), verdict=Verdict(misfit_m=30))
    assert (frames[0].pose.yaw_error_deg, frames[-1].pose.yaw_error_deg, warnings) == (180, 6, [])


def test_ground_whose_movement_cannot_be_measured_contradicts_nothing():
    film = [(frame, cues if n % 40 < 10 else Cues()) for n, (frame, cues) in enumerate(filmed("straight"))]
    assert [frame.pose for frame in checked(film)[0]] == [frame.pose for frame, _ in film]


def test_a_correction_outlasts_a_restart_but_not_its_file():
    film, memory = filmed("straight", upside_down=True), Contents()
    checked(film[:60], verdict=memory.poses)
    assert checked(film[60:61], verdict=unpacked(packed(memory)).poses)[0][0].pose.roll_deg == 180
    [frame], _ = checked([(replace(film[60][0], origin="next.mp4"), Cues(new_view=True))], verdict=memory.poses)
    assert (frame.pose.roll_deg, frame.pose.yaw_error_deg) == (0, 180)


def test_a_run_warns_of_it():
    engine = Stage({"min_size": 48}).engine
    reports = [engine.tick({"cam0": [frame]}) for frame, _ in filmed("straight", upside_down=True)]
    assert sum("cam0: its picture is turned" in text for report in reports for text in report.warnings) == 1
