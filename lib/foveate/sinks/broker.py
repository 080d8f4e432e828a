"""The connection to an MQTT broker, kept by one thread, which sends it the stored events.

paho's own queue is not used for the waiting: after a reconnection it sends new messages ahead of old ones.
Here each connection has a fresh client, and an event stays owed until the broker acknowledges it.
"""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion

from foveate.errors import UsageError
from foveate.names import checked_name
from foveate.settings import Outputs
from foveate.sinks.sink import Troubles
from foveate.sources.address import split_address
from foveate.store.outbox import LATE_S, Delivery, Item
from foveate.tls import client_context

ROOT = "foveate"
PORTS = {"mqtt": 1883, "mqtts": 8883}
BACKLOG_EVENTS = 10_000
IN_FLIGHT = 20
IN_FLIGHT_BYTES = 32 << 10
"""About four pictures. On a slow link, an event waits for all that was sent before it."""
KEEPALIVE_S = 30
"""Both ends hang up if one message takes longer than this, so it must leave time for a picture on a slow link."""
CONNECT_S = 4
SILENT_S, LEAST_BYTES_PER_S = 8.0, 1000
"""The connection is dropped after this long with no acknowledgement, plus the time to send the bytes in flight."""
SLOW_S, PICTURE_REST = 2.0, 4
"""If a picture takes longer than SLOW_S, events go without pictures for PICTURE_REST times as long as it took."""
RETRY_S, LOGIN_RETRY_S = 1.0, 60.0
SUBSCRIBERS_RETURN_S = 2.0
"""A restarted broker has lost its subscribers too. The backlog gives them this long to come back."""
CLOSE_S = 1.5

Message = tuple[str, bytes]
_REJECTED = "Bad user name or password", "Not authorized"


class LoginRejected(ConnectionError):
    """Trying the same login again and again can lock the account, or get the address banned."""


@dataclass(slots=True)
class Parcel:
    """One event's messages, and the picture that goes just before them if the link has room for it."""

    item: Item
    messages: list[Message]
    picture: Message | None = None
    sent_s: float = 0.0

    def __len__(self) -> int:
        return sum(len(payload) for _, payload in self.messages) + (len(self.picture[1]) if self.picture else 0)


class Login:
    """The broker's address and credentials, checked. The constructor raises UsageError."""

    def __init__(self, outputs: Outputs) -> None:
        try:
            address = split_address(outputs.mqtt.get_secret_value() if outputs.mqtt else "")
            url = urlsplit(address.url)
            if url.scheme not in PORTS or address.shown != address.url:
                raise ValueError
            self.root = "/".join(map(checked_name, (url.path.strip("/") or ROOT).split("/")))
        except ValueError:
            raise UsageError(
                "outputs.mqtt: write it as mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS, and then any /PREFIX."
            ) from None
        self._host, self._port = url.hostname or "", url.port or PORTS[url.scheme]
        self.name = f"the MQTT broker at {self._host}:{self._port}"
        self._user = outputs.mqtt_user or address.user
        self._password = outputs.mqtt_password.get_secret_value() if outputs.mqtt_password else address.password
        if self._password and not self._user:
            raise UsageError("outputs.mqtt_password needs a user: set outputs.mqtt_user.")
        if outputs.mqtt_ca and url.scheme != "mqtts":
            raise UsageError("outputs.mqtt_ca is set, but outputs.mqtt is not encrypted: start it with mqtts://.")
        try:
            self._tls = client_context(outputs.mqtt_ca) if url.scheme == "mqtts" else None
        except OSError:
            raise UsageError(f"outputs.mqtt_ca: {outputs.mqtt_ca} is missing, or is not a PEM certificate.") from None
        # With one id for the whole run, the broker ends a half-dead connection, will and all, before the next.
        self._id = f"foveate{secrets.token_hex(8)}"

    def client(self) -> Client:
        client = Client(CallbackAPIVersion.VERSION2, self._id, reconnect_on_failure=False)
        client.connect_timeout = CONNECT_S
        client.username_pw_set(self._user, self._password)
        client.on_connect = _check_answer
        if self._tls:
            client.tls_set_context(self._tls)
        return client

    def connect(self, client: Client) -> Client:
        """Connects the client and returns it. Raises ConnectionError, with a reason that can be shown."""
        try:
            client.connect(self._host, self._port, KEEPALIVE_S)
        except (OSError, UnicodeError) as error:
            why = getattr(error, "verify_message", None) or getattr(error, "strerror", None) or str(error)
            raise ConnectionError(why.rstrip(".")) from None
        deadline_s = time.monotonic() + SILENT_S
        while not client.is_connected():
            if client.loop(timeout=0.05) or time.monotonic() > deadline_s:
                raise ConnectionError("no broker answered there; check the port, and whether it is mqtt:// or mqtts://")
        return client


