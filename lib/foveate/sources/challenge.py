"""Asks a camera that refused a login which kind of login it wants. FFmpeg does not pass that on."""

import http.client
import re
import socket
import ssl
from contextlib import ExitStack
from urllib.parse import urlsplit, urlunsplit

_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}


def unanswerable_digest(url: str, tls: ssl.SSLContext, timeout_s: float) -> str | None:
    """The digest algorithm that the server asks for, if FFmpeg can't use it. No user or password is sent.

    FFmpeg answers only the last digest challenge, and only with MD5 (libavformat/httpauth.c).
    """
    parts = urlsplit(url)
    if parts.scheme not in _PORTS:
        return None
    if parts.scheme.startswith("rtsp"):
        request = f"DESCRIBE {url} RTSP/1.0\r\nCSeq: 1\r\nAccept: application/sdp"
    else:
        request = f"GET {urlunsplit(('', '', parts.path or '/', parts.query, ''))} HTTP/1.1\r\nHost: {parts.netloc}"
    try:
        with ExitStack() as stack:
            address = parts.hostname, parts.port or _PORTS[parts.scheme]
            server = stack.enter_context(socket.create_connection(address, timeout_s))
            if parts.scheme in ("rtsps", "https"):
                server = stack.enter_context(tls.wrap_socket(server, server_hostname=parts.hostname))
            server.sendall(f"{request}\r\n\r\n".encode())
            reply = stack.enter_context(server.makefile("rb"))
            reply.readline(1000)
            challenges = http.client.parse_headers(reply).get_all("WWW-Authenticate", [])
    except (OSError, http.client.HTTPException):
        return None
    digests = [challenge for challenge in challenges if challenge.lower().startswith("digest")]
    found = re.search(r'algorithm="?(SHA[\w-]{1,16})', digests[-1], re.IGNORECASE) if digests else None
    return found[1] if found else None
