"""The web server behind the live page and the review, and who may use it."""

import hmac
import ipaddress
import os
import secrets
import socket
import threading
from collections.abc import Sequence
from functools import cached_property
from hashlib import scrypt, sha256
from typing import Any
from urllib.parse import quote, urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foveate.errors import UsageError
from foveate.outputs.sink import to_json

HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Server:
    """Listens at once, so that a port in use is known before any work, and serves from a thread of its own."""

    def __init__(self, routes: Sequence[BaseRoute], address: str, token: str | None = None) -> None:
        listener = listen(address)
        host, port = listener.getsockname()[:2]
        ip = ipaddress.ip_address(host)
        made = None if token or ip.is_loopback else secrets.token_urlsafe(18)
        shown = socket.gethostname() if ip.is_unspecified else f"[{host}]" if ip.version == 6 else host
        self.url = f"http://{shown}:{port}/" + (f"?token={made}" if made else "?token=YOUR_TOKEN" if token else "")
        """It holds a token that was made here, but never the user's own."""
        self._links, self._origin = Links(token or made), f"http://{shown}:{port}"
        app = Starlette(routes=routes, middleware=[Middleware(Guard, token or made, f"foveate-{port}", self._links)])
        config = uvicorn.Config(app, log_config=None, log_level="error", access_log=False, lifespan="off", ws="none")
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="web", daemon=True)
        self._thread.start()

    def link(self, path: str, origin: str | None = None) -> str:
        """An address that opens this one path without the token. `origin` replaces the server's own name and port."""
        return f"{origin or self._origin}/{quote(path)}?key={self._links.key(f'/{path}')}"

    def close(self) -> None:
        self._server.should_exit = self._server.force_exit = True
        self._thread.join(1)


class Links:
    """Signs paths, so that a link can be passed on without giving away the token. A new token ends all old links."""

    def __init__(self, token: str | None) -> None:
        self._token = token

    def key(self, path: str) -> str:
        return hmac.new(self._secret, path.encode(errors="replace"), sha256).hexdigest()[:32]

    @cached_property
    def _secret(self) -> bytes:
        """Slow to derive, so that a short token can't be guessed from a link."""
        if self._token is None:
            return secrets.token_bytes()
        return scrypt(self._token.encode(), salt=b"foveate links", n=2**14, r=8, p=1)


class Guard:
    """Keeps out strangers on the network, and other web sites that are open in the user's browser."""

    def __init__(self, app: ASGIApp, token: str | None, cookie: str, links: Links) -> None:
        self._app, self._token, self._cookie, self._links = app, token, cookie, links
        self._session = sha256(f"{cookie} {token}".encode()).hexdigest()  # An open page outlasts a restart.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        key = request.query_params.get("key") if request.method in ("GET", "HEAD") else None
        signed = key is not None and secrets.compare_digest(key.encode(), self._links.key(scope["path"]).encode())

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS | ({"Cross-Origin-Resource-Policy": "cross-origin"} if signed else {}))
                if self._is_token(request.query_params.get("token", "")):
                    headers["Set-Cookie"] = f"{self._cookie}={self._session}; Path=/; HttpOnly; SameSite=Lax"
            await send(message)

        await (self._app if signed else self._refusal(request) or self._app)(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "")
        # A site can point its own name at 127.0.0.1. The browser then trusts it, but still sends that name.
        if not self._token and not _is_loopback(host):
            return PlainTextResponse("Open this page as localhost or 127.0.0.1, or set a token.", 403)
        link = request.method == "GET" and request.url.path == "/" and headers.get("sec-fetch-dest") == "document"
        site = headers.get("sec-fetch-site")  # Sent only over https and to loopback.
        ours = site in ("same-origin", "none") if site else headers.get("origin", host).split("://")[-1] == host
        if not (ours or link):
            return PlainTextResponse("Other web sites can't use this server.", 403)
        if self._token and not (
            self._is_token(request.query_params.get("token", ""))
            or self._is_token(headers.get("authorization", "").removeprefix("Bearer "))
            or secrets.compare_digest(request.cookies.get(self._cookie, "").encode(), self._session.encode())
        ):
            return PlainTextResponse("Add ?token=... to the address, as foveate showed it when it started.", 401)
        return None

    def _is_token(self, given: str) -> bool:
        return bool(self._token) and secrets.compare_digest(given.encode(), str(self._token).encode())


def json_response(value: Any, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type="application/json")


def _is_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def listen(address: str) -> socket.socket:
    host, _, port = address.strip().rpartition(":")
    if not (port.isdecimal() and len(port) <= 5 and int(port) <= 65535) or "/" in host:
        raise UsageError(f"--serve {address}: give a port such as 8080, or HOST:PORT such as 0.0.0.0:8080.")
    host = "127.0.0.1" if host.lower() in ("", "localhost") else host.strip("[]")
    try:
        return socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        why = os.strerror(number) if number > 0 else "no such host"
        raise UsageError(f"Can't listen on {host}:{port}: {why}. Give --serve another port or address.") from None
