"""The live page of `foveate run`, with cameras over RTSP."""

import json
import re
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.made import fetch
from tests.pages.test_drawing import draw, save
from tests.servers import Foveate, MediaServer, Ntfy, ffmpeg, free_port, publish, wait_for


@pytest.fixture
def site(tmp_path, data):
    """Two cameras that send about a frame a second, out of step, and one that sends ten."""
    encoding = "-t", 10, "-r", 10, "-vf", "scale=640:360", "-preset", "ultrafast", "-g", 5, "-pix_fmt", "yuv420p"
    clip = ffmpeg("-i", data / "scenes/plaza/video.mp4", *encoding, tmp_path / "plaza.mp4")
    with ExitStack() as stack:
        server, ntfy = stack.enter_context(MediaServer(tmp_path)), stack.enter_context(Ntfy(tmp_path))
        stack.enter_context(publish(clip, server.url("plaza")))
        cameras = {f"c{n}": {"source": server.url("plaza"), "fps": fps} for n, fps in enumerate((1, 1.1, 10))}
        settings = {"model": data / "models/yolox_nano.onnx", "budget": 5, "serve": (port := free_port())}
        settings |= {"token": "sesame", "outputs": {"notify": ntfy.address}, "defaults": {"timezone": zone_at(23)}}
        run = stack.enter_context(Foveate(tmp_path, cameras=cameras, **settings))
        run.until(lambda: {record["camera"] for record in run.lines("frames")} == set(cameras), 180)

        def restart():
            run.stop()
            return stack.enter_context(Foveate(tmp_path, **json.loads((tmp_path / "config.yaml").read_bytes())))

        yield SimpleNamespace(url=f"http://127.0.0.1:{port}/", ntfy=ntfy, run=run, restart=restart)


def zone_at(hour):
    """The time zone in which it is this hour now."""
    return f"{(hour - time.gmtime().tm_hour + 12) % 24 - 12:+03}:00"


def assert_slow_cameras_get_every_picture(page):
    frames = {"c0": set(), "c1": set()}
    expect(page.locator(".screen p:visible")).to_have_count(0, timeout=20_000)
    began = time.monotonic()
    while time.monotonic() - began < 5:
        for name, shown in frames.items():
            shown.add(page.evaluate("name => cameras.get(name).preview.frame", name))
        page.wait_for_timeout(100)
    for shown in frames.values():
        assert len(shown) >= max(3, 0.7 * (max(shown) - min(shown) + 1)), frames


def test_a_guard_sets_up_a_night_rule_gets_its_alert_disarms_and_finds_it_all_after_a_restart(site, visit):
    page = visit(f"{site.url}?token=sesame", faults=True)
    assert page.url == site.url
    assert_slow_cameras_get_every_picture(page)
    page.get_by_role("button", name="Enlarge c2").click()
    draw(page, "Draw a zone", [(0.02, 0.02), (0.98, 0.02), (0.98, 0.98), (0.02, 0.98)])
    save(page, "square")
    expect(page.locator("dialog .counts")).to_contain_text(re.compile("square [1-9].* now · [1-9]"), timeout=30_000)

    page.get_by_role("button", name="Rules").click()
    page.get_by_role("button", name="New rule").click()
    page.get_by_label("Alert when").select_option("Something is in square")
    for label, text in {"Name of the rule": "night", "On from": "22:00", "On until": "06:00", "Pause": "600"}.items():
        page.get_by_label(label).fill(text)
    for label in "person", "Keep a clip":
        page.get_by_label(label).check()
    page.get_by_role("button", name="Save rule").click()
    expect(page.locator("dialog .waiting")).to_contain_text("night at c2", timeout=30_000)
    (message,) = wait_for(site.ntfy.messages)
    assert (message["title"], message["attachment"]["type"]) == ("night at c2", "image/jpeg")
    assert fetch(message["message"].split()[-1])[1][4:8] == b"ftyp"

    phone = visit(f"{site.url}?token=sesame", faults=True, width=390)
    phone.on("dialog", lambda question: question.accept())
    phone.get_by_role("button", name="Acknowledge").click()
    phone.get_by_role("button", name="Disarm the site").click()
    expect(page).to_have_title("Disarmed · foveate live")
    phone.close()
    draw(page, "Draw a line", [(0.5, 0.1), (0.5, 0.9)])

    run = site.restart()
    page.wait_for_function("() => state.summary.resumed && !state.error", timeout=180_000)
    expect(page.get_by_role("button", name="Save", exact=True)).to_be_enabled()
    phone = visit(f"{site.url}?token=sesame", faults=True, width=390)
    expect(phone).to_have_title("Disarmed · foveate live")
    for word in "acknowledged", "disarmed":
        phone.evaluate("word => (events.filters.fields.Event.value = `event:${word}`, events.filters.read())", word)
        expect(phone.locator(".events .item").first).to_contain_text(word)
    phone.get_by_role("button", name="Enlarge c2").click()
    phone.get_by_role("button", name="Rules").click()
    expect(phone.locator(".rule")).to_contain_text("person in square · 22:00-06:00 · pause of 10 min · with a clip")
    assert len(site.ntfy.messages()) == 1
    run.stop()
