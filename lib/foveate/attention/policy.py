"""The contract of a policy: it sees a camera's frames and cues, and proposes looks."""

from dataclasses import dataclass, replace

from foveate.attention.bids import Urgency
from foveate.attention.scene import Scene
from foveate.boxes import Array, Boxes, Rect
from foveate.frame import Frame
from foveate.optics.view import View
from foveate.saliency.cues import Cues


@dataclass(slots=True)
class Look:
    xyxy: Rect
    scale: float
    """Model pixels per source pixel. It is lowered if the look would not fit the model's input."""
    why: str
    value: float = 1.0
    urgency: Urgency = Urgency.DUE
    view: View | None = None
    """A picture of the policy's own making, such as a foveated one. Without it, the lens shows `xyxy`."""
    level: int | None = None
    """The size of object that it seeks, if it is a guess at where more of them are (see undetected.py)."""

    def asking(self) -> "Look":
        """A copy that asks for a call."""
        return replace(self, urgency=Urgency.CROSSED)


class Policy:
    """Made anew for each new view. Only `propose` must be written."""

    looks_closely = False
    """Whether it takes a close look at each waiting track that is `unchecked`. See scrutiny.py."""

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
