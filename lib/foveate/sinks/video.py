"""A camera's annotated video, as fragmented MP4: it plays even if the writing was cut off."""

from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
from av.video.frame import PictureType

from foveate.boxes import Array, Rect, Size
from foveate.frame import LUMA_WEIGHTS, Frame, resized
from foveate.pages import palette
from foveate.report import Record

LARGEST = 1920
SMALLEST = 64
TICKS_PER_S = 90_000
FRAGMENT_S = 2.0
"""Each fragment starts with a key frame, so that a file can begin or end at any of them."""
LONGEST_GAP_S = 3600
"""A frame's duration must fit 31 bits of ticks, and a camera can be down for days."""
LOOK_SHOWN_S = 0.3
"""How long a look stays drawn. It belongs to one frame, which would pass too quickly to be seen."""
NAMED_SHARE = 0.04
"""A box narrower than this share of the frame gets only its id: a longer label would hide its neighbours."""
COLOUR_TAGS = {"bt601": 6, "bt709": 1, "bt2020": 9}
"""Matrix coefficients, ITU-T H.273 table 4."""
FONT = cv2.FONT_HERSHEY_SIMPLEX


class Pipe:
    """A file that can't seek, so the muxer never goes back to bytes that were handed on."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: bytes) -> int:
        self._chunks.append(data)
        return len(data)

    def take(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


class Recorder:
    """The first frame fixes the video's size; frames of another shape are fitted into it."""

    def __init__(self, show_looks: bool = False) -> None:
        self._written, self._show_looks = Pipe(), show_looks
        self._container: av.container.OutputContainer | None = None
        self._looks: list[tuple[float, Record]] = []
        self._ticks = -1
        self._key_due_s = self._skipped_s = 0.0

    def add(self, frame: Frame, record: Record) -> bytes:
        """The next bytes of the file: whole boxes of the MP4, or none."""
        container = self._container or self._open(frame)
        self._looks = [(time_s, look) for time_s, look in self._looks if frame.time_s - time_s < LOOK_SHOWN_S]
        self._looks += [(frame.time_s, look) for look in record["looks"] if self._show_looks]
        canvas = Canvas(frame, (self._stream.cctx.width, self._stream.cctx.height))
        for _, look in self._looks:
            canvas.box(look["box"], palette.REASONS.get(look["why"], palette.OTHER_REASON), look["why"], below=True)
        for found in record["objects"]:
            if found.get("confirmed", True):
                roomy = found["box"][2] - found["box"][0] > NAMED_SHARE * frame.size[0]
                label = f"{found['class']} {found['id']}" if roomy else str(found["id"])
                canvas.box(found["box"], palette.CONFIRMED, label, thickness=2)
            elif found["score"] >= palette.FAINTEST_SHOWN:
                canvas.box(found["box"], palette.TENTATIVE)
        picture = av.VideoFrame.from_numpy_buffer(canvas.i420, "yuv420p")
        self._skipped_s = max(self._skipped_s, frame.time_s - self._ticks / TICKS_PER_S - LONGEST_GAP_S)
        picture.pts = self._ticks = max(round((frame.time_s - self._skipped_s) * TICKS_PER_S), self._ticks + 1)
        if frame.time_s >= self._key_due_s:
            picture.pict_type, self._key_due_s = PictureType.I, frame.time_s + FRAGMENT_S
        container.mux(self._stream.encode(picture))
        return self._written.take()

    def close(self) -> bytes:
        if self._container:
            self._container.mux(self._stream.encode(None))
            self._container.close()
            self._container = None
        return self._written.take()

    def _open(self, frame: Frame) -> av.container.OutputContainer:
        options = {"movflags": "frag_keyframe+empty_moov+default_base_moof+skip_trailer", "flush_packets": "1"}
        self._container = av.open(self._written, "w", format="mp4", options=options)
        # A fixed quantiser spares x264 its analysis of each frame, which is half its work.
        x264 = {"preset": "ultrafast", "tune": "zerolatency", "qp": "27", "threads": "1"}
        self._stream = self._container.add_stream("libx264", rate=1 if frame.photo else 30, options=x264)
        codec, scale = self._stream.cctx, min(1, LARGEST / max(frame.size))
        codec.width, codec.height = (max(SMALLEST, _even(side * scale)) for side in frame.size)
        self._stream.time_base = codec.time_base = Fraction(1, TICKS_PER_S)
        codec.colorspace, codec.color_range = COLOUR_TAGS[frame.colours], 2 if frame.full_range else 1
        return self._container


