import socket
import time
from contextlib import closing

import msgpack
import psutil
import pytest
import zmq

from foveate.errors import UsageError
from foveate.sinks.zeromq import ZmqSink
from tests.made import documented, event, first_line, record, report
from tests.servers import free_port, wait_for


@pytest.fixture
def subscribed(publish):
    port = free_port()
    publisher = publish(live=True, outputs={"zmq": f"tcp://localhost:{port}"})
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.rcvhwm, subscriber.rcvtimeo = 10, 5000
        subscriber.connect(f"tcp://127.0.0.1:{port}")
        subscriber.subscribe("")
        wait_for(lambda: publisher.write(report([record()])) or subscriber.poll(0))
        while subscriber.poll(100):
            subscriber.recv_multipart()
        yield publisher, subscriber


def test_records_and_events_arrive_as_a_topic_and_msgpack(subscribed):
    publisher, subscriber = subscribed
    publisher.write(report([record(5)], [sent := event(7)]))
    topic, payload = subscriber.recv_multipart()
    assert (topic, msgpack.unpackb(payload)) == (b"frames/gate", record(5))
    topic, payload = subscriber.recv_multipart()
    assert topic == b"events/gate"
    assert msgpack.unpackb(payload).items() > sent.fields.items()


def test_a_stalled_subscriber_costs_no_wait_and_bounded_memory(subscribed):
    publisher, subscriber = subscribed
    sink, heavy = publisher._sinks["outputs.zmq"], report([record() | {"origin": "x" * 10_000}] * 100)
    before, began = psutil.Process().memory_info().rss, time.monotonic()
    for _ in range(200):
        sink.write(heavy)
    assert time.monotonic() - began < 5
    assert psutil.Process().memory_info().rss - before < 60e6  # of 200 MB sent
    while subscriber.poll(200):
        subscriber.recv_multipart()
    publisher.write(report([record(9)]))
    assert msgpack.unpackb(subscriber.recv_multipart()[1]) == record(9)


def test_the_manuals_subscriber_works(publish):
    port = free_port()
    publisher = publish(outputs={"zmq": f"tcp://127.0.0.1:{port}"})
    assert first_line(documented(0, port), publisher, report([record(5)])) == "gate 0.5 1\n"


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:99999", "tcp://127.0.0.1:0", "tcp://127.0.0.1:*", "inproc://a"])
def test_an_address_that_no_subscriber_could_find_is_refused(publish, address):
    with pytest.raises(UsageError, match="Write it like"):
        publish(outputs={"zmq": address})


@pytest.mark.skipif(not hasattr(socket, "AF_UNIX"), reason="it needs Unix sockets")
def test_a_second_run_or_a_check_does_not_take_a_path_that_is_in_use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A socket's path must be short.
    with socket.socket(socket.AF_UNIX) as killed:
        killed.bind("records")
    with closing(ZmqSink("ipc://records")), pytest.raises(UsageError, match="in use"):
        ZmqSink("ipc://records")
