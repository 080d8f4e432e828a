"""The summary as Prometheus metrics, and as the answer to a health check."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric

STALLED_S = 15.0
OUTPUTS = ("disk", "room", "retention", "mqtt", "webhook", "notify", "cot")
OF_CAMERAS = (
    ("frames", Counter, "frames", "Frames processed."),
    ("dropped", Counter, "dropped_frames", "Frames dropped because the machine fell behind."),
    ("looks", Counter, "looks", "Looks of the detector."),
    ("calls", Counter, "calls", "The camera's share of the detector's calls."),
    ("lag_s", Gauge, "lag_seconds", "From the decoding of the last frame to its record."),
    ("oldest_unexamined_s", Gauge, "oldest_unexamined_seconds", "Age of the place that has waited longest."),
)
COUNTS = (("zone", "zone_passages", "Entries and exits."), ("line", "line_crossings", "Crossings of a line."))


@dataclass(frozen=True)
class Metrics:
    summary: dict[str, Any]
    troubles: dict[str, str]
    down_since_s: dict[str, float]
    """The Unix time since which each camera that is down has sent nothing."""
    highest: dict[tuple[str, ...], int]
    """The highest value that each total by class has had. It is kept from one answer to the next."""

    def collect(self) -> Iterator[Metric]:
        cameras = self.summary["cameras"].items()
        for field, kind, name, meaning in OF_CAMERAS:
            # A gauge says how things are now, which is not known of a camera that is down.
            rows = {
                (camera,): status[field] for camera, status in cameras if kind is Counter or status["state"] == "up"
            }
            yield _family(kind, f"camera_{name}", meaning, ["camera"], rows)
        rows = {(camera,): status["state"] == "up" for camera, status in cameras}
        yield _family(Gauge, "camera_up", "1 while the camera sends frames.", ["camera"], rows)
        rows = {(camera,): since_s for camera, since_s in self.down_since_s.items()}
        yield _family(Gauge, "camera_down_since_seconds", "The Unix time at which it went down.", ["camera"], rows)
        found = {(camera, kind): count for camera, status in cameras for kind, count in status["found"].items()}
        yield _family(Counter, "found", "Confirmed objects.", ["camera", "class"], self._rising("found", found))
        yield from self._counts()
        restarts = {(actor,): count for actor, count in self.summary["restarts"].items()}
        yield _family(Counter, "restarts", "Actors that died and were restarted.", ["actor"], restarts)
        failing = {(output,): any(_is_of(output, key) for key in self.troubles) for output in OUTPUTS}
        yield _family(Gauge, "output_failing", "1 while the output does not work.", ["output"], failing)
        yield Counter("foveate_detector_calls", "Detector calls.", self.summary["detector_calls"])
        yield Counter("foveate_detector_seconds", "Time spent in detector calls.", self.summary["detector_seconds"])

    def _rising(self, kind: str, totals: dict[Any, int]) -> dict[Any, int]:
        """A `relabel` lowers a total. Prometheus would take that for a reset, and count all of it again."""
        rising = {}
        for labels, total in totals.items():
            since = self.summary["cameras"][labels[0]]["since"].get(kind, {}).get(labels[1], "")
            key = kind, since, *labels
            rising[labels] = self.highest[key] = max(total, self.highest.get(key, 0))
        return rising

    def _counts(self) -> Iterator[Metric]:
        cameras = self.summary["cameras"].items()
        for kind, name, meaning in COUNTS:
            totals = {
                (camera, place, class_name, direction): count
                for camera, status in cameras
                for place, classes in status["counts"][f"{kind}s"].items()
                for class_name, directions in classes.items()
                for direction, count in directions.items()
            }
            yield _family(
                Counter, name, meaning, ["camera", kind, "class", "direction"], self._rising(f"{kind}s", totals)
            )
        inside = {
            (camera, zone): sum(classes.values())
            for camera, status in cameras
            for zone, classes in status["zones"].items()
            if status["state"] == "up"
        }
        yield _family(Gauge, "zone_objects", "Confirmed objects now in the zone.", ["camera", "zone"], inside)
        alerts = {(camera, rule): count for camera, status in cameras for rule, count in status["alerts"].items()}
        yield _family(Counter, "alerts", "Alerts raised.", ["camera", "rule"], alerts)


def health(summary: dict[str, Any], problems: list[str], silent_s: float | None) -> tuple[int, dict[str, Any]]:
    """The HTTP status and the answer. `silent_s` is how long records have been due but missing; None at first."""
    states = {name: camera["state"] for name, camera in summary["cameras"].items()}
    working = sum(state in ("up", "done") for state in states.values())
    if silent_s is None:
        status = "starting"
    elif silent_s > STALLED_S:
        status = "stalled"
    elif not working:
        status = "blind"
    else:
        status = "degraded" if problems or working < len(states) else "ok"
    answer = {"status": status, "cameras": states, "problems": problems}
    return 200 if status in ("starting", "ok", "degraded") else 503, answer


def _family(kind: Any, name: str, meaning: str, labels: list[str], rows: dict[Any, Any]) -> Metric:
    family = kind(f"foveate_{name}", meaning, labels=labels)
    for values, value in rows.items():
        family.add_metric(values, value)
    return family


def _is_of(output: str, trouble: str) -> bool:
    """Each address under `notify` has a trouble of its own, as `notify/KEY`."""
    return trouble.partition("/")[0] == output
