"""What files and live streams share: FFmpeg's decoder, and its pictures as upright 8-bit 4:2:0 frames."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from threading import Semaphore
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
from foveate.settings import Camera
from foveate.sources.info import MAX_PIXELS, check_size, used_bits

_COLOURS = {1: "bt709", 7: "bt709", 9: "bt2020", 10: "bt2020"}
"""By AVColorSpace. The rest, and untagged video, are BT.601, as FFmpeg takes them."""
_DECODERS = {"cuda": "CUDA (NVIDIA)", "videotoolbox": "VideoToolbox", "d3d11va": "Direct3D 11", "vaapi": "VA-API"}
"""The hardware decoders that are tried. PyAV's wheels have no VA-API: it needs PyAV built on the system's FFmpeg."""
_TEXT_ART = ("ansi", "bintext", "xbin", "idf")
"""FFmpeg plays text files as video."""
_RECORDERS_PIXEL_ASPECTS = {
    **dict.fromkeys([(640, 720), (944, 1080), (960, 1080), (960, 1088), (1024, 1536), (1280, 1440)], 2.0),
    **dict.fromkeys([(1344, 1520), (1280, 1944), (1296, 1944), (1920, 2160), (352, 480), (352, 576)], 2.0),
    **dict.fromkeys([(704, 240), (704, 288), (720, 240), (720, 288)], 0.5),
}
"""By size: the half-width formats from 720N to 4K-N, half D1, and the half-height 2CIF."""
_SIXTEEN_BITS = {"gray16": "gray16le", "rgb48": "rgb48le", "rgba64": "rgb48le", "gbrp16": "rgb48le"}
"""Formats in which cameras store 10 or 12 bits unscaled, and the form in which NumPy gets each."""

# Only FFmpeg can tell which demuxer a URL needs, so each gets the options of all that it might be.
warnings.filterwarnings("ignore", category=av.UnusedOptionWarning, module=__name__)


def open_input(url: str, options: dict[str, str], hardware: bool, quick: bool = False, **more: Any) -> InputContainer:
    """Opens a file or stream. With `quick`, FFmpeg probes it without decoding, and may misjudge the frame order."""
    try:
        return av.open(
            url,
            "r",
            options={"max_pixels": str(MAX_PIXELS), "threads": "1", "skip_frame": "all" if quick else "default"},
            container_options=options,
            hwaccel=_accelerator()[0] if hardware else None,
            **more,
        )
    except RuntimeError as error:
        if not hardware or type(error) is not RuntimeError:  # FFmpeg's own errors have subclasses
            raise
        raise SourceError(
            "FFmpeg has no hardware decoder for this video's codec: set `hardware_decode: false` for this camera"
        ) from None


def open_file(path: Path, hardware: bool = False, quick: bool = False) -> InputContainer:
    # The prefix keeps a name with a colon from being a protocol; the whitelist keeps a playlist off the network.
    return open_input(f"file:{path}", {"protocol_whitelist": "file"}, hardware, quick)


def video_streams(container: InputContainer) -> list[av.VideoStream]:
    """The video streams that can be decoded, except those that are marked as cover pictures."""
    return [
        stream
        for stream in container.streams.video
        if stream.cctx is not None
        and stream.cctx.name not in _TEXT_ART
        and not stream.disposition & av.stream.Disposition.attached_pic
    ]


def video_stream(
    container: InputContainer, threads: int, at_once: bool = False, streams: list[av.VideoStream] | None = None
) -> av.VideoStream:
    """The largest video stream, or of `streams`, ready to decode: cameras put previews beside it.

    Each frame thread delays the output by a picture, so `at_once` uses slice threads instead, for live cameras.
    """
    streams = streams or video_streams(container)
    if not streams:
        raise SourceError("it holds no video that can be decoded")
    stream = max(streams, key=lambda stream: stream.cctx.width * stream.cctx.height)
    check_size(stream.cctx.width, stream.cctx.height)
    stream.cctx.options = {"max_pixels": str(MAX_PIXELS)}
    stream.cctx.thread_count, stream.cctx.thread_type = threads, "SLICE" if at_once else "AUTO"
    return stream


def packets(container: InputContainer) -> Iterator[av.Packet]:
    """The packets of all streams. It stops before PyAV's empty flush packets, which fail if a stream was added."""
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
    return stream.cctx.codec.canonical_name


