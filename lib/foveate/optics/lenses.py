"""Every lens by name. Adding one is a module and a row."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from foveate.frame import Frame
from foveate.optics.equirect import Equirect
from foveate.optics.fisheye import OVERHEAD_DEG, Fisheye
from foveate.optics.flat import Flat
from foveate.optics.view import Lens

if TYPE_CHECKING:
    from foveate.settings import Camera

LENSES: dict[str, Callable[[Frame], Lens]] = {"flat": Flat, "equirect": Equirect, "fisheye": Fisheye}


def make_lens(name: str, frame: Frame, camera: "Camera") -> Lens:
    """The lens as this camera is set up. Use this in a run: a fisheye on a wall needs the camera's `pitch`."""
    if name != "fisheye":
        return LENSES[name](frame)
    pitch_deg = camera.pose.pitch if camera.pose else camera.pitch
    return Fisheye(frame, OVERHEAD_DEG if pitch_deg is None else pitch_deg, camera.hfov or 180)
