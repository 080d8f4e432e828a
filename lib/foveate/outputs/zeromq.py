"""Records and events on a ZeroMQ PUB socket: a topic, then msgpack."""

from typing import Any

import msgpack
import zmq

from foveate.errors import UsageError
from foveate.report import Report

QUEUED_MESSAGES = 2000
"""For each subscriber. One that falls further behind loses messages, and the run never notices."""
LINGER_MS = 500


class ZmqSink:
    def __init__(self, address: str) -> None:
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.PUB)
        self._socket.sndhwm = QUEUED_MESSAGES
        self._socket.ipv6 = "[" in address
        self._packer = msgpack.Packer(default=lambda number: number.tolist())
        try:
            self._socket.bind(address.strip().replace("//localhost:", "//127.0.0.1:"))  # libzmq binds no names
        except zmq.ZMQError as error:
            self.close()
            advice = "Choose another port" if error.errno == zmq.EADDRINUSE else "Write it like tcp://127.0.0.1:5556"
            raise UsageError(
                f"outputs.zmq: can't listen on {address}: {zmq.strerror(error.errno or 0)}. {advice}."
            ) from None

    def write(self, report: Report) -> None:
        for record in report.records:
            self._send("frames", record)
        for event in report.events:
            self._send("events", event.fields)

    def close(self) -> None:
        self._context.destroy(LINGER_MS)

    def _send(self, kind: str, fields: dict[str, Any]) -> None:
        self._socket.send_multipart([f"{kind}/{fields['camera']}".encode(), self._packer.pack(fields)])
