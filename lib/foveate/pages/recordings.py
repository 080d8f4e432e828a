"""What a page needs to know of the cameras' recordings: where they are, and the zone of their clock."""

import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from foveate.sources.address import is_live, printable
from foveate.sources.folder import is_photo
from foveate.sources.wallclock import zone_of


def playable(sources: Mapping[int, Mapping[str, tuple[str, str | None]]], folder: Path) -> dict[str, Any]:
    """The `recordings` and the `timezone` of a page in `folder`, from each run's cameras' sources and zones."""
    zones = {_zone_name(zone) for cameras in sources.values() for _, zone in cameras.values() if zone}
    recordings = {
        str(run): [
            {"camera": name, "name": printable(Path(source).name), "urls": _urls(Path(source), folder)}
            for name, (source, _) in cameras.items()
            if not is_live(source) and not is_photo(Path(source))
        ]
        for run, cameras in sources.items()
    }
    return {"recordings": recordings, "timezone": zones.pop() if len(zones) == 1 else None}


def _urls(source: Path, folder: Path) -> list[str]:
    """The page may have been moved by itself, or along with the recordings."""
    urls = [source.absolute().as_uri()]
    with suppress(ValueError):  # It is on another drive.
        urls.append("./" + quote(os.fsencode(Path(os.path.relpath(source, folder)).as_posix())))
    return urls


def _zone_name(typed: str) -> str:
    """As a browser spells it.

    >>> _zone_name("europe/berlin"), _zone_name("UTC+5:30")
    ('Europe/Berlin', '+05:30')
    """
    zone = zone_of(typed)
    return getattr(zone, "key", None) or datetime.now(zone).isoformat()[-6:]
