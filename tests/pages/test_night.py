"""A guard's night: a recorder's folder with gaps, over midnight, is searched, and what was found is watched."""

import csv
import io
import re
import shutil
import threading
from datetime import UTC, datetime

import av
import pytest
from playwright.sync_api import expect

from foveate.pages.watch import piece_of
from foveate.pipeline.plan import make_plan
from foveate.pipeline.session import Session
from foveate.settings.load import make_settings
from tests.cli.test_recordings import film
from tests.servers import ffmpeg
from tests.sources.recordings import record, record_dav
from tests.stage import find_magenta


def search(folder, out, stop_at=None, **flags):
    settings = make_settings(folder, out=out, class_names=["person"], timezone="Europe/Berlin", **flags)
    session = Session(make_plan(settings, find_magenta, 416), stop := threading.Event(), resumable=True)
    for report in session.reports():
        if stop_at and any(record["utc"] >= stop_at for record in report.records):
            stop.set()
    return out


@pytest.fixture(scope="module")
def nvr(tmp_path_factory):
    """One visitor comes at 22:59:58, and stays into the next file. Another, at 02:30:02, is in MPEG-4 part 2."""
    folder = tmp_path_factory.mktemp("guard") / "nvr #1"
    film(folder / "Yard - 1-2-2027, 10.59.52pm.mp4", 8, lambda time_s: 100 if time_s >= 6 else None)
    film(folder / "Yard - 1-2-2027, 11.00.00pm.mp4", 6, lambda time_s: 100 if time_s < 2 else None)
    late = film(folder.parent / "late.mp4", 6, lambda time_s: 300 if 2 <= time_s < 4 else None)
    ffmpeg("-i", late, "-c:v", "mpeg4", "-q:v", "3", folder / "Yard - 1-3-2027, 2.30.00am.avi")
    return folder


@pytest.fixture(scope="module")
def night(nvr):
    return search(nvr, nvr.parent / "run", from_="22:00", to="06:00")


def assert_shows_the_visitor(page, time_of_day):
    """It plays on by itself until the picture has the visitor's colour in it at that time."""
    page.wait_for_function("() => document.querySelector('video').readyState > 1")
    page.wait_for_function(
        """(words) => {
          const video = document.querySelector('video');
          video.playbackRate = 3;
          return document.querySelector('.player figcaption').textContent.replace(/\\s/g, ' ').includes(words);
        }""",
        arg=time_of_day,
    )
    page.evaluate("document.querySelector('video').pause()")
    shot = av.open(io.BytesIO(page.locator("video").screenshot())).decode(video=0)
    red, green, blue = next(shot).to_ndarray(format="rgb24").astype(int).transpose(2, 0, 1)
    assert ((red - green > 100) & (blue - green > 100)).sum() > 500


@pytest.mark.parametrize("served", [False, True])
def test_a_guard_filters_to_an_hour_reads_when_someone_came_and_watches_it(night, visit, review, served):
    page = visit(review(night, "0") if served else (night / "report.html").as_uri())
    rows = page.locator(".item" if served else ".card")
    expect(page.locator(".gaps p")).to_have_text(
        [
            "Not recorded: Jan 2, 2027, 10:00:00 PM to 10:59:52 PM",
            "Not recorded: Jan 2, 2027, 11:00:05 PM to Jan 3, 2027, 2:30:00 AM",
            "Not recorded: Jan 3, 2027, 2:30:05 AM to 6:00:00 AM",
        ]
    )
    page.get_by_role("button", name="By time").click()
    expect(rows).to_contain_text(["10:59:58 PM", "2:30:02 AM"])
    page.get_by_role("button", name="11:00 PM", exact=True).click()  # The visitor came before it, but was still there.
    expect(rows).to_have_count(1)
    rows.click()
    expect(page.locator(".facts")).to_contain_text("CameJan 2, 2027, 10:59:58 PM GMT+1")
    expect(page.locator(".facts")).to_contain_text(re.compile(r"11:00:0[12]\sPM, after"))
    page.get_by_role("button", name="Watch").click()
    expect(page.locator(".player figcaption")).to_contain_text("10:59:54")
    assert_shows_the_visitor(page, "11:00:00")


def test_what_a_browser_cannot_play_is_converted_by_the_review_and_pointed_to_by_the_report(night, visit, review):
    page = visit((night / "report.html").as_uri(), faults=True)
    page.locator(".card", has_text="2:30:02").click()
    page.get_by_role("button", name="Watch").click()
    expect(page.locator(".player")).to_contain_text("can't play Yard - 1-3-2027, 2.30.00am.avi")
    page = visit(review(night, "0"))
    page.locator(".lane .visit").last.click()
    page.keyboard.press("w")
    assert_shows_the_visitor(page, "2:30:02")


def test_finds_csv_has_when_each_came_and_left(night):
    rows = csv.DictReader(io.StringIO((night / "finds.csv").read_text("utf-8-sig")))
    first = min(rows, key=lambda row: row["came_utc"])
    assert first["came_utc"].startswith("2027-01-02T21:59:58") and first["left_utc"].startswith("2027-01-02T22:00:0")
    assert (float(first["came_s"]), float(first["left_s"])) == (pytest.approx(6.2, abs=0.3), pytest.approx(10.5, abs=1))


def test_a_stopped_run_names_the_time_of_day_and_the_rest_is_shown_as_not_read(nvr, tmp_path, visit):
    page = visit((search(nvr, tmp_path, stop_at="2027-01-02T21:59:53") / "report.html").as_uri())
    expect(page.locator(".banner.bad")).to_contain_text("was not read after 2027-01-02 22:59:5")
    expect(page.locator(".gaps p")).to_contain_text(["Not read: Jan 2, 2027, 10:59:5"])


def test_one_file_without_a_date_leaves_the_others_their_time_of_day(nvr, tmp_path, visit):
    (folder := tmp_path / "mixed").mkdir()
    for name in "20270102_230000.mp4", "export.mp4":
        shutil.copy(nvr.parent / "late.mp4", folder / name)
    page = visit((search(folder, tmp_path / "run") / "report.html").as_uri())
    expect(page.locator(".lane")).to_have_count(2)
    page.locator(".card", has_text="export.mp4").click()
    expect(page.locator(".facts")).to_contain_text("Came0:02")
    page.keyboard.press("Escape")
    page.get_by_label("From", exact=True).fill("2027-01-02T23:00")
    expect(page.locator(".card")).to_contain_text(["11:00:02 PM"])
    expect(page.locator("main")).to_contain_text("leaves out 1 find from footage without a date")


@pytest.mark.parametrize("encode", [False, True])
def test_a_piece_is_of_the_time_that_was_asked_for_after_a_pause_and_across_unlike_files(tmp_path, encode):
    times_s = [tick / 10 + 600 * (tick >= 40) for tick in range(80)]
    paused = record_dav(tmp_path / "a.dav", datetime(2027, 1, 2, tzinfo=UTC), times_s)
    assert piece_of([(paused, 100)], 704.5, 707, encode)[1:] == pytest.approx((704.3, 707), abs=0.31)
    unlike = [(record(tmp_path / "a.mp4", 4), 0), (record(tmp_path / "b.avi", 4, codec="mjpeg"), 4)]
    first = piece_of(unlike, 2, 8, encode)
    assert (*first[1:], *piece_of(unlike, first.end_s, 8, encode)[1:]) == pytest.approx((2, 4, 4, 8), abs=0.11)
