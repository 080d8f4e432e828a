import socket
from contextlib import closing

import pytest
from playwright.sync_api import expect
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from foveate.pages import server
from foveate.pages.server import Server
from tests.made import fetch
from tests.servers import free_port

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


@pytest.fixture
def everywhere(monkeypatch, tmp_path):
    """Gives an address that the server takes for one beyond loopback, and its URL."""

    class Open(socket.socket):
        """Says that it listens everywhere, though a test listens only on loopback."""

        def getsockname(self):
            return "0.0.0.0", super().getsockname()[1]

    port = free_port()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(server, "listen", lambda _: Open(fileno=socket.create_server(("127.0.0.1", port)).detach()))
    return f"0.0.0.0:{port}", f"http://127.0.0.1:{port}/"


def test_an_address_beyond_loopback_gets_a_token_that_outlasts_a_restart(everywhere, tmp_path):
    address, url = everywhere
    with closing(Server(ROUTES, address)) as served:
        token = served.url.partition("?token=")[2]
        assert len(token) > 20
        assert fetch(url)[0] == fetch(url + "?token=%C3%A9")[0] == fetch(url, Authorization="Bearer no")[0] == 401
        assert fetch(f"{url}?token={token}") == fetch(url, Authorization=f"Bearer {token}") == (200, b"inside")
    with closing(Server(ROUTES, address)):
        assert fetch(f"{url}?token={token}")[0] == 200
    assert [path.stat().st_mode & 0o777 for path in tmp_path.rglob("token-*")] == [0o600]


def test_a_token_is_taken_as_people_paste_it():
    with closing(Server(ROUTES, "0", "a+b/c==")) as served:
        url = served.url.partition("?")[0]
        assert {fetch(f"{url}?token={typed}")[0] for typed in ("a+b/c==", "a%2Bb%2Fc%3D%3D")} == {200}
        assert {fetch(url, Authorization=f"{scheme} a+b/c==")[0] for scheme in ("bearer", "BEARER ")} == {200}
        assert fetch(f"{url}?token=a%20b/c==")[0] == fetch(url, Authorization="Basic a+b/c==")[0] == 401


def test_a_phone_without_the_token_gets_a_page_to_type_it_in(visit):
    with closing(Server(ROUTES, "0", "a+b &#ü")) as served:
        page = visit(served.url.partition("?")[0], faults=True, width=390)
        assert page.evaluate("innerWidth") == 390 and page.get_by_label("Token").bounding_box()["height"] > 25
        for typed, answer in ("wrong", "That is not the token"), ("a+b &#ü ", "inside"):
            page.get_by_label("Token").fill(typed)
            page.keyboard.press("Enter")
            expect(page.locator("body")).to_contain_text(answer)
        assert "token" not in page.url
