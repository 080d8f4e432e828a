"""Drones over a rendered field, what they leave on their cards, and a detector for the magenta discs that lie there."""

from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple

import av
import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from tests.detection.exports import save
from tests.geo.world import degrees, project

SIZE, FPS, FRAMES = (960, 540), 10, 80
FIELD_M, PX_PER_M = 160, 12
PEOPLE = np.array([(-12, 3), (-1, -4), (0.6, -4), (6, 6), (15, -2)])
"""Metres east and north. Two of them are side by side."""
RADIUS_M = 0.55
TAKE_OFF, ZONE = datetime(2025, 3, 1, 23, 30, tzinfo=UTC), timedelta(hours=11)


class Shot(NamedTuple):
    east: float
    north: float
    height: float
    yaw: float
    pitch: float
    zoom: float = 1.0

    @property
    def hfov(self):
        """Of a 24 mm lens."""
        return float(np.degrees(2 * np.arctan(18 / 24 / self.zoom)))

    def pixels(self, east_north):
        points = np.pad(np.asarray(east_north, float), ((0, 0), (0, 1)))
        return project(points, self[:3], self.yaw, self.pitch, 0, self.hfov, SIZE)


def route(*waypoints):
    at = np.linspace(0, len(waypoints) - 1, FRAMES)
    columns = [np.interp(at, range(len(waypoints)), column) for column in np.transpose(waypoints)]
    return [Shot(*row) for row in np.transpose(columns).tolist()]


ROUTES = {
    "turning": route(Shot(-16, 0, 25, 60, -90), Shot(0, 0, 25, 90, -90), Shot(14, 2, 25, 170, -90)),
    "oblique": route(Shot(2, -36, 16, 0, -50), Shot(2, -8, 16, 0, -50)),
    # Out and back, so that it passes people twice.
    "zooming": route(Shot(4, 0, 25, 270, -90), Shot(-14, 0, 25, 270, -90, 1.6), Shot(4, 0, 25, 270, -90, 1.6)),
}


