"""The map in a browser: on a phone, and on the live page."""

import numpy as np
import pytest
from playwright.sync_api import expect

from foveate.report import Report
from foveate.store.results import Results
from tests.geo.world import area_file, geo, lane, metres
from tests.made import MARKUP, event, fetch, report, table
from tests.servers import wait_for

PLOT = "(typeof map == 'undefined' ? search.map : map).view.plot"


def pixel(page, east, north):
    """Where a place is on the screen."""
    place = geo(east, north)
    page.wait_for_function(f"() => {PLOT}.shown")
    own = page.evaluate(f"at => {PLOT}.pixel({PLOT}.ground.metres(at))", [place["lon"], place["lat"]])
    box = page.locator("main .map canvas").bounding_box()
    return np.add(own, (box["x"], box["y"]))


def swipe(page, *fingers):
    """Each finger goes from one pixel to another."""
    session = page.context.new_cdp_session(page)
    for share in np.linspace(0, 1, 6):
        points = [dict(zip("xy", start + share * (end - start), strict=True)) for start, end in fingers]
        session.send(
            "Input.dispatchTouchEvent", {"type": "touchMove" if share else "touchStart", "touchPoints": points}
        )
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_on_a_phone_the_map_is_dragged_and_pinched_and_any_point_tells_what_it_is(publish, visit, tmp_path):
    publisher = publish(search_area=area_file(tmp_path / "area.kml", 0, 0, 100, 100))
    publisher.write(Report(ground=lane("gate", 20, 0, 100) + lane("gate", 90, 0, 100, 20, began=500)))
    publisher.close()
    page = visit((publisher.folder / "report.html").as_uri(), width=390)
    page.locator(".map canvas").scroll_into_view_if_needed()
    assert page.evaluate("[document.documentElement.scrollWidth, map.ground.having('begins_flight').length]") == [
        390,
        2,
    ]
    a, b, scrolled = pixel(page, 40, 50), pixel(page, 60, 50), page.evaluate("scrollY")
    swipe(page, (a, dragged := np.add(a, (30, 60))))
    assert pixel(page, 40, 50) == pytest.approx(dragged, abs=2)
    a, b = pixel(page, 40, 50), pixel(page, 60, 50)
    swipe(page, (a, a - (b - a) / 2), (b, b + (b - a) / 2))
    assert pixel(page, 60, 50) - pixel(page, 40, 50) == pytest.approx(2 * (b - a), abs=3)
    assert page.evaluate("[scrollY, visualViewport.scale]") == [scrolled, 1]
    for east, words in (55, "gap 1 · not flown"), (30, "examined"):
        page.touchscreen.tap(*pixel(page, east, 60))
        expect(page.locator(".readout")).to_contain_text(words)
        told = map(float, page.locator(".readout code").inner_text().split(","))
        assert metres(*told) == pytest.approx((east, 60), abs=0.5)


def test_the_live_page_gets_a_map_with_the_first_pose_and_a_sighting_is_confirmed_there(publish, visit):
    publisher = publish(live=True, serve="0")
    url = publisher.notices[0].split()[-1]
    publisher.write(report(events=[event(1, "sighting", score=0.76, geo=geo(0, 50), **{"class": MARKUP})]))
    page, found = visit(url), ".tile:has-text('Found')"
    expect(page.locator(found)).to_contain_text("Found01 unconfirmed sighting")
    expect(page.locator(".map")).to_be_hidden()
    publisher.write(Report(ground=lane("gate", 0, 0, 100)))
    expect(page.locator(".map")).to_contain_text("examined: 4,8", timeout=10_000)
    page.mouse.click(*pixel(page, 0, 50))
    page.wait_for_function("() => document.querySelector('dialog img').naturalWidth == 64")
    page.wait_for_timeout(600)
    for label in "Dismiss", "Undo", "Confirm":
        page.get_by_role("button", name=label, exact=True).click()
    expect(page.locator(found)).to_contain_text(f"Found11 {MARKUP}", timeout=10_000)
    wait_for(lambda: page.wait_for_timeout(20) or Results.of(publisher.folder).finds()[0].verdict == "confirmed")
    assert table(fetch(url + "exports/finds.csv")[1].decode())[1][7] == "confirmed"
    page.keyboard.press("Escape")
    page.wait_for_function(f"() => {PLOT}.names.some(name => name.text.startsWith('gate'))")
    page.close()
    publisher.close()
    assert b'"sightings":1' in fetch(publish(live=True, serve="0").notices[0].split()[-1] + "api/live")[1]
