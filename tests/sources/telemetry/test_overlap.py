"""Photos whose pictures contradict their tags."""

import cv2
import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from foveate.geo.ground import locate
from foveate.optics.flat import Flat
from tests.geo.world import degrees, metres, project
from tests.sources.recordings import read

SIZE, HFOV = (640, 480), 71.59
CORNERS = np.array([(0, 0), (9, 0), (9, 9), (0, 9)])
MARK = np.array([12, 25])
GROUND = cv2.resize(np.random.default_rng(0).integers(0, 255, (200, 200), np.uint8), None, fx=8, fy=8)


def shoot(path, north, pitch=-90, height=60, turns=0, yaw_error=0):
    """Saves a photo that is tagged as 60 m high. Returns where it shows `MARK`, after its quarter turns."""

    def pixels(points):
        return project(np.column_stack([points, 0 * points[:, 0]]), (0, north, height), 20, pitch, 0, HFOV, SIZE)

    warp = cv2.getPerspectiveTransform(np.float32(6 * CORNERS * (1, -1) + 800), np.float32(pixels(CORNERS)))
    picture, (x, y) = cv2.warpPerspective(GROUND, warp, SIZE), pixels(MARK[None])[0]
    for _ in range(turns):
        picture, x, y = np.rot90(picture), y, picture.shape[1] - x
    (lat, lon), exif = degrees(1, north + 1), Image.Exif()
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "S", GPS.GPSLatitude: (-lat, 0, 0)}
    exif[IFD.GPSInfo] |= {GPS.GPSLongitudeRef: "E", GPS.GPSLongitude: (lon, 0, 0)}
    exif[IFD.Exif] = {Base.FocalLengthIn35mmFilm: 24}
    tags = {"RelativeAltitude": 60, "GimbalYawDegree": 22 + yaw_error, "GimbalPitchDegree": pitch}
    xmp = "".join(f' drone-dji:{name}="{value}"' for name, value in tags.items())
    Image.fromarray(picture).save(path, exif=exif, xmp=xmp.encode())
    return x, y


def flown(folder, *shots):
    """For each photo, how far off it puts `MARK` and the error that it states; and the warnings."""
    marks = [shoot(folder / f"DJI_{number}.JPG", **{"north": 14 * number} | shot) for number, shot in enumerate(shots)]
    frames, warnings, _ = read(folder)
    geos = [locate(f.pose, f.size, Flat(f), np.tile([xy], 2), 10)[0] for f, xy in zip(frames, marks, strict=True)]
    misses_m = [np.linalg.norm(metres(geo["lat"], geo["lon"]) - MARK) for geo in geos]
    return np.array(misses_m), np.array([geo["error_m"] for geo in geos]), warnings


@pytest.mark.parametrize(
    ("turns", "pitch"), [((0, 2, 0), -90), ((2, 2, 2), -90), ((1, 0, 3), -90), ((0, 2, 0), -60), ((0, 0, 0), -60)]
)
def test_a_photo_that_a_viewer_turned_is_put_right(tmp_path, turns, pitch):
    misses_m, errors_m, warnings = flown(tmp_path, *({"turns": own, "pitch": pitch} for own in turns))
    assert misses_m.max() < 4 and errors_m.max() < 20
    assert all("was turned by" in text for text in warnings) and bool(warnings) == any(turns)


@pytest.mark.parametrize("height", [35, 90])
def test_ground_that_is_higher_or_lower_than_the_take_off_point_turns_no_photo(tmp_path, height):
    assert not flown(tmp_path, *[{"height": height}] * 3)[2]


@pytest.mark.parametrize("shots", [[{"north": 0, "turns": 2}, {"north": 0}], [{"yaw_error": 135}, {}]])
def test_a_contradiction_that_no_one_turn_explains_widens_the_error(tmp_path, shots):
    misses_m, errors_m, [warning] = flown(tmp_path, *shots)
    assert misses_m[0] > 30 and (misses_m < errors_m).all() and "unsure" in warning


def test_the_real_photos_that_were_turned_are_told_from_those_that_were_not(data):
    assert [frame.pose.roll_deg for frame in read(data / "beach")[0]] == [180, 180, 0, 0]
