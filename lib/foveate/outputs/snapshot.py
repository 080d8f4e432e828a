"""A camera's picture with its masks and zones, to see whether they lie where they were meant to."""

import cv2
import numpy as np

from foveate.frame import Frame
from foveate.outputs.video import FONT, LARGEST
from foveate.settings import Camera

MASK_BGR, ZONE_BGR = (60, 60, 240), (248, 189, 56)


def snapshot(frame: Frame, camera: Camera) -> bytes:
    """A JPEG: masks are shaded red, and zones are outlined in blue and named."""
    size = np.maximum(np.multiply(frame.size, min(LARGEST / max(frame.size), 1)), 1).round().astype(int)
    picture = cv2.cvtColor(frame.rgb(size=tuple(size.tolist())), cv2.COLOR_RGB2BGR)
    shaded, scale = picture.copy(), max(size[0] / 1600, 0.5)
    for polygon in camera.mask:
        cv2.fillPoly(shaded, [np.multiply(polygon, size).astype(np.int32)], MASK_BGR)
    picture = cv2.addWeighted(picture, 0.5, shaded, 0.5, 0)
    for name, polygon in camera.zones.items():
        corners = np.multiply(polygon, size).astype(np.int32)
        cv2.polylines(picture, [corners], True, ZONE_BGR, round(3 * scale), cv2.LINE_AA)
        (wide, high), below = cv2.getTextSize(name, FONT, scale, 1)
        x, y = (corners.mean(0) - (wide / 2, 0)).clip(0).astype(int).tolist()
        cv2.rectangle(picture, (x - 3, y - high - 3), (x + wide + 3, y + below), ZONE_BGR, cv2.FILLED)
        cv2.putText(picture, name, (x, y), FONT, scale, (0, 0, 0), 1, cv2.LINE_AA)
    return cv2.imencode(".jpg", picture)[1].tobytes()
