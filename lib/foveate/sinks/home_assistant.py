"""The retained messages by which Home Assistant finds each camera, zone, line and rule.

Each camera is a device, and so is the site.
The format is that of "MQTT Discovery" in the docs of Home Assistant's MQTT integration.
"""

import re
from collections.abc import Callable
from hashlib import sha256
from typing import Any

from foveate.settings import Camera
from foveate.sinks.sink import to_json
from foveate.store.standing import SITE
from foveate.store.totals import DIRECTIONS

_IF_UP = "{{ '%s' if value == 'up' else '%s' }}"


def announcements(prefix: str, root: str, name: str, camera: Camera) -> dict[str, str]:
    """Returns one camera's messages by topic. `prefix` is Home Assistant's, and `root` starts foveate's own topics."""
    own, running = f"{root}/{name}", {"topic": f"{root}/status"}
    watching = {"topic": f"{own}/status", "value_template": _IF_UP % ("online", "offline")}
    messages: dict[str, str] = {}
    announce = _announcer(prefix, root, name, messages)
    state = {"state_topic": f"{own}/status", "value_template": _IF_UP % ("ON", "OFF")}
    announce("binary_sensor", ("stream",), "Stream", device_class="connectivity", **state)
    announce("image", ("picture",), "Last picture", image_topic=f"{own}/picture", content_type="image/jpeg")
    for zone in camera.zones:
        now = {"state_topic": f"{own}/counts/zones/{zone}/now", "availability": [running, watching]}
        announce("sensor", ("zones", zone, "now"), f"{zone} count", state_class="measurement", **now)
        now |= {"value_template": "{{ 'OFF' if value == '0' else 'ON' }}"}
        announce("binary_sensor", ("zones", zone, "occupied"), zone, device_class="occupancy", **now)
    for kind, directions in DIRECTIONS.items():
        for place in getattr(camera, kind):
            names: dict[Any, str] = camera.directions.get(place, {})
            for direction in directions:
                # For this class of sensor, Home Assistant carries the total on when a moved line starts from 0.
                total = {"state_topic": f"{own}/counts/{kind}/{place}/{direction}", "state_class": "total_increasing"}
                announce("sensor", (kind, place, direction), f"{place} {names.get(direction, direction)}", **total)
    if camera.alerts:
        alerts = {"state_topic": f"{own}/alerts", "event_types": list(camera.alerts)}
        typed = "{{ dict(value_json, event_type=value_json.rule) | tojson }}"
        announce("event", ("alert",), "Alert", value_template=typed, **alerts)
    return messages


def switches(prefix: str, root: str, topics: dict[str, str]) -> dict[str, str]:
    """Returns the site's messages by topic. `topics` has the state's topic for each rule, and for the `SITE`."""
    messages: dict[str, str] = {}
    announce = _announcer(prefix, root, SITE, messages)
    for rule, topic in topics.items():
        title = "Armed" if rule == SITE else f"{rule} armed"
        announce("switch", ("armed", rule), title, state_topic=topic, command_topic=f"{topic}/set", qos=1)
    return messages


def _announcer(prefix: str, root: str, name: str, messages: dict[str, str]) -> Callable[..., None]:
    """Returns what adds an entity of one device to `messages`."""
    node = _identifier(root, name)

    def announce(component: str, key: tuple[str, ...], title: str, **fields: Any) -> None:
        config: dict[str, Any] = {"name": title, "unique_id": f"{node}_{_identifier(*key)}"}
        config |= {"availability": [{"topic": f"{root}/status"}], "availability_mode": "all"}
        config |= {"origin": {"name": "foveate"}}
        config |= {"device": {"identifiers": [node], "name": name or root, "manufacturer": "foveate"}}
        messages[f"{prefix}/{component}/{node}/{_identifier(*key)}/config"] = to_json(config | fields).decode()

    return announce


def announced(prefix: str, root: str, name: str) -> str:
    """Returns the topic filter for all that was ever announced of one camera, or of the `SITE`."""
    return f"{prefix}/+/{_identifier(root, name)}/+/config"


def _identifier(*names: str) -> str:
    """Home Assistant takes only ASCII letters, digits, - and _. The hash keeps names apart that differ in others."""
    path = "/".join(names)
    return f"{re.sub(r'[^A-Za-z0-9-]+', '_', path)}_{sha256(path.encode()).hexdigest()[:8]}"
