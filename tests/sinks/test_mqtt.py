import json
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace

import psutil
import pytest

from foveate.report import Event
from foveate.settings import Settings
from foveate.sinks import broker
from tests.made import GATE, crossing, documented, event, fetch, first_line, jpeg, killed, report
from tests.servers import MOSQUITTO, Mosquitto, certificate, free_port, wait_for

ZONED = {"gate": {"source": "gate.mp4", "zones": {"door": [[0, 0], [1, 0], [1, 1]]}}}
PASSWORD = "p#a?s@s/word"
pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")


@pytest.fixture
def mosquitto(tmp_path):
    server = Mosquitto(tmp_path)
    yield server
    server.close()


def ids(heard):
    return [json.loads(payload)["id"] for topic, payload in list(heard) if topic == "foveate/gate/events"]


def says(heard, **values):
    """Waits until these are the latest payloads of their topics, in which _ stands for /."""
    wanted = {"foveate/" + topic.replace("_", "/"): value.encode() for topic, value in values.items()}
    return wait_for(lambda: wanted.items() <= dict(list(heard)).items())


def test_an_event_follows_its_picture_and_states_and_counts_are_retained(publish, mosquitto):
    mosquitto.start()
    heard = mosquitto.subscribe()
    publisher = publish(live=True, outputs=mosquitto.outputs, cameras=ZONED, classes=["person", "car"])
    publisher.write(report(events=[event(7)], zones={"door": {"person": 2, "a/b#": 1}}))
    assert wait_for(lambda: ids(heard)) == [7]
    assert next(payload for topic, payload in heard if topic.endswith(("picture", "events"))) == jpeg()
    late = mosquitto.subscribe()
    says(late, status="online", gate_status="up", gate_zones_door_person="2", gate_zones_door_car="0")
    assert dict(late)["foveate/gate/zones/door/a_b_"] == b"1"
    assert not ids(late)
    publisher.write(report(state="down"))
    says(late, gate_status="down", gate_zones_door_person="0")
    publisher.write(report(events=[event(7, "end")]))
    publisher.close()
    says(late, status="offline", gate_status="done")
    assert ids(late) == [7]
    assert not publisher.failures()


def test_events_raised_while_the_broker_is_down_arrive_in_order_when_it_returns(publish, mosquitto):
    mosquitto.start()
    heard = mosquitto.subscribe()
    publisher = publish(live=True, outputs=mosquitto.outputs)
    says(heard, status="online")
    mosquitto.stop()
    for number in range(300):
        publisher.write(report(events=[event(number)]))
    assert "Can't reach" in wait_for(publisher.problems)[0]
    mosquitto.start()
    returned = time.monotonic()
    for number in range(300, 400):
        publisher.write(report(events=[event(number)]))
        time.sleep(0.02)
    wait_for(lambda: len(ids(heard)) >= 400)
    assert time.monotonic() - returned < 8
    assert ids(heard) == list(range(400))
    says(heard, status="online", gate_status="up")
    publisher.close()
    assert not publisher.failures()


def test_events_sent_to_a_frozen_broker_are_sent_again(publish, mosquitto, monkeypatch):
    monkeypatch.setattr(broker, "SILENT_S", 1)
    monkeypatch.setattr(broker, "LEAST_BYTES_PER_S", 1e6)
    mosquitto.start()
    publisher = publish(live=True, outputs=mosquitto.outputs)
    says(mosquitto.subscribe(), status="online")
    psutil.Process(mosquitto.process.pid).suspend()
    publisher.write(report(events=[event(number) for number in range(50)]))
    assert "Can't reach" in wait_for(publisher.problems)[0]
    mosquitto.process.kill()
    mosquitto.process.wait()
    mosquitto.start()
    heard = mosquitto.subscribe()
    wait_for(lambda: len(ids(heard)) >= 50)
    assert ids(heard) == list(range(50))


def test_past_the_limit_the_oldest_events_are_dropped_and_the_run_says_so(publish, mosquitto, monkeypatch):
    monkeypatch.setattr(broker, "BACKLOG_EVENTS", 5)
    publisher = publish(live=True, outputs=mosquitto.outputs)
    wait_for(publisher.problems)
    publisher.write(report(events=[event(number) for number in range(8)]))
    assert "oldest are dropped" in wait_for(publisher.problems)[0]
    mosquitto.start()
    heard = mosquitto.subscribe()
    wait_for(lambda: 7 in ids(heard))
    assert ids(heard) == [3, 4, 5, 6, 7]
    assert publisher.failures()


