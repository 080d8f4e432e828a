import re

from playwright.sync_api import expect

from foveate.store import parts
from foveate.store.results import Results
from tests.made import MARKUP, at, event, record, report, searched
from tests.pages.conftest import saved


def test_the_report_opens_from_a_moved_folder_with_finds_calls_and_ground(publish, visit, tmp_path):
    publisher = searched(publish())
    publisher.close()
    page = visit((publisher.folder.rename(tmp_path / "moved #1") / "report.html").as_uri())
    expect(page.locator(".banner")).to_contain_text("Never examined: 50%")
    expect(page.locator(".tiles")).to_contain_text("30× fewer than slicing")
    expect(page.locator(".card")).to_contain_text(["gate/2 90%", "gate/1 70%", f"{MARKUP} gate/3 60%", "gate/5 99%"])
    expect(page.locator(".map")).to_contain_text("seen, but not examined: 1.7 ha")
    expect(page.locator(".map")).to_contain_text("under trees")
    for link in page.locator(".exports a").all():
        assert (tmp_path / "moved #1" / link.get_attribute("href")).is_file()
    page.locator(".map canvas").click()  # The best find lies at the centre.
    page.wait_for_function("() => map.view.plot.names.some(name => name.text == 'person gate/2')")
    expect(page.locator("dialog .map canvas")).to_be_visible()
    expect(page.locator("dialog")).to_contain_text("47.002000, 8.000500 ± 4 m")
    expect(page.locator("dialog")).to_contain_text("2 tracks were merged")
    page.wait_for_function(
        "() => [...document.querySelectorAll('dialog img')].map(i => i.naturalWidth) == '64,96,64,96,64,96'"
    )


def test_a_bright_sky_opens_no_report_with_an_alarm(publish, visit):
    publisher = publish()
    publisher.write(report(missed_share=0.22, missed_causes={"glare": 0.22}))
    publisher.close()
    page = visit((publisher.folder / "report.html").as_uri())
    expect(page.locator(".banners")).to_contain_text("bright sky: 22% of gate")
    expect(page.locator(".banner")).to_have_count(0)
    expect(page.locator(".tile").last).to_contain_text("Never examined0%")
    expect(page.locator("table")).to_contain_text("22% · glare")


def test_the_report_has_the_totals_of_zones_lines_and_rules(publish, visit):
    publisher = publish()
    crossings = [event(n, "cross", pictures=False, line="door", direction="left") for n in (1, 2)]
    entry = event(1, "enter", pictures=False, zone="yard", **{"class": MARKUP})
    publisher.write(report(events=[*crossings, entry, event(1, "alert", rule="night")]))
    publisher.close()
    page = visit((publisher.folder / "report.html").as_uri())
    expect(page.locator(".totals td")).to_have_text(
        [
            *("gate", "Zone yard", MARKUP, "1 in · 0 out", "the footage's start"),
            *("gate", "Line door", "person", "2 left · 0 right", "the footage's start"),
            *("gate", "Rule night", "", "1 alert", "the footage's start"),
        ]
    )


def test_a_find_in_a_dated_recording_shows_when_it_came_and_left_and_its_place_in_the_file(publish, visit):
    publisher, dated = publish(), {"origin": "night/ch1.mp4", "utc": "2030-05-01T03:15:00.000Z"}
    publisher.write(report([record(0) | dated], [event(76, "end", **dated)]))
    publisher.close()
    page = visit((publisher.folder / "report.html").as_uri())
    came, left = (page.evaluate(f"new Date('2030-05-01T03:16:{s}Z').toLocaleTimeString()") for s in (15, 16))
    expect(page.locator(".card")).to_contain_text(f"{came} – {left}")
    page.locator(".card").click()
    expect(page.locator(".facts")).to_contain_text("night/ch1.mp4 · 1:15")


def test_a_merged_find_is_on_the_timeline_of_each_camera_that_saw_it(publish, visit):
    cameras = {name: {"source": f"{name}.mp4"} for name in ("gate", "yard")}
    publisher, geo = publish(cameras=cameras), {"lat": 47, "lon": 8, "error_m": 4.0, "basis": "ground"}
    sent = report(events=[event(1, "end", name, geo=geo, still=True) for name in cameras])
    sent.cameras |= report(camera="yard").cameras
    publisher.write(sent)
    publisher.close()
    page = visit((publisher.folder / "report.html").as_uri())
    expect(page.locator(".card")).to_have_count(1)
    assert [lane.locator(".visit").count() for lane in page.locator(".lane").all()] == [1, 1]


def test_a_run_that_found_nothing_says_so_and_fits_a_phone(publish, visit):
    publisher = publish()
    publisher.close()
    page = visit((publisher.folder / "report.html").as_uri(), width=390)
    expect(page.locator("main")).to_contain_text("Nothing was confirmed")
    assert "NaN" not in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_report_and_the_review_of_a_long_history_lead_to_its_earliest_finds(publish, visit, review, monkeypatch):
    monkeypatch.setattr(parts, "PART_VISITS", 2)
    monkeypatch.setattr(parts, "LATEST_VISITS", 1)
    publisher = publish(live=True)
    publisher.write(report(events=[event(number, **at(number)) for number in range(5)]))
    publisher.close()
    Results.of(publisher.folder).publish_an_earlier_part()
    for url, rows in ((publisher.folder / "report.html").as_uri(), ".card"), (review(publisher.folder, "0"), ".item"):
        page = visit(url)
        expect(page.locator(rows)).to_contain_text(["gate/2", "gate/3", "gate/4"])
        page.get_by_text("The history has 2 such pages").click()
        page.locator(".parts a").last.click()
        expect(page.locator(rows)).to_have_text([re.compile("gate/0"), re.compile("gate/1")])
    page.keyboard.press("d")
    saved(page)
    expect(page.locator(rows)).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_role("link", name="finds-0001.csv").click()
    assert download.value.path().read_text("utf-8").count("person gate/") == 1
