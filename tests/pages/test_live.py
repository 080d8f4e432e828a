import json
import re
import socket
import time
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from foveate.pages import metrics, previews
from foveate.report import CameraStatus, Event, Preview, Report
from foveate.settings import Settings
from tests.made import MARKUP, event, fetch, jpeg, record, report
from tests.servers import free_port, wait_for

SIZES = pytest.mark.parametrize("width", [1280, 390])
PIXEL = """([x, y]) => {
  const canvas = document.querySelector(".camera canvas");
  return [...canvas.getContext("2d").getImageData(x * canvas.width / 640, y * canvas.width / 640, 1, 1).data];
}"""


@pytest.fixture
def served(publish):
    publisher = publish(live=True, serve="0", budget=10, show_looks=True)
    return publisher, publisher.notices[0].split()[-1]


def previewed(events=(), picture=None, records=(), **status):
    sent = report(records, events, **status)
    left_half = np.tile(np.uint8([255] * 8 + [0] * 8), (9, 1))
    sent.previews = {"gate": Preview(picture or jpeg(640, 360), record(), {"evidence": left_half})}
    return sent


def metrics_at(url):
    families = text_string_to_metric_families(fetch(url + "metrics")[1].decode())
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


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
    expect(page.locator(".events .pill")).to_have_text(["gone", "new"])
    publisher.write(previewed([Event({"event": "down", "camera": "gate", "time": 9, "reason": MARKUP})], state="down"))
    expect(page.locator(".camera .pill")).to_have_text("down")
    wait_for(lambda: publisher.write(previewed()) or page.evaluate(PIXEL, [30, 200])[0] > 150)
    assert page.evaluate(PIXEL, [620, 200])[0] < 90


def test_a_tentative_track_is_drawn_only_from_the_score_at_which_the_video_draws_it(served, visit):
    publisher, url = served
    page, sent = watching(visit(url), publisher), previewed(lag_s=0.042)
    objects = sent.previews["gate"].record["objects"]
    for score, x in (0.35, 20), (0.1, 60):
        objects.append(objects[0] | {"confirmed": False, "score": score, "box": [x, 100, x + 20, 300]})
    publisher.write(sent)
    wait_for(lambda: page.evaluate(PIXEL, [100, 200])[1] > 150)
    assert page.evaluate(PIXEL, [20, 200])[0] > 100
    assert page.evaluate(PIXEL, [60, 200])[:3] == [90, 90, 90]


def assert_not_live(page, words):
    for shown in page.get_by_role("alert").first, page.locator(".screen p"):
        expect(shown).to_contain_text(words)
        expect(shown).to_be_in_viewport()
    expect(page.locator(".camera .pill")).to_have_text("not live")
    expect(page.locator(".camera")).not_to_contain_text(re.compile("in view|lag"))
    expect(page.locator(".camera canvas")).to_have_css("filter", re.compile("grayscale"))


@SIZES
def test_hanging_requests_and_a_stalled_run_are_not_shown_as_live_even_when_enlarged(served, visit, monkeypatch, width):
    publisher, url = served
    page = watching(visit(url, width=width), publisher)
    publisher.write(previewed(records=[record()]))
    page.get_by_role("button", name="Enlarge gate").press("Enter")
    expect(page.locator("dialog")).to_contain_text(re.compile("1 in viewup.*Evidence.*motion: something moved"))
    held = []
    page.route("**/api/live*", lambda route: held.append(route))
    assert_not_live(page, re.compile("no answer from the run", re.IGNORECASE))
    expect(page.locator(".age")).to_contain_text(re.compile(r"Picture is [\d.]+ s old"))
    monkeypatch.setattr(metrics, "STALLED_S", 0.1)
    page.unroute_all()
    assert_not_live(page, "stalled")
    monkeypatch.undo()
    publisher.write(previewed(records=[record()]))
    expect(page.locator(".camera .pill")).to_have_text("up")
    expect(page.locator(".alarm")).to_be_hidden()


def test_a_down_camera_says_since_when_and_keeps_no_figures(served, visit):
    publisher, url = served
    page = watching(visit(url), publisher)
    figures = {"lag_s": 0.248, "zones": {"porch": {"person": 7}}}
    publisher.write(previewed(**figures))
    expect(page.locator(".camera")).to_contain_text("1 in view")
    down = {"event": "down", "camera": "gate", "time": 9, "utc": "2020-05-01T10:00:00.000Z", "reason": "no route"}
    for events in [Event(down)], []:
        publisher.write(report(events=events, state="down", reason="no route", **figures))
    expect(page.locator(".camera")).to_have_text(re.compile("^gatedownno route.*down since May 1, 2020[^l]*$"))
    values = metrics_at(url)
    assert values["foveate_camera_down_since_seconds", "gate"] == 1588327200
    assert not [name for name, *_ in values if name in ("foveate_camera_lag_seconds", "foveate_zone_objects")]


def test_after_a_restart_with_another_token_the_page_asks_for_it(publish, visit):
    port = str(free_port())
    first = publish(live=True, serve=port, token="old")
    page = visit(f"http://127.0.0.1:{port}/?token=old", faults=True, width=390)
    first.close()
    second = publish(live=True, serve=port, token="new")
    expect(page.locator(".alarm")).to_contain_text("new token", timeout=10_000)
    page.get_by_label("Token").fill("new")
    page.keyboard.press("Enter")
    watching(page, second)
    second.write(previewed())
    expect(page.locator(".camera .pill")).to_have_text("up")


@SIZES
def test_warnings_take_one_line_and_can_be_dismissed(served, visit, width):
    publisher, url = served
    sent = report()
    sent.warnings = [f"{n}: " + "Something is not as it should be. " * 8 for n in range(5)]
    publisher.write(sent)
    page = visit(url, width=width)
    expect(page.locator(".camera")).to_be_in_viewport(ratio=0.99)
    page.get_by_text("5 warnings").click()
    page.get_by_role("button", name="Dismiss", exact=True).first.click()
    expect(page.locator(".warnings .banner")).to_have_count(4)
    page.get_by_role("button", name="Dismiss all").click()
    expect(page.locator(".warnings")).to_have_count(0)


def test_of_many_cameras_only_those_on_the_screen_get_pictures_and_at_their_size(publish, visit):
    names = [f"c{n}" for n in range(64)]
    publisher = publish(live=True, serve="0", cameras={name: {"source": "a.mp4"} for name in names})
    page = watching(visit(publisher.notices[0].split()[-1]), publisher)
    assert 4 <= len(due := publisher.watched()) <= 20 and {wish.width for wish in due.values()} == {320}
    page.get_by_role("button", name="Enlarge c63").click()
    wait_for(lambda: page.wait_for_timeout(20) or publisher.watched().get("c63", [0])[0] == 1280)


def test_cameras_come_and_go_with_the_config(served, visit):
    publisher, url = served
    page = visit(url)
    settings = Settings(cameras={"yard": {"source": "a.mp4", "lines": {"door": [[0, 0], [1, 1]]}}})
    publisher.write(Report(cameras={"gate": CameraStatus("removed"), "yard": CameraStatus()}, settings=settings))
    expect(page.locator(".camera")).to_have_text([re.compile("^yard.*door 0 left, 0 right")])


def test_previews_are_wanted_only_while_the_page_asks(served, monkeypatch):
    monkeypatch.setattr(previews, "WATCHED_S", 0.3)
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
    assert (
        metrics_at(url).items()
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
    publisher.write(replace(report([record()]), overload=["The machine is overloaded"]))
    assert health() == (200, "degraded") and b"The machine is overloaded" in fetch(url + "health")[1]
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
