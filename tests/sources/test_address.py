import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.settings import Camera
from foveate.sources.address import split_address, with_login


@pytest.mark.parametrize("password", ["p#ss", "p?s=s", "p@ss", "p/ss", "123/ss", "a:b@c/d#e?", "100%", "pä ss", ""])
def test_a_password_needs_no_escaping(password):
    camera = Camera(source=f"RTSP://admin:{password}@10.0.0.2:554/main")
    assert (camera.source, camera.user) == ("rtsp://10.0.0.2:554/main", "admin")
    assert camera.password.get_secret_value() == password


@given(st.text(min_size=1), st.text())
def test_an_escaped_login_comes_back_as_it_was(user, password):
    address = split_address(with_login("rtsp://cam.example/a?b=c@d", user, password))
    assert (address.user, address.password, address.url) == (user, password, "rtsp://cam.example/a?b=c@d")


@given(st.lists(st.sampled_from([*"@#?/:=&%[] .1a", "SECRET"]), max_size=8).map("".join))
def test_no_part_of_a_password_is_shown_however_it_is_typed(password):
    try:
        said = repr(Camera(source=f"rtsp://admin:{password}@cam.example/main"))
    except ValueError as error:
        said = str(error)
    assert "SECRET" not in said


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://cam/Streaming/Channels/101", "rtsp://cam/Streaming/Channels/101"),
        ("rtsp://cam/h264Preview_01_main", "rtsp://cam/h264Preview_01_main"),
        ("udp://239.0.0.1:1234", "udp://239.0.0.1:1234"),
        ("http://cam:8080/video?token=a@b", "http://cam:8080/video?***"),
        ("rtsp://10.0.0.2:554/live@1", "rtsp://10.0.0.2:554/***"),
        ("rtmp://server/live/key", "rtmp://server/live/***"),
        ("rtsp://cam/user=admin_password=abc_channel=1.sdp", "rtsp://cam/user=admin_password=***"),
        ("rtsp://cam/user=admin&psw=a/b&ch=1", "rtsp://cam/user=admin&psw=***"),
        ("http://cam/loginuse=admin&loginpas=abc", "http://cam/loginuse=admin&loginpas=***"),
        ("rtsp://cam/live;u=admin;p=abc", "rtsp://cam/live;u=admin;p=***"),
        ("rtsp://cam:554/admin:abc/main", "rtsp://cam:554/admin:***"),
        ("rtsp://cam/ch1/user1:abc/main", "rtsp://cam/ch1/user1:***"),
        ("rtsp://cam/channel=1&group=2&fps=5", "rtsp://cam/channel=1&group=2&fps=5"),
        ("rtsps://nvr:7441/aB3dE6gH9jK2mN5p?enableSrtp", "rtsps://nvr:7441/***?***"),
    ],
)
def test_tokens_and_stream_keys_are_hidden_but_still_sent(url, shown):
    camera = Camera(source=url)
    assert camera.source == shown
    assert (camera.secret_url.get_secret_value() if camera.secret_url else camera.source) == url
    assert Camera(**camera.model_dump()) == camera
