"""Asks an onvif:// camera for the addresses of its main stream and its sub stream."""

import math
import socket
import threading
import time
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from foveate.errors import LoginError, SourceError
from foveate.settings import Camera
from foveate.sources.address import split_address
from foveate.sources.stream import TIMEOUT_S

DEVICE_PATH = "/onvif/device_service"
LEAST_SUB_HEIGHT = 288
"""The sub stream is the smallest profile that is at least this tall, if any is."""
FRESH_S, FAILED_S = 30.0, 0.2
"""How long an answer, and a failure, serves both of a camera's threads. Each rejected login counts towards a lock."""

Streams = tuple[Camera, Camera | None]
"""The settings with which to read a camera's main stream, and its sub stream if it has one."""


class Profiles:
    """The streams of any live camera. Only one with an onvif:// address is asked."""

    def __init__(self, camera: Camera) -> None:
        self._camera, self._asks = camera, camera.source.startswith("onvif://")
        self.may_have_sub = bool(camera.substream) or (self._asks and camera.substream is None)
        self._lock, self._until = threading.Lock(), -math.inf
        self._answer: Streams | SourceError = camera, camera.sub

    def streams(self) -> Streams:
        """Raises SourceError."""
        with self._lock:
            if self._asks and time.monotonic() > self._until:
                try:
                    self._answer, self._until = _asked(self._camera), time.monotonic() + FRESH_S
                except SourceError as error:
                    self._answer = error
                    self._until = time.monotonic() + (FRESH_S if isinstance(error, LoginError) else FAILED_S)
            if isinstance(answer := self._answer, SourceError):
                raise type(answer)(str(answer))
            return answer


def chosen(profiles: list[dict[str, Any]], channel: str | None) -> tuple[str, str | None]:
    """The tokens of the largest profile and of the sub stream's. A recorder has profiles for each of its cameras."""
    sensors: dict[str, list[tuple[int, int, str]]] = {}
    for profile in profiles:
        if (encoder := profile.get("video_encoder")) is not None:
            width, height = encoder.get("width") or 0, encoder.get("height") or 0
            sensor = profile.get("video_source", {}).get("source_token", "")
            sensors.setdefault(sensor, []).append((width * height, min(width, height), profile["token"]))
    if not sensors:
        raise SourceError("it has no ONVIF profile with video: add one in the camera's settings")
    numbered = {str(number): own for number, own in enumerate(sensors.values(), 1)}
    if (own := numbered.get((channel or "1").lstrip("0"))) is None or (channel is None and len(sensors) > 1):
        raise SourceError(f"it has {len(sensors)} camera(s): set `channel` to a number from 1 to {len(sensors)}")
    main = max(own, key=lambda profile: profile[0])
    small = sorted(profile for profile in own if 0 < profile[0] <= main[0] / 2)
    sub = next((profile for profile in small if profile[1] >= LEAST_SUB_HEIGHT), small[-1] if small else None)
    return main[2], sub and sub[2]


def _asked(camera: Camera) -> Streams:
    import httpx
    from onveef import OnvifClient
    from onveef.exceptions import OnvifError, OnvifTimeoutError, OnvifTransportError

    url = urlsplit(camera.secret_url.get_secret_value() if camera.secret_url else camera.source)
    service = f"http://{url.netloc}{url.path if url.path.strip('/') else DEVICE_PATH}"
    login = {"username": camera.user or "", "password": camera.password.get_secret_value() if camera.password else ""}
    fault: SourceError
    statuses: list[int] = []
    try:
        socket.create_connection((url.hostname, url.port or 80), TIMEOUT_S).close()  # The client hides why this fails.
        # The client points each address that the camera names at the camera's own host, so no other gets the login.
        hooks = {"response": [lambda response: statuses.append(response.status_code)]}
        with httpx.Client(timeout=TIMEOUT_S, trust_env=False, event_hooks=hooks) as http:
            client = OnvifClient(service, **login, timeout_s=TIMEOUT_S, retries=0, http_client=http)  # type: ignore[arg-type]
            main, sub = chosen(client.get_profiles(), camera.channel)
            own = _reading(camera, client.get_stream_uri(profile_token=main))
            if camera.substream is not None or sub is None:
                return own, camera.sub
            return own, _reading(camera, client.get_stream_uri(profile_token=sub))
    except (TimeoutError, OnvifTimeoutError):
        fault = SourceError(f"no answer in {TIMEOUT_S:g} s: check that the camera is on, and its address and port")
    except (OSError, OnvifTransportError, httpx.HTTPError, httpx.InvalidURL):
        fault = SourceError("no ONVIF service answers: check the address and port, and that ONVIF is switched on")
    except (OnvifError, ValueError) as error:
        # The client tries other requests after a refusal, and raises the last one's error. Makers word theirs freely.
        if HTTPStatus.UNAUTHORIZED not in statuses[-1:] and "authoriz" not in f"{error} {error.__context__}".lower():
            fault = SourceError("its ONVIF service does not give its streams: use its rtsp:// addresses instead")
        elif camera.password:
            fault = LoginError("the login was not accepted by ONVIF: check it. Some cameras have separate ONVIF users")
        else:
            fault = LoginError("it asks for a user and password: set `user` and `password`")
    raise fault  # Outside `except`, as the library's messages may quote what the camera sent.


def _reading(camera: Camera, uri: str) -> Camera:
    """The camera's settings with a stream's address, which must be on the camera's own host."""
    address = split_address(uri)
    url = urlsplit(address.url)
    if url.scheme not in ("rtsp", "rtsps") or url.hostname != urlsplit(camera.source).hostname:
        raise ValueError
    return camera.reading(address.shown, address.url)