class Canvas:
    """A frame fitted into one I420 buffer, and drawn on there: it never becomes RGB."""

    def __init__(self, frame: Frame, size: Size) -> None:
        width, height = size
        self._frame = frame
        self._scale = min(width / frame.size[0], height / frame.size[1])
        inner = [min(limit, _even(side * self._scale)) for side, limit in zip(frame.size, size, strict=True)]
        left, top = (width - inner[0]) // 4 * 2, (height - inner[1]) // 4 * 2
        self.i420 = np.empty((height * 3 // 2, width), np.uint8)
        chroma = self.i420[height:].reshape(2, height // 2, width // 2)
        if tuple(inner) != size:
            self.i420[:height], chroma[:] = 0 if frame.full_range else 16, 128
        self._planes: list[Array] = []
        for source, plane, n in zip((frame.luma, *frame.chroma), (self.i420, *chroma), (1, 2, 2), strict=True):
            part = plane[top // n : (top + inner[1]) // n, left // n : (left + inner[0]) // n]
            part[:] = source if source.shape == part.shape else resized(source, part.shape[::-1])
            self._planes.append(part)
        self._font_scale = max(0.35, width / 3600)

    def box(self, xyxy: Rect, colour: str, label: str = "", thickness: int = 1, below: bool = False) -> None:
        """A box that ends past the frame's width lies across a 360° seam, and is drawn at both edges."""
        width = self._frame.size[0]
        yuv = _yuv(colour, self._frame.colours, self._frame.full_range)
        for shift in (0, width) if xyxy[2] > width + 1 else (0,):
            x0, y0, x1, y1 = (round(v * self._scale) for v in (xyxy[0] - shift, xyxy[1], xyxy[2] - shift, xyxy[3]))
            self._rectangle(x0, y0, x1, y1, yuv, thickness)
            if label:
                (wide, high), baseline = cv2.getTextSize(label, FONT, self._font_scale, 1)
                x, y = max(x0, 0), max(y1 - high - baseline if below else y0 - high - baseline, 0)
                self._rectangle(x, y, x + wide + 3, y + high + baseline, yuv, cv2.FILLED)
                cv2.putText(self._planes[0], label, (x + 2, y + high), FONT, self._font_scale, 16, 1, cv2.LINE_AA)

    def _rectangle(self, x0: int, y0: int, x1: int, y1: int, yuv: tuple[int, ...], thickness: int) -> None:
        cv2.rectangle(self._planes[0], (x0, y0), (x1, y1), yuv[0], thickness)
        for plane, value in zip(self._planes[1:], yuv[1:], strict=True):
            cv2.rectangle(plane, (x0 // 2, y0 // 2), (x1 // 2, y1 // 2), value, min(thickness, 1))


def _even(length: float) -> int:
    return max(2, round(length / 2) * 2)


@cache
def _yuv(colour: str, colours: str, full_range: bool) -> tuple[int, ...]:
    red, green, blue = bytes.fromhex(colour[1:])
    kr, kb = LUMA_WEIGHTS[colours]
    y = kr * red + (1 - kr - kb) * green + kb * blue
    u, v = (blue - y) / (2 - 2 * kb), (red - y) / (2 - 2 * kr)
    if not full_range:
        y, u, v = 16 + y * 219 / 255, u * 224 / 255, v * 224 / 255
    return round(y), round(128 + u), round(128 + v)
