"""The MQTT topics and payloads: events with their pictures, alerts, the retained states and counts, and arming."""

import re
from collections import Counter

from foveate.errors import UsageError
from foveate.report import Report
from foveate.settings import Camera
from foveate.sinks import home_assistant
from foveate.sinks.broker import Broker, Login, Parcel
from foveate.sinks.run import Run
from foveate.sinks.sink import to_json
from foveate.store.filing import has_own_picture, without_origin
from foveate.store.outbox import Item
from foveate.store.standing import SITE
from foveate.store.totals import DIRECTIONS

_SWITCHED = {b"on": True, b"true": True, b"1": True, b"off": False, b"false": False, b"0": False}


class MqttSink:
    def __init__(self, run: Run) -> None:
        login, outputs = Login(run.settings.outputs), run.settings.outputs
        self._run, self._root = run, login.root
        self._discovery = outputs.home_assistant_prefix if outputs.home_assistant else None
        self._resting: dict[str, str] = {}
        """Every retained topic that this run has used, with the payload that it has when its count is zero."""
        self._totals: Counter[str] = Counter()
        self._states = {f"{self._root}/{name}/status": "connecting" for name in run.settings.cameras}
        self._configure()
        self._count()
        stale = {
            f"{self._root}/{name}/{branch}/#": "0"
            for name, camera in run.settings.cameras.items()
            for branch in ("zones", "counts")
            if camera.zones or camera.lines
        }
        stale[self._switch_topic("+")] = ""
        if prefix := self._discovery:
            stale |= {home_assistant.announced(prefix, self._root, name): "" for name in (SITE, *run.settings.cameras)}
        commands = {f"{self._switch_topic(rule)}/set": self._switch for rule in (SITE, "+")}
        retained, delivery = self._retained() | self._states, run.outbox.delivery("mqtt")
        self._broker = Broker(login, run.troubles, retained, stale, delivery, self._packed, commands)

    def write(self, report: Report) -> None:
        if self._settings is not self._run.settings:
            self._configure()
        if report.events or report.settings:
            self._count()
        if not report.cameras:
            return
        now, cameras = {}, {name: camera for name, camera in report.cameras.items() if camera.state != "removed"}
        for name, camera in cameras.items():
            for zone, kinds in camera.zones.items():
                now[f"{self._root}/{name}/counts/zones/{zone}/now"] = str(sum(kinds.values()))
                now |= {f"{self._root}/{name}/zones/{zone}/{_level(kind)}": str(n) for kind, n in kinds.items()}
        self._resting |= dict.fromkeys(now, "0")  # A count that falls to nothing is sent as 0.
        self._states = {f"{self._root}/{name}/status": camera.state for name, camera in cameras.items()}
        self._resting |= dict.fromkeys(self._states, "")  # for when a camera is removed
        self._broker.retained = self._retained() | now | self._states

    def close(self) -> None:
        last = {topic: "failed" if state == "failed" else "done" for topic, state in self._states.items()}
        self._broker.retained = self._retained() | last
        self._broker.close()

    def _switch_topic(self, rule: str) -> str:
        return f"{self._root}/armed" + (f"/rules/{rule}" if rule != SITE else "")

    def _switch(self, topic: str, payload: bytes) -> None:
        rule = topic.removeprefix(self._switch_topic(SITE)).removesuffix("/set").removeprefix("/rules/")
        try:
            if (armed := _SWITCHED.get(payload.strip().strip(b'"').lower())) is None or topic.endswith("//set"):
                raise UsageError("send ON or OFF, to the site's topic or a rule's")
            self._run.desk.switch(rule, armed, "mqtt")
        except UsageError as error:
            self._run.troubles.tell(f"A command to arm or disarm over MQTT was not taken: {error}.")

    def _switches(self) -> dict[str, str]:
        """A site with no rules has none."""
        desk = self._run.desk
        rules = [SITE, *desk.rules] if desk.rules else []
        return {self._switch_topic(rule): "OFF" if rule in desk.standing.disarmed else "ON" for rule in rules}

    def _packed(self, item: Item) -> Parcel:
        event, topic = without_origin(item.event), f"{self._root}/{item.event['camera']}"
        messages = [(f"{topic}/events", to_json(event))]
        if event["event"] == "alert":
            messages.append((f"{topic}/alerts", to_json(self._run.linked(event))))
        jpeg = self._run.outbox.picture(event["picture"]) if has_own_picture(event) else None
        return Parcel(item, messages, (f"{topic}/picture", jpeg) if jpeg else None)

    def _count(self) -> None:
        """Takes the run's totals. That of one class lies a level below that of all."""
        self._totals = Counter()
        for (camera, kind, name, class_name, direction), number in self._run.totals.numbers.items():
            if kind in DIRECTIONS and camera in self._settings.cameras:
                total = f"{self._root}/{camera}/counts/{kind}/{name}/{direction}"
                self._totals.update({total: number, f"{total}/{_level(class_name)}": number})

    def _retained(self) -> dict[str, str]:
        return self._resting | self._switches() | {topic: str(count) for topic, count in self._totals.items()}

    def _configure(self) -> None:
        """Takes the run's present settings. An empty payload deletes what was retained of the earlier ones."""
        self._settings = settings = self._run.settings
        fresh = self._switches()
        if self._discovery and (rules := self._run.desk.rules):
            topics = {rule: self._switch_topic(rule) for rule in (SITE, *rules)}
            fresh |= home_assistant.switches(self._discovery, self._root, topics)
        for name, camera in settings.cameras.items():
            fresh |= dict.fromkeys(self._count_topics(name, camera, camera.classes or settings.classes or []), "0")
            if self._discovery:
                fresh |= home_assistant.announcements(self._discovery, self._root, name, camera)
        stems = {f"{self._root}/{name}/zones/{z}" for name, camera in settings.cameras.items() for z in camera.zones}
        fresh |= {topic: "0" for topic in self._resting if topic.rpartition("/")[0] in stems}
        # A class's total that the settings don't foresee falls to 0 if its zone or line is still there.
        fresh |= {topic: "0" for topic in self._totals if topic.rpartition("/")[0] in fresh}
        self._resting = dict.fromkeys([*self._resting, *self._totals], "") | fresh

    def _count_topics(self, name: str, camera: Camera, classes: list[str]) -> list[str]:
        own, levels = f"{self._root}/{name}", [_level(kind) for kind in classes]
        totals = [
            f"{own}/counts/{kind}/{place}/{direction}"
            for kind, directions in DIRECTIONS.items()
            for place in getattr(camera, kind)
            for direction in directions
        ]
        by_class = [
            f"{stem}/{level}" for stem in (*totals, *(f"{own}/zones/{z}" for z in camera.zones)) for level in levels
        ]
        return [*totals, *by_class, *(f"{own}/counts/zones/{zone}/now" for zone in camera.zones)]


def _level(class_name: str) -> str:
    """A class is named by the model, so it may hold what a topic's level can't."""
    return re.sub(r"[/+#\x00-\x1f\x7f-\x9f]", "_", class_name)
