import socket
from contextlib import closing

import pytest
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from foveate.outputs.pages import server
from foveate.outputs.pages.server import Server
from tests.outputs.made import fetch

ROUTES = [Route("/{path:path}", lambda _: PlainTextResponse("inside"), methods=["GET", "POST"])]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Origin": "http://site.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "same-site"}, 403),
        ({"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "iframe"}, 403),
        ({"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}, 200),
    ],
)
def test_a_port_alone_serves_this_machines_own_pages_and_links_to_them(headers, status):
    with closing(Server(ROUTES, "0")) as served:
        assert served.url.startswith("http://127.0.0.1:")
        assert fetch(served.url, **headers)[0] == status


def test_an_address_beyond_loopback_gets_a_token(monkeypatch):
    class Open(socket.socket):
        """Says that it listens everywhere, though a test listens only on loopback."""

        def getsockname(self):
            return "0.0.0.0", super().getsockname()[1]

    listener = Open(fileno=socket.create_server(("127.0.0.1", 0)).detach())
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    monkeypatch.setattr(server, "listen", lambda _: listener)
    with closing(Server(ROUTES, "0.0.0.0:0")) as served:
        token = served.url.partition("?token=")[2]
        assert len(token) > 20
        assert fetch(url)[0] == fetch(url + "?token=%C3%A9")[0] == fetch(url, Authorization="Bearer no")[0] == 401
        assert fetch(f"{url}?token={token}") == fetch(url, Authorization=f"Bearer {token}") == (200, b"inside")
