"""Stream addresses: the form that can be shown, and the form that FFmpeg opens."""

import re
import sys
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "udp", "http", "https", "onvif")
HIDDEN = "***"

_URL = re.compile(r"([a-z][a-z0-9+.-]+)://(.*)", re.IGNORECASE | re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_DEVICE = re.compile(r"/dev/(video\d+|v4l/.+)")
_QUERY = re.compile(r"/[^?@]*\?[\w-]+=")
_HOST_THEN_PATH = re.compile(r"(localhost|[\d.]+|\[[^\]]*\]|[\w-]+(\.[\w-]+)+):\d+/")
_LOGIN = re.compile(r"([^:/?#\[]*)(?::(.*))?@", re.DOTALL)
_KEY_IN_PATH = re.compile(r"(pas\w*|psw\w*|pw\w*|token|key|secret|auth|(?<![a-z])(?:p|pin))(=|%3D).*", re.IGNORECASE)
_LOGIN_IN_PATH = re.compile(r"(/[^/:]*?)(:|%3A).*", re.IGNORECASE)
"""Such as /admin:secret/main. The password may hold a slash, so the rest of the path is hidden too."""
_TOKEN_IN_PATH = re.compile(r"(?<![\w-])(?=[\w-]*(\d|[A-Z]))(?=[\w-]*[A-Za-z0-9]{12})[\w-]{16,}")


@dataclass(frozen=True, slots=True)
class Address:
    shown: str
    url: str = field(repr=False)
    """Without the user and password, but with any token or stream key."""
    user: str | None = None
    password: str | None = field(default=None, repr=False)


def is_url(source: str) -> bool:
    return _URL.match(source) is not None


def is_live(source: str) -> bool:
    return is_url(source) or _DEVICE.fullmatch(source) is not None


def printable(text: str) -> str:
    r"""The text with control characters and bytes that are not UTF-8 escaped, so it is safe for JSON and a terminal.

    >>> print(printable("caf\udce9\x1b[2J.jpg"))
    caf\xe9\x1b[2J.jpg
    """
    text = _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    return text.encode(errors=sys.getfilesystemencodeerrors()).decode(errors="backslashreplace")


def split_address(typed: str) -> Address:
    """Takes the secrets out of a URL as people type it: a password may hold # ? / and @ unescaped."""
    found = _URL.match(typed.strip())
    if found is None:
        raise ValueError("this is not a URL: write it as SCHEME://HOST/PATH")
    scheme, rest = found[1].lower(), found[2]
    # The login ends at the last @, unless that is plainly part of a query or follows HOST:PORT/.
    query = _QUERY.search(rest)
    login = None if _HOST_THEN_PATH.match(rest) else _LOGIN.match(rest[: query.start()] if query else rest)
    user, password = (part and unquote(part) for part in login.groups()) if login else (None, None)
    rest = rest[login.end() if login else 0 :]
    try:
        parts = urlsplit(f"{scheme}://{rest}")
        parts.port  # noqa: B018 (reading it checks it)
    except ValueError:
        raise ValueError("the URL's host or port is not valid: write SCHEME://USER:PASSWORD@HOST:PORT/PATH") from None
    if not parts.hostname and scheme != "udp":
        raise ValueError("the URL has no host: write SCHEME://HOST/PATH")
    path = parts.path
    if scheme.startswith("rtmp"):  # What follows the application's name is the stream key.
        path = re.sub(r"^(/[^/]*/).+", rf"\1{HIDDEN}", path)
    path = _TOKEN_IN_PATH.sub(HIDDEN, _KEY_IN_PATH.sub(rf"\1={HIDDEN}", _LOGIN_IN_PATH.sub(rf"\1:{HIDDEN}", path)))
    if "@" in path:  # It may be the end of a password that looked like a port and a path.
        path = f"/{HIDDEN}"
    shown = f"{scheme}://{parts.netloc}{path}" + (f"?{HIDDEN}" if parts.query or parts.fragment else "")
    return Address(shown, f"{scheme}://{rest}", user or None, password)


def with_login(url: str, user: str | None, password: str | None) -> str:
    if user is None and password is None:
        return url
    return url.replace("://", f"://{quote(user or '', safe='')}:{quote(password or '', safe='')}@", 1)
