"""Made-up results for the tests of the outputs."""

import json

import cv2
import numpy as np

from foveate.report import CameraStatus, Event, Report


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def jpeg(width=64, height=48, grey=90):
    return cv2.imencode(".jpg", np.full((height, width, 3), grey, np.uint8))[1].tobytes()


def record(frame=0, camera="gate", objects=1):
    found = [
        {"id": n, "class": "person", "score": 0.8, "box": [100, 100, 200, 300], "unseen": 0.0, "confirmed": True}
        for n in range(objects)
    ]
    looks = [{"box": [320, 40, 600, 320], "scale": 1.0, "why": "motion"}]
    return {"camera": camera, "frame": frame, "time": frame / 10, "objects": found, "looks": looks}


def event(number, kind="start", camera="gate", pictures=True, **more):
    fields = {"event": kind, "camera": camera, "time": float(number), "id": number, "class": "person", "score": 0.8}
    fields |= {"frame": number, "box": [100, 100, 200, 300], "zones": []}
    fields |= {} if kind == "start" else {"duration": 1.0}
    return Event(fields | more, {"picture": jpeg(), "view": jpeg(96)} if pictures else {})


def report(records=(), events=(), camera="gate", **status):
    cameras = {camera: CameraStatus(**{"state": "up", "size": (640, 360)} | status)}
    return Report(list(records), list(events), cameras)
