"""The live page's history and counts, and the same filters in the report and the review."""

import io
import re
import time

import av
import numpy as np
import pytest
from playwright.sync_api import expect

from foveate.report import CameraStatus, Event, Report, utc_text
from foveate.store import retention
from tests.made import event, record, report
from tests.pages.test_live import SIZES
from tests.servers import wait_for

LONG = "the loading bay behind the north warehouse"
CAMERAS = {
    "gate": {
        "source": "rtsp://gate.example/",
        "zones": {LONG: [[0, 0], [1, 0], [1, 1]]},
        "lines": {"door": [[0, 0], [1, 1]]},
    },
    "yard": {"source": "rtsp://yard.example/"},
}
NIGHT_S = 1_900_000_800
"""A full hour."""


def mp4():
    with av.open(data := io.BytesIO(), "w", "mp4") as file:
        stream = file.add_stream("libx264", 10, width=64, height=48)
        for frame in *[av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))] * 3, None:
            file.mux(stream.encode(frame))
    return data.getvalue()


def at(minute):
    return {"time": 60.0 * minute, "utc": utc_text(NIGHT_S + 60 * minute)}


@pytest.fixture
def night(publish, monkeypatch):
    """In the oldest archive, a car enters a zone, raises an alert and crosses a line. Then come 60 people."""
    monkeypatch.setattr(retention, "PERIOD_BYTES", 1)
    publisher = publish(live=True, serve="0", cameras=CAMERAS)
    statuses = {
        "gate": CameraStatus("up", found={"car": 1}, zones={LONG: {"car": 1, "person": 1}}),
        "yard": CameraStatus("up", found={"person": 60}),
    }
    car = {"class": "car", **at(0)}
    alert = event(1, "alert", rule="parked", **car)
    events = [event(1, zones=[LONG], **car), event(1, "enter", pictures=False, zone=LONG, **car)]
    events += [
        Event(alert.fields, alert.pictures, (0, 1)),
        event(1, "cross", pictures=False, line="door", direction="left", **car),
    ]
    publisher.write(Report(events=events, cameras=statuses, clips={alert.fields["uid"]: mp4()}))
    for first in 1, 31:
        time.sleep(0.002)
        publisher.write(
            Report(events=[event(n, camera="yard", **at(n)) for n in range(first, first + 30)], cameras=statuses)
        )
    wait_for(lambda: b'"id":60' in b"".join(path.read_bytes() for path in publisher.folder.rglob("events.jsonl")))
    return publisher


def local(page, minute):
    """As it is typed into a field for a date and time."""
    return page.evaluate(
        "ms => new Date(ms).toLocaleString('sv').slice(0, 16).replace(' ', 'T')", 1000 * (NIGHT_S + 60 * minute)
    )


def check_filters(page, rows, expected):
    for label, value, number in (
        ("Camera", "gate", expected["all"]),
        ("Class", "car", expected["all"]),
        ("Zone or line", LONG, expected["zone"]),
        ("Zone or line", "door (line)", 1),
    ):
        page.get_by_label(label, exact=True).select_option(label=value)
        expect(rows).to_contain_text(["car"] * number)
        expect(rows).to_have_count(number)
        page.get_by_role("button", name="Clear").click()
    page.get_by_label("From", exact=True).fill(local(page, 10))
    page.get_by_label("To", exact=True).fill(local(page, 12))
    expect(rows).to_have_count(expected["then"])
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Zone or line").select_option(label="door (line)")
    expect(rows).to_have_count(1)


def assert_clip_plays(page):
    page.wait_for_function("() => document.querySelector('video')?.videoWidth === 64")


def cut_off(nodes):
    return nodes.evaluate_all("nodes => nodes.filter(node => node.scrollWidth > node.clientWidth + 1).length")


@SIZES
def test_the_history_reaches_into_the_archives_and_an_event_opens_with_its_pictures_and_clip(night, visit, width):
    page = visit(night.notices[0].split()[-1], width=width)
    expect(page.locator(".counts").first).to_have_text(
        re.compile(f"{LONG} 2 now · 1 in, 0 out since .+door 1 left, 0 right since .+")
    )
    rows = page.locator(".events .item")
    expect(rows).to_have_count(50)
    night.write(Report(events=[event(60, "end", "yard", cut_off=True, **at(61))]))
    page.get_by_role("button", name="Show older").click()
    page.mouse.move(0, 0)  # New rows wait while the pointer is over the list.
    expect(rows).to_have_count(65)
    expect(rows.first).to_contain_text("cut off")
    assert not cut_off(page.locator(".events .item .clip, .counts"))
    page.get_by_text("Filters").click()
    check_filters(page, rows, {"all": 4, "zone": 2, "then": 3})
    rows.click()
    expect(page.locator("dialog .facts .pill")).to_have_text(["new", "entered", "alert", "crossed"])
    page.wait_for_function("() => [...document.querySelectorAll('dialog img')].map(i => i.naturalWidth) == '64,96'")
    assert_clip_plays(page)


def test_the_report_and_the_review_have_the_same_filters(night, visit, review):
    night.close()
    page = visit((night.folder / "report.html").as_uri(), width=390)
    # Nobody leaves, so all who came by then are still in view.
    check_filters(page, page.locator(".card"), {"all": 1, "zone": 1, "then": 13})
    expect(page.locator(".card")).to_contain_text(LONG)
    assert not cut_off(page.locator(".card span"))
    page.locator(".card").click()
    assert_clip_plays(page)
    page = visit(review(night.folder, "0"))
    page.get_by_text("Filters").click()
    check_filters(page, page.locator(".item"), {"all": 1, "zone": 1, "then": 13})
    assert_clip_plays(page)


def test_after_a_restart_the_history_is_whole_and_says_when_nothing_was_watched(publish, visit):
    for minutes in (0, 1), (30, 31):
        publisher = publish(live=True, serve="0", cameras={"gate": CAMERAS["gate"] | {"min_stay": 60}})
        seen = event(minutes[0], picture_box=[0.25, 0.25, 0.75, 1], **at(minutes[0]))
        publisher.write(report([record() | at(minute) for minute in minutes], [seen]))
        if not minutes[0]:
            publisher.close()
    page = visit(publisher.notices[0].split()[-1])
    expect(page.locator(".events .item")).to_contain_text(["person 30", "foveate was not running", "person 0"])
    page.get_by_text("Filters").click()
    for label, minute in ("From", 5), ("To", 10):
        page.get_by_label(label, exact=True).fill(local(page, minute))
    expect(page.locator(".events")).to_contain_text("Nothing matches")
    page.get_by_text("Not watched all the time: 1 gap").click()
    expect(page.locator(".events .gaps p")).to_contain_text("foveate was not running")
    page.get_by_role("button", name="Clear").click()
    page.locator(".events .item").last.click()
    expect(page.locator("dialog .marked path")).to_have_attribute("d", re.compile("^M24 12H16v8"))
