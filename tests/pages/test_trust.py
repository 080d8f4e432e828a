"""A search as a team reviews it: two people, each in a browser of their own, while the run goes on."""

import csv
import io
import json
import zipfile
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from foveate.report import Event
from tests.geo.world import geo
from tests.made import event, report
from tests.pages.conftest import SELECTED, saved
from tests.servers import wait_for

GREY, RED = (128, 128, 128), (30, 30, 220)


def seen(number, east_m, kind="end", camera="north", colour=GREY, **more):
    """A still object of this colour on grass. With `east_m` None it has no position."""
    picture = np.full((192, 192, 3), (70, 130, 95), np.uint8)
    picture[40:152, 66:126] = colour
    place = {} if east_m is None else {"geo": geo(east_m, 0)}
    fields = event(number, kind, camera, still=True, **place, **more).fields
    return Event(fields, dict.fromkeys(("picture", "view"), cv2.imencode(".jpg", picture)[1].tobytes()))


@pytest.fixture
def search(publish, review):
    """Starts a run with these events. Returns the function that adds more, and the review's address."""

    def start(*events):
        publisher = publish(live=True, cameras={name: {"source": f"{name}.mp4"} for name in ("north", "south")})

        def add(*more):
            publisher.write(report(events=more, camera="north"))
            wait_for(lambda: more[-1].fields["camera"] + f"/{more[-1].fields['id']}-" in log.read_text())

        add.folder, log = publisher.folder, publisher.folder / "events.jsonl"
        add(*events)
        wait_for((publisher.folder / "summary.json").exists)
        return add, review(publisher.folder, "0")

    return start


def download(page, name):
    saved(page)
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.path().read_bytes()


def exported(page, *columns):
    rows = csv.DictReader(io.StringIO(download(page, "finds.csv").decode("utf-8-sig")))
    return [tuple(row[name] for name in columns) for row in rows]


def button(page, name):
    return page.locator(".verdicts").get_by_role("button", name=name)


def unaware(page):
    """Stops its polling, as if what follows happened between two polls."""
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")


def aware(*pages):
    for page in pages:
        saved(page)
        page.evaluate("delete document.hidden")


def test_a_dismissed_find_that_gains_a_track_returns_to_review_and_can_be_split(search, visit):
    add, url = search(seen(1, 0, "sighting", score=0.3))
    first, second = visit(url), visit(url)
    first.keyboard.press("d")
    expect(second.locator("header")).to_contain_text("1 of 1 reviewed")
    add(seen(7, 5, camera="south"))
    for page in first, second:
        expect(page.locator("header")).to_contain_text("0 of 1 reviewed")
        expect(page.locator(".track .pill")).to_have_text(["dismissed", "not reviewed"])
    [(picture, lon)] = exported(first, "picture", "lon")
    assert "south/7" in picture and float(lon) == geo(5, 0)["lon"]
    second.get_by_role("button", name="Split off").last.click()
    expect(first.locator(".item b")).to_have_text(["person south/7", "person north/1"])
    assert exported(first, "name", "verdict") == [("person south/7", "")]
    second.keyboard.press("u")
    expect(first.locator(".item")).to_have_count(1)


def test_a_double_click_splits_once_and_a_key_just_after_it_judges_nothing(search, visit):
    add, url = search(seen(1, 0), seen(7, 1, camera="south"), seen(9, 2, time=200.0))
    page = visit(url)
    page.keyboard.press("c")
    saved(page)
    page.evaluate("""() => {
      for (const _ of [1, 2]) document.querySelector('.track button:not(.bare):last-child').click();
      document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'c', bubbles: true}));
    }""")
    assert sorted(exported(page, "tracks", "verdict")) == [("1", ""), ("2", "confirmed")]
    assert len((add.folder / "verdicts.jsonl").read_text().splitlines()) == 2


def test_things_that_look_different_are_not_merged(search, visit):
    _, url = search(seen(1, 0), seen(7, 5, camera="south", colour=RED), seen(2, 100), seen(8, 105, camera="south"))
    assert sorted(exported(visit(url), "name", "tracks")) == [
        ("person north/1", "1"),
        ("person north/2", "2"),
        ("person south/7", "1"),
    ]


def test_a_dismissed_track_that_gets_a_better_picture_returns_to_review(search, visit):
    add, url = search(seen(1, 0, "start"))
    page = visit(url)
    page.keyboard.press("d")
    assert exported(page, "name") == []
    add(seen(1, 0, frame=30), seen(2, 100, "sighting"))
    expect(page.locator("header")).to_contain_text("0 of 2 reviewed")
    assert exported(page, "name") == [("person north/1",)]


def test_undo_takes_back_only_ones_own_verdict(search, visit):
    _, url = search(seen(1, 0, "sighting"))
    first, second = visit(url), visit(url)
    unaware(second)
    for page in first, second:
        page.keyboard.press("c")
        saved(page)
    first.keyboard.press("u")
    assert exported(first, "verdict") == [("confirmed",)]
    second.keyboard.press("u")
    assert exported(second, "verdict") == []


def test_a_disagreement_is_shown_to_both_and_only_a_deliberate_step_overrules_a_confirmation(search, visit):
    _, url = search(seen(1, 0, score=0.9), seen(2, 100))
    first, second = visit(url), visit(url)
    unaware(second)
    for page, key in (first, "c"), (second, "d"):
        page.keyboard.press(key)
        saved(page)
    aware(second)
    for page, words in (first, "you confirmed it, another reviewer dismissed"), (second, "you dismissed it. It stays"):
        expect(page.locator(".controls")).to_contain_text("Another reviewer disagrees with you about 1 find")
        page.get_by_role("button", name="Show").click()
        expect(page.locator(".controls")).to_contain_text(words)
    assert exported(first, "verdict", "disputed")[0] == ("confirmed", "yes")
    second.get_by_role("button", name="Overrule").click()
    expect(first.locator(".controls")).to_contain_text("you confirmed it (overruled)")
    assert exported(second, "name") == [("person north/2",)]
    second.keyboard.type("uu")
    expect(first.locator(SELECTED).locator(".pill")).to_have_text(["confirmed"])


