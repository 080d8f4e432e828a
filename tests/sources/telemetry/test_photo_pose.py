from dataclasses import astuple
from datetime import UTC, datetime

import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from foveate.settings import Camera
from foveate.sources.telemetry import photo_pose

FIX = {GPS.GPSLatitudeRef: "S", GPS.GPSLatitude: (33, 54, 36), GPS.GPSLongitudeRef: "W", GPS.GPSLongitude: (70, 30, 0)}
GIMBAL = {
    "RelativeAltitude": "+80.10",
    "GimbalYawDegree": "-12.5",
    "GimbalPitchDegree": "-90",
    "GimbalRollDegree": "180",
}
LENS = {Base.FocalLengthIn35mmFilm: 24}


@pytest.fixture
def read(tmp_path):
    def pose(gps=FIX, shot=LENS, dji=GIMBAL, form=' drone-dji:{0}="{1}"', orientation=1, **settings):
        exif = Image.Exif()
        exif[Base.Orientation], exif[IFD.GPSInfo], exif[IFD.Exif] = orientation, gps, shot
        xmp = "".join(form.format(*pair) for pair in dji.items()).encode()
        Image.new("RGB", (40, 30)).save(tmp_path / "a.jpg", exif=exif, xmp=xmp)
        return photo_pose(tmp_path / "a.jpg", Camera(source=str(tmp_path), **settings), pose.warnings.append)

    pose.warnings = []
    return pose


@pytest.mark.parametrize("form", [' drone-dji:{0}="{1}"', "<drone-dji:{0}>{1}</drone-dji:{0}>\n"])
def test_a_drones_photo_gives_its_whole_pose(read, form):
    pose, utc_s = read(form=form)
    assert astuple(pose)[:7] == pytest.approx((-33.91, -70.5, 80.1, -12.5, -90, 180, 71.59), abs=0.005)
    assert (utc_s, read.warnings) == (None, [])


def test_the_field_of_view_follows_zoom_and_orientation(read):
    assert read(shot=LENS | {Base.DigitalZoomRatio: 2})[0].hfov_deg == pytest.approx(39.65, abs=0.01)
    assert read(shot=LENS | {Base.DigitalZoomRatio: IFDRational(0, 0)})[0].hfov_deg == pytest.approx(71.59, abs=0.01)
    assert read(orientation=6)[0].hfov_deg == pytest.approx(56.81, abs=0.01)
    assert read(shot={}, hfov=60)[0].hfov_deg == pytest.approx(60)


@pytest.mark.parametrize(("stated_mm", "zoom", "true_mm"), [(81, 1.16, 81), (48, 2, 48), (648, 4, 648), (162, 2, 324)])
def test_the_digital_zoom_counts_once(read, stated_mm, zoom, true_mm):
    zoomed = read(shot={Base.FocalLengthIn35mmFilm: stated_mm, Base.DigitalZoomRatio: zoom})[0]
    assert zoomed.hfov_deg == pytest.approx(read(shot={Base.FocalLengthIn35mmFilm: true_mm})[0].hfov_deg)


def test_gimbal_angles_that_are_all_zero_are_unknown(read):
    angles = ("GimbalYawDegree", "GimbalPitchDegree", "GimbalRollDegree")
    mini = GIMBAL | dict.fromkeys(angles, "+0.00") | {"FlightYawDegree": "+150.00"}
    assert read(dji=mini, pitch=-90)[0] == read(dji=mini | dict(zip(angles, (150, -90, 0), strict=True)))[0]
    assert not read.warnings
    assert read(dji=mini)[0].pitch_deg is None
    assert "set `pitch`" in read.warnings[0]
    assert read(dji=mini | {"GimbalPitchDegree": -90})[0].yaw_deg == 0


def test_xmp_gives_the_position_where_exif_has_none(read):
    pose, _ = read(gps={}, dji=GIMBAL | {"GpsLatitude": "+1.5", "GpsLongtitude": "-2.5"})
    assert (pose.lat, pose.lon) == (1.5, -2.5)


@pytest.mark.parametrize(
    "tags",
    [
        {"dji": {"UTCAtExposure": "2024-06-01T12:00:05.000000"}},
        {"shot": {Base.DateTimeOriginal: "2024:06:01 14:00:05", Base.OffsetTimeOriginal: "+02:00"}},
        {"gps": FIX | {GPS.GPSDateStamp: "2024:06:01", GPS.GPSTimeStamp: (12, 0, 5)}},
    ],
)
def test_utc_comes_from_any_tag_that_knows_its_zone(read, tags):
    assert read(**tags)[1] == pytest.approx(datetime(2024, 6, 1, 12, 0, 5, tzinfo=UTC).timestamp(), abs=1e-3)


@pytest.mark.parametrize(
    "gps",
    [
        FIX | {GPS.GPSLatitude: (0, 0, 0), GPS.GPSLongitude: (0, 0, 0)},
        FIX | {GPS.GPSLatitude: (IFDRational(0, 0),) * 3},
        FIX | {GPS.GPSLatitudeRef: ""},
        FIX | {GPS.GPSStatus: "V"},
    ],
)
def test_photos_without_a_fix_have_no_pose_and_warn_once(read, gps):
    assert [read(gps)[0] for _ in range(3)] == [None] * 3
    assert len(read.warnings) == 1


def test_an_ordinary_photo_has_no_pose_and_no_warning(read):
    assert (read({}, {Base.DateTimeOriginal: "2024:06:01 14:00:05"}, {}), read.warnings) == ((None, None), [])