def pixel_aspect_of(stream: av.VideoStream, camera: Camera, warn: Callable[[str], object]) -> float:
    """A pixel's width over its height: as the camera's settings say, or else the stream, or else its size.

    A live stream may state it only with its first picture, to the decoder.
    """
    if camera.pixel_aspect:
        return camera.pixel_aspect
    width, height = stream.cctx.width, stream.cctx.height
    stated = stream.sample_aspect_ratio or stream.cctx.sample_aspect_ratio
    usual = _RECORDERS_PIXEL_ASPECTS.get((width, height))
    if usual and stated == 1:
        warn(
            f"{width}×{height} is a size that recorders squeeze pictures into, but it states square "
            f"pixels: if people look too {'thin' if usual > 1 else 'wide'} in it, set `pixel_aspect: {usual:g}`"
        )
    return float(stated or usual or 1)


class Decoder:
    """Decodes one stream's packets, and goes on past those that are damaged."""

    def __init__(self, codec: av.VideoCodecContext, turns: Semaphore | None = None) -> None:
        """`turns` is held while a packet is decoded. It limits how many decoders that share it work at once."""
        self._codec, self._begun, self.turns = codec, False, turns
        self.damaged = 0
        """Packets that failed after the first picture. A stream may begin between two key frames."""

    @property
    def reorders(self) -> bool:
        """Whether pictures are shown in another order than their packets come in."""
        return self._codec.has_b_frames

    def decode(self, packet: av.Packet | None, only_if_referenced: bool = False) -> list[av.VideoFrame]:
        """The pictures that are now ready. `only_if_referenced` skips a picture that no other depends on."""
        if self._codec.name == "h264":  # In HEVC, a "non-reference" picture may serve a higher temporal layer.
            self._codec.skip_frame = "NONREF" if only_if_referenced else "DEFAULT"
        try:
            with self.turns or nullcontext():
                pictures = self._codec.decode(packet)
        except av.FFmpegError:
            self.damaged += self._begun
            return []
        self._begun |= bool(pictures)
        return pictures

    def drain(self) -> list[av.VideoFrame]:
        """The pictures that it still holds. The next packet must be a key frame."""
        pictures = self.decode(None)
        self._codec.flush_buffers()
        return pictures


def new_codec(name: str, extradata: bytes | None, hardware: bool = False) -> av.VideoCodecContext:
    """A decoder apart from its stream's own, so that it can be let go. It holds tens of megabytes of pictures."""
    codec = av.CodecContext.create(name, "r", hwaccel=_accelerator()[0] if hardware else None)
    assert isinstance(codec, av.VideoCodecContext)
    codec.extradata, codec.options, codec.thread_count = extradata, {"max_pixels": str(MAX_PIXELS)}, 1
    return codec


def lens_of(picture: av.VideoFrame) -> Literal["flat", "equirect"]:
    # AVSphericalMapping starts with its projection, and 0 is equirectangular.
    mapping = picture.side_data.get("SPHERICAL")
    return "equirect" if mapping is not None and bytes(mapping)[:4] == bytes(4) else "flat"


class Converter:
    """Makes frames of one stream's pictures. Upright, progressive yuv420p is not copied."""

    def __init__(self) -> None:
        self._reformatter, self._bits = VideoReformatter(), 8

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
        if plain := _SIXTEEN_BITS.get(picture.format.name[:-2]):
            deep: Array = picture.to_ndarray(format=plain)
            self._bits = max(self._bits, used_bits(int(deep.max())))  # It never falls, or the video would flicker.
            picture = av.VideoFrame.from_ndarray((deep << 16 - self._bits).view(np.uint16), plain)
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
def _accelerator() -> tuple[HWAccel, av.CodecContext]:
    """The first hardware decoder that works here, and an open decoder that keeps its device's context alive."""
    built = [device for device in hwdevices_available() if device in _DECODERS]
    for device in built:
        # Cameras share CUDA's primary context, as one of their own takes hundreds of MB on the GPU. FFmpeg refuses
        # to share it if a model in this process has already started it with other flags.
        for options in [{"primary_ctx": "1"}, {}] if device == "cuda" else [{}]:
            accelerator = HWAccel(device, allow_software_fallback=False, options=dict(options))
            with suppress(av.FFmpegError, RuntimeError):
                return accelerator, _probe(accelerator)
    raise SourceError(
        "hardware_decode is set, but this machine has no video decoder that FFmpeg can use. "
        f"This build of PyAV can use only: {', '.join(_DECODERS[device] for device in built) or 'the CPU'}"
    )


def _probe(accelerator: HWAccel) -> av.CodecContext:
    return av.CodecContext.create("h264", "r", hwaccel=accelerator)
