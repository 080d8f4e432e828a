from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from foveate.frame import Frame
from foveate.geo.ground import footprint, locate
from foveate.optics.equirect import Equirect
from foveate.optics.fisheye import Fisheye
from foveate.optics.flat import Flat
from foveate.pose import Pose
from tests.geo.world import HOME, degrees, metres, project

SIZE = (1920, 1080)
FLAT = Flat(Frame.from_rgb(np.zeros((1080, 1920, 3), np.uint8)))
DOWN = Pose(*HOME, 60, 0, -90, hfov_deg=90)
BOX = np.array([[940, 500, 980, 540.0]])


def boxes_on(feet):
    return np.column_stack([feet - (8, 40), feet + np.array([8, 0])])


def visible(pixels):
    return ((pixels > 0) & (pixels < SIZE)).all(1)


def misses(places, points, home=HOME):
    return np.array(
        [np.hypot(*(metres(g["lat"], g["lon"], home) - p[:2])) for g, p in zip(places, points, strict=True)]
    )


@given(
    st.sampled_from([HOME, (64.1, -21.9), (-16.8, 179.9999), (0.0001, -179.9999)]),
    st.tuples(st.floats(-180, 360), st.floats(-90, -25), st.floats(-20, 20), st.floats(20, 90)),
    st.floats(10, 120),
)
def test_on_level_ground_a_known_pose_places_feet_within_centimetres(home, angles, height):
    yaw, pitch = np.radians(angles[:2])
    middle = height / np.tan(-pitch) * np.array([np.sin(yaw), np.cos(yaw), 0])
    points = middle + np.random.default_rng(0).uniform(-1, 1, (10, 3)) * (height / 4, height / 4, 0)
    feet = project(points, (0, 0, height), *angles, SIZE)
    places = locate(Pose(*home, height, *angles), SIZE, FLAT, boxes_on(feet), 10)
    assert misses(places, points, home).max() < 0.1
    assert all(abs(place["lon"]) <= 180 and place["basis"] == "ground" for place in places)


@pytest.mark.parametrize("pitch", [-90, -60, -45])
def test_with_noisy_sensors_over_a_slope_the_error_radius_holds_95_in_100(pitch):
    rng, shares = np.random.default_rng(1), []
    for _ in range(150):
        # The ground slopes by 15° in any direction, and the take-off point is not level with what is below.
        height, yaw, uphill = rng.uniform(40, 120), rng.uniform(0, 360), rng.uniform(0, 2 * np.pi)
        xy = rng.uniform(-2 * height, 2 * height, (40, 2))
        z = xy @ [np.sin(uphill), np.cos(uphill)] * np.tan(np.radians(15)) + rng.normal(0, 5)
        points = np.column_stack([xy, z])
        feet = project(points, (0, 0, height), yaw, pitch, 0, 73, SIZE)
        seen = visible(feet)
        noisy = np.array([height, yaw, pitch, 0, 73]) + rng.normal(0, [1, 3, 1, 1, 1])
        places = locate(Pose(*degrees(*rng.normal(0, 2, 2)), *noisy), SIZE, FLAT, boxes_on(feet[seen]), 10)
        shares += list(misses(places, points[seen]) / [place["error_m"] for place in places])
    assert np.mean(np.array(shares) <= 1) >= 0.95
    assert np.quantile(shares, 0.95) > 0.5  # and the radius is not needlessly wide


def test_ground_that_is_known_to_be_level_narrows_the_radius():
    oblique = replace(DOWN, pitch_deg=-45)
    level, usual, steep = (locate(oblique, SIZE, FLAT, BOX, terrain)[0]["error_m"] for terrain in (0, 10, 40))
    assert 5 < level < usual / 2 < steep / 3


def test_a_foot_above_the_horizon_has_no_place():
    sky, ground = locate(replace(DOWN, pitch_deg=0), SIZE, FLAT, boxes_on(np.array([[960, 500], [960, 900.0]])), 10)
    assert sky is None
    assert metres(ground["lat"], ground["lon"]) == pytest.approx([0, 160], abs=0.1)


@pytest.mark.parametrize(
    "missing", [{"height_m": None}, {"height_m": -2.4}, {"yaw_deg": None}, {"pitch_deg": None}, {"hfov_deg": None}]
)
def test_without_angles_or_height_the_place_is_the_cameras_own_and_says_so(missing):
    pose = replace(DOWN, **missing)
    (place,) = locate(pose, SIZE, FLAT, boxes_on(np.array([[1760, 540.0]])), 10)
    assert (place["lat"], place["lon"], place["basis"]) == (*HOME, "camera")
    assert place["error_m"] > 50  # the object's own distance
    assert footprint(pose, SIZE, FLAT, (0, 0, *SIZE)) is None


def test_no_pose_or_no_boxes_give_nothing():
    assert locate(None, SIZE, FLAT, BOX, 10) == [None]
    assert locate(DOWN, SIZE, FLAT, np.zeros((0, 4)), 10) == []


def test_a_sphere_on_a_mast_places_feet_across_its_seam():
    lens = Equirect(Frame.from_rgb(np.zeros((360, 720, 3), np.uint8)))
    (place,) = locate(Pose(*HOME, 10, 90, 0), (720, 360), lens, np.array([[710, 240, 730, 270.0]]), 10)
    assert metres(place["lat"], place["lon"]) == pytest.approx([-10, 0], abs=0.05)
    disc = footprint(Pose(*HOME, 10, 90, 0), (720, 360), lens, (0, 0, 720, 360))
    assert polygon(disc).area == pytest.approx(np.pi * 100**2, rel=0.05)


def test_under_a_fisheye_the_foot_is_the_end_of_the_box_towards_the_middle():
    lens = Fisheye(Frame.from_rgb(np.zeros((400, 400, 3), np.uint8)))
    places = locate(Pose(*HOME, 4, 0, -90), (400, 400), lens, np.array([[300, 190, 350, 210], [190, 300, 210, 350]]), 0)
    assert misses(places, np.array([[4, 0], [0, -4]])).max() < 0.05


def polygon(ring):
    return shapely.Polygon([metres(lat, lon) for lon, lat in ring])


def test_the_footprint_straight_down_is_the_frames_rectangle():
    ring = footprint(replace(DOWN, yaw_deg=90), SIZE, FLAT, (0, 0, 960, 1080))
    assert len(ring) == 5
    assert ring[0] == ring[-1]
    assert polygon(ring).exterior.is_ccw
    assert polygon(ring).bounds == pytest.approx((-33.75, 0, 33.75, 60), abs=0.05)


def test_a_footprint_stops_short_of_the_horizon_and_the_sky_has_none():
    level = replace(DOWN, pitch_deg=0)
    assert polygon(footprint(level, SIZE, FLAT, (0, 0, *SIZE))).bounds[1::2] == pytest.approx((106.7, 600), abs=0.5)
    assert footprint(level, SIZE, FLAT, (0, 0, 1920, 540)) is None


def test_a_frame_stored_at_half_its_width_places_feet_where_the_full_one_does():
    pose, xyxy = replace(DOWN, pitch_deg=-45), np.array([[1400, 200, 1440, 280.0]])
    (full,) = locate(pose, SIZE, FLAT, xyxy, 10)
    squeezed = Flat(Frame.from_rgb(np.zeros((1080, 960, 3), np.uint8), pixel_aspect=2))
    assert locate(pose, (960, 1080), squeezed, xyxy / (2, 1, 2, 1), 10) == [full]
