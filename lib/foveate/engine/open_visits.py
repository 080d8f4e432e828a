"""Follows the records and events of a run, so that its visits can be ended when the tracker's own state is lost."""

from collections import defaultdict
from typing import Any

from foveate.report import Event, Record

Fields = dict[str, Any]


class OpenVisits:
    """The objects that have had a `start` and no `end`, and the ids that are used up, by camera name."""

    def __init__(self) -> None:
        self._highest_id: dict[str, int] = defaultdict(int)
        self._first_seen_s: dict[str, dict[int, float]] = defaultdict(dict)
        """Of each object in the latest record."""
        self._open: dict[str, dict[int, tuple[Fields, float]]] = defaultdict(dict)
        """Each open visit's start event, and when its object was first seen."""
        self._stays: dict[str, dict[tuple[int, str], Fields]] = defaultdict(dict)
        """The `enter` event of each stay that has had no `leave`, by id and zone."""

    def next_id(self, camera: str) -> int:
        return self._highest_id[camera] + 1

    def note_record(self, record: Record) -> None:
        camera = record["camera"]
        known = self._first_seen_s[camera]
        seen = {one["id"]: known.get(one["id"], record["time"] - one["unseen"]) for one in record["objects"]}
        self._first_seen_s[camera] = seen
        self._highest_id[camera] = max(self._highest_id[camera], max(seen, default=0))

    def note_event(self, fields: Fields) -> None:
        """An `end` whose `start` was lost, in a reply that a stop cut short, is changed to a `sighting`."""
        if (track_id := fields.get("id")) is None:
            return
        camera = fields["camera"]
        self._highest_id[camera] = max(self._highest_id[camera], track_id)
        if fields["event"] == "start":
            seen_s = self._first_seen_s[camera].get(track_id, float(fields["time"]))
            self._open[camera][track_id] = dict(fields), seen_s
        elif fields["event"] == "end" and not self._open[camera].pop(track_id, None):
            fields["event"] = "sighting"
        elif fields["event"] == "enter":
            self._stays[camera][track_id, fields["zone"]] = dict(fields)
        elif fields["event"] == "leave":
            self._stays[camera].pop((track_id, fields["zone"]), None)

    def end(self, stamp: Fields) -> list[Event]:
        """The `leave` of each open stay and the `end` of each open visit of one camera, marked as cut off.

        `stamp` has its `camera`, the `time` and perhaps the `utc`.
        """
        leaves = [
            enter | {"event": "leave", "dwell": round(stamp["time"] - enter["time"], 3)}
            for enter in self._stays.pop(stamp["camera"], {}).values()
        ]
        ends = [
            start | {"event": "end", "duration": round(stamp["time"] - seen_s, 3)}
            for start, seen_s in self._open.pop(stamp["camera"], {}).values()
        ]
        for fields in leaves + ends:
            fields.pop("uid", None)
        return [Event(fields | stamp | {"cut_off": True}) for fields in leaves + ends]
