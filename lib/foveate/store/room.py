"""What a live run may still store as its disk fills. The bulky results stop first, and events never do."""

import shutil
from contextlib import suppress
from pathlib import Path

from foveate.sinks.sink import Troubles

RESERVE_BYTES, RESERVE_SHARE = 2e9, 0.05
"""The smaller of these is left to events, their pictures and the rest of the machine."""
PICTURES_SHARE = 0.5
"""Pictures stop when this share of the reserve is left."""
RESUME_SHARE = 1.2
"""Storing starts again only with this much of the reserve, so that it does not stop and start all the time."""


class Room:
    def __init__(self, folder: Path, troubles: Troubles) -> None:
        self.for_bulk = True
        """Frame records, video and clips."""
        self.for_pictures = True
        self._folder, self._troubles = folder, troubles

    def check(self, wanted_bytes: int) -> None:
        """Looks at the disk before so many bytes are written, and tells the user of any change."""
        with suppress(OSError):  # Writing will say what is wrong.
            total, _, free = shutil.disk_usage(self._folder)
            reserve, free = min(RESERVE_BYTES, RESERVE_SHARE * total), free - wanted_bytes * self.for_bulk
            if not total:  # Some network file systems report no size.
                return
            self.for_bulk = free >= reserve * (1 if self.for_bulk else RESUME_SHARE)
            self.for_pictures = free >= reserve * PICTURES_SHARE * (1 if self.for_pictures else RESUME_SHARE)
        if self.for_bulk:
            self._troubles.end("room", f"The disk of {self._folder} has room, and everything is stored again.")
        else:
            lost = "video and clips" if self.for_pictures else "video, clips and pictures"
            message = f"The disk of {self._folder} is nearly full: frame records, {lost} are no longer stored. "
            self._troubles.begin("room", message + "Events still are. Make room, or set outputs.keep_gb.", failed=True)
