"""What files and live streams share: FFmpeg's decoder, and its pictures as upright 8-bit 4:2:0 frames."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

import av
import cv2
import numpy as np
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.container import InputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from foveate.boxes import Array
from foveate.errors import SourceError
from foveate.frame import Frame
from foveate.pose import Pose
from foveate.sources.info import MAX_PIXELS, check_size

_COLOURS = {1: "bt709", 7: "bt709", 9: "bt2020", 10: "bt2020"}
"""By AVColorSpace. The rest, and untagged video, are BT.601, as FFmpeg takes them."""
_TEXT_ART = ("ansi", "bintext", "xbin", "idf")
"""FFmpeg plays text files as video."""


def open_input(url: str, options: dict[str, str], hardware: bool, quick: bool = False, **more: Any) -> InputContainer:
    """`quick` spares the pictures that FFmpeg decodes to probe a file; it may then misjudge their order."""
    return av.open(
        url,
        "r",
        options={"max_pixels": str(MAX_PIXELS), "threads": "1", "skip_frame": "all" if quick else "default"},
        container_options=options,
        metadata_errors="replace",
        hwaccel=_accelerator() if hardware else None,
        **more,
    )


def open_file(path: Path, hardware: bool = False, quick: bool = False) -> InputContainer:
    # The prefix keeps a name with a colon from being a protocol; the whitelist keeps a playlist off the network.
    return open_input(f"file:{path}", {"protocol_whitelist": "file"}, hardware, quick)


def video_stream(container: InputContainer, threads: int, live: bool = False) -> av.VideoStream:
    """The largest video stream, ready to decode: cameras put previews and cover pictures beside it."""
    streams = [
        stream
        for stream in container.streams.video
        if stream.codec_context is not None
        and stream.codec_context.name not in _TEXT_ART
        and not stream.disposition & av.stream.Disposition.attached_pic
    ]
    if not streams:
        raise SourceError("it holds no video that can be decoded")
    stream = max(streams, key=lambda stream: stream.width * stream.height)
    check_size(stream.width, stream.height)
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    # Each frame thread holds a picture back, and a live camera can't wait for that.
    stream.thread_count, stream.thread_type = threads, "SLICE" if live else "AUTO"
    return stream


def packets(container: InputContainer) -> Iterator[av.Packet]:
    """Those of every stream, without the empty ones that PyAV adds at the end: it fails there if a stream was added."""
    return takewhile(lambda packet: packet.size or packet.dts is not None, container.demux())


def file_packets(container: InputContainer, on_gap: Callable[[], object] = lambda: None) -> Iterator[av.Packet]:
    """As `packets`, but it goes on where MPEG-TS has lost its place in a stretch of garbage and says "try again"."""
    while True:
        try:
            yield from packets(container)
            return
        except BlockingIOError:
            on_gap()


def codec_of(stream: av.VideoStream) -> str:
    return stream.codec_context.codec.canonical_name


def pixel_aspect_of(stream: av.VideoStream) -> float:
    """A live stream may state it only with its first picture, to the decoder."""
    return float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)


def lens_of(picture: av.VideoFrame) -> Literal["flat", "equirect"]:
    # AVSphericalMapping starts with its projection, and 0 is equirectangular.
    mapping = picture.side_data.get("SPHERICAL")
    return "equirect" if mapping is not None and bytes(mapping)[:4] == bytes(4) else "flat"


class Converter:
    """Makes frames of one stream's pictures. Upright, progressive yuv420p is not copied."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def __call__(
        self, picture: av.VideoFrame, pose: Pose | None = None, pixel_aspect: float = 1, **fields: Any
    ) -> Frame:
        check_size(picture.width, picture.height)
        matrix, interlaced = picture.side_data.get("DISPLAYMATRIX"), picture.interlaced_frame
        if picture.format.name not in ("yuv420p", "yuvj420p"):
            picture = self._as_yuv420p(picture)
        buffers: tuple[Any, ...] = picture.planes
        planes = [np.frombuffer(buffer, np.uint8).reshape(buffer.height, -1) for buffer in buffers]
        size = picture.width, picture.height
        if interlaced:
            planes = [_deinterlaced(plane) for plane in planes]
        if matrix is not None:
            turn = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].astype(float)
            if turn[0, 0] <= abs(turn[0, 1]) or turn[1, 1] < 0:
                planes = [_upright(p[:, : s.width], turn) for p, s in zip(planes, buffers, strict=True)]
                size = planes[0].shape[1], planes[0].shape[0]
                pixel_aspect = 1 / pixel_aspect if _is_sideways(turn) else pixel_aspect
        for plane in planes:
            plane.flags.writeable = False  # The decoder predicts later pictures from these buffers.
        return Frame(
            (planes[0], planes[1], planes[2]),
            size,
            colours=_COLOURS.get(picture.colorspace, "bt601"),
            full_range=_is_full_range(picture),
            pose=pose,
            pixel_aspect=pixel_aspect,
            **fields,
        )

    def _as_yuv420p(self, picture: av.VideoFrame) -> av.VideoFrame:
        rgb = picture.format.is_rgb or picture.format.has_palette
        full = rgb or picture.format.name.startswith("gray") or _is_full_range(picture)
        return self._reformatter.reformat(
            picture,
            format="yuv420p",
            dst_colorspace=Colorspace.ITU601 if rgb else None,
            dst_color_range=ColorRange.JPEG if full else ColorRange.MPEG,
            threads=1,
        )


def _is_full_range(picture: av.VideoFrame) -> bool:
    return picture.color_range == ColorRange.JPEG or picture.format.name.startswith("yuvj")


def _is_sideways(turn: Array) -> bool:
    return bool(abs(turn[0, 1]) > abs(turn[0, 0]))


def _upright(plane: Array, turn: Array) -> Array:
    """Applies a display matrix, which takes (x, y) to (x, y) @ turn, to the nearest quarter turn."""
    if _is_sideways(turn):
        plane, turn = cv2.transpose(plane), turn[::-1]
    flip = {(True, False): 1, (False, True): 0, (True, True): -1}.get((turn[0, 0] < 0, turn[1, 1] < 0))
    return np.ascontiguousarray(plane) if flip is None else cv2.flip(plane, flip)


def _deinterlaced(plane: Array) -> Array:
    """Holds each odd row between its neighbours. That removes the combs, and needs no later picture."""
    plane = plane.copy()
    above, odd, below = plane[:-2:2], plane[1:-1:2], plane[2::2]
    np.minimum(odd, np.maximum(above, below), out=odd)
    np.maximum(odd, np.minimum(above, below), out=odd)
    return plane


@cache
def _accelerator() -> HWAccel:
    for device in hwdevices_available():
        if device in ("cuda", "videotoolbox", "d3d11va", "vaapi"):
            accelerator = HWAccel(device, allow_software_fallback=False)
            with suppress(av.FFmpegError, RuntimeError):
                av.CodecContext.create("h264", "r", hwaccel=accelerator)
                return accelerator
    raise SourceError("hardware_decode is set, but this machine has no video decoder that FFmpeg can use")
