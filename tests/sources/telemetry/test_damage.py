"""Files with random damage give a usable pose, no pose, or a message: never another exception."""

import io
import math
import random
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from foveate.errors import SourceError
from foveate.frame import Frame
from foveate.geo.ground import footprint, locate
from foveate.optics.flat import Flat
from foveate.report import utc_text
from foveate.settings import Camera
from foveate.sources.open import read_frames
from foveate.sources.telemetry import klv, video_poses
from tests.sources.telemetry.test_photo_pose import FIX, GIMBAL, LENS
from tests.sources.telemetry.test_video_poses import cue, local_set, scaled, signed, subtitles, write_video

ROUNDS = 300
FRAME = Frame.from_rgb(np.zeros((36, 64, 3), np.uint8))


def damaged(data, alphabet=range(256), inserts=()):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        copy = bytearray(data)
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(copy))
            copy[at : at + 1] = rng.choice(inserts) if inserts and rng.random() < 0.3 else [rng.choice(alphabet)]
        yield bytes(copy)


def placed(pose, utc_s):
    """Takes them through what a run does with them. Whether that gave a position."""
    if utc_s is not None:
        utc_text(utc_s)
    ring = footprint(pose, FRAME.size, Flat(FRAME), (0, 0, *FRAME.size))
    [geo] = locate(pose, FRAME.size, Flat(FRAME), np.array([[10, 10, 20, 30]]), 10)
    assert all(abs(lon) <= 180 and abs(lat) <= 90 for lon, lat in ring or [])
    assert not geo or (abs(geo["lat"]) <= 90 and abs(geo["lon"]) <= 180 and 0 < geo["error_m"] < math.inf)
    return bool(geo)


def test_damaged_subtitles(tmp_path):
    path, count = write_video(tmp_path / "a.mp4", created="2024-06-01T12:00:00Z"), 0
    text = subtitles(cue(), cue(1), "GPS (8.5, 47.1, 15), H 85.80m, G.PRY (-24.4, 0.0, 110.4)").encode()
    for data in damaged(text, b"0123456789-.,: \n\0\xff", [b"", b"99999", b"0000"]):
        (tmp_path / "a.srt").write_bytes(data)
        at = video_poses(path, Camera(source=str(path), hfov=70), id)
        count += sum(placed(*at(time_s)) for time_s in (0.5, 1.5, 2.5))
    assert count > ROUNDS


def test_damaged_klv():
    items = {"t2": (1_700_000_001_000_000).to_bytes(8), "t13": signed(-20, 4, 90), "t14": signed(30, 4, 180)}
    items |= {"t15": scaled(1400, 2, 19900), "t25": scaled(1280, 2, 19900), "t16": scaled(40, 2, 180)}
    items |= {"t5": bytes(2), "t6": bytes(2), "t18": bytes(4), "t19": signed(-60, 4, 180)}
    readings = klv.read_packets(enumerate(damaged(local_set(**items), inserts=[b"", b"\xff" * 9])))
    assert sum(placed(reading.pose, reading.clock_s) for reading in readings) > ROUNDS / 20


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_damaged_photos(tmp_path, suffix):
    exif, file, path, count = Image.Exif(), io.BytesIO(), tmp_path / f"a.{suffix}", 0
    exif[IFD.GPSInfo] = FIX | {GPS.GPSDateStamp: "2024:06:01", GPS.GPSTimeStamp: (12, 0, 5)}
    exif[IFD.Exif] = LENS | {Base.DateTimeOriginal: "2024:06:01 14:00:05", Base.OffsetTimeOriginal: "+02:00"}
    xmp = "".join(f' drone-dji:{name}="{value}"' for name, value in GIMBAL.items()).encode()
    exif[Base.Orientation], exif[Base.Make], exif[Base.XMLPacket], exif[Base.XResolution] = 6, "DJI", xmp, 72.0
    Image.new("RGB", (8, 6)).save(file, Image.registered_extensions()[path.suffix], exif=exif.tobytes(), xmp=xmp)
    for data in damaged(file.getvalue(), [*range(16), *range(0, 256, 15)]):
        path.write_bytes(data)
        with suppress(SourceError):
            [frame] = read_frames(Camera(source=str(path)), warn=id)
            count += placed(frame.pose, frame.utc_s)
    assert count
