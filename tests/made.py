"""Made-up results for the tests of the outputs."""

import csv
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import cv2
import numpy as np

from foveate.report import CameraStatus, Event, Report, utc_text
from tests.servers import wait_for

MARKUP = "</script><img src=x onerror=alert(1)>&amp; $name"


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


def searched(publisher):
    """A drone's run: three finds, of which one was seen twice, and a sighting. Half of the ground was examined."""

    def at(north, **more):
        geo = {"lat": 47 + north / 1000, "lon": 8.0005, "error_m": 4.0, "basis": "ground"}
        return {"geo": geo, "still": True, "utc": "2030-05-01T10:00:00.000Z"} | more

    def ring(top):
        return [[8, 47], [8.001, 47], [8.001, top], [8, top], [8, 47]]

    events = [event(1, "end", **at(1, score=0.7)), event(2, "end", **at(2, score=0.9))]
    events += [event(3, "end", **at(3, score=0.6, **{"class": MARKUP})), event(40, "end", **at(2))]
    sent = report(events=[*events, event(5, "sighting", **at(0, score=0.99))], missed_share=0.5, slicing_calls=600)
    line = {"camera": "gate", "time": 0, "seen": ring(47.004), "examined": [ring(47.002)]}
    sent.ground = [line | {"position": [8.0005, lat]} for lat in (47, 47.004)]
    sent.detector_calls = 20
    publisher.write(sent)
    return publisher


def fetch(url, body=None, **headers):
    """The status and the body of an answer. In a header's name, _ stands for -."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    data = body and json.dumps(body).encode()
    try:
        with urlopen(Request(url, data, {"Content-Type": "application/json"} | headers)) as answer:
            return answer.status, answer.read()
    except HTTPError as error:
        with error:
            return error.code, error.read()


def many_finds(publisher):
    """The folder of a finished run with 10,000 finds, 50 m apart."""
    for row in range(100):
        places = ({"lat": 47 + row / 2000, "lon": 8 + n / 1500, "error_m": 4.0, "basis": "ground"} for n in range(100))
        events = [event(100 * row + n, pictures=False, geo=geo) for n, geo in enumerate(places)]
        publisher.write(report(events=[*events, *(Event(each.fields | {"event": "end"}) for each in events)]))
    publisher.close()
    return publisher.folder


def documented(index, port):
    """The command that runs one of the subscribers in docs/reference/outputs.md against a port."""
    manual = (Path(__file__).parents[1] / "docs/reference/outputs.md").read_text("utf-8")
    program = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[index]
    return [sys.executable, "-c", re.sub("5556|1883", str(port), program)]


def first_line(command, publisher, sent):
    """What a subscriber prints first while the same report is published over and over."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process, ThreadPoolExecutor(1) as pool:
        line = pool.submit(process.stdout.readline)
        try:
            wait_for(lambda: publisher.write(sent) or line.done())
        finally:
            process.kill()
    return line.result()


NIGHT_S = 1_700_000_000 // 86400 * 86400
"""Midnight in UTC, before 14 November 2023."""
GATE = {"source": "rtsp://127.0.0.1/gate", "lines": {"door": [[0.5, 0], [0.5, 1]]}}


def at(seconds):
    return {"time": float(seconds), "utc": utc_text(NIGHT_S + seconds)}


def crossing(number, **more):
    return event(number, "cross", pictures=False, **{"line": "door", "direction": "left"} | more)


def table(text):
    return [tuple(row) for row in csv.reader(text.removeprefix("\ufeff").splitlines())]


def killed(publisher):
    """Stores what the publisher has, and leaves its folder as `kill -9` would."""
    writer = publisher._journal.writer
    writer.flush()
    writer.fault = "killed"
    writer.close(lambda: None)
    publisher._reports = []
    publisher.close()
    return publisher.folder
