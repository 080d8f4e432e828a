"""Positions and examined ground on an elevation model."""

from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
import rasterio
import shapely

from foveate.errors import UsageError
from foveate.frame import Frame
from foveate.geo.elevation import patch_around
from foveate.geo.ground import footprint, locate, pixels_per_metre, shown_ground
from foveate.optics.flat import Flat
from foveate.pose import Pose
from foveate.settings import Camera
from foveate.settings.load import make_settings
from foveate.sources.open import inspect, read_frames
from foveate.sources.telemetry.readings import Reading, completed
from tests.geo.ground_models import BASE_M, elevation_model, hills, ridge, slope
from tests.geo.world import HOME, degrees, metres, project
from tests.stage import Stage

SIZE, HFOV = (960, 540), 73.74
LENS = Flat(Frame.from_rgb(np.zeros((SIZE[1], SIZE[0], 3), np.uint8)))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("terrain")
    return {ground: elevation_model(folder / f"{ground.__name__}.tif", ground) for ground in (slope, hills, ridge)}


def placed(pose, terrain, first=None, warnings=None, **settings):
    camera = Camera(source="made", terrain=terrain, **settings)
    return completed(Reading(0, pose), camera, ([] if warnings is None else warnings).append, first=first)


def from_home(height_m, yaw, pitch, home=HOME):
    return Pose(*home, height_m, yaw, pitch, hfov_deg=HFOV)


def geos(pose, xy):
    return locate(pose, SIZE, LENS, np.tile(xy, 2), 10)


def miss_m(geo, east_north, home=HOME):
    return np.linalg.norm(metres(geo["lat"], geo["lon"], home) - east_north)


def test_a_flight_over_a_slope_of_15_degrees_places_people_within_3_m(models, tmp_path):
    people = np.array([(east, north) for east in (-25, 0, 25) for north in (0, 25, 50, 75)], float)
    grass = cv2.resize(np.random.default_rng(0).uniform(0.6, 1.4, (300, 300)), None, fx=4, fy=4)
    texture, corners = (grass[..., None] * (95, 130, 70)).astype(np.uint8), np.array([(0, 0), (9, 0), (9, 9), (0, 9)])
    takeoff, cues = (0, -70), []
    with av.open(tmp_path / "DJI_0001.MP4", "w") as file:
        stream = file.add_stream("libx264", 5, {"preset": "ultrafast", "threads": "1"}, width=SIZE[0], height=SIZE[1])
        for n in range(20):
            place, yaw, pitch = (0, -45 + 2 * n, slope(*takeoff) + 12), n - 10, -40

            def pixels(points, view=(place, yaw, pitch, 0, HFOV, SIZE)):
                return project(np.column_stack([points, slope(*points.T)]), *view)

            warp = cv2.getPerspectiveTransform(np.float32(4 * corners + 600), np.float32(pixels(corners)))
            picture = cv2.warpPerspective(texture, warp, SIZE, borderMode=cv2.BORDER_WRAP)
            for person, (x, y) in zip(people, pixels(people), strict=True):
                tall = 1.8 * 640 / np.linalg.norm(np.subtract((*person, slope(*person)), place))
                cv2.rectangle(
                    picture,
                    (round(x - tall / 4), round(y - tall)),
                    (round(x + tall / 4), round(y) - 1),
                    (230, 0, 230),
                    -1,
                )
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
            span = " --> ".join(f"00:00:{m / 5:06.3f}" for m in (n, n + 1))
            cues.append(
                "{}\n{}\n[focal_len: 24.00] [latitude: {:.7f}] [longitude: {:.7f}] [rel_alt: 12.0] "
                "[gb_yaw: {} gb_pitch: {} gb_roll: 0]\n\n".format(n + 1, span, *degrees(*place[:2]), yaw, pitch)
            )
        file.mux(stream.encode())
    (tmp_path / "DJI_0001.SRT").write_text("".join(cues))
    lat, lon = degrees(*takeoff)
    (config := tmp_path / "search.yaml").write_text(
        f"cameras:\n  drone: {{source: DJI_0001.MP4, terrain: '{models[slope]}', Takeoff: {{Lat: {lat}, lon: {lon}}}}}"
    )

    def misses_m(camera):
        stage = Stage({"min_size": 12}, budget=None)
        records = [record for frame in read_frames(camera) for record in stage.engine.tick({"cam0": [frame]}).records]
        found = [metres(one["geo"]["lat"], one["geo"]["lon"]) for record in records for one in record["objects"]]
        return np.linalg.norm(np.array(found)[:, None] - people, axis=-1).min(1)

    camera = make_settings(config).cameras["drone"]
    on_terrain = misses_m(camera)
    assert len(on_terrain) > 80
    assert np.percentile(on_terrain, 95) < 3
    assert np.median(misses_m(camera.model_copy(update={"terrain": None}))) > 10


