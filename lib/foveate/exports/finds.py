"""Finds with their verdicts. The review, the report and the exports all take names, times and order from here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foveate.geo.fleet import Fields, Find, rank
from foveate.sources.folder import is_photo
from foveate.store.lines import later
from foveate.store.verdicts import Remark, Remarks

GROUPS = ("confirmed", "unreviewed", "sighting", "dismissed")
"""In the order in which finds are listed."""


@dataclass(frozen=True, slots=True)
class Reviewed:
    """A find, and what reviewers have said of its tracks."""

    find: Find
    verdicts: dict[str, list[Remark]] = field(default_factory=dict)
    """By the track's key. Only tracks that have any are listed."""
    notes: list[Remark] = field(default_factory=list)

    @property
    def name(self) -> str:
        at_camera = (self.find.geo or {}).get("basis") == "camera"
        return f"{self.find.best['class']} {self.find.key}" + " (camera's position)" * at_camera

    def verdict_of(self, key: str) -> str | None:
        """The verdict on one track. Where reviewers disagree, it is confirmed."""
        standing = {each.value for each in self.verdicts.get(key, ()) if not each.overruled}
        return "confirmed" if "confirmed" in standing else "dismissed" if standing else None

    @property
    def verdict(self) -> str | None:
        """One confirmed track confirms the find, but it is dismissed only if every track is."""
        if not self.verdicts:
            return None
        given = set(map(self.verdict_of, self.find.members))
        return "confirmed" if "confirmed" in given else "dismissed" if given == {"dismissed"} else None

    @property
    def open(self) -> bool:
        """Whether it has a track that nobody has judged."""
        return not all(map(self.verdict_of, self.find.members))

    @property
    def disputed(self) -> bool:
        return any(len({each.value for each in given}) > 1 for given in self.verdicts.values())

    @property
    def note(self) -> str:
        """Every note. Two reviewers who added to the same note both kept its start, which is given once."""
        return "; ".join(dict.fromkeys(part for note in self.notes for part in note.value.split("; ") if part))

    @property
    def group(self) -> str:
        """One of `GROUPS`."""
        return self.verdict or ("unreviewed" if self.find.confirmed else "sighting")

    @property
    def found(self) -> bool:
        """Whether it counts as found, and so is exported."""
        return self.group in GROUPS[:2]


def reviewed(finds: Iterable[Find], remarks: Remarks) -> list[Reviewed]:
    """The finds with what was said of them, by group and then best first."""
    judged = sorted((_judged(find, remarks) for find in finds), key=lambda each: rank(each.find.best), reverse=True)
    return sorted(judged, key=lambda each: GROUPS.index(each.group))


def picture_times(event: Fields) -> dict[str, Any]:
    """When a track's best picture was taken: `time_s`, `utc`, and in a folder `origin_time_s` (None for a photo).

    For events that have no `picture_time`, it is when the track began.
    """
    first = event["first"]
    time_s = max(round(event.get("picture_time", event["time"] - event.get("duration", 0)), 3), 0)
    if "origin_start" not in event:
        utc = event.get("picture_utc") or (first.get("utc") and later(first["utc"], time_s - first["time"]))
        return {"utc": utc, "time_s": time_s}
    # An event's own `utc` won't do here: a track ends at the first frame of the next file, which may be hours later.
    into_s = None if is_photo(Path(event.get("origin", ""))) else round(max(time_s - event["origin_start"], 0), 3)
    utc = event.get("origin_utc") and later(event["origin_utc"], into_s or 0)
    return {"utc": utc, "time_s": time_s, "origin_time_s": into_s}


def visit_times(events: Iterable[Fields], camera: str) -> dict[str, Any]:
    """When the first of these tracks came and the last one left: in UTC where that is known, and in `camera`'s time.

    While one is still in view, there is no time of leaving. `cut_off` says that it was not seen to go.
    """
    visits = [(event, *_visit(event)) for event in events]
    own = [(came_s, left_s) for event, came_s, left_s, _, _ in visits if event["camera"] == camera]
    dated = [(came_utc, left_utc) for *_, came_utc, left_utc in visits if came_utc]
    gone = all(event["event"] != "start" for event, *_ in visits)
    last = max(visits, key=lambda visit: (visit[4] or "", visit[2]))[0]
    return {
        "came_utc": min(dated)[0] if dated else None,
        "left_utc": max(left for _, left in dated) if dated and gone else None,
        "came_s": min(own)[0],
        "left_s": max(left_s for _, left_s in own) if gone else None,
        "cut_off": bool(last.get("cut_off")),
    }


