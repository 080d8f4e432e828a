"""The contract of a policy: it sees a camera's frames and cues, and proposes looks."""

from dataclasses import dataclass, field

from foveate.attention.bids import Urgency
from foveate.attention.coverage import Coverage
from foveate.boxes import Array, Boxes, Rect
from foveate.detection.model import Model
from foveate.frame import Frame
from foveate.grid import Grid
from foveate.optics.view import Lens, View
from foveate.saliency.cues import Cues
from foveate.settings import Camera
from foveate.tracking.tracker import Tracker
from foveate.tuning import Tuning


@dataclass(slots=True)
class Look:
    xyxy: Rect
    scale: float
    """Model pixels per source pixel. It is lowered if the look would not fit the model's input."""
    why: str
    value: float = 1.0
    urgency: Urgency = Urgency.DUE
    stretch: float = 1.0
    """By how much it may be enlarged where there is room."""
    view: View | None = None
    """A picture of the policy's own making, such as a foveated one. Without it, the lens shows `xyxy`."""


@dataclass(slots=True)
class Scene:
    """What is known of one view of one camera. The arbiter keeps it current, and policies read it."""

    camera: Camera
    model: Model
    tuning: Tuning
    lens: Lens
    grid: Grid
    coverage: Coverage
    tracker: Tracker
    time_s: float
    origins: Array | None = None
    """How maps on the grid move with this frame (see `grid.carried`), or None if the camera is still."""
    awaited: list[tuple[Rect, float]] = field(default_factory=list)
    """The place and scale of each look that is with the detector now."""


class Policy:
    """Made anew for each new view. Only `propose` must be written."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    def observe(self, frame: Frame, cues: Cues) -> None:
        """Called for every frame, after the tracks have moved."""

    def propose(self, price: float) -> list[Look]:
        """The looks to bid for on the last frame. `price` is the value that one whole call must have."""
        raise NotImplementedError

    def granted(self, looks: list[Look]) -> None:
        """These looks were cut from the last frame."""

    def answered(self, looks: list[Look], found: Boxes, cut_off: Boxes) -> None:
        """What those looks found, whole and cut off by a look's edge. Never called for looks that failed."""

    def layers(self) -> dict[str, Array]:
        """uint8 maps for the live page: "saliency" and "evidence"."""
        return {}
