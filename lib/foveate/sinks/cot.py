"""Finds as Cursor-on-Target, the XML that TAK maps read, over UDP or TCP."""

import select
import socket
import threading
import time
from collections import deque
from hashlib import sha256
from typing import Any
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element, SubElement, tostring

from foveate.errors import UsageError
from foveate.exports.finds import Reviewed
from foveate.exports.formats import Row
from foveate.exports.maps import describe
from foveate.geo.appearance import colours, look_different
from foveate.geo.fleet import member_key, merge_finds
from foveate.report import Report, utc_text
from foveate.sinks.sink import Troubles

KEPT_EVENTS = 10_000
"""Only this many recent events are merged and kept up to date. Older finds stay on the map as they were sent."""
PAUSE_S, REPEAT_S, TIMEOUT_S = 0.5, 60.0, 1.5
LIFE_S = 24 * 3600
UNKNOWN = "9999999.0"
"""What TAK writes for a height or an error that it does not know."""


class CotSink:
    """A thread merges and sends, so a slow or absent server never blocks the run. It gets every find on its return."""

    def __init__(self, address: str, troubles: Troubles | None = None, started: str = "") -> None:
        """`started` is when the run began. It stays through a restart, and so do the markers' names."""
        self._kind, self._peer = _parsed(address)
        self._address, self._troubles = address, troubles or Troubles()
        self._run = sha256(started.encode()).hexdigest()[:8]  # Another run's ids must not move this one's markers.
        self._events: deque[dict[str, Any]] = deque(maxlen=KEPT_EVENTS)
        self._shown: dict[str, Row] = {}
        self._socket: socket.socket | None = None
        self._news, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._serve, name="cot", daemon=True)
        self._thread.start()

    def write(self, report: Report) -> None:
        for event in report.events:
            if event.fields.get("geo") and event.fields["event"] in ("start", "end"):
                jpeg = event.pictures.get("picture")
                self._events.append(event.fields | ({"colours": colours(jpeg, event.fields["box"])} if jpeg else {}))
                self._news.set()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(2 * TIMEOUT_S)

    def _serve(self) -> None:
        repeat_at, closing = 0.0, False
        while not closing:
            closing = self._closing.wait(PAUSE_S)
            # Datagrams get lost and maps join late, so everything is sent again now and then.
            repeat = time.monotonic() >= repeat_at
            if not self._events or not (repeat or self._news.is_set()):
                continue
            self._news.clear()
            try:
                self._update(repeat)
            except OSError as error:
                self._disconnect()
                repeat_at = 0.0
                why, then = error.strerror or error, "finds were not sent" if closing else "trying again"
                self._troubles.begin("cot", f"outputs.cot: can't send to {self._address}: {why}; {then}")
            else:
                repeat_at = time.monotonic() + REPEAT_S if repeat else repeat_at
                self._troubles.end("cot", f"outputs.cot: {self._address} is reached again")
        self._disconnect()

    def _update(self, repeat: bool) -> None:
        repeat |= self._connect()
        events = list(self._events)
        finds = merge_finds(events, lambda a, b: look_different(a.get("colours"), b.get("colours")))
        rows = {find.key: describe(Reviewed(find)) for find in finds}
        for key, row in rows.items():
            if repeat or self._shown.get(key) != row:
                self._send(key, row, LIFE_S)
        # A find that has become part of another goes stale at once.
        for key in (self._shown.keys() - rows.keys()) & set(map(member_key, events)):
            self._send(key, self._shown[key], 0)
        self._shown = rows

    def _connect(self) -> bool:
        """Whether the connection is new."""
        # A TAK server talks back. Reading that keeps it from stalling, and tells when it has hung up.
        for _ in range(100):
            if self._socket is None or not select.select([self._socket], [], [], 0)[0]:
                break
            if not self._socket.recv(1 << 16):
                self._disconnect()
        if self._socket is not None:
            return False
        if self._kind == socket.SOCK_STREAM:
            self._socket = socket.create_connection(self._peer, TIMEOUT_S)
        else:
            # Where a name has both, listeners are far likelier on IPv4.
            family, *_, peer = min(socket.getaddrinfo(*self._peer, type=self._kind))
            self._socket = socket.socket(family, self._kind)
            self._socket.settimeout(TIMEOUT_S)
            self._socket.connect(peer)
        return True

    def _disconnect(self) -> None:
        if self._socket is not None:
            self._socket.close()
            self._socket = None

    def _send(self, key: str, row: Row, life_s: float) -> None:
        assert self._socket is not None
        self._socket.sendall(_message(f"foveate-{self._run}-{key}", row, life_s))


def _parsed(address: str) -> tuple[socket.SocketKind, tuple[str, int]]:
    try:
        url = urlsplit(address.strip())
        kind = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}.get(url.scheme)
        if kind and url.hostname and url.hostname.encode("idna") and url.port and "@" not in url.netloc:
            return kind, (url.hostname, url.port)
    except ValueError:
        pass
    raise UsageError("outputs.cot: write the address as tcp://HOST:PORT or udp://HOST:PORT, with no user or password")


def _message(uid: str, row: Row, life_s: float) -> bytes:
    now_s = time.time()
    sent, stale = utc_text(now_s), utc_text(now_s + life_s)
    # An unknown thing on the ground, placed by a machine from imagery.
    event = Element("event", version="2.0", uid=uid, type="a-u-G", how="m-i", time=sent, start=sent, stale=stale)
    place = {"lat": f"{row['lat']:.7f}", "lon": f"{row['lon']:.7f}", "ce": str(row["error_m"])}
    SubElement(event, "point", place, hae=UNKNOWN, le=UNKNOWN)
    detail = SubElement(event, "detail")
    SubElement(detail, "contact", callsign=row["name"])
    when = row["utc"] or f"{row['time_s']:.0f} s"
    SubElement(detail, "remarks").text = f"Score {row['score']:.2f}, seen by {row['cameras']} at {when}"
    return bytes(tostring(event, encoding="utf-8", xml_declaration=True))
