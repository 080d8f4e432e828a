"""Records and events on a ZeroMQ PUB socket: a topic, then msgpack."""

import errno
import re
import socket
from contextlib import suppress

import zmq

from foveate.errors import UsageError
from foveate.report import Report
from foveate.sinks.records import message

QUEUED_MESSAGES = 2000
"""The queue of each subscriber. One that falls further behind loses messages, and the run never notices."""
LINGER_MS = 500
_FORM = "Write it like tcp://127.0.0.1:5556"
_ADVICE: dict[int, str] = dict.fromkeys(
    (zmq.EADDRNOTAVAIL, errno.ENODEV), "Give an address of this machine: subscribers connect to it"
)
_ADVICE[zmq.EADDRINUSE] = "Choose another port"


class ZmqSink:
    def __init__(self, address: str) -> None:
        scheme, _, place = address.strip().partition("://")
        port = re.fullmatch(r".+:(\d{1,5})/?", place, re.ASCII)
        if scheme.lower() != "ipc" and not (scheme.lower() == "tcp" and port and 0 < int(port[1]) < 1 << 16):
            raise UsageError(f"outputs.zmq: can't listen on {address}. {_FORM}.")  # libzmq accepts ports over 65535.
        if scheme.lower() == "ipc" and _is_served(place):  # libzmq would take the path from whoever has it.
            raise UsageError(f"outputs.zmq: can't listen on {address}: Address already in use. Choose another path.")
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.PUB)
        self._socket.sndhwm = QUEUED_MESSAGES
        self._socket.ipv6 = "[" in address
        try:
            # libzmq does not resolve host names when it binds.
            self._socket.bind(f"{scheme.lower()}://{place}".replace("//localhost:", "//127.0.0.1:"))
        except zmq.ZMQError as error:
            self.close()
            advice = _ADVICE.get(error.errno or 0, _FORM)
            raise UsageError(
                f"outputs.zmq: can't listen on {address}: {zmq.strerror(error.errno or 0)}. {advice}."
            ) from None

    def write(self, report: Report) -> None:
        for topic, packed in *report.batch.messages, *(message("events", event.fields) for event in report.events):
            self._socket.send(topic, zmq.SNDMORE)
            self._socket.send(packed)

    def close(self) -> None:
        self._context.destroy(LINGER_MS)


def _is_served(path: str) -> bool:
    with suppress(OSError, AttributeError), socket.socket(socket.AF_UNIX) as probe:  # Windows has no AF_UNIX.
        return probe.connect_ex(path) == 0
    return False
