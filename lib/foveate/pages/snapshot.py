"""A camera's picture with its masks, zones and lines, to see whether they lie where they were meant to."""

import cv2
import numpy as np

from foveate.boxes import Array
from foveate.frame import Frame
from foveate.settings import Camera
from foveate.sinks.video import FONT, LARGEST

MASK_BGR, ZONE_BGR, LINE_BGR = (60, 60, 240), (248, 189, 56), (10, 214, 255)


def snapshot(frame: Frame, camera: Camera) -> bytes:
    """A JPEG: masks are shaded red, zones are outlined in blue, and lines are yellow, with their `left` side marked."""
    size = np.maximum(np.multiply(frame.size, min(LARGEST / max(frame.size), 1)), 1).round().astype(int)
    picture = cv2.cvtColor(frame.rgb(size=tuple(size.tolist())), cv2.COLOR_RGB2BGR)
    shaded, scale = picture.copy(), max(size[0] / 1600, 0.5)
    for polygon in camera.mask:
        cv2.fillPoly(shaded, [np.multiply(polygon, size).astype(np.int32)], MASK_BGR)
    picture = cv2.addWeighted(picture, 0.5, shaded, 0.5, 0)
    for name, polygon in camera.zones.items():
        corners = np.multiply(polygon, size).astype(np.int32)
        cv2.polylines(picture, [corners], True, ZONE_BGR, round(3 * scale), cv2.LINE_AA)
        _label(picture, name, corners.mean(0), ZONE_BGR, scale)
    for name, line in camera.lines.items():
        points = np.multiply(line, size)
        cv2.polylines(picture, [points.astype(np.int32)], False, LINE_BGR, round(3 * scale), cv2.LINE_AA)
        middle, (dx, dy) = points[:2].mean(0), points[1] - points[0]
        left = np.array([dy, -dx]) / np.hypot(dx, dy) * scale
        tail, tip = (point.astype(int).tolist() for point in (middle, middle + 70 * left))
        cv2.arrowedLine(picture, tail, tip, LINE_BGR, round(3 * scale), cv2.LINE_AA, tipLength=0.3)
        wide = cv2.getTextSize(f"{name}: left", FONT, scale, 1)[0][0] / scale
        _label(picture, f"{name}: left", middle + left * (80 + wide / 2, 100), LINE_BGR, scale)
    return cv2.imencode(".jpg", picture)[1].tobytes()


def _label(picture: Array, text: str, centre: Array, bgr: tuple[int, int, int], scale: float) -> None:
    (wide, high), below = cv2.getTextSize(text, FONT, scale, 1)
    x, y = (centre - (wide / 2, 0)).clip(0).astype(int).tolist()
    cv2.rectangle(picture, (x - 3, y - high - 3), (x + wide + 3, y + below), bgr, cv2.FILLED)
    cv2.putText(picture, text, (x, y), FONT, scale, (0, 0, 0), 1, cv2.LINE_AA)