@cache
def field():
    rng, side = np.random.default_rng(0), FIELD_M * PX_PER_M
    layers = [cv2.resize(rng.uniform(-1, 1, (side // grain,) * 2), (side, side)) for grain in (4, 12, 48)]
    return ((1 + 0.25 * sum(layers))[..., None] * (95, 130, 70)).astype(np.uint8)


def render(shot):
    near = np.array([(-3, -3), (3, -3), (3, 3), (-3, 3)]) + shot[:2]
    texels = (near * (1, -1) + FIELD_M / 2) * PX_PER_M
    warp = cv2.getPerspectiveTransform(np.float32(texels), np.float32(shot.pixels(near) - 0.5))
    picture = cv2.warpPerspective(field(), warp, SIZE)
    turns = np.linspace(0, 2 * np.pi, 24)
    for person in PEOPLE:
        for share, colour in (1, (230, 0, 230)), (0.5, (150, 0, 150)):
            outline = shot.pixels(person + share * RADIUS_M * np.column_stack([np.cos(turns), np.sin(turns)]))
            if abs(outline).max() < 2 * SIZE[0]:
                cv2.fillConvexPoly(picture, np.int32(16 * (outline - 0.5)), colour, cv2.LINE_AA, 4)
    return picture


def film(card, shots):
    """A video and its .SRT, where a DJI drone puts them."""
    (folder := card / "DCIM/100MEDIA").mkdir(parents=True)
    cues = []
    with av.open(folder / "DJI_0001.MP4", "w") as file:
        file.metadata["creation_time"] = TAKE_OFF.isoformat()
        options = {"preset": "ultrafast", "tune": "zerolatency", "g": "10", "threads": "1"}
        stream = file.add_stream("libx264", FPS, options, width=SIZE[0], height=SIZE[1])
        for n, shot in enumerate(shots):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(render(shot))))
            lat, lon = degrees(shot.east, shot.north)
            span = " --> ".join(f"00:00:{m / FPS:06.3f}".replace(".", ",") for m in (n, n + 1))
            clock = f"{TAKE_OFF + ZONE + timedelta(seconds=n / FPS):%Y-%m-%d %H:%M:%S.%f}"[:-3]
            cues.append(
                f"{n + 1}\n{span}\n{clock}\n[focal_len: 24.00] [dzoom_ratio: {shot.zoom:.2f}], [latitude: {lat:.6f}] "
                f"[longitude: {lon:.6f}] [rel_alt: {shot.height:.3f} abs_alt: 360.5] "
                f"[gb_yaw: {(shot.yaw + 180) % 360 - 180:.1f} gb_pitch: {shot.pitch:.1f} gb_roll: 0.0]\n\n"
            )
        file.mux(stream.encode())
    (folder / "DJI_0001.SRT").write_text("".join(cues))
    (folder / "DJI_0001.LRF").write_bytes((folder / "DJI_0001.MP4").read_bytes())
    return card


def photograph(card, shots, home):
    card.mkdir()
    for n, shot in enumerate(shots):
        lat, lon = degrees(shot.east, shot.north, home)
        exif = Image.Exif()
        exif[IFD.GPSInfo] = {
            GPS.GPSLatitudeRef: "NS"[lat < 0],
            GPS.GPSLatitude: _sexagesimal(lat),
            GPS.GPSLongitudeRef: "EW"[lon < 0],
            GPS.GPSLongitude: _sexagesimal(lon),
        }
        exif[IFD.Exif] = {Base.FocalLengthIn35mmFilm: 24}
        dji = {"RelativeAltitude": shot.height, "GimbalYawDegree": shot.yaw, "GimbalPitchDegree": shot.pitch}
        xmp = "".join(f' drone-dji:{name}="{value:+.2f}"' for name, value in dji.items())
        Image.fromarray(render(shot)).save(card / f"DJI_{n:04}.JPG", exif=exif, xmp=xmp.encode(), quality=90)
    return card


def _sexagesimal(angle):
    minutes, seconds = divmod(abs(angle) * 3600, 60)
    return *divmod(int(minutes), 60), round(seconds, 4)


def disc_detector(folder, side=320, stride=2, reach=96):
    """An end-to-end ONNX model. From each place it measures the magenta in four directions, and reports the middles.

    Like a real detector, it is unsure of a sliver.
    """
    nodes, constants = [], []

    def op(kind, *inputs, **attributes):
        names = list(inputs)
        for index, value in enumerate(inputs):
            if not isinstance(value, str):
                names[index] = f"constant{len(constants)}"
                constants.append(numpy_helper.from_array(np.asarray(value), names[index]))
        outputs = [f"value{len(nodes)}", f"index{len(nodes)}"][: 1 + (kind == "TopK")]
        nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs[-1]

    real, cells = np.float32, side // stride
    tint = op("Conv", "images", real([1, -2, 1]).reshape(1, 3, 1, 1), strides=[stride] * 2)
    bare = op("Cast", op("Less", tint, real(0.5)), to=TensorProto.FLOAT)
    edges, runs = [], []
    for far in 0, 1:
        for axis in 1, 0:  # Left, top, right, bottom: the nearest bare cell is the one with the highest number.
            numbers = real(np.arange(1, cells + 1))[:: 1 - 2 * far].reshape((1, -1) if axis else (-1, 1))
            kernel, pads = [1, 1], [0] * 4
            kernel[axis], pads[2 * far + axis] = reach // stride + 1, reach // stride
            nearest = op("MaxPool", op("Mul", bare, numbers), kernel_shape=kernel, pads=pads)
            runs.append(op("Sub", numbers, nearest))
            edges.append(op("Mul", op("Sub", real(cells), nearest) if far else nearest, real(stride)))
    depth = op("Add", op("Min", *runs), real(np.linspace(0, 0.4, cells**2)).reshape(cells, cells))
    around = op(
        "MaxPool", op("MaxPool", depth, kernel_shape=[1, 9], pads=[0, 4] * 2), kernel_shape=[9, 1], pads=[4, 0] * 2
    )
    middle = op("And", op("Equal", depth, around), op("Greater", depth, real(2.9)))
    across, down = op("Add", runs[0], runs[2]), op("Add", runs[1], runs[3])
    sliver = op("Less", op("Div", op("Min", across, down), op("Max", across, down)), real(0.55))
    score = op("Where", middle, op("Where", sliver, real(0.3), real(0.85)), real(0))
    best = op("TopK", op("Reshape", score, [-1]), [300])
    table = op("Reshape", op("Concat", *edges, score, op("Mul", score, real(0)), axis=1), [1, 6, -1])
    rows = op("Transpose", op("Gather", table, best, axis=2), perm=[0, 2, 1])
    images = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, side, side])
    result = helper.make_tensor_value_info(rows, TensorProto.FLOAT, [1, 300, 6])
    return save(folder, helper.make_graph(nodes, "discs", [images], [result], constants), {"names": "{0: 'person'}"})
