"""Alerts, counts and the order of cameras on the live page. test_real_run.py has a guard's whole round."""

import re

from playwright.sync_api import expect

from foveate.report import Report
from foveate.store import counts
from tests.made import GATE, MARKUP, at, crossing, event, fetch, report, table
from tests.pages.test_live import SIZES, previewed, watching

NAME = "&lt;b&gt; '$name' ${x}"


def opened(publisher, visit, **more):
    return watching(visit(publisher.notices[0].split()[-1], **more), publisher)


@SIZES
def test_an_alert_stays_in_sight_until_it_is_acknowledged_and_its_camera_comes_first(publish, visit, width):
    cameras = {f"c{n}": GATE for n in range(10)} | {"gate": GATE | {"alerts": {NAME: {}}}}
    page = opened(publisher := publish(live=True, serve="0", cameras=cameras), visit, width=width)
    alerts = [event(n, "alert", rule=NAME, **{"class": MARKUP} | at(n)) for n in range(3)]
    publisher.write(Report(events=[*alerts, event(9, camera="c7")]))
    expect(page).to_have_title(f"(3) Alert: {NAME} at gate · foveate live")
    expect(page.locator(".waiting").first).to_contain_text(MARKUP)
    expect(page.locator(".camera.alerting .alerted")).to_have_text(f"Alert: {NAME}")
    page.wait_for_function("() => state.active.length")
    places = {name: page.get_by_role("img", name=name).bounding_box() for name in ("c0", "c7", "gate")}
    assert sorted(places, key=lambda name: (places[name]["y"], places[name]["x"])) == ["gate", "c7", "c0"]

    page.get_by_role("button", name="Enlarge c9").click()
    expect(page.locator("dialog .waiting").first).to_be_in_viewport()
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)
    button = page.get_by_role("button", name="Acknowledge", exact=True).first
    expect(button).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert width > 500 or button.bounding_box()["height"] >= 44
    button.click()
    expect(page).to_have_title(re.compile(r"^\(2\)"))
    page.get_by_role("button", name="Acknowledge all").click()
    expect(page).to_have_title("foveate live")
    expect(page.locator(".camera.alerting")).to_have_count(0)


def test_counts_are_charted_in_the_cameras_zone_with_where_objects_went_next(publish, visit):
    shapes = {"zones": {NAME: [[0, 0], [1, 0], [1, 1]]}, "directions": {"door": {"left": "in", "right": "out"}}}
    publisher = publish(live=True, serve="0", cameras={"gate": GATE | shapes | {"timezone": "Asia/Kolkata"}})
    page = opened(publisher, visit)
    visits = [[crossing(n, **at(60 * n)), event(n, "enter", pictures=False, zone=NAME, **at(200))] for n in (1, 2)]
    publisher.write(previewed([*visits[0], *visits[1], crossing(3, direction="right", **at(1800))]))
    publisher._journal.writer.flush()
    page.get_by_role("button", name="Enlarge gate").click()
    page.get_by_role("button", name="Counts").click()
    page.locator("dialog").get_by_label("Zone or line").select_option("door (line)")
    page.get_by_label("Day", exact=True).fill("2023-11-14")
    for words in "05:00: 2 in, 0 out", "06:00: 0 in, 1 out":
        expect(page.get_by_role("img", name=words)).to_be_visible()
    expect(page.locator("dialog td")).to_have_text(["door (line)", NAME, "2"])
    page.get_by_role("button", name="By day").click()
    expect(page.get_by_role("img", name="2023-11-14: 2 in, 1 out")).to_be_visible()
    head, *rows = table(fetch(page.get_by_role("link", name="Download").evaluate("link => link.href"))[1].decode())
    assert (head, sorted(row[-2:] for row in rows)) == (counts.COLUMNS, [("in", "2"), ("left", "2"), ("right", "1")])


def test_rows_wait_under_the_pointer_and_a_crossing_says_when_its_picture_is_from(publish, visit):
    page = opened(publisher := publish(live=True, serve="0", cameras={"gate": GATE}), visit)
    start = event(1, picture_time=1.0, picture_utc=at(1)["utc"], **at(1))
    publisher.write(report(events=[start, crossing(1, **at(40))]))
    rows = page.locator(".events .item")
    expect(rows.locator("img")).to_have_count(2)
    rows.first.hover()
    publisher.write(report(events=[event(2, **at(50))]))
    expect(page.locator(".events .title")).to_contain_text("1 new")
    rows.first.click()
    expect(page.locator("dialog figcaption").first).to_contain_text(re.compile("Close-up from .*:00:01"))
    expect(rows).to_have_count(3)
