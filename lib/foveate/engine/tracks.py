"""What `Engine.step` gives for one camera."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from foveate.boxes import Array, Size, around, centres, sides
from foveate.errors import UsageError
from foveate.frame import Frame, resized
from foveate.report import Record

if TYPE_CHECKING:
    from supervision import Detections


@dataclass(frozen=True, eq=False)
class Tracks:
    """The tracks of one frame, one row each, by falling score. Weak ones are included: see `confirmed`."""

    xyxy: Array
    """float32 boxes in the frame's pixels. Across the seam of a 360° frame, x1 exceeds the width."""
    id: Array
    score: Array
    class_id: Array
    class_name: Array
    confirmed: Array
    """Whether each track is sure enough to raise events."""
    events: list[dict[str, Any]]
    """The camera's events since its last step, as in events.jsonl."""
    record: Record
    """The frame's line of frames.jsonl."""
    _picture: Array | Frame = field(repr=False)

    @classmethod
    def of(
        cls, record: Record, events: list[dict[str, Any]], picture: Array | Frame, labels: Mapping[str, int]
    ) -> Self:
        def column(key: str, dtype: type) -> Array:
            return np.array([one[key] for one in record["objects"]], dtype)

        names = column("class", str)
        return cls(
            column("box", np.float32).reshape(-1, 4),
            column("id", np.int64),
            column("score", np.float32),
            np.array([labels[name] for name in names.tolist()], np.int64),
            names,
            column("confirmed", bool),
            events,
            record,
            picture,
        )

    def __len__(self) -> int:
        return len(self.id)

    def crops(self, size: Size | None = None, margin: float = 0.0) -> list[Array]:
        """The RGB picture of each track, for a second model: as large as its box, or of `size` (width, height).

        `margin` adds this share of the box's width and height on each side, as far as the frame goes.
        They are copied from the array that was given to `step`, so call this before you reuse that array.
        """
        if not 0 <= margin < math.inf:
            raise UsageError(f"margin is a share of the box's size, such as 0.1, and can't be {margin}")
        if not len(self):
            return []
        rgb = self._picture.rgb() if isinstance(self._picture, Frame) else self._picture
        height, width = rgb.shape[:2]
        xyxy, crops = around(centres(self.xyxy), sides(self.xyxy) * (1 + 2 * margin)), []
        across_seam = self.xyxy[:, 2:3] > width
        xyxy = xyxy.clip(
            np.where(across_seam, (-width, 0) * 2, 0),
            np.where(across_seam, (2 * width, height) * 2, (width, height) * 2),
        )
        for x0, y0, x1, y1 in xyxy.round().astype(int).tolist():
            top = min(y0, height - 1)
            columns = np.arange(x0, x1) % width if x1 > x0 else [min(x0, width - 1)]
            crop = np.ascontiguousarray(rgb[top : max(y1, top + 1), columns])
            crops.append(crop if size is None else resized(crop, size))
        return crops

    def to_supervision(self) -> "Detections":
        """The same rows for supervision's annotators and zones. `data` holds `class_name` and `confirmed`."""
        try:
            from supervision import Detections
        except ModuleNotFoundError as error:
            error.add_note("to_supervision needs the supervision package, which foveate does not install")
            raise
        data = {"class_name": self.class_name, "confirmed": self.confirmed}
        return Detections(self.xyxy, confidence=self.score, class_id=self.class_id, tracker_id=self.id, data=data)
