"""The soak: a live run in which one thing after another breaks. It exits 1 if a check fails. POSIX only.

python -m bench.soak [--minutes 30] [--faults WORD...] [--out DIR]
"""

import argparse
import csv
import itertools
import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import psutil
import zmq

from bench.papers.common import DATA
from foveate.store.lines import unix_s
from foveate.store.watched import NOT_RUNNING
from tests.servers import (
    Foveate,
    Listener,
    MediaServer,
    Mosquitto,
    WebReceiver,
    alive,
    ffmpeg,
    free_port,
    publish,
    unended,
    wait_for,
)

CAMERAS = "gate", "yard", "dock", "pier"
"""The last has two streams."""
SUB = "pier-sub"
ACTORS = "reader", "saliency", "arbiter", "scheduler", "detector", "recorder"
FAULT_S, REST_S, RECOVERY_S, GIVE_UP_S = 7.0, 5.0, 10.0, 60.0
STALL_S = 12.0
"""Longer than foveate waits for a webhook's answer."""
LONGEST_VISIT_S = 120.0
"""A stop leaves the visits of that moment open. One that is older must still be in the last records: the cameras play
30 s over and over, and a track may pass to another walker where the loop begins again."""
GROWTH = {"memory_mb": 1.1, "threads": 1.1, "descriptors": 1.1}
"""How far the last round of faults may stand above the second. The first warms everything up."""


