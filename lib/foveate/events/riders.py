"""Tells riders from people on foot: a rider has a bicycle, a motorcycle or a horse under them that comes along."""

from dataclasses import dataclass

import numpy as np

from foveate.boxes import Array, sides

RIDER = "person"
MOUNTS = {"bicycle", "motorcycle", "motorbike", "motor", "scooter", "horse"}
"""As COCO, Pascal VOC and VisDrone name them."""
MOUNT_SCORE = 0.1
SEAT_OVERLAP = 0.5
"""The least share of the narrower box's width that the two have in common."""
HEAD_HEIGHTS, FEET_HEIGHTS = 0.1, (-0.7, 0.15)
"""In the mount's heights: how far the head must be above its top, and the range of the feet about its bottom."""
MOUNT_HEIGHTS = 0.35, 1.6
"""The range of the mount's height, in the rider's."""
STEP_LENGTHS = 0.25
"""Only when the person has gone this far does it show whether the mount came along, or is parked."""
SUREST, MISS = 3, 0.25
"""A sighting is one vote. So many are kept, so that it is soon noticed when someone gets off. One without a mount
counts this little, as detectors miss a bicycle more often than its rider."""


@dataclass(slots=True)
class Riding:
    """What the sightings of one person have shown. It begins with the first that has a mount under them."""

    mount: str
    travel: list[float]
    """The track's `travel` at the sighting that the next is compared with."""
    offset: list[float]
    """From the person's middle to the mount's then, in the person's lengths."""
    votes: float = 0.0

    def sighted(self, travel: Array, mount: str | None, offset: Array | None) -> None:
        if (gone := np.hypot(*(travel - self.travel))) < STEP_LENGTHS:
            return
        if offset is None:
            self.votes -= MISS
        else:
            self.votes += 1 if np.hypot(*(offset - self.offset)) < min(gone / 2, STEP_LENGTHS) else -1
        self.votes, self.mount = float(np.clip(self.votes, -SUREST, SUREST)), mount or self.mount
        self.travel, self.offset = travel.tolist(), self.offset if offset is None else offset.tolist()

    @property
    def rides(self) -> str | None:
        return self.mount if self.votes > 0 else None


def seated(person_xyxy: Array, mounts_xyxy: Array) -> Array:
    """Which of these mounts the person could be sitting on."""
    widths, heights = sides(mounts_xyxy).T
    shared = np.minimum(mounts_xyxy[:, 2], person_xyxy[2]) - np.maximum(mounts_xyxy[:, 0], person_xyxy[0])
    feet, size = (person_xyxy[3] - mounts_xyxy[:, 3]) / heights, heights / sides(person_xyxy)[1]
    return (
        (shared > SEAT_OVERLAP * np.minimum(widths, sides(person_xyxy)[0]))
        & (mounts_xyxy[:, 1] - person_xyxy[1] > HEAD_HEIGHTS * heights)
        & (feet.clip(*FEET_HEIGHTS) == feet)
        & (size.clip(*MOUNT_HEIGHTS) == size)
    )