def _visit(event: Fields) -> tuple[float, float, Any, Any]:
    """When a track came and was last seen, in its camera's time and in UTC."""
    first, picture, duration_s = event["first"], picture_times(event), event.get("duration", 0)
    # Runs before `first_time` tell only that it was there by its first event and by its first picture.
    latest_s = min(first["time"] - first.get("duration", 0), first.get("picture_time", picture["time_s"]))
    # After a restart, the times of a visit that began before it are negative.
    came_s = round(event.get("first_time", max(latest_s, 0)), 3)
    times_s, picture_s = (came_s, round(came_s + duration_s, 3)), event.get("picture_time", picture["time_s"])
    came_utc, left_utc = (picture["utc"] and later(picture["utc"], at_s - picture_s) for at_s in times_s)
    return max(times_s[0], 0), max(times_s[1], 0), came_utc, left_utc


def shown(judged: Reviewed, passages: Mapping[str, list[Fields]]) -> dict[str, Any]:
    """A find as the report and the review take it. What is false or empty is left out, to keep the pages small.

    `passages` holds each track's crossings and alerts, by its key.
    """
    find = judged.find
    fields = _track(find.best, find.events) | {
        "key": find.key,
        "name": judged.name,
        "group": judged.group,
        "geo": find.geo,
    }
    fields |= {"keys": find.members, "frames": [event["frame"] for event in find.events], "cameras": find.cameras}
    fields["zones"] = sorted({zone for event in find.events for zone in event.get("zones", ())})
    said: dict[str, Any] = {"verdict": judged.verdict, "open": judged.open}
    said |= {"disputed": judged.disputed, "note": judged.note}
    said["verdicts"] = list(
        {each.id + each.value: each for given in judged.verdicts.values() for each in given}.values()
    )
    said["notes"] = list(dict.fromkeys(note.id for note in judged.notes))
    own = [event for key in find.members for event in passages.get(key, ())]
    for name, field_name in ("lines", "line"), ("clips", "clip"):
        said[name] = list(dict.fromkeys(event[field_name] for event in own if isinstance(event.get(field_name), str)))
    if len(find.members) > 1:
        tracks = zip(find.members, find.events, strict=True)
        said["tracks"] = [
            _track(event, [event]) | {"key": key, "verdict": judged.verdict_of(key)} for key, event in tracks
        ]
    return fields | {name: value for name, value in said.items() if value}


def _track(event: Fields, visits: Iterable[Fields]) -> dict[str, Any]:
    fields = {name: event[name] for name in ("class", "score", "camera")}
    optional = "picture", "picture_box", "view", "origin", "still", "duration", "geo", "run"
    fields |= {name: event[name] for name in optional if event.get(name)}
    times = visit_times(visits, event["camera"]).items()
    return fields | picture_times(event) | {name: at for name, at in times if at is not None and at is not False}


def _judged(find: Find, remarks: Remarks) -> Reviewed:
    verdicts = {}
    for key, event in zip(find.members, find.events, strict=True):
        # A dismissal covers only the picture that its reviewer saw.
        given = remarks.verdicts.get(key, ())
        if valid := [each for each in given if each.value == "confirmed" or each.frame in (None, event["frame"])]:
            verdicts[key] = valid
    judged = Reviewed(find, verdicts, [note for key in find.members for note in remarks.notes.get(key, ())])
    if not verdicts:
        return judged
    # The picture and place are those of the tracks that have the find's verdict, so never those of dismissed litter.
    verdict = judged.verdict
    shown = find.shown_by([key for key in find.members if judged.verdict_of(key) == verdict])
    return Reviewed(shown, verdicts, judged.notes)
