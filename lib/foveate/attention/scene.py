"""What is known of one view of one camera."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from foveate.attention.coverage import Coverage
from foveate.boxes import Array, Rect
from foveate.detection.model import Model
from foveate.frame import Frame
from foveate.grid import Grid
from foveate.optics.lenses import make_lens
from foveate.optics.view import Lens
from foveate.settings import Camera
from foveate.tracking.tracker import Tracker
from foveate.tuning import Tuning


@dataclass(slots=True)
class Scene:
    """What is known of one view of one camera. The arbiter keeps it current, and policies read it."""

    camera: Camera
    model: Model
    tuning: Tuning
    lens: Lens
    grid: Grid
    masked: Array
    """The cells of the grid that the camera's masks cover."""
    coverage: Coverage
    tracker: Tracker
    time_s: float
    min_size: float
    """The longer side, in pixels, of the smallest object that must be found. It follows the pose, unless it was set."""
    visible: Array
    """The cells in which this frame could show an object. Each frame that changes it gets a new array."""
    unusable: str | None = None
    """Why most of the frame could not show an object, such as "dark" or "covered"."""
    vehicle_px: float | None = None
    """The length of the smallest vehicle, if vehicles are sought and a pose tells it."""
    vehicles: tuple[int, ...] = ()
    """Their labels, in that case."""
    origins: Array | None = None
    """How maps on the grid move with this frame (see `grid.carried`), or None if the camera is still."""
    key_gap_s: float = 0.0
    """How long a close look may have to wait for the main stream's picture, if a sub stream is watched."""
    awaited: list[tuple[Rect, float]] = field(default_factory=list)
    """The place and scale of each look that is with the detector now."""

    def watched_xyxy(self) -> Rect:
        """The rectangle around all that is neither masked nor outside the lens's picture."""
        (x, y, w, h), (cell_w, cell_h) = cv2.boundingRect((self.coverage.weight > 0).view(np.uint8)), self.grid.cell_wh
        return x * cell_w, y * cell_h, (x + w) * cell_w, (y + h) * cell_h


def new_scene(frame: Frame, camera: Camera, model: Model, tuning: Tuning, tracker: Tracker) -> Scene:
    """The scene of a view that begins with this frame. Nothing in it has been examined."""
    lens = make_lens(camera.lens or frame.lens, frame, camera)
    grid = Grid(frame.size, camera.min_size, lens.wrap)
    masked = grid.filled(camera.mask)
    weight = (lens.weights(grid.centres()) * ~masked).astype(np.float32)
    coverage = Coverage(grid, weight, model.detectable_px / camera.min_size, frame.time_s)
    visible = np.ones(grid.shape, bool)
    return Scene(camera, model, tuning, lens, grid, masked, coverage, tracker, frame.time_s, camera.min_size, visible)
