"""The live page of `foveate run`, with cameras over RTSP."""

import re
import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.pages.test_drawing import draw, save
from tests.servers import Foveate, MediaServer, ffmpeg, free_port, publish


@pytest.fixture
def url(tmp_path, data):
    """Two cameras that send about a frame a second, out of step, and one that sends ten."""
    encoding = "-t", 10, "-r", 10, "-vf", "scale=640:360", "-preset", "ultrafast", "-g", 5, "-pix_fmt", "yuv420p"
    clip = ffmpeg("-i", data / "scenes/plaza/video.mp4", *encoding, tmp_path / "plaza.mp4")
    with ExitStack() as stack:
        server = stack.enter_context(MediaServer(tmp_path))
        stack.enter_context(publish(clip, server.url("plaza")))
        cameras = {f"c{n}": {"source": server.url("plaza"), "fps": fps} for n, fps in enumerate((1, 1.1, 10))}
        settings = {"model": data / "models/yolox_nano.onnx", "budget": 5, "serve": (port := free_port())}
        run = stack.enter_context(Foveate(tmp_path, cameras=cameras, **settings))
        run.until(lambda: {record["camera"] for record in run.lines("frames")} == set(cameras), 180)
        yield f"http://127.0.0.1:{port}/"
        run.stop()


def test_slow_cameras_get_every_picture_and_a_drawn_zone_is_counted_without_a_restart(url, visit):
    page, frames = visit(url, faults=True), {"c0": set(), "c1": set()}
    expect(page.locator(".screen p:visible")).to_have_count(0, timeout=20_000)
    began = time.monotonic()
    while time.monotonic() - began < 5:
        for name, shown in frames.items():
            shown.add(page.evaluate("name => cameras.get(name).preview.frame", name))
        page.wait_for_timeout(100)
    for shown in frames.values():
        assert len(shown) >= max(3, 0.7 * (max(shown) - min(shown) + 1)), frames
    page.get_by_role("button", name="Enlarge c2").click()
    draw(page, "Draw a zone", [(0.02, 0.02), (0.98, 0.02), (0.98, 0.98), (0.02, 0.98)])
    save(page, "square")
    expect(page.locator("dialog .counts")).to_contain_text(re.compile("square [1-9].* now · [1-9]"), timeout=30_000)
