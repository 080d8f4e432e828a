"""A first look at a camera, for `foveate check`."""

import statistics
import time
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise

from foveate.boxes import Rect
from foveate.errors import SourceError, UsageError
from foveate.frame import Frame, Need
from foveate.settings import Camera
from foveate.sources.address import is_live
from foveate.sources.alignment import Alignment
from foveate.sources.decoding import Converter, lens_of
from foveate.sources.info import Demand, SourceInfo
from foveate.sources.live import LiveSource
from foveate.sources.onvif import Profiles
from foveate.sources.open import first_twin, inspect, read_frames
from foveate.sources.stream import Connection
from foveate.sources.video import video_info

ALIGNING_S, MATCHING_S = 4.0, 25.0
"""How long two streams are watched for movement that tells their offset, and at most for their first key frames."""


@dataclass(frozen=True, slots=True)
class SubStream:
    info: SourceInfo
    matched: bool | None
    span: Rect
    """The part of the main stream's view that it shows, in fractions."""
    offset_s: float | None
    """By how much it is late. None if nothing moved."""


def probe(camera: Camera) -> tuple[SourceInfo, Frame]:
    """Returns a camera's metadata and one frame, or raises SourceError. A live one is read for about a second."""
    if is_live(camera.source):
        return _probe_live(Profiles(camera).streams()[0])
    try:
        info = inspect(camera)
    except UsageError as error:
        raise SourceError(str(error)) from None
    with closing(read_frames(camera.model_copy(update={"substream": False}), warn=lambda _: None)) as frames:
        return info, next(frames)


def probe_sub(camera: Camera) -> SubStream | None:
    """Reads a camera's two streams side by side for some seconds. None if it has only one. Raises SourceError."""
    camera, demand = camera.model_copy(update={"min_stay": None}), Demand(Need.EVERY_FRAME)
    if not is_live(camera.source):
        if (twins := first_twin(camera)) is None:
            return None
        info, own = video_info(twins[1]), Camera.model_validate({"source": str(twins[0]), "substream": str(twins[1])})
        with closing(read_frames(own, warn=lambda _: None, demand=demand)) as frames:
            next((frame for frame in frames if frame.time_s > ALIGNING_S), None)
        return _found(info, demand.alignment)
    if (sub := Profiles(camera).streams()[1]) is None:
        return None
    info, deadline = _probe_live(sub)[0], time.monotonic() + MATCHING_S
    with closing(LiveSource(camera, warn=lambda _: None)) as source:
        while time.monotonic() < deadline and (alignment := source.demand.alignment) and not alignment.measured:
            if alignment.matched is not None:
                deadline = min(deadline, time.monotonic() + ALIGNING_S)
            source.poll()
            time.sleep(0.1)
        return _found(info, source.demand.alignment)


def _found(info: SourceInfo, alignment: Alignment | None) -> SubStream:
    alignment = alignment or Alignment(id)
    return SubStream(info, alignment.matched, alignment.span, alignment.offset_s if alignment.measured else None)


def _probe_live(camera: Camera) -> tuple[SourceInfo, Frame]:
    connection, times_s, began = Connection(camera, 1, lambda: False), list[float](), 0.0
    with closing(iter(connection)) as pictures:
        for picture, time_s, _ in pictures:
            times_s, began = [*times_s, time_s], began or time.monotonic()
            if len(times_s) > 2 and (time.monotonic() - began > 1 or len(times_s) > 30):
                frame = Converter()(picture, None, connection.pixel_aspect(), utc_s=time.time())
                break
    steps_s = [after - before for before, after in pairwise(times_s)]  # The first may lack a timestamp.
    info = SourceInfo(True, size=frame.size, codec=connection.codec, lens=lens_of(picture))
    return replace(info, fps=round(1 / statistics.fmean(steps_s[len(steps_s) // 2 :]), 2)), frame
