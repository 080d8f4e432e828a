"""Gives each picture, clip and video its path in the run folder."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from foveate.geo.fleet import OBJECT_EVENTS
from foveate.report import Event, Record, utc_text
from foveate.settings import Settings
from foveate.sources.address import is_live
from foveate.sources.clips import DRAFT, Span
from foveate.sources.file_clips import Recordings
from foveate.store import folder as disk
from foveate.store.database import Db
from foveate.store.drafts import DRAFTS
from foveate.store.lines import later
from foveate.store.runs import StoredRun
from foveate.store.watched import stretches

AWAITED_CLIPS = 10_000
PICTURE_FIELDS = "picture", "view"


class Filing:
    def __init__(self, db: Db, run: StoredRun, folder: Path) -> None:
        self._folder = folder
        self._open_visits: dict[tuple[str, int], dict[str, str]] = {}
        """The pictures of each one's `start`, which its `end` keeps if it has no better."""
        starts = db.execute(
            "SELECT events.line FROM visits INDEXED BY open_visits CROSS JOIN events ON visit = visits.id"
            " CROSS JOIN topics ON topics.id = topic WHERE visits.run = ? AND open AND event = 'start'",
            (run.id,),
        )
        for start in (orjson.loads(line) for (line,) in starts):
            self._open_visits[start["camera"], start["id"]] = {
                key: start[key] for key in PICTURE_FIELDS if key in start
            }
        self._origins: dict[tuple[str, str | None], dict[str, Any]] = {}
        for stretch in stretches(db, [] if run.live else [run.id]):
            record = {"camera": stretch.camera, "origin": stretch.origin, "origin_start": stretch.origin_start}
            utc = {"utc": utc_text(stretch.from_utc)} if stretch.from_utc else {}
            self.note_origins([record | {"time": stretch.from_s} | utc])
        self._awaited_clips: dict[str, str] = {}
        """The path of each live camera's clip that is still being recorded, by its alert's `uid`."""
        self._footage: dict[str, Recordings] = {}
        self._recordings: Counter[str] = Counter()
        self.video_heads: dict[str, bytes] = {}
        """What each video's file begins with, also after a rotation."""

    def filed(self, event: Event, period: str, with_clip: bool) -> Event:
        """Returns the event with the paths of its pictures and its clip."""
        fields, pictures = event.fields, Path(disk.PICTURES, period).as_posix()
        if fields["event"] == "alert" and "id" in fields:
            stem = f"{fields['camera']}/{fields['id']}-alert-{fields['uid']}"
            paths = {kind: f"{pictures}/{stem}-{kind}.jpg" for kind in event.pictures}
            paths |= {"clip": Path(disk.CLIPS, period, f"{stem}.mp4").as_posix()} if event.clip_s and with_clip else {}
            return replace(event, fields=fields | paths)
        if fields["event"] not in OBJECT_EVENTS:
            return event
        key, stem = (fields["camera"], fields["id"]), f"{pictures}/{fields['camera']}/{fields['id']}-{fields['event']}"
        paths = self._open_visits.pop(key, {}) | {kind: f"{stem}-{kind}.jpg" for kind in event.pictures}
        if fields["event"] == "start":
            self._open_visits[key] = paths
        return replace(event, fields=fields | paths)

    def note_origins(self, records: list[Record]) -> None:
        """When each file of a folder began, so that a find can be shown at its place in its own file."""
        for record in (record for record in records if record.get("origin")):
            start_s = record.get("origin_start", record["time"])
            origin = self._origins.setdefault((record["camera"], record["origin"]), {"origin_start": start_s})
            if "utc" in record and "origin_utc" not in origin:
                origin["origin_utc"] = later(record["utc"], origin["origin_start"] - record["time"])

    def stored(self, event: Event) -> dict[str, Any]:
        """Its line of events.jsonl."""
        return event.fields | self._origins.get((event.fields["camera"], event.fields.get("origin")), {})

    def clips_to_cut(self, events: list[Event], settings: Settings) -> dict[str, Callable[[], bytes]]:
        """The clips that these alerts want copied from files: by path, what copies each."""
        of_files: dict[str, Callable[[], bytes]] = {}
        for event in events:
            if event.clip_s is None or "clip" not in event.fields:
                continue
            fields = self.stored(event)
            camera = settings.cameras.get(fields["camera"])
            if camera is None or is_live(camera.source):
                self._awaited_clips[fields["uid"]] = fields["clip"]
                if len(self._awaited_clips) > AWAITED_CLIPS:  # Those of a reader that died never come.
                    del self._awaited_clips[next(iter(self._awaited_clips))]
            else:
                if fields["camera"] not in self._footage:
                    self._footage[fields["camera"]] = Recordings(camera)
                of_files[fields["clip"]] = partial(_clip, self._footage[fields["camera"]], fields, event.clip_s)
        return of_files

    def clips_made(self, clips: dict[str, bytes]) -> dict[str, bytes]:
        """The clips that live cameras have finished, and their drafts, by path in place of `uid`."""
        awaited = self._awaited_clips
        made = {awaited.pop(uid): mp4 for uid, mp4 in clips.items() if uid in awaited}
        drafts = {name.removesuffix(DRAFT): mp4 for name, mp4 in clips.items() if name.endswith(DRAFT)}
        return made | {f"{DRAFTS}/{awaited[uid]}": mp4 for uid, mp4 in drafts.items() if uid in awaited}

    def video(self, camera: str, data: bytes) -> tuple[str, bytes]:
        """The file and its next fragments. Each new recording gets a file that no earlier one has."""
        if data[4:8] != b"ftyp":
            return _video_name(camera, self._recordings[camera]), data
        self._recordings[camera] += 1
        while (self._folder / (name := _video_name(camera, self._recordings[camera]))).exists():
            self._recordings[camera] += 1
        moov = int.from_bytes(data[:4])
        end = moov + int.from_bytes(data[moov : moov + 4])
        self.video_heads[name] = data[:end]
        return name, data[end:]


def has_own_picture(event: dict[str, Any]) -> bool:
    """Whether a stored event's close-up is new, and not that of its visit's `start`."""
    return "picture" in event and (event["event"] == "start" or not event["picture"].endswith("-start-picture.jpg"))


def without_origin(event: dict[str, Any]) -> dict[str, Any]:
    """A stored event as the outputs send it."""
    return {name: value for name, value in event.items() if name not in ("origin_start", "origin_utc")}


def _clip(footage: Recordings, alert: dict[str, Any], span_s: Span) -> bytes:
    return footage.clip(alert.get("origin"), alert.get("origin_start", 0), span_s).mp4


def _video_name(camera: str, count: int) -> str:
    return f"{disk.VIDEO}/{camera}{f'~{count}' if count > 1 else ''}.mp4"
