"""What the sinks share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foveate.detection.model import Model
from foveate.pages.previews import Watched
from foveate.settings import Settings
from foveate.sinks.desk import Desk
from foveate.sinks.sink import FILE_FIELDS, Troubles
from foveate.store.opening import Claim
from foveate.store.outbox import Outbox
from foveate.store.totals import Totals


@dataclass(slots=True)
class Run:
    """The state of the run that every sink is given, and may add to."""

    settings: Settings
    """Replaced whole when the config is reloaded."""
    summary: Callable[[], dict[str, Any]]
    troubles: Troubles
    claim: Claim
    """Its folder, and its place in the store."""
    outbox: Outbox
    """For outputs that must not lose an event. They take it from here, in place of the reports."""
    totals: Totals
    desk: Desk
    model: Model | None = None
    notices: list[str] = field(default_factory=list)
    """Informational lines for the console."""
    watched: Watched = dict
    config: Path | None = None
    """The config file, if the run takes changes to it. It is set before the first report."""
    link: Callable[[str], str] | None = None
    """Gives the web address of a path in the run folder, if the run is served."""

    def linked(self, event: dict[str, Any]) -> dict[str, Any]:
        """Returns the event with `picture_url`, `view_url` and `clip_url`, for those of the files that it has."""
        if self.link is None:
            return event
        return event | {f"{name}_url": self.link(event[name]) for name in FILE_FIELDS if name in event}