@pytest.mark.parametrize(
    ("home", "file"),
    [
        (HOME, {}),
        (HOME, {"per_metre": 1 / 0.3048, "units": "ft"}),
        ((64.1, -21.9), {"crs": "EPSG:4326", "pixel": 1e-4}),
        ((-16.8, 180.0), {"crs": "EPSG:32760"}),
    ],
)
def test_rays_meet_hills_in_any_projection_and_unit(tmp_path, home, file):
    path, rng = elevation_model(tmp_path / "hills.tif", hills, home, **file), np.random.default_rng(0)
    for east, north in rng.uniform(-100, 100, (30, 2)):
        yaw, roll = np.degrees(np.arctan2(east, north)) + rng.uniform(-20, 20), rng.uniform(-10, 10)
        xy = project([(east, north, hills(east, north))], (0, 0, BASE_M + 120), yaw, -60, roll, HFOV, SIZE)
        pose = placed(replace(from_home(120, yaw, -60, home), roll_deg=roll), path)
        assert miss_m(geos(pose, xy)[0], (east, north), home) < 0.5


def test_the_error_holds_95_in_100_and_is_far_smaller_than_without_a_model(models):
    rng, held = np.random.default_rng(0), []
    for east, north in rng.uniform((-40, 70), (40, 130), (200, 2)):
        true_place = *rng.normal(0, 5 / 2.45, 2), BASE_M + 60 + rng.normal(0, 1)
        yaw, pitch = rng.normal((0, -30), (3, 1.5))
        xy = project([(east, north, hills(east, north))], true_place, yaw, pitch, 0, HFOV, SIZE)
        geo = geos(placed(from_home(60, 0, -30), models[hills]), xy)[0]
        held.append(miss_m(geo, (east, north)) <= geo["error_m"])
    assert np.mean(held) >= 0.95
    assert geos(placed(from_home(60, 0, -30), models[hills]), [[480, 270]])[0]["error_m"] < 25


def test_a_slope_above_the_camera_has_positions_and_the_sky_has_none(models):
    pose = placed(from_home(20, 217, 0), models[slope])
    uphill, sky = geos(pose, [[480, 250], [480, 0]])
    assert np.hypot(*metres(uphill["lat"], uphill["lon"])) == pytest.approx(20 / (0.268 - 20 / 640), abs=0.5)
    assert sky is None


def test_ground_behind_a_ridge_is_seen_but_not_examined(models):
    pose = placed(from_home(60, 0, -25), models[ridge])
    look = 300, 60, 660, 450
    shown = [shapely.Polygon(ring) for ring in shown_ground(pose, SIZE, LENS, look)]
    seen = shapely.Polygon(footprint(pose, SIZE, LENS, (0, 0, *SIZE)))
    for north, is_shown in (80, True), (93, True), (125, False), (165, False), (260, True):
        point = shapely.Point(degrees(1, north)[::-1])
        assert seen.contains(point)
        assert any(part.contains(point) for part in shown) == is_shown, north
    assert all(part.exterior.is_ccw for part in [seen, *shown])


def test_the_subjects_size_follows_the_real_distance(models):
    """The drone is 20 m above its take-off point, and 200 m down the slope from it."""
    takeoff = dict(zip(("lat", "lon"), degrees(-120, -160), strict=True))
    pose = placed(replace(from_home(20, 0, -90), from_takeoff=True), models[slope], takeoff=takeoff)
    assert pixels_per_metre(pose, SIZE, LENS)[0][8, 8] == pytest.approx(640 / (20 + 200 * 0.268), rel=0.01)