class Broker:
    def __init__(
        self,
        login: Login,
        troubles: Troubles,
        retained: dict[str, str],
        stale: dict[str, str],
        delivery: Delivery,
        packed: Callable[[Item], Parcel],
        commands: Mapping[str, Callable[[str, bytes], None]],
    ) -> None:
        """`stale` has topic filters, and the payload that replaces what an earlier run left retained under each.

        `commands` has topic filters too, and what takes the topic and the payload of each message that comes there.
        """
        self._commands = commands
        self.retained = retained
        """By topic. Replace it whole; what has changed is sent."""
        self._troubles, self._stale = troubles, stale
        self._login, self._name, self._status = login, login.name, f"{login.root}/status"
        self._delivery, self._packed, self._oldest_utc = delivery, packed, time.time() - LATE_S
        self._unacknowledged: deque[Parcel] = deque()
        self._pictures_from_s = 0.0
        self._reached = False
        self._closing, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(CLOSE_S)
        self._closed.set()
        left = self._delivery.waiting()
        if left or not self._reached:
            message = f"{left} events have not reached {self._name}. They are sent if the run goes on within an hour."
            self._troubles.begin("mqtt", message if left else f"Never reached {self._name}.", failed=True)

    def _run(self) -> None:
        while True:
            last_try = self._closing.is_set()
            try:
                return self._session()
            except OSError as error:
                waiting = f"Up to {BACKLOG_EVENTS:,} events wait for it."
                self._troubles.begin("mqtt", f"Can't reach {self._name}: {error}. {waiting}")
                rejected = isinstance(error, LoginRejected)
            self._limit_backlog()
            for parcel in self._unacknowledged:  # A picture gets one try: it may be what broke the connection.
                self._note_pace(parcel)
                parcel.picture = None
            if last_try:
                return None
            if self._closing.wait(LOGIN_RETRY_S if rejected else RETRY_S) and rejected:
                return None

    def _session(self) -> None:
        """Runs until the sink closes, or raises OSError."""
        client = self._connect()
        hold_until_s = time.monotonic() + (SUBSCRIBERS_RETURN_S if "mqtt" in self._troubles.now else 0)
        self._troubles.end("mqtt", f"Reached {self._name} again.")
        self._reached = True
        _publish(client, self._status, "online", retain=True)
        for topic in self._status, *self._stale:
            client.subscribe(topic)
        for topic in self._commands:
            client.subscribe(topic, qos=1)
        told: dict[str, str] = {}
        receipts: deque[MQTTMessageInfo] = deque()
        heard_s = time.monotonic()
        while not self._closed.is_set():
            closing, retained = self._closing.is_set(), self.retained
            # States wait behind unsent bytes, so that a slow broker gets the latest and no pile of old ones.
            if retained is not told and (closing or not client.want_write()):
                for topic, value in retained.items() - told.items():
                    _publish(client, topic, value, retain=True)
                told = retained
            while receipts and receipts[0].is_published():
                receipts.popleft()
                self._note_pace(parcel := self._unacknowledged.popleft())
                self._delivery.done(parcel.item)
                heard_s = time.monotonic()
            if not receipts:
                heard_s = time.monotonic()
            elif time.monotonic() - heard_s > SILENT_S + sum(map(len, self._unacknowledged)) / LEAST_BYTES_PER_S:
                raise ConnectionError("it has stopped answering")
            if closing or time.monotonic() >= hold_until_s:
                self._send_backlog(client, receipts)
            if closing and not receipts:
                goodbye = _publish(client, self._status, "offline", retain=True)
                while not goodbye.is_published():
                    _turn(client)
                break
            _turn(client)
        client.disconnect()

    def _send_backlog(self, client: Client, receipts: deque[MQTTMessageInfo]) -> None:
        """After a reconnection, what the last connection left unacknowledged goes first."""
        while len(receipts) < IN_FLIGHT:
            if len(receipts) == len(self._unacknowledged):
                if sum(map(len, self._unacknowledged)) >= IN_FLIGHT_BYTES or (item := self._next()) is None:
                    return
                self._unacknowledged.append(self._packed(item))
            parcel = self._unacknowledged[len(receipts)]
            if time.monotonic() < self._pictures_from_s:
                parcel.picture = None
            parcel.sent_s = time.monotonic()
            messages = [parcel.picture, *parcel.messages] if parcel.picture else parcel.messages
            receipts.append([_publish(client, *message) for message in messages][-1])

    def _next(self) -> Item | None:
        self._limit_backlog()
        while (item := self._delivery.take()) and item.raised_utc < self._oldest_utc:
            self._delivery.done(item)
            self._drop(f"Events that waited for {self._name} since over an hour before this start are dropped.")
        if item is None:
            self._troubles.end("mqtt backlog", f"No more events are dropped on the way to {self._name}.")
        return item

    def _limit_backlog(self) -> None:
        if self._delivery.keep_within(BACKLOG_EVENTS):
            self._drop(f"Too many events wait for {self._name}: the oldest are dropped.")

    def _drop(self, message: str) -> None:
        self._troubles.begin("mqtt backlog", f"{message} events.jsonl has them all.", failed=True)

    def _note_pace(self, parcel: Parcel) -> None:
        """Takes a parcel that has just been acknowledged, or whose connection has broken."""
        if parcel.picture is None:
            return
        if (took_s := time.monotonic() - parcel.sent_s) > SLOW_S:
            self._pictures_from_s = time.monotonic() + PICTURE_REST * took_s
            self._troubles.begin("mqtt pictures", f"A picture was slow to reach {self._name}: some events go without.")
        elif parcel.sent_s > self._pictures_from_s + KEEPALIVE_S:
            self._troubles.end("mqtt pictures", f"The link to {self._name} has room for pictures again.")

    def _connect(self) -> Client:
        client = self._login.client()
        client.max_inflight_messages = 0
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.on_message = self._correct
        for topics, take in self._commands.items():
            client.message_callback_add(topics, partial(_obey, take))
        return self._login.connect(client)

    def _correct(self, client: Client, _: Any, message: MQTTMessage) -> None:
        """Overwrite what other runs left retained: an `offline` from one that ended, or a killed one's counts."""
        if message.topic == self._status:
            if message.payload == b"offline" and not self._closing.is_set():
                client.publish(self._status, "online", qos=1, retain=True)
        elif message.retain and message.topic not in self.retained:
            for topics, payload in self._stale.items():
                if topic_matches_sub(topics, message.topic) and message.payload != payload.encode():
                    client.publish(message.topic, payload, qos=1, retain=True)


def _obey(take: Callable[[str, bytes], None], _client: Client, _data: Any, message: MQTTMessage) -> None:
    """A retained command is an old one. Obeyed at each connection, it would undo whatever was switched since."""
    if not message.retain:
        take(message.topic, bytes(message.payload))


def _check_answer(_client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
    if reason.is_failure:
        kind = LoginRejected if str(reason) in _REJECTED else ConnectionError
        raise kind(f"it answered '{reason}'; check outputs.mqtt_user and outputs.mqtt_password")


def _publish(client: Client, topic: str, payload: str | bytes, retain: bool = False) -> MQTTMessageInfo:
    if (receipt := client.publish(topic, payload, qos=1, retain=retain)).rc:
        raise ConnectionError("the connection was lost")
    return receipt


def _turn(client: Client) -> None:
    if client.loop(timeout=0.05):
        raise ConnectionError("the connection was lost")
