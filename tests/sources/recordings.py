"""Small recordings of a yard, with sensor noise and a visitor."""

import struct
from datetime import timedelta
from fractions import Fraction

import av
import cv2
import numpy as np

from foveate.settings import Camera
from foveate.sources.info import Tally
from foveate.sources.open import read_frames

SIZE = 320, 180


def yard(size=SIZE, seed=0):
    """Luma with shading, texture and hard edges."""
    rng = np.random.default_rng(seed)
    ground = cv2.resize(rng.uniform(90, 150, (5, 8)), size, interpolation=cv2.INTER_CUBIC)
    ground += cv2.GaussianBlur(rng.normal(0, 25, size[::-1]), (0, 0), 1.2)
    for x, y in rng.integers(0, size, (6, 2)).tolist():
        cv2.rectangle(ground, (x, y), (x + 40, y + 25), 200, 3)
    return ground.astype(np.float32)


def record(path, seconds, visit_s=(0, 0), rate=10, codec="libx264", metadata=None, first_tick=0, **encoder):
    """A visitor walks in for a second, stands, and is gone at the end of `visit_s`. Key frames are 2 s apart."""
    ground, grain = yard(), np.random.default_rng(0).normal(0, 4, (SIZE[1] + 50, SIZE[0])).astype(np.float32)
    options = {"g": str(2 * rate), "sc_threshold": "0", "bf": "0", "preset": "superfast"} | encoder
    planes = np.full((SIZE[1] * 3 // 2, SIZE[0]), 128, np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        container.metadata.update(metadata or {})
        stream = container.add_stream(codec, rate, options, width=SIZE[0], height=SIZE[1])
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.cctx.thread_count = 1
        for tick in range(round(seconds * rate)):
            luma = ground + grain[7 * tick % 50 :][: SIZE[1]]
            if visit_s[0] <= tick / rate < visit_s[1]:
                x = round(100 * min(tick / rate - visit_s[0], 1))
                luma[70:118, x : x + 18] = 30
            planes[: SIZE[1]] = cv2.convertScaleAbs(luma)
            picture = av.VideoFrame.from_ndarray(planes, stream.cctx.pix_fmt)
            picture.pts, picture.time_base = first_tick + tick, 1 / Fraction(rate)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def record_dav(path, start, times_s):
    """A Dahua file, laid out as FFmpeg's demuxer reads it. Each frame carries its time, which is `times_s` on."""
    with av.open(record(path.with_suffix(".ts"), len(times_s) / 10)) as container:
        frames = [(bytes(packet), packet.is_keyframe) for packet in container.demux() if packet.size]
    path.with_suffix(".ts").unlink()
    with path.open("wb") as file:
        for number, ((coded, key), time_s) in enumerate(zip(frames, times_s, strict=True)):
            at, date = start + timedelta(seconds=time_s), 0
            for value, bits in zip((at.year - 2000, *at.timetuple()[1:6]), (6, 4, 5, 5, 6, 6), strict=True):
                date = date << bits | value
            size_and_codec = bytes([0x80, 0, SIZE[0] // 8, SIZE[1] // 8, 0x81, 0, 2, 10]) * key
            length, ms = len(size_and_codec + coded) + 32, round(1000 * time_s) & 0xFFFF
            head = struct.pack("<4sB3x3IHBx", b"DHAV", 0xFC + key, number, length, date, ms, len(size_and_codec))
            file.write(head + size_and_codec + coded + struct.pack("<4sI", b"dhav", length))
    return path


def read(path, threads=1, **settings):
    """The frames, the warnings and the tally."""
    warnings, tally = [], Tally()
    return list(read_frames(Camera(source=str(path), **settings), threads, warnings.append, tally)), warnings, tally


def assert_among(some, every):
    """Each of `some` has the number, time and pixels that it has when all frames are read."""
    assert [frame.index for frame in some] == sorted({frame.index for frame in some})
    for frame in some:
        assert abs(frame.time_s - every[frame.index].time_s) < 1e-5
        assert np.array_equal(frame.luma, every[frame.index].luma), frame.index