@pytest.mark.parametrize(
    ("first_height_m", "stated_m", "level_m", "warning"),
    [(0.3, 999, slope(0, -100), None), (50, 820, 820, "its own altitude"), (50, None, slope(0, -100), "file begins")],
)
def test_without_a_takeoff_setting_the_best_other_source_is_used(models, first_height_m, stated_m, level_m, warning):
    first = Pose(*degrees(0, -100), first_height_m, altitude_m=stated_m and stated_m + first_height_m)
    pose = placed(replace(from_home(50, 0, -90), from_takeoff=True), models[slope], first, warnings := [])
    assert (pose.altitude_m, pose.height_m) == pytest.approx((level_m + 50, level_m + 50 - BASE_M), abs=0.1)
    assert [warning in text for text in warnings] == [True] * bool(warning)
    assert (pose.altitude_error_m > 9) == bool(warning)


def test_beyond_the_model_the_ground_is_level_and_the_error_says_so(models):
    away = Pose(10, 10, 60, 0, -30, hfov_deg=HFOV)
    assert placed(away, models[hills], warnings=(warnings := [])) == away
    assert "does not cover" in warnings[0]
    at_edge = placed(replace(away, lat=degrees(0, 760)[0], lon=HOME[1]), models[hills])
    geo = geos(at_edge, [[480, 270]])[0]
    assert miss_m(geo, (0, 864)) < 1
    assert geo["error_m"] > 100


@pytest.mark.parametrize(
    ("marks", "file"),
    [((-9999, -9999), {}), ((-32768, 32767), {"dtype": "int16"}), ((-3.4e38, -9999), {"pixel": 1})],
)
def test_undeclared_marks_for_missing_data_are_not_blended_into_the_ground(tmp_path, marks, file):
    def holed(east, north):
        return np.select([np.hypot(east - 40, north) < 20, np.hypot(east + 40, north) < 6], marks, BASE_M)

    patch = patch_around(elevation_model(tmp_path / "holed.tif", holed, **file), *HOME)
    assert patch.range_m == pytest.approx((BASE_M, BASE_M), abs=0.01)
    assert patch.elevation_m(*degrees(40, 0)) is None and patch.elevation_m(*degrees(0, 40)) == pytest.approx(BASE_M)


@pytest.mark.parametrize(("crs", "same", "other"), [("EPSG:4326", 0, 1), ("EPSG:4979", 1, 0)])
def test_an_altitude_counts_only_above_the_models_own_datum(tmp_path, crs, same, other):
    path = elevation_model(tmp_path / "slope.tif", slope, crs=crs, pixel=1e-4)
    same, other = (("altitude_m", "ellipsoid_altitude_m")[n] for n in (same, other))

    def height_and_error_m(height_m=None, **altitudes_m):
        pose = placed(replace(from_home(height_m, 0, -45), **altitudes_m), path, warnings=(warnings := []))
        assert len(warnings) == (same not in altitudes_m)
        return pose.height_m, pose.altitude_error_m

    assert height_and_error_m(**{same: BASE_M + 100, other: BASE_M + 148}) == pytest.approx((100, 1), abs=1.1)
    assert height_and_error_m(100, **{other: BASE_M + 148}) == pytest.approx((100, 10), abs=0.5)
    height_m, error_m = height_and_error_m(**{other: BASE_M + 148})
    assert abs(height_m - 100) < error_m


def test_a_file_that_is_no_elevation_model_is_refused_before_the_run(models, tmp_path):
    cv2.imwrite(str(tmp_path / "plain.tif"), np.zeros((4, 4), np.float32))
    (tmp_path / "text.tif").write_text("ncols 2")
    elevation_model(tmp_path / "shade.tif", lambda east, north: 0 * east, dtype="uint8")
    elevation_model(tmp_path / "feet.tif", slope, (37.8, -122.4), "EPSG:2227")
    with (
        rasterio.open(models[slope]) as model,
        rasterio.open(tmp_path / "photo.tif", "w", **model.profile | {"count": 3}),
    ):
        pass
    causes = {"photo": "picture"} | {
        "none": "no file",
        "plain": "where on Earth",
        "text": "damaged",
        "shade": "picture",
        "feet": "or feet",
    }
    for name, cause in causes.items():
        with pytest.raises(UsageError, match=cause):
            inspect(Camera(source="rtsp://camera.example/", terrain=tmp_path / f"{name}.tif"))
