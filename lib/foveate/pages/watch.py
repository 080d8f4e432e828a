"""Pieces of a camera's recordings for the review's player, as MP4."""

import io
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av

from foveate.errors import SourceError
from foveate.frame import Frame
from foveate.settings import Camera
from foveate.sources.clips import Clip
from foveate.sources.file_clips import clip_of_files
from foveate.sources.open import read_frames

COPIED_S, ENCODED_S = 60.0, 8.0
"""The longest piece. Encoding is slow, so its pieces are short, and the page asks for the next while one plays."""
ENCODED_WIDTH, ENCODED_FPS = 1280, 15
LATE_S = 0.5
_MS = Fraction(1, 1000)

Files = Sequence[tuple[Path, float]]
"""Videos, each with the camera's time of its first frame."""


class Piece(NamedTuple):
    mp4: bytes
    start_s: float
    end_s: float
    """The camera's times at its first picture, which may be before the time asked for, and after its last."""


def piece_of(files: Files, from_s: float, to_s: float, encode: bool) -> Piece:
    """The first piece of this stretch. It is encoded if that is asked for, or if it can't be copied into MP4.

    Raises SourceError.
    """
    if not encode:
        with suppress(SourceError):
            return _measured(_copied(files, from_s, min(to_s, from_s + COPIED_S)))
    path, start_s = max(
        (file for file in files if file[1] <= from_s + LATE_S), key=lambda file: file[1], default=files[0]
    )
    stretch = {"from_": f"{max(from_s - start_s, 0):.3f}", "to": f"{min(to_s, from_s + ENCODED_S) - start_s:.3f}"}
    camera = Camera.model_validate({"source": str(path), "fps": ENCODED_FPS, **stretch})
    with closing(read_frames(camera, warn=lambda _: None)) as frames:
        clip = _encoded(frames)
    return _measured(Clip(clip.mp4, start_s + clip.start_s))


def _copied(files: Files, from_s: float, to_s: float) -> Clip:
    """Files that are encoded differently can't be joined, and then the cutter gives the longer part, not the first."""
    clip = clip_of_files(files, (from_s, to_s))
    if clip.start_s > from_s + LATE_S:
        with suppress(SourceError):
            return _copied([file for file in files if file[1] < clip.start_s - LATE_S], from_s, clip.start_s)
    return clip


def _encoded(frames: Iterator[Frame]) -> Clip:
    """H.264, upright and with square pixels. A damaged file gives the frames before the damage."""
    if (first := next(frames, None)) is None:
        raise SourceError("the recording has no picture at that time")
    shown_width = first.size[0] * first.pixel_aspect
    width, height = (
        2 * max(round(side * min(ENCODED_WIDTH / shown_width, 1) / 2), 1) for side in (shown_width, first.size[1])
    )
    with av.open(mp4 := io.BytesIO(), "w", "mp4") as file:
        stream = file.add_stream("libx264", ENCODED_FPS, {"preset": "ultrafast"}, width=width, height=height)
        stream.cctx.time_base = _MS
        with suppress(SourceError):
            for frame in chain([first], frames):
                picture = av.VideoFrame.from_ndarray(frame.rgb(size=(width, height)), "rgb24")
                picture.pts, picture.time_base = round((frame.time_s - first.time_s) / _MS), _MS
                file.mux(stream.encode(picture))
        file.mux(stream.encode())
    return Clip(mp4.getvalue(), first.time_s)


def _measured(clip: Clip) -> Piece:
    with av.open(io.BytesIO(clip.mp4), "r") as file:
        return Piece(clip.mp4, clip.start_s, clip.start_s + (file.duration or 0) / av.time_base)