def test_the_page_the_report_and_the_exports_agree_on_counts_names_and_order(search, visit):
    finds = [seen(n, 100 * n, score=0.9 - n / 100) for n in range(1, 5)]
    add, url = search(*finds, seen(5, 500, "sighting", score=0.4), seen(6, 600, "sighting", score=0.3))
    page = visit(url)
    page.keyboard.type("dddjc")
    names = ["person north/5", "person north/4"]
    assert [name for (name,) in exported(page, "name")] == names
    listed = [*names, *(f"person north/{n}" for n in (6, 1, 2, 3))]
    expect(page.locator(".item b")).to_have_text(listed)
    expect(page.locator("header")).to_contain_text("2 found")
    written = visit((add.folder / "report.html").as_uri())
    expect(written.locator(".tile").first).to_contain_text("Found22 person")
    expect(written.locator(".card b")).to_have_text(listed)
    expect(written.locator("h2")).to_contain_text(["Finds (2)", "Unconfirmed sightings (1)", "Dismissed (3)"])
    features = json.loads(download(page, "finds.geojson"))["features"]
    assert [feature["properties"]["name"] for feature in features] == names


@pytest.mark.parametrize(("more", "second"), [({}, 14), ({"picture_time": 15.0}, 15)])
def test_a_confirmed_sighting_has_the_time_of_its_picture(search, visit, more, second):
    _, url = search(seen(1, 0, "sighting", time=20.0, duration=6.0, utc="2030-05-01T10:00:20.000Z", **more))
    page = visit(url)
    page.keyboard.press("c")
    assert exported(page, "time_s", "utc") == [(f"{second}.0", f"2030-05-01T10:00:{second}.000Z")]
    expect(page.locator(".facts")).to_contain_text(f"0:{second}")


def test_a_double_tap_judges_one_find(search, visit):
    _, url = search(seen(1, 0), seen(2, 100))
    page = visit(url, width=390)
    button(page, "Dismiss").dblclick()
    assert exported(page, "name") == [("person north/2",)]
    button(page, "Dismiss").click()
    assert exported(page, "name") == []


def test_a_find_with_no_position_takes_the_last_coordinates_off_the_clipboard(search, visit):
    _, url = search(seen(1, 0), seen(2, None))
    page = visit(url)
    page.context.grant_permissions(["clipboard-read"])
    page.keyboard.type("yjy")
    assert page.evaluate("navigator.clipboard.readText()") == "person north/2 has no position"


@pytest.mark.parametrize("tab", ["All", "To review"])
def test_a_reviewer_keeps_their_place_and_is_told_of_finds_that_arrive_above_it(search, visit, tab):
    add, url = search(*(seen(n, 100 * n, score=0.9 - n / 100) for n in range(1, 6)))
    first, second = visit(url), visit(url)
    first.get_by_role("button", name=tab).click()
    first.keyboard.type("jj")
    second.keyboard.type("jjd")
    add(seen(9, 900, score=0.99))
    expect(first.locator("header")).to_contain_text("1 of 6 reviewed")
    expect(first.locator(SELECTED)).to_contain_text("87%")
    first.keyboard.press("j")
    expect(first.locator(SELECTED)).to_contain_text("86%")
    expect(first.locator(".controls")).to_contain_text("1 new find to review")
    first.get_by_role("button", name="Show").click()
    expect(first.locator(SELECTED)).to_contain_text("99%")
    expect(first.locator(".controls .banner")).to_have_count(0)


def test_notes_written_at_the_same_time_are_both_kept(search, visit):
    _, url = search(seen(1, 0))
    first, second = visit(url), visit(url)
    unaware(second)
    for page, words in (first, "not moving"), (second, "moving"):
        page.keyboard.type(f"n{words}\n")
        saved(page)
    assert exported(first, "note") == [("not moving; moving",)]
    aware(second)
    expect(second.get_by_label("Note")).to_have_value("not moving; moving")
    second.get_by_label("Note").fill("lying down")
    second.keyboard.press("Enter")
    assert exported(second, "note") == [("lying down",)]


def test_the_downloaded_map_holds_its_pictures_and_no_other_file(search, visit):
    add, url = search(seen(1, 0), seen(2, 100))
    outside = seen(3, 200).fields | {"picture": "pictures/../summary.json"}
    add(Event(outside), seen(4, 300, "sighting"))
    archive = zipfile.ZipFile(io.BytesIO(download(visit(url, faults=True), "finds.kmz")))
    kml, *pictures = archive.namelist()
    described = [each.text for each in ElementTree.fromstring(archive.read(kml)).iterfind(".//{*}description")]
    assert (kml, len(pictures), len(described)) == ("doc.kml", 2, 3)
    for name, text in zip(pictures, described, strict=False):
        assert f'<img src="{name}">' in text and archive.read(name) == (add.folder / name).read_bytes()


def test_on_a_phone_a_tap_brings_the_pictures_into_sight_and_another_enlarges_one(search, visit):
    _, url = search(*(seen(n, 100 * n) for n in range(1, 9)))
    page = visit(url, width=390)
    page.locator(".item").nth(4).click()
    close_up = page.locator(".find img").first
    expect(close_up).to_be_in_viewport(ratio=0.99)
    expect(button(page, "Dismiss")).to_be_in_viewport()
    close_up.click()
    assert page.locator("dialog img").bounding_box()["width"] > 330
