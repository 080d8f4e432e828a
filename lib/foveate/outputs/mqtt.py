"""What is said on MQTT: events with their pictures, and the retained states and zone counts."""

import re

from foveate.outputs.broker import Broker, Login
from foveate.outputs.sink import Troubles, to_json
from foveate.report import Report
from foveate.settings import Settings


class MqttSink:
    def __init__(self, settings: Settings, troubles: Troubles) -> None:
        login = Login(settings.outputs)
        self._root = login.root
        # A count that falls to nothing is sent as 0, so every count that was ever known stays here.
        self._zeros = {
            self._zone_topic(name, zone, kind): "0"
            for name, camera in settings.cameras.items()
            for zone in camera.zones
            for kind in camera.classes or settings.classes or ()
        }
        self._states = {f"{self._root}/{name}/status": "connecting" for name in settings.cameras}
        counts = [f"{self._root}/{name}/zones/#" for name, camera in settings.cameras.items() if camera.zones]
        self._broker = Broker(login, troubles, self._zeros | self._states, counts)

    def write(self, report: Report) -> None:
        for event in report.events:
            topic = f"{self._root}/{event.fields['camera']}"
            picture = [(f"{topic}/picture", event.pictures["picture"])] if "picture" in event.pictures else []
            self._broker.send([*picture, (f"{topic}/events", to_json(event.fields))])
        if not report.cameras:
            return
        counts = {
            self._zone_topic(name, zone, kind): str(count)
            for name, camera in report.cameras.items()
            for zone, kinds in camera.zones.items()
            for kind, count in kinds.items()
        }
        self._zeros |= dict.fromkeys(counts, "0")
        self._states = {f"{self._root}/{name}/status": camera.state for name, camera in report.cameras.items()}
        self._broker.retained = self._zeros | counts | self._states

    def close(self) -> None:
        last = {topic: "failed" if state == "failed" else "done" for topic, state in self._states.items()}
        self._broker.retained = self._zeros | last
        self._broker.close()

    def _zone_topic(self, camera: str, zone: str, kind: str) -> str:
        """A class is named by the model, so it may hold what a topic's level can't."""
        level = re.sub(r"[/+#\x00-\x1f\x7f-\x9f]", "_", kind)
        return f"{self._root}/{camera}/zones/{zone}/{level}"
