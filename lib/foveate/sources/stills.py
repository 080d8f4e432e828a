"""A camera's photos as frames: each by itself, or with `sequence_fps` as the frames of one video."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from foveate.boxes import Array
from foveate.frame import Frame, resized
from foveate.pose import Pose
from foveate.settings import Camera
from foveate.sources.info import Part, Tally
from foveate.sources.photo import photo_info, read_pages
from foveate.sources.telemetry import photo_pose
from foveate.sources.telemetry.overlap import OverlapCheck
from foveate.sources.telemetry.readings import Warn, once
from foveate.sources.timing import Slots

ALIKE_IN_A_ROW, ALIKE = 5, 0.9
"""This many photos, each correlated this well with the one before, look like a video."""


class Stills:
    def __init__(self, camera: Camera, tally: Tally, warn: Warn, photos: list[Path]) -> None:
        self._camera, self._tally, self._warn = camera, tally, warn
        self._overlaps = OverlapCheck(photos, self._flat_pose, camera.terrain_error_m)
        self._thinning = Slots(camera.file_fps, 0, math.inf)
        self._last: Array | None = None
        self._alike = 0

    def frames(self, part: Part) -> Iterator[Frame]:
        """The pictures of one file, numbered and timed from its first. It corrects the part's length."""
        part.frames = 0  # A file that is broken takes no time.
        camera, info = self._camera, photo_info(part.path)
        if camera.sequence_fps and info.frames == 1 and not self._thinning.may_keep(part.start_s):
            part.frames = 1
            self._tally.frames += 1
            return
        lens = camera.lens or info.lens  # A card may hold panoramas among flat photos.
        pose, utc_s = photo_pose(part.path, camera.model_copy(update={"lens": lens}), self._warn)
        if pose and not (camera.pose or camera.sequence_fps):
            pose = self._overlaps.checked(part.path, pose, once(self._warn, camera, part.path))
        stretch, time_s = Slots(None, part.from_s, part.to_s), 0.0
        for index, (rgb, shown_s) in enumerate(read_pages(part.path)):
            shown_s = 1 / camera.sequence_fps if camera.sequence_fps else shown_s
            part.frames, part.last_s, part.length_s = index + 1, time_s, time_s + (shown_s or 1)
            if stretch.holds(time_s):
                self._tally.frames += 1
                self._tally.decoded += 1
                if shown_s is None or self._thinning.keeps(part.start_s + time_s):
                    frame = Frame.from_rgb(rgb, index=index, time_s=time_s, photo=shown_s is None, lens=lens)
                    if frame.photo and pose is None:
                        self._compare(frame)
                    yield replace(frame, pose=pose, utc_s=utc_s, pixel_aspect=camera.pixel_aspect or 1)
            time_s = part.length_s

    def _flat_pose(self, path: Path) -> Pose | None:
        """None for a panorama."""
        is_flat = (self._camera.lens or photo_info(path).lens) == "flat"
        return photo_pose(path, self._camera, lambda _: None)[0] if is_flat else None

    def _compare(self, frame: Frame) -> None:
        """Warns once if the photos look like the frames of a video."""
        if self._alike >= ALIKE_IN_A_ROW:
            return
        last, self._last = self._last, resized(frame.luma, (32, 32)).astype(np.float32)
        alike = (
            last is not None and last.std() > 1 and cv2.matchTemplate(last, self._last, cv2.TM_CCOEFF_NORMED) > ALIKE
        )
        self._alike = self._alike + 1 if alike else 0
        if self._alike == ALIKE_IN_A_ROW:
            self._warn(
                f"{self._camera.source}: its photos look like the frames of a video, and each object is counted again "
                "in each of them. To track objects through them, give their rate, such as --sequence-fps 10"
            )
