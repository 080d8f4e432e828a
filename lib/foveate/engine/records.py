"""Writes down what one camera's tracker knows: the objects of each frame, their events, and the ground examined."""

import math
from functools import partial
from typing import Any

import numpy as np

from foveate.attention.answers import Sightings
from foveate.attention.scene import Scene
from foveate.boxes import Array, Boxes, centres
from foveate.engine.between import predicted
from foveate.engine.messages import Outcome
from foveate.events.camera import CameraEvents, EventState
from foveate.frame import Frame
from foveate.geo.ground import locate
from foveate.geo.surveyed import GroundLog
from foveate.report import Record, utc_text
from foveate.settings import Camera
from foveate.tracking.tracks import clearance

WHOLE_CLEARANCE = 0.15
"""A box nearer than this to the frame's edge, in its own lengths, may be only a part of its object."""
SIGHTING_SCORE, MOST_OVERLAP = 0.25, 0.5
"""A tentative track is not worth a person's time if it scores less, or if it lies further inside a surer one."""


class RecordBuilder:
    def __init__(self, name: str, camera: Camera, class_names: tuple[str, ...], state: EventState) -> None:
        self._name, self._camera, self._class_names = name, camera, class_names
        self.events, self._ground, self._news = CameraEvents(camera, class_names, state), GroundLog(), Outcome()
        self._now: dict[str, Any] = {}
        self._warned = False
        self.configure(camera)

    def configure(self, camera: Camera) -> None:
        """Take new zones, lines and rules, between two frames."""
        self._news.events += self.events.configure(camera)

    def begin(self, frame: Frame) -> None:
        """Take the next frame, before any look at it is answered."""
        if frame.after_gap:  # Visits end with the last frame before it.
            self.close(end_visits=True)
        self._now = self._stamp(frame)
        self.events.begin(frame, self._now)

    def record(
        self,
        frame: Frame,
        scene: Scene | None,
        looks: list[dict[str, Any]],
        elapsed_s: float,
        ground_rate: Array | None,
    ) -> Record:
        """Write a frame's record, with the boxes moved on by `elapsed_s`. There is no scene before the first step."""
        objects = self._shown(frame, scene, elapsed_s, ground_rate) if scene else []
        if scene and frame.role != "between":
            self._judge(frame, scene)
        record = {"camera": self._name, **_place(frame), **self._now, "objects": objects, "looks": looks}
        if frame.after_gap:
            record["after_gap"] = True
        if frame.origin_start_s is not None:
            record["origin_start"] = frame.origin_start_s
        self._news.records.append(record)
        return record

    def sighted(self, sightings: Sightings, scene: Scene) -> None:
        frame, found, ids = sightings.frame, sightings.found, sightings.ids
        self.events.forget(scene.tracker.withdrawn)  # They were no objects of their own.
        tracks = scene.tracker.tracks
        own = np.isin(ids, tracks["id"][tracks["overlap"] < MOST_OVERLAP]) & (found.score >= SIGHTING_SCORE)
        own |= np.isin(ids, tracks["id"][tracks["confirmed"] | tracks["waiting"]])
        if len(kept := found[own]):
            wholes = (clearance(kept.xyxy, frame.size, scene.lens.wrap) > WHOLE_CLEARANCE).tolist()
            confirmed = set(tracks["id"][tracks["confirmed"]].tolist())
            for one, whole in zip(self._objects(frame, scene, ids[own], kept), wholes, strict=True):
                self.events.sighted(one | _place(frame), whole, one["id"] in confirmed, frame, scene.lens)
            self.events.look_for_riders(tracks, ids, found, sightings.others)
        self.events.note_earned(tracks)
        if frame.pose is not None:
            self._ground.examined(
                frame, scene.lens, self._stamp(frame), partial(_unusable, scene), sightings.examined_xyxy
            )

    def close(self, end_visits: bool) -> None:
        self._news.events += self.events.close() if end_visits else []
        self._news.ground += self._ground.take(math.inf)

    def tell(self, outcome: Outcome) -> None:
        """Move what is new into an outcome."""
        for name in "records", "events", "ground", "warnings":
            getattr(outcome, name).extend(news := getattr(self._news, name))
            news.clear()

    def _shown(self, frame: Frame, scene: Scene, elapsed_s: float, ground_rate: Array | None) -> list[dict[str, Any]]:
        tracks = scene.tracker.tracks
        if not len(tracks) or not len(rows := np.flatnonzero(tracks["shown"])):
            return []
        shown = tracks.take(rows[np.argsort(-tracks["score"][rows], kind="stable")])
        xyxy = predicted(shown, elapsed_s, ground_rate, scene.lens.wrap) if elapsed_s else shown["xyxy"]
        objects = self._objects(frame, scene, shown["id"], Boxes(xyxy, shown["score"], shown["label"]))
        unseen_s = (frame.time_s - shown["seen_s"]).round(2).tolist()
        for one, unseen, confirmed in zip(objects, unseen_s, shown["confirmed"].tolist(), strict=True):
            one["unseen"], one["confirmed"] = unseen, confirmed
        return objects

    def _judge(self, frame: Frame, scene: Scene) -> None:
        """Raise a frame's events, and note the ground that it shows."""
        self._news.events += self.events.update(scene.tracker.tracks, frame, scene.lens)
        self._ground.saw(frame, scene.lens, self._now, partial(_unusable, scene))
        self._news.ground += self._ground.take(frame.time_s)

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


def _unusable(scene: Scene) -> dict[str, Array]:
    return scene.coverage.unusable() | ({"masked": scene.masked} if scene.masked.any() else {})


def _place(frame: Frame) -> dict[str, Any]:
    return {"frame": frame.index} | ({"origin": frame.origin} if frame.origin else {})
