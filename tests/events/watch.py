"""One camera's events, from a made table of tracks."""

import numpy as np

from foveate.boxes import Boxes
from foveate.events.camera import CameraEvents
from foveate.frame import Frame
from foveate.optics.lenses import LENSES
from foveate.settings import Camera, Rule
from foveate.tracking.tracks import TRACK

NAMES = "person", "car", "bicycle"
PLANES = Frame.from_rgb(np.full((500, 1000, 3), 90, np.uint8)).planes
DOOR = {"lines": {"door": [[0.5, 0], [0.5, 1]]}}
YARD = {"zones": {"yard": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}}


def person(x, y=400, height=100, **columns):
    """A track with its feet at x, y in a picture of 1000×500."""
    usual = {
        "id": 1,
        "score": 0.8,
        "confirmed": True,
        "shown": True,
        "in_view": 1,
        "presence": 1,
        "travel": (x / 60, 0),
    }
    return usual | {"xyxy": (x - height / 5, y - height, x + height / 5, y)} | columns


def walk(start, stop, step=10, **more):
    return [person(x, **more) for x in range(start, stop, step if stop > start else -step)]


def made(rules=None, **camera):
    return Camera(source="made", alerts={name: Rule(**rule) for name, rule in (rules or {}).items()}, **camera)


class Watch:
    def __init__(self, lens="flat", rules=None, **camera):
        self.camera = CameraEvents(settings := made(rules, **camera), NAMES)
        self.lens, self.index, self.events = lens, 0, self.camera.configure(settings)

    def play(self, frames, bicycle=lambda x: None, utc=None, **fields):
        """Each frame, at 10 a second, is one track or a list of them. Those that are shown are detected too.

        `bicycle` gives the x of a bicycle's middle, or None, for the x of the first track.
        """
        for tracks in frames:
            frame, tracks = (
                Frame(PLANES, (1000, 500), self.index, self.index / 10, **fields),
                [tracks] if isinstance(tracks, dict) else tracks,
            )
            table, lens = np.zeros(len(tracks), TRACK), LENSES[self.lens](frame)
            self.camera.begin(frame, {"time": frame.time_s} | ({"utc": utc} if utc else {}))
            for row, one in zip(table, tracks, strict=True):
                for name in one.keys() & TRACK.names:
                    row[name] = one[name]
                if one["shown"]:
                    seen = {"id": one["id"], "class": NAMES[row["label"]], "score": one["score"], "box": one["xyxy"]}
                    seen |= {"frame": frame.index, "geo": one.get("geo")}
                    self.camera.sighted(seen, one.get("whole", True), one["confirmed"], frame, lens)
            x = bicycle(table["xyxy"][0, ::2].mean()) if tracks else None
            mounts = Boxes(np.array([[x - 50, 345, x + 50, 405]]), np.ones(1), np.array([2])) if x else Boxes.empty()
            self.camera.look_for_riders(
                table, table["id"], Boxes(table["xyxy"], table["score"], table["label"]), mounts
            )
            self.events += self.camera.update(table, frame, lens)
            self.index += 1
        return self

    def close(self):
        self.events += self.camera.close()
        return self

    def of(self, *kinds):
        return [event for event in self.events if event.fields["event"] in kinds]

    def said(self, *names):
        """These fields of the events of zones, lines and rules."""
        events = self.of("enter", "leave", "cross", "alert", "relabel")
        return [tuple(event.fields.get(name) for name in ("event", *names)) for event in events]

    def alerts(self, *names):
        return [row[1:] for row in self.said(*names) if row[0] == "alert"]