class Site:
    """Four small cameras with real people, a broker, subscribers, a webhook's receiver, and foveate."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        source = "-t", 30, "-i", DATA / "scenes/plaza/video.mp4", "-preset", "veryfast", "-g", 10, "-bf", 0
        self.clips = {
            width: ffmpeg(*source, "-vf", f"scale={width}:-2", folder / f"{width}.mp4") for width in (384, 512)
        }
        self.server = stack.enter_context(MediaServer(folder))
        self.widths = dict.fromkeys(CAMERAS, 384)
        self.cameras = {name: publish(self.clips[384], self.server.url(name)).start() for name in CAMERAS}
        self.cameras[SUB] = publish(ffmpeg(*source, "-s", "192x144", folder / "sub.mp4"), self.server.url(SUB)).start()
        stack.callback(lambda: [camera.stop() for camera in self.cameras.values()])
        self.broker = stack.enter_context(closing(Mosquitto(folder)))
        self.broker.start()
        self.heard = self.broker.subscribe()
        self.address = f"tcp://127.0.0.1:{free_port()}"
        self.listener = stack.enter_context(Listener(self.address, keep=300))
        self.receiver, self.config = stack.enter_context(WebReceiver()), folder / "config.yaml"
        self.reloads, self.dropped_in_reloads = 0, 0
        config = {
            "cameras": {name: self.server.url(name) for name in CAMERAS}
            | {"pier": {"source": self.server.url("pier"), "substream": self.server.url(SUB)}},
            "defaults": {"fps": 5, "zones": {"left": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]}},
            "model": DATA / "models/yolox_nano.onnx",
            "alerts": {"inside": {"zone": "left", "pause": 3, "clip": True, "clip_before": 1, "clip_after": 1}},
            "outputs": {"zmq": self.address, "keep_gb": 0.05, "webhook": self.receiver.url, **self.broker.outputs},
        }
        self._start = lambda: stack.enter_context(Foveate(folder, classes=["person"], budget=3, video=True, **config))
        self.run, self.earlier_processes, self.totals_fell = self._start(), set(), False
        self.run.until(lambda: self.working(0), 120)

    def working(self, since: float) -> bool:
        """Every camera has given a record since then, and the detector has confirmed something since then."""
        records = [record for at, record in list(self.listener.records) if at > since]
        fresh = [record for record in records if Listener.decoded_at(record) > since]
        seen = any(Listener.decoded_at(r) - one["unseen"] > since for r in fresh for one in r["objects"])
        return seen and {record["camera"] for record in fresh} >= set(CAMERAS)

    def faults(self) -> dict[str, Callable[[], Callable[[], object] | None]]:
        """Each returns when its fault has ended, with what else must be true of the recovery."""
        return {
            "camera killed": partial(self._replace_camera, "gate", FAULT_S, resized=False),
            "camera changes size": partial(self._replace_camera, "yard", 0, resized=True),
            "stream freezes": self._freeze_stream,
            "main stream of two freezes": partial(self._freeze_one, "pier", SUB, "main stream is down"),
            "sub stream of two freezes": partial(self._freeze_one, SUB, "pier", "sub stream is down"),
            "stream server killed": self._kill_server,
            "broker killed": self._kill_broker,
            "subscriber stalls": self._stall_subscriber,
            "webhook stalls": self._stall_webhook,
            "config reloaded": self._reload,
            "foveate restarted": partial(self._restart, signal.SIGTERM),
            "foveate killed": partial(self._restart, signal.SIGKILL),
            **{f"{kind} killed": partial(self._break_actor, kind, signal.SIGKILL) for kind in ACTORS},
            **{f"{kind} frozen": partial(self._break_actor, kind, signal.SIGSTOP) for kind in ACTORS},
        }

    def _replace_camera(self, name: str, away_s: float, resized: bool) -> Callable[[], object]:
        self.cameras[name].stop()
        time.sleep(away_s)
        width = self.widths[name] = sum(self.clips) - self.widths[name] if resized else self.widths[name]
        self.cameras[name] = publish(self.clips[width], self.server.url(name)).start()
        return lambda: self.run.summary()["cameras"][name]["size"][0] == width

    def _freeze_stream(self) -> None:
        self.cameras["dock"].process.send_signal(signal.SIGSTOP)
        time.sleep(FAULT_S)
        self.cameras["dock"].process.send_signal(signal.SIGCONT)

    def _freeze_one(self, stream: str, other: str, said: str) -> Callable[[], object]:
        """The camera must go on, and say what it has lost. Both streams then start again, so that they are in step."""

        def status() -> dict:
            return self.run.summary()["cameras"]["pier"]

        self.cameras[stream].process.send_signal(signal.SIGSTOP)
        try:
            self.run.until(lambda: said in (status()["reason"] or ""), FAULT_S + RECOVERY_S)
            began = time.time()
            self.run.until(lambda: self.working(began) and status()["state"] == "up", RECOVERY_S)
        finally:
            for name in stream, other:
                self.cameras[name].stop()
            for name in stream, other:
                self.cameras[name].start()
        return lambda: status()["state"] == "up" and not status()["reason"]

    def _kill_server(self) -> None:
        for process in self.server, *self.cameras.values():
            process.stop()
        time.sleep(FAULT_S)
        for process in self.server, *self.cameras.values():
            process.start()

    def _kill_broker(self) -> Callable[[], object]:
        self.broker.stop()  # It saves the subscriber's session, so that every event can be accounted for.
        time.sleep(FAULT_S)
        count = len(self.heard)
        self.broker.start()
        return lambda: any(topic.endswith("/events") for topic, _ in self.heard[count:])

    def _stall_subscriber(self) -> None:
        with zmq.Context() as context, context.socket(zmq.SUB) as socket:
            socket.rcvhwm, socket.rcvbuf, socket.linger = 1, 1024, 0
            socket.subscribe(b"")
            socket.connect(self.address)
            time.sleep(FAULT_S)

    def _stall_webhook(self) -> Callable[[], object]:
        self.receiver.answering.clear()
        time.sleep(STALL_S)
        count = len(self.receiver.posts)
        self.receiver.answering.set()
        return lambda: len(self.receiver.posts) > count

    def _reload(self) -> None:
        """Another camera is added, given a line and a mask, and removed. One save has a mistake."""
        config, began = json.loads(self.config.read_text()), time.time()
        source = {"source": self.server.url("gate")}
        changes = [{}, {"lines": {"door": [[0.5, 0], [0.5, 1]]}}, {"mask": [[0, 0], [1, 0], [1, 0.3]]}, {"typo": 1}]
        for more in [*({"shed": source | change} for change in changes), {}]:
            before = self.run.said().count("eloaded")
            self.config.write_text(json.dumps(config | {"cameras": config["cameras"] | more}))
            self.run.until(lambda before=before: self.run.said().count("eloaded") > before)
            self.reloads += 1
            time.sleep(1)
        records = [record for at, record in list(self.listener.records) if at > began]
        for name in CAMERAS:
            frames = [record["frame"] for record in records if record["camera"] == name]
            if lost := frames[-1] - frames[0] + 1 - len(frames):
                print(f"{name} lost {lost} of its frames {frames[0]} to {frames[-1]} in the reloads", flush=True)
            self.dropped_in_reloads += lost

    def _restart(self, number: int) -> None:
        """The webhook refuses alerts meanwhile, so the new process owes it some. The fault lasts until that is up."""
        self.receiver.status = lambda _: 503
        count = len(self.receiver.posts)
        self.run.until(lambda: len(self.receiver.posts) > count)
        before = totals(self.run.summary())
        self.run.stop(number)
        self.earlier_processes |= self.run.seen
        wait_for(lambda: time.sleep(0.1) or not alive(self.run.seen), 60)
        del self.receiver.posts[count:]
        self.receiver.status, began = lambda _: 200, time.time()
        self.run = self._start()
        self.run.until(lambda: self.listener.records[-1][0] > began, 120)
        self.totals_fell |= bool(before - totals(self.run.summary()))

    def _break_actor(self, kind: str, number: int) -> Callable[[], object]:
        victim = wait_for(lambda: self.run.actor(kind))
        victim.send_signal(number)
        if number == signal.SIGSTOP:  # It never thaws: the fault ends when foveate has got rid of it.
            wait_for(lambda: time.sleep(0.1) or not alive([victim]), 60)
        return lambda: self.run.actor(kind) not in (None, victim)

    def usage(self) -> dict[str, float]:
        usage = dict.fromkeys(GROWTH, 0.0)
        for process in self.run.family():
            with suppress(psutil.Error):
                # Private memory: a share of the common pages would change with whatever else runs here.
                usage["memory_mb"] += process.memory_full_info().uss / 1e6
                usage["threads"] += process.num_threads()
                usage["descriptors"] += process.num_fds()
        return usage | {"command_memory_mb": self.run.process.memory_full_info().uss / 1e6}

    def recovery_s(self, fault: Callable[[], Callable[[], object] | None]) -> float:
        """Causes the fault, and returns the time from its end until all works again: at most GIVE_UP_S."""
        try:
            mended, ended = fault() or (lambda: True), time.time()
            self.run.until(lambda: self.working(ended) and mended(), GIVE_UP_S)
        except AssertionError:
            if self.run.process.poll() is not None:
                raise
            traceback.print_exc()  # The soak has failed, but its other checks are still worth having.
            return GIVE_UP_S
        return round(time.time() - ended, 1)


def totals(summary: dict) -> Counter:
    """By camera and kind of event, as the summary has them."""
    found: Counter = Counter()
    for name in CAMERAS:
        camera = summary["cameras"][name]
        found[name, "start"], found[name, "alert"] = sum(camera["found"].values()), sum(camera["alerts"].values())
        for ways in camera["counts"]["zones"].get("left", {}).values():
            found.update({(name, "enter"): ways["in"], (name, "leave"): ways["out"]})
    return +found


def history_checks(site: Site, events: list[dict]) -> dict[str, bool]:
    """Whether every place that has totals agrees with these events, which are all that the broker got."""
    own = [event for event in events if event["camera"] in CAMERAS]
    counted = [
        e for e in own if e["event"] in ("start", "alert", "enter") or (e["event"] == "leave" and "cut_off" not in e)
    ]
    wanted = Counter((event["camera"], event["event"]) for event in counted)
    passages = Counter({key: n for key, n in wanted.items() if key[1] in ("enter", "leave")})
    ways = {"in": "enter", "out": "leave"}

    def summed(text: str) -> Counter:
        rows = [row for row in csv.DictReader(text.splitlines()) if row["camera"] in CAMERAS and row["zone"]]
        return sum((Counter({(row["camera"], ways[row["direction"]]): int(row["count"])}) for row in rows), Counter())

    command = [sys.executable, "-m", "foveate", "history", site.run.out, "--counts", "day"]
    by_day, latest = subprocess.run(command, capture_output=True, text=True), dict(site.heard)
    retained = {
        (name, ways[way]): int(latest[f"foveate/{name}/counts/zones/left/{way}"]) for name in CAMERAS for way in ways
    }
    stays = defaultdict(list)
    for event in (event for event in own if event["event"] in ways.values()):
        stays[event["camera"], event["id"]].append(event["event"])
    restarts = sum(event.get("reason") == NOT_RUNNING for event in own) // len(CAMERAS)
    return {
        "the summary's totals are those of the events": bool(wanted) and totals(site.run.summary()) == wanted,
        "so are those of counts.csv": summed((site.run.out / "counts.csv").read_text("utf-8-sig")) == passages,
        "so are those of foveate history": summed(by_day.stdout) == passages,
        "so are the broker's": +Counter(retained) == passages,
        "no total fell at a restart": not site.totals_fell,
        "nobody entered twice without leaving": all(
            a != b for each in stays.values() for a, b in itertools.pairwise(each)
        ),
        "the history tells of the restarts": (NOT_RUNNING in by_day.stderr)
        == bool(site.earlier_processes)
        == bool(restarts),
    }


def soak(site: Site, seconds: float, words: list[str]) -> dict:
    """With `words`, only the faults whose names hold one of them are tried."""
    began = time.monotonic()
    faults = {name: fault for name, fault in site.faults().items() if any(word in name for word in words or [""])}
    recoveries, usages = defaultdict(list), []
    for name in itertools.cycle(faults):
        if time.monotonic() - began > seconds:
            break
        recoveries[name].append(site.recovery_s(faults[name]))
        time.sleep(REST_S)
        usages.append(site.usage())
        shown = ", ".join(f"{key} {value:.0f}" for key, value in usages[-1].items())
        print(f"{time.monotonic() - began:5.0f} s  {name}: back in {recoveries[name][-1]} s; {shown}", flush=True)
    status, stop_s = site.run.stop()
    time.sleep(1)
    count = min(len(faults), len(usages) // 3)
    compared = (usages[count : 2 * count], usages[-count:]) if count else (usages, usages)
    early, late = (
        {key: round(statistics.median(usage[key] for usage in part)) for key in usages[0]} for part in compared
    )
    # QoS 1 may repeat a message.
    sent = dict.fromkeys(payload for topic, payload in site.heard if topic.endswith("/events"))
    events, stored = [json.loads(payload) for payload in sent], site.run.lines("events")
    states = [[e["event"] for e in events if e["camera"] == name and "id" not in e] for name in CAMERAS]
    alerts = {event["uid"] for event in events if event["event"] == "alert"}
    open_visits = unended(events)
    in_view = {(record["camera"], one["id"]) for _, record in list(site.listener.records) for one in record["objects"]}
    unseen = open_visits.keys() - in_view
    still_open = [event for event in events if event["event"] == "start" and (event["camera"], event["id"]) in unseen]
    checks = {
        "each fault was tried": len(recoveries) == len(faults),
        f"each recovery took under {RECOVERY_S:g} s": max(map(max, recoveries.values())) < RECOVERY_S,
        "no id came twice": bool(events) and all(kinds == ["start"] for kinds in open_visits.values()),
        "no visit outlasted its object": all(time.time() - unix_s(e["utc"]) < LONGEST_VISIT_S for e in still_open),
        **history_checks(site, events),
        "down and up alternate": all(a != b for own in states for a, b in itertools.pairwise(own)),
        "the broker got the stored events, in order": events[-len(stored) :] == stored,
        "the webhook got every alert": bool(alerts) and alerts == {post.alert["uid"] for post in site.receiver.posts},
        "no reload cost an unchanged camera a frame": site.dropped_in_reloads == 0,
        **{f"{key} stayed level": count > 0 and late[key] <= limit * early[key] for key, limit in GROWTH.items()},
        "it stopped within 5 s, with status 0": status == 0 and stop_s < 5,
        "no process is left": not alive(site.run.seen | site.earlier_processes),
    }
    summary = site.run.summary()
    figures = {key: summary[key] for key in ("seconds", "frames", "dropped", "restarts")}
    figures |= {"alerts": len(alerts), "reloads": site.reloads}
    return figures | {"events": len(events), "recovery_s": recoveries, "early": early, "late": late, "checks": checks}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--faults", nargs="+", default=[], metavar="WORD", help="only faults with one in their name")
    parser.add_argument("--out", type=Path, default=Path("bench/results"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="soak-", dir=arguments.out)).absolute()
    with ExitStack() as stack:
        result = soak(Site(folder, stack), arguments.minutes * 60, arguments.faults)
    (arguments.out / "soak.json").write_text(text := json.dumps(result, indent=2))
    print(text, f"The run and its log are in {folder}", sep="\n")
    sys.exit(not all(result["checks"].values()))


if __name__ == "__main__":
    main()
