"""The web server behind the live page and the review, and who may use it."""

import hmac
import ipaddress
import os
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import scrypt, sha256
from typing import Any, TypeVar
from urllib.parse import parse_qs, quote, urlsplit

import uvicorn
from platformdirs import user_state_path
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foveate.errors import UsageError
from foveate.pages.html import page
from foveate.sinks.sink import to_json

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)
LARGEST_BODY_BYTES = 1 << 20
HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Server:
    """Binds its port at once, so that a port in use is reported before any work, and serves from its own thread."""

    def __init__(self, routes: Sequence[BaseRoute], address: str, token: str | None = None) -> None:
        listener = listen(address)
        host, port = listener.getsockname()[:2]
        ip = ipaddress.ip_address(host)
        made = None if token or ip.is_loopback else _own_token(port if int(address.rpartition(":")[2]) else None)
        shown = socket.gethostname() if ip.is_unspecified else f"[{host}]" if ip.version == 6 else host
        self.url = f"http://{shown}:{port}/" + (f"?token={made}" if made else "?token=YOUR_TOKEN" if token else "")
        """The address to show. It includes a generated token, but never the user's own."""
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
                if self._is_in_address(request):
                    headers["Set-Cookie"] = f"{self._cookie}={self._session}; Path=/; HttpOnly; SameSite=Lax"
            await send(message)

        await (self._app if signed else self._refusal(request) or self._app)(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "")
        # A site can point its own name at 127.0.0.1. The browser then trusts it, but still sends that name.
        if not self._token and not _is_loopback(host):
            return _refused(request, "Open this page as localhost or 127.0.0.1, or set a token.", 403)
        link = request.method == "GET" and request.url.path == "/" and headers.get("sec-fetch-dest") == "document"
        site = headers.get("sec-fetch-site")  # Sent only over https and to loopback.
        ours = site in ("same-origin", "none") if site else headers.get("origin", host).split("://")[-1] == host
        if not (ours or link):
            return PlainTextResponse("Other web sites can't use this server.", 403)
        scheme, _, credentials = headers.get("authorization", "").partition(" ")
        if self._token and not (
            self._is_in_address(request)
            or self._is_token(credentials.strip() if scheme.lower() == "bearer" else headers.get("authorization", ""))
            or secrets.compare_digest(request.cookies.get(self._cookie, "").encode(), self._session.encode())
        ):
            return _refused(request, "This needs the token that you set, or that foveate showed when it started.", 401)
        return None

    def _is_in_address(self, request: Request) -> bool:
        """A + is a space if a form wrote the address, and itself if a person pasted the token there."""
        queries = request.url.query, request.url.query.replace("+", "%2B")
        return any(self._is_token(parse_qs(query).get("token", [""])[-1]) for query in queries)

    def _is_token(self, given: str) -> bool:
        return bool(self._token) and secrets.compare_digest(given.encode(), str(self._token).encode())


def json_response(value: Any, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type="application/json")


async def json_body(request: Request, shape: TypeAdapter[T], what: str) -> T:
    """The body of a POST. Anything but JSON of this shape is answered with an error that says it is not `what`."""
    # No form on another site can send this type.
    if request.headers.get("content-type") != "application/json":
        raise HTTPException(415, "send application/json")
    if int(request.headers.get("content-length", LARGEST_BODY_BYTES)) >= LARGEST_BODY_BYTES:
        raise HTTPException(413, "send a Content-Length under 1 MB")
    try:
        return shape.validate_json(await request.body())
    except ValidationError:
        raise HTTPException(400, f"this is not {what}") from None


def action(shape: TypeAdapter[T], what: str, act: Callable[[T], Any]) -> Callable[[Request], Awaitable[Response]]:
    """Answers a POST with what `act` returns for its body, or with the words of its UsageError. `act` may block."""

    async def answer(request: Request) -> Response:
        body = await json_body(request, shape, what)
        try:
            return json_response(await run_in_threadpool(act, body))
        except UsageError as error:
            return PlainTextResponse(str(error), 409)

    return answer


def query_of(request: Request, shape: type[Model]) -> Model:
    try:
        return shape.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise HTTPException(400, f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from None


def _refused(request: Request, why: str, status: int) -> Response:
    """A browser gets a page that it can read on a phone, with a field for the token if one would help."""
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(page("access", {"why": why, "token_helps": status == 401}), status)
    return PlainTextResponse(why, status)


def _own_token(port: int | None) -> str:
    """A random token. For a fixed port it is kept in a private file, so that pages and links outlast a restart."""
    token = secrets.token_urlsafe(18)
    if port is not None:
        path = user_state_path("foveate", appauthor=False) / f"token-{port}"
        with suppress(OSError, ValueError):  # Where nothing can be kept, pages ask for the new token.
            if path.exists() and len(kept := path.read_text("ascii").strip()) == len(token):
                return kept
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            path.write_text(token, "ascii")
    return token


def _is_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def listen(address: str) -> socket.socket:
    """Returns a listening socket for [HOST:]PORT, on loopback by default. Raises UsageError."""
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
