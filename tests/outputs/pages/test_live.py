import json
import socket
import time

import numpy as np
import pytest
import yaml
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from foveate.outputs.pages import live, metrics
from foveate.report import Event, Preview
from foveate.settings import Camera
from tests.outputs.made import MARKUP, event, fetch, jpeg, record, report
from tests.servers import wait_for

PIXEL = """([x, y]) => {
  const canvas = document.querySelector(".camera canvas");
  return [...canvas.getContext("2d").getImageData(x * canvas.width / 640, y * canvas.width / 640, 1, 1).data];
}"""


@pytest.fixture
def served(publish):
    publisher = publish(live=True, serve="0", budget=10)
    return publisher, publisher.notices[0].split()[-1]


def previewed(events=(), picture=None, **status):
    sent = report(events=events, **status)
    left_half = np.tile(np.uint8([255] * 8 + [0] * 8), (9, 1))
    sent.previews = {"gate": Preview(picture or jpeg(640, 360), record(), {"evidence": left_half})}
    return sent


def watching(page, publisher):
    while not publisher.watched():
        page.wait_for_timeout(20)
    return page


def test_the_page_shows_tracks_looks_layers_health_and_events(served, visit):
    publisher, url = served
    page = watching(visit(url), publisher)
    publisher.write(previewed([event(7, **{"class": MARKUP})], lag_s=0.042, found={MARKUP: 1}))
    expect(page.locator(".camera")).to_contain_text("lag 42 ms")
    expect(page.locator(".events .item")).to_contain_text(MARKUP)
    page.wait_for_function("() => document.querySelector('.events img').naturalWidth === 64")
    assert page.evaluate(PIXEL, [100, 200])[1] > 150  # the track's green edge
    red, _, blue, _ = page.evaluate(PIXEL, [320, 200])
    assert red > blue + 50  # the orange edge of a look at motion

    page.get_by_role("button", name="Looks").click()
    assert page.evaluate(PIXEL, [320, 200])[:3] == [90, 90, 90]
    page.get_by_role("button", name="Evidence").click()
    publisher.write(previewed([event(7, "end", pictures=False)]))
    expect(page.locator(".events .item")).to_contain_text("left")
    expect(page.locator(".events img")).to_have_count(1)
    publisher.write(previewed([Event({"event": "down", "camera": "gate", "time": 9, "reason": MARKUP})], state="down"))
    expect(page.locator(".camera .pill")).to_have_text("down")
    wait_for(lambda: publisher.write(previewed()) or page.evaluate(PIXEL, [30, 200])[0] > 150)
    assert page.evaluate(PIXEL, [620, 200])[0] < 90


@pytest.mark.parametrize("width", [1280, 390])
def test_a_zone_drawn_on_the_picture_gives_yaml_that_the_config_takes(served, visit, width):
    publisher, url = served
    page = watching(visit(url, width=width), publisher)
    publisher.write(previewed())
    expect(page.locator(".screen p")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.locator(".camera canvas").click()
    page.get_by_role("button", name="Draw a zone").click()
    page.get_by_label("Name of the zone").fill("no")
    corners = [(0.25, 0.25), (0.75, 0.25), (0.5, 0.9)]
    box = page.locator("dialog canvas").bounding_box()
    for x, y in corners:
        across = box["width"] / 2 + (x - 0.5) * box["height"] * 16 / 9
        page.mouse.click(box["x"] + across, box["y"] + y * box["height"])
    page.context.grant_permissions(["clipboard-read"])
    page.get_by_role("button", name="Copy").click()
    drawn = yaml.safe_load(page.evaluate("navigator.clipboard.readText()"))["cameras"]["gate"]
    assert np.array(Camera(source="gate.mp4", **drawn).zones["no"]) == pytest.approx(np.array(corners), abs=0.01)


def test_previews_are_wanted_only_while_the_page_asks(served, monkeypatch):
    monkeypatch.setattr(live, "WATCHED_S", 0.3)
    publisher, url = served
    for path in ("", "metrics", "health"):
        fetch(url + path)
    assert not publisher.watched()
    fetch(url + "api/live")
    assert publisher.watched()
    time.sleep(0.35)
    assert not publisher.watched()


def test_a_stalled_viewer_delays_neither_the_run_nor_another_viewer(served):
    publisher, url = served
    fetch(url + "api/live")
    publisher.write(previewed(picture=bytes(8_000_000)))
    with socket.create_connection(("127.0.0.1", int(url.strip("/").rpartition(":")[2]))) as stalled:
        stalled.sendall(b"GET /api/live HTTP/1.1\r\nHost: localhost\r\n\r\n" * 3)
        stalled.recv(1)
        began = time.monotonic()
        for frame in range(20):
            publisher.write(previewed(frames=frame))
        assert json.loads(fetch(url + "api/live")[1])["summary"]["frames"] == 19
        publisher.close()
        assert time.monotonic() - began < 2


def test_prometheus_reads_the_metrics(served):
    publisher, url = served
    sent = report(dropped=3, lag_s=0.05, oldest_unexamined_s=12.0, found={'a"b': 2})
    sent.detector_calls, sent.restarts = 40, {"reader": 1}
    publisher.write(sent)
    families = text_string_to_metric_families(fetch(url + "metrics")[1].decode())
    values = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert (
        values.items()
        > {
            ("foveate_camera_up", "gate"): 1,
            ("foveate_camera_dropped_frames_total", "gate"): 3,
            ("foveate_camera_lag_seconds", "gate"): 0.05,
            ("foveate_camera_oldest_unexamined_seconds", "gate"): 12,
            ("foveate_found_total", "gate", 'a"b'): 2,
            ("foveate_detector_calls_total",): 40,
            ("foveate_restarts_total", "reader"): 1,
            ("foveate_output_failing", "disk"): 0,
        }.items()
    )


def test_health_tells_starting_working_blind_and_stalled_apart(served, monkeypatch):
    publisher, url = served

    def health():
        status, body = fetch(url + "health")
        return status, json.loads(body)["status"]

    assert health() == (200, "starting")
    publisher.write(report([record()]))
    assert health() == (200, "ok")
    publisher._troubles.begin("mqtt", "down")
    assert health() == (200, "degraded")
    publisher.write(report(state="down"))
    assert health() == (503, "blind")
    monkeypatch.setattr(metrics, "STALLED_S", 0.2)
    time.sleep(0.25)
    publisher.write(report())  # The camera is up, but nothing comes of it.
    assert health() == (503, "stalled")