def test_a_killed_run_leaves_its_will_and_the_next_clears_its_counts(publish, mosquitto, tmp_path):
    mosquitto.start()
    heard = mosquitto.subscribe()
    program = f"""
from foveate.sinks.publisher import Publisher, Report, Settings
from foveate.report import CameraStatus
publisher = Publisher(Settings(cameras={ZONED}, outputs={mosquitto.outputs}), live=True)
publisher.write(Report(cameras={{"gate": CameraStatus(zones={{"door": {{"dog": 3}}}})}}))
input()"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, stdin=subprocess.PIPE) as process:
        says(heard, status="online", gate_zones_door_dog="3")
        process.kill()
    says(heard, status="offline")
    publish(live=True, outputs=mosquitto.outputs, cameras=ZONED)
    says(heard, status="online", gate_zones_door_dog="0")


def test_a_run_that_ends_does_not_leave_another_offline(publish, mosquitto):
    mosquitto.start()
    heard = mosquitto.subscribe()
    site = publish(live=True, outputs=mosquitto.outputs)
    says(heard, status="online")
    publish(outputs=mosquitto.outputs, cameras={"clip": {"source": "clip.mp4"}}).close()
    wait_for(lambda: ("foveate/status", b"offline") in heard)
    says(heard, status="online")
    site.close()
    says(mosquitto.subscribe(), status="offline")


def test_the_urls_path_is_the_prefix_of_every_topic(publish, mosquitto):
    mosquitto.start()
    heard = mosquitto.subscribe("#")
    publisher = publish(outputs={"mqtt": mosquitto.outputs["mqtt"] + "/sites/north/"}, cameras=ZONED)
    publisher.write(report(events=[event(7)], zones={"door": {"person": 1}}))
    publisher.close()
    wait_for(lambda: ("sites/north/status", b"offline") in heard)
    tails = "status", "gate/status", "gate/events", "gate/picture", "gate/zones/door/person"
    tails += tuple(f"gate/counts/zones/door/{last}" for last in ("now", "in", "out"))
    assert set(dict(heard)) == {f"sites/north/{tail}" for tail in tails}


def test_a_plain_url_for_a_tls_port_is_told_what_to_check(publish, guarded):
    publisher = publish(outputs={"mqtt": f"mqtt://127.0.0.1:{guarded}"})
    assert "mqtt:// or mqtts://" in wait_for(publisher.problems)[0]
    publisher.close()
    assert publisher.failures() == [f"Never reached the MQTT broker at 127.0.0.1:{guarded}."]


@pytest.fixture
def guarded(mosquitto, tmp_path):
    """The port of a listener that needs TLS and a password."""
    certificate(tmp_path)
    subprocess.run(["mosquitto_passwd", "-c", "-b", "passwords", "me", PASSWORD], cwd=tmp_path, check=True)
    port, files = free_port(), {"certfile": "ca.pem", "keyfile": "key.pem", "password_file": "passwords"}
    mosquitto.start(f"listener {port} 127.0.0.1", *(f"{key} {tmp_path / name}" for key, name in files.items()))
    return port


@pytest.mark.parametrize("in_url", [True, False])
def test_tls_and_a_password_with_odd_characters_work(publish, mosquitto, guarded, tmp_path, in_url):
    heard = mosquitto.subscribe()
    outputs = {"mqtt": f"mqtts://{f'me:{PASSWORD}@' * in_url}127.0.0.1:{guarded}", "mqtt_ca": tmp_path / "ca.pem"}
    publisher = publish(outputs=outputs | ({} if in_url else {"mqtt_user": "me", "mqtt_password": PASSWORD}))
    publisher.write(report(events=[event(1)]))
    publisher.close()
    assert wait_for(lambda: ids(heard)) == [1]
    assert not publisher.failures()
    assert not any(PASSWORD.encode() in path.read_bytes() for path in publisher.folder.rglob("*.*"))


@pytest.mark.parametrize(("trusted", "words"), [(True, "Not authorized"), (False, "certificate")])
def test_a_wrong_password_and_an_unknown_certificate_each_get_their_message(publish, guarded, tmp_path, trusted, words):
    authority = tmp_path / "ca.pem" if trusted else None
    publisher = publish(outputs={"mqtt": f"mqtts://me:mistaken@127.0.0.1:{guarded}", "mqtt_ca": authority})
    (problem,) = wait_for(publisher.problems)
    assert words in problem
    assert "mistaken" not in problem
    publisher.close()
    assert publisher.failures()


def test_the_manuals_subscriber_works(publish, mosquitto):
    mosquitto.start()
    line = first_line(documented(1, mosquitto.port), publish(outputs=mosquitto.outputs), report(events=[event(7)]))
    assert line.startswith("{'event': 'start', 'camera': 'gate'")


def test_a_rejected_password_is_not_tried_again_at_once(publish, guarded, tmp_path, monkeypatch):
    monkeypatch.setattr(broker, "RETRY_S", 0.001)
    tries, connect = [], broker.Broker._connect
    monkeypatch.setattr(broker.Broker, "_connect", lambda self: tries.append(1) or connect(self))
    publisher = publish(outputs={"mqtt": f"mqtts://me:mistaken@127.0.0.1:{guarded}", "mqtt_ca": tmp_path / "ca.pem"})
    wait_for(publisher.problems)
    time.sleep(0.3)
    publisher.close()
    assert len(tries) == 1


@contextmanager
def slow_link(port, bytes_per_s):
    """The port of a relay to the broker, whose way there carries only so many bytes a second."""

    def carry(source, target, rate):
        with suppress(OSError), source, target:
            while data := source.recv(1000):
                time.sleep(len(data) / rate)
                target.sendall(data)

    def accept():
        with suppress(OSError):
            while client := listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", port))
                for way in (client, server, bytes_per_s), (server, client, 1e9):
                    threading.Thread(target=carry, args=way, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("breaks_the_connection", [False, True])
def test_on_a_slow_link_pictures_give_way_to_events(publish, mosquitto, monkeypatch, breaks_the_connection):
    """Each picture takes 0.4 s, or 40 s, which is too long for the connection."""
    monkeypatch.setattr(broker, "SLOW_S", 0.2)
    monkeypatch.setattr(broker, "SUBSCRIBERS_RETURN_S", 0)
    monkeypatch.setattr(broker, "RETRY_S", 0.1)
    if breaks_the_connection:
        monkeypatch.setattr(broker, "SILENT_S", 1)
        monkeypatch.setattr(broker, "LEAST_BYTES_PER_S", 1e9)
    mosquitto.start()
    heard, picture = mosquitto.subscribe(), bytes(4_000_000 if breaks_the_connection else 40_000)
    with slow_link(mosquitto.port, 100_000) as port:
        publisher = publish(live=True, outputs={"mqtt": f"mqtt://127.0.0.1:{port}"})
        publisher.write(report(events=[Event(event(n).fields, {"picture": picture}) for n in range(40)]))
        wait_for(lambda: 39 in ids(heard), 8)
        publisher.close()
    assert ids(heard) == list(range(40))
    assert sum(topic.endswith("picture") for topic, _ in heard) < 5


def test_totals_are_retained_and_an_alert_has_its_own_topic(publish, mosquitto):
    mosquitto.start()
    heard = mosquitto.subscribe()
    cameras = {"gate": ZONED["gate"] | {"lines": {"sill": [[0, 0], [1, 1]]}}}
    publisher = publish(live=True, outputs=mosquitto.outputs, cameras=cameras, serve="0")
    crossings = [
        event(n, "cross", pictures=False, line="sill", direction="left", **{"class": c})
        for n, c in enumerate(["a", "a", "b"])
    ]
    publisher.write(report(events=[*crossings, event(5, "alert", rule="any")], zones={"door": {"a": 2, "b": 1}}))
    says(
        mosquitto.subscribe(),
        gate_counts_lines_sill_left="3",
        gate_counts_lines_sill_left_a="2",
        gate_counts_lines_sill_right="0",
        gate_counts_zones_door_now="3",
    )
    alert = json.loads(wait_for(lambda: dict(list(heard)).get("foveate/gate/alerts")))
    assert (alert["rule"], fetch(alert["picture_url"])) == ("any", (200, jpeg()))


def test_home_assistant_is_told_of_each_camera_zone_line_and_rule_and_of_their_removal(publish, mosquitto):
    def configs():
        latest = dict(list(heard)).items()
        return {topic: json.loads(payload) for topic, payload in latest if topic.startswith("home") and payload}

    mosquitto.start()
    heard, outputs = mosquitto.subscribe("#"), mosquitto.outputs | {"home_assistant": True}
    zones = {name: [[0, 0], [1, 0], [1, 1]] for name in ("Tür", "Tär")}
    camera = {"source": "a.mp4", "zones": zones, "lines": {"{{ 1 }}": [[0, 0], [1, 1]]}, "alerts": {"night": {}}}
    publisher = publish(live=True, outputs=outputs, cameras={"back yard": camera})
    wait_for(lambda: len(configs()) == 15)
    assert len({config["unique_id"] for config in configs().values()}) == 15
    assert len({config["device"]["identifiers"][0] for config in configs().values()}) == 2
    for topic, config in configs().items():
        assert re.fullmatch(r"homeassistant/\w+/[\w-]+/[\w-]+/config", topic, re.ASCII)
        if "sensor" in topic:
            wait_for(lambda config=config: config["state_topic"] in dict(list(heard)))
    changed = Settings(outputs=outputs, cameras={"back yard": camera | {"zones": {}}})
    publisher.write(replace(report(camera="back yard"), settings=changed))
    wait_for(lambda: len(configs()) == 7)
    publisher.close()
    publish(live=True, outputs=outputs, cameras={"back yard": {"source": "a.mp4"}})
    wait_for(lambda: {config["name"] for config in configs().values()} == {"Stream", "Last picture"})


def test_refused_connections_leak_no_descriptors(publish, guarded, tmp_path, monkeypatch):
    monkeypatch.setattr(broker, "LOGIN_RETRY_S", 0.001)
    tries, connect = [], broker.Broker._connect
    monkeypatch.setattr(broker.Broker, "_connect", lambda self: tries.append(1) or connect(self))
    publish(outputs={"mqtt": f"mqtts://me:mistaken@127.0.0.1:{guarded}", "mqtt_ca": tmp_path / "ca.pem"})
    before = len(psutil.Process().net_connections("all"))
    wait_for(lambda: len(tries) > 30)
    assert len(psutil.Process().net_connections("all")) <= before + 3


def test_after_a_kill_the_broker_gets_what_it_had_missed_and_totals_that_go_on(publish, mosquitto):
    site = {"live": True, "outputs": mosquitto.outputs, "cameras": {"gate": GATE}}
    mosquitto.start()
    heard, publisher = mosquitto.subscribe(), publish(**site)
    publisher.write(report(events=[crossing(1)]))
    wait_for(lambda: ids(heard) and not publisher._sinks["outputs.mqtt"]._broker._unacknowledged)
    mosquitto.stop()
    wait_for(publisher.problems)
    publisher.write(report(events=[crossing(2), event(3)]))
    killed(publisher)
    mosquitto.start()
    publish(**site)
    says(heard, gate_counts_lines_door_left="2")
    wait_for(lambda: 3 in ids(heard))
    assert ids(heard) == [1, 2, 3] and ("foveate/gate/picture", jpeg()) in heard
    totals = [int(payload) for topic, payload in heard if topic.endswith("door/left")]
    assert totals == sorted(totals)


def test_home_assistants_switches_arm_and_disarm_and_a_retained_command_is_not_obeyed(publish, mosquitto):
    mosquitto.start()
    heard, outputs = mosquitto.subscribe("#"), mosquitto.outputs | {"home_assistant": True}
    send = mosquitto.clients[0].publish
    send("foveate/armed/set", "OFF", 1, retain=True).wait_for_publish()
    publisher = publish(live=True, outputs=outputs, cameras={"gate": GATE | {"alerts": {"set": {}}}})
    says(heard, armed="ON", armed_rules_set="ON")
    wait_for(lambda: sum("/switch/" in topic for topic in dict(list(heard))) == 2)
    switches = {own["name"]: own for own in (json.loads(text) for topic, text in list(heard) if "/switch/" in topic)}

    def switch(name, payload):
        send(switches[name]["command_topic"], payload, 1)
        state = switches[name]["state_topic"], payload.upper().encode()
        wait_for(lambda: publisher.write(report()) or state in dict(list(heard)).items())

    switch("set armed", "off")
    assert list(publisher.desk.standing.disarmed) == ["set"]
    switch("Armed", "OFF")
    switch("set armed", "ON")
    send("foveate/armed/set", "maybe", 1)
    assert "send ON or OFF" in wait_for(publisher.problems)[0]
    assert [(rule, own["by"]) for rule, own in publisher.desk.standing.disarmed.items()] == [("", "mqtt")]
