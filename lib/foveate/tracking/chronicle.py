"""Writes down what one camera's tracker knows: the objects of each frame, their events, and the ground examined."""

from collections import Counter
from typing import Any

import numpy as np

from foveate.attention.arbiter import Sightings
from foveate.attention.policy import Scene
from foveate.boxes import Array, centres
from foveate.frame import Frame
from foveate.grid import Grid
from foveate.pose import Pose
from foveate.report import Event, Record, utc_text
from foveate.settings import Camera
from foveate.tracking.ground import footprint, locate
from foveate.tracking.tracks import TRACK
from foveate.tracking.visits import Visits

ZONE_GRID = Grid((512, 512), 1)
GROUND_EVERY_S = 1.0


class Chronicle:
    def __init__(self, name: str, camera: Camera, class_names: tuple[str, ...]) -> None:
        self.events: list[Event] = []
        self.ground: list[dict[str, Any]] = []
        self.zone_counts: dict[str, dict[str, int]] = {}
        self._name, self._camera, self._class_names = name, camera, class_names
        self._zones = {zone: ZONE_GRID.filled([polygon]) for zone, polygon in camera.zones.items()}
        self._visits = Visits()
        self._now: dict[str, Any] = {"camera": name, "time": 0.0}
        self._line: dict[str, Any] | None = None
        self._examined_from: tuple[Pose | None, set[tuple[float, ...]]] = None, set()

    def record(self, frame: Frame, scene: Scene) -> Record:
        tracks = scene.tracker.tracks
        tracks = tracks[np.argsort(-tracks["score"], kind="stable")]
        objects = self._objects(frame, scene, tracks["id"], tracks["label"], tracks["score"], tracks["xyxy"])
        unseen_s = (frame.time_s - tracks["seen_s"]).round(2).tolist()
        for one, unseen, confirmed in zip(objects, unseen_s, tracks["confirmed"].tolist(), strict=True):
            one["unseen"], one["confirmed"] = unseen, confirmed
        self._now = {"camera": self._name, "time": round(frame.time_s, 6)}
        if frame.utc_s is not None:
            self._now["utc"] = utc_text(frame.utc_s)
        self.events += self._visits.update(tracks, self._zones_of(tracks, frame), self._now)
        if frame.pose is not None:
            self._note_position(frame, frame.pose, scene)
        return {"camera": self._name, **_place(frame), **self._now, "objects": objects, "looks": []}

    def sighted(self, sightings: Sightings, scene: Scene) -> None:
        frame, found, ids = sightings.frame, sightings.found, sightings.ids
        best = [
            n
            for n, pair in enumerate(zip(ids.tolist(), found.score.tolist(), strict=True))
            if self._visits.improves(*pair) and pair[0]
        ]
        for one in self._objects(frame, scene, ids[best], found.label[best], found.score[best], found.xyxy[best]):
            self._visits.sighted(one | _place(frame), frame, scene.lens)
        if frame.pose is not None and (line := self._note_position(frame, frame.pose, scene)) is not None:
            # A camera that stands still would report the same ground for months.
            if self._examined_from[0] != frame.pose:
                self._examined_from = frame.pose, set()
            fresh = {tuple(xyxy) for xyxy in sightings.examined_xyxy.tolist()} - self._examined_from[1]
            if len(self._examined_from[1]) < 2000:
                self._examined_from[1].update(fresh)
                rings = (footprint(frame.pose, frame.size, scene.lens, xyxy) for xyxy in sorted(fresh))
                line["examined"] += [ring for ring in rings if ring]

    def close(self) -> None:
        """End every visit."""
        self.events += self._visits.update(np.zeros(0, TRACK), {}, self._now)
        self.zone_counts = {zone: {} for zone in self._zones}
        self._send_line()

    def _objects(
        self, frame: Frame, scene: Scene, ids: Array, labels: Array, scores: Array, xyxy: Array
    ) -> list[dict[str, Any]]:
        if not len(ids):
            return []
        width, height = frame.size
        xyxy = xyxy.clip(0, (width, height, width + scene.lens.wrap, height))
        columns = ids.tolist(), labels.tolist(), scores.round(4).tolist(), xyxy.round(1).tolist()
        objects = [
            {"id": track_id, "class": self._class_names[label], "score": score, "box": box}
            for track_id, label, score, box in zip(*columns, strict=True)
        ]
        if (bearings := scene.lens.bearings(centres(xyxy))) is not None:
            for one, (yaw, pitch) in zip(objects, bearings.astype(float).round(2).tolist(), strict=True):
                one["yaw"], one["pitch"] = yaw, pitch
        if frame.pose is not None:
            places = locate(frame.pose, frame.size, scene.lens, xyxy, self._camera.terrain_error_m)
            for one, geo in zip(objects, places, strict=True):
                if geo is not None:
                    one["geo"] = geo
        return objects

    def _zones_of(self, tracks: Array, frame: Frame) -> dict[str, Array]:
        """Which tracks stand in each zone, by the foot of the box."""
        if not self._zones:
            return {}
        rows, columns = ZONE_GRID.shape
        x = (centres(tracks["xyxy"])[:, 0] / frame.size[0] % 1 * columns).astype(int).clip(0, columns - 1)
        y = (tracks["xyxy"][:, 3] / frame.size[1] * rows).astype(int).clip(0, rows - 1)
        zones = {zone: cells[y, x] for zone, cells in self._zones.items()}
        self.zone_counts = {
            zone: dict(Counter(self._class_names[label] for label in tracks["label"][inside & tracks["confirmed"]]))
            for zone, inside in zones.items()
        }
        return zones

    def _note_position(self, frame: Frame, pose: Pose, scene: Scene) -> dict[str, Any] | None:
        """The line of ground.jsonl that this frame belongs to."""
        if (
            self._line is None
            or frame.still != self._line_still
            or frame.time_s >= self._line["time"] + GROUND_EVERY_S - 1e-6
        ):
            self._send_line()
            seen = footprint(pose, frame.size, scene.lens, (0, 0, *frame.size))
            self._line = {
                **self._now,
                "time": frame.time_s,
                "position": [pose.lon, pose.lat],
                "seen": seen,
                "examined": [],
            }
            self._line_still = frame.still
        return self._line

    def _send_line(self) -> None:
        line, self._line = self._line, None
        if line is not None and (line["examined"] or (line["position"], line["seen"]) != getattr(self, "_sent", None)):
            self._sent = line["position"], line["seen"]
            self.ground.append(line)


def _place(frame: Frame) -> dict[str, Any]:
    return {"frame": frame.index} | ({"origin": frame.origin} if frame.origin else {})
