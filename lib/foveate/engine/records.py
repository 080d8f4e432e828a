"""Writes down what one camera's tracker knows: the objects of each frame, their events, and the ground examined."""

import math
from collections import Counter
from typing import Any

import numpy as np

from foveate.attention.answers import Sightings
from foveate.attention.scene import Scene
from foveate.boxes import Array, Boxes, centres
from foveate.engine.messages import Outcome
from foveate.events.visits import Visits
from foveate.frame import Frame
from foveate.geo.ground import locate
from foveate.geo.surveyed import GroundLog
from foveate.grid import Grid
from foveate.report import Record, utc_text
from foveate.settings import Camera
from foveate.tracking.tracks import TRACK, clearance

ZONE_GRID = Grid((512, 512), 1)
WHOLE_CLEARANCE = 0.15
"""A box nearer than this to the frame's edge, in its own lengths, may be only a part of its object."""


class RecordBuilder:
    def __init__(self, name: str, camera: Camera, class_names: tuple[str, ...]) -> None:
        self.zone_counts: dict[str, dict[str, int]] = {}
        self._name, self._camera, self._class_names = name, camera, class_names
        self._zones = {zone: ZONE_GRID.filled([polygon]) for zone, polygon in camera.zones.items()}
        self._visits, self._ground, self._news = Visits(camera.min_score), GroundLog(), Outcome()
        self._now: dict[str, Any] = {}
        self._warned = False

    def record(self, frame: Frame, scene: Scene, looks: list[dict[str, Any]]) -> Record:
        tracks = scene.tracker.tracks
        objects = []
        if len(tracks):
            tracks = tracks[np.argsort(-tracks["score"], kind="stable")]
            objects = self._objects(frame, scene, tracks["id"], Boxes(tracks["xyxy"], tracks["score"], tracks["label"]))
            unseen_s = (frame.time_s - tracks["seen_s"]).round(2).tolist()
            for one, unseen, confirmed in zip(objects, unseen_s, tracks["confirmed"].tolist(), strict=True):
                one["unseen"], one["confirmed"] = unseen, confirmed
        self._now = self._stamp(frame)
        self._news.events += self._visits.update(tracks, self._zones_of(tracks, frame, scene.lens.wrap), self._now)
        self._ground.saw(frame, scene.lens, self._now)
        self._news.ground += self._ground.take(frame.time_s)
        record = {"camera": self._name, **_place(frame), **self._now, "objects": objects, "looks": looks}
        self._news.records.append(record)
        return record

    def sighted(self, sightings: Sightings, scene: Scene) -> None:
        frame, found, ids = sightings.frame, sightings.found, sightings.ids
        if len(found := found[ids > 0]):
            wholes = (clearance(found.xyxy, frame.size, scene.lens.wrap) > WHOLE_CLEARANCE).tolist()
            for one, whole in zip(self._objects(frame, scene, ids[ids > 0], found), wholes, strict=True):
                self._visits.sighted(one | _place(frame), whole, frame, scene.lens)
            self._visits.confirm(scene.tracker.tracks["id"][scene.tracker.tracks["confirmed"]].tolist())
        if frame.pose is not None:
            self._ground.examined(frame, scene.lens, self._stamp(frame), sightings.examined_xyxy)

    def close(self) -> None:
        """End every visit."""
        self._news.events += self._visits.update(np.zeros(0, TRACK), {}, self._now)
        self._news.ground += self._ground.take(math.inf)
        self.zone_counts = {zone: {} for zone in self._zones}

    def tell(self, outcome: Outcome) -> None:
        """Move what is new into an outcome."""
        for name in "records", "events", "ground", "warnings":
            getattr(outcome, name).extend(news := getattr(self._news, name))
            news.clear()

    def _stamp(self, frame: Frame) -> dict[str, Any]:
        utc = {} if frame.utc_s is None else {"utc": utc_text(frame.utc_s)}
        return {"camera": self._name, "time": round(frame.time_s, 6), **utc}

    def _objects(self, frame: Frame, scene: Scene, ids: Array, boxes: Boxes) -> list[dict[str, Any]]:
        (width, height), xyxy = frame.size, boxes.xyxy
        xyxy = xyxy.clip(0, (width, height, width + scene.lens.wrap, height))
        columns = ids.tolist(), boxes.label.tolist(), boxes.score.round(4).tolist(), xyxy.round(1).tolist()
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
                elif not self._warned:
                    self._warned = True
                    self._news.warnings.append(
                        f"{self._name}: an object at {frame.time_s:.1f} s is at or above the horizon, so it has no"
                        " position. If it is on the ground, check the camera's pitch"
                    )
        return objects

    def _zones_of(self, tracks: Array, frame: Frame, wrap: int) -> dict[str, Array]:
        """Which tracks stand in each zone, by the foot of the box."""
        if not self._zones:
            return {}
        rows, columns = ZONE_GRID.shape
        middle = centres(tracks["xyxy"])[:, 0]
        x = ((middle % wrap if wrap else middle) / frame.size[0] * columns).astype(int).clip(0, columns - 1)
        y = (tracks["xyxy"][:, 3] / frame.size[1] * rows).astype(int).clip(0, rows - 1)
        zones = {zone: cells[y, x] for zone, cells in self._zones.items()}
        self.zone_counts = {
            zone: dict(Counter(self._class_names[label] for label in tracks["label"][inside & tracks["confirmed"]]))
            for zone, inside in zones.items()
        }
        return zones


def _place(frame: Frame) -> dict[str, Any]:
    return {"frame": frame.index} | ({"origin": frame.origin} if frame.origin else {})
