import socket
import time
from datetime import datetime
from xml.etree import ElementTree

import pytest

from foveate.errors import UsageError
from foveate.report import Event, Report
from foveate.sinks import cot
from foveate.sinks.cot import CotSink
from foveate.sinks.sink import Troubles
from tests.geo.world import geo, track


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(cot, "PAUSE_S", 0.02)


def bound(kind):
    server = socket.socket(type=kind)
    server.bind(("127.0.0.1", 0))
    server.settimeout(10)
    return server


def report(*tracks):
    return Report(events=[Event(fields) for events in tracks for fields in events])


def life_s(event):
    return (datetime.fromisoformat(event.get("stale")) - datetime.fromisoformat(event.get("time"))).total_seconds()


def test_a_find_is_one_marker_that_later_drones_improve():
    with bound(socket.SOCK_DGRAM) as server:
        sink = CotSink(f"udp://127.0.0.1:{server.getsockname()[1]}")
        unsent = track("a", 8, None) + track("a", 9, geo(90, 0), event="sighting")
        sink.write(report(unsent, track("a&b", 1, geo(0, 0, 9))))
        first = ElementTree.fromstring(server.recv(9999))
        sink.write(report(track("c", 1, geo(1, 0, 5))))
        sink.close()
        second = ElementTree.fromstring(server.recv(9999))
    assert (first.get("type"), life_s(first), first.get("uid")) == ("a-u-G", 86400, second.get("uid"))
    assert first.find("detail/contact").get("callsign") == "person a&b/1"
    assert [first.find("point").get(name) for name in ("lat", "lon", "ce")] == ["-33.9000000", "151.2000000", "9"]
    assert second.find("point").get("ce") == "5"


def test_a_marker_that_turns_out_to_be_another_goes_stale():
    with bound(socket.SOCK_DGRAM) as server:
        sink = CotSink(f"udp://127.0.0.1:{server.getsockname()[1]}")
        sink.write(report(track("a", 1, geo(0, 0)), track("b", 1, geo(30, 0))[:1]))
        before = [ElementTree.fromstring(server.recv(9999)) for _ in range(2)]
        sink.write(report(track("b", 1, geo(2, 0))[1:]))
        sink.close()
        after = [ElementTree.fromstring(server.recv(9999)) for _ in range(2)]
    assert [event.get("uid") for event in after] == [event.get("uid") for event in before]
    assert [life_s(event) for event in after] == [86400, 0]


def test_a_server_that_is_down_delays_nothing_and_gets_every_find_when_it_comes_back():
    troubles = Troubles()
    with bound(socket.SOCK_STREAM) as server:
        sink = CotSink(f"tcp://127.0.0.1:{server.getsockname()[1]}", troubles)
        sink.write(report(track("a", 1, geo(0, 0))))
        deadline = time.monotonic() + 10
        while not troubles.now and time.monotonic() < deadline:
            time.sleep(0.01)
        assert "trying again" in troubles.now["cot"]
        server.listen()
        with server.accept()[0] as connection:
            assert b"person a/1" in connection.recv(9999)
        sink.write(report(track("a", 2, geo(50, 0))))
        with server.accept()[0] as connection, connection.makefile("rb") as stream:
            sink.close()
            assert stream.read().count(b"</event>") == 2
    assert not troubles.now


@pytest.mark.parametrize("address", ["127.0.0.1:1", "udp://127.0.0.1", "ssl://127.0.0.1:1", "tcp://u:hush@127.0.0.1:1"])
def test_a_wrong_address_is_refused_without_being_shown(address):
    with pytest.raises(UsageError, match="tcp://HOST:PORT") as refusal:
        CotSink(address)
    assert "hush" not in str(refusal.value)
