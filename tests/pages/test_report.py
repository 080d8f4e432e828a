import time

from playwright.sync_api import expect

from foveate.store import results, retention
from tests.made import MARKUP, event, record, report, searched


def test_the_report_opens_from_a_moved_folder_with_finds_calls_and_ground(publish, visit, tmp_path):
    publisher = searched(publish())
    publisher.close()
    page = visit((publisher.folder.rename(tmp_path / "moved #1") / "report.html").as_uri())
    expect(page.locator(".banner")).to_contain_text("Never examined: 50%")
    expect(page.locator(".tiles")).to_contain_text("30× fewer than slicing")
    expect(page.locator(".card")).to_contain_text(["gate/2 90%", "gate/1 70%", f"{MARKUP} gate/3 60%", "gate/5 99%"])
    expect(page.locator(".map")).to_contain_text("seen, but not examined: 1.7 ha")
    page.locator(".map canvas").click()  # The best find lies at the centre.
    expect(page.locator("dialog")).to_contain_text("47.002000, 8.000500 ± 4 m")
    expect(page.locator("dialog")).to_contain_text("2 tracks were merged")
    page.wait_for_function(
        "() => [...document.querySelectorAll('dialog img')].map(i => i.naturalWidth) == '64,96,64,96,64,96'"
    )


def test_the_report_has_the_totals_of_zones_lines_and_rules(publish, visit):
    publisher = publish()
    crossings = [event(n, "cross", pictures=False, line="door", direction="left") for n in (1, 2)]
    entry = event(1, "enter", pictures=False, zone="yard", **{"class": MARKUP})
    publisher.write(report(events=[*crossings, entry, event(1, "alert", rule="night")]))
    publisher.close()
    page = visit((publisher.folder / "report.html").as_uri())
    expect(page.locator(".totals td")).to_have_text(
        [
            *("gate", "Zone yard", MARKUP, "1 in · 0 out"),
            *("gate", "Line door", "person", "2 left · 0 right"),
            *("gate", "Rule night", "", "1 alert"),
        ]
    )


def test_a_find_in_a_dated_recording_shows_when_it_came_and_left_and_its_place_in_the_file(publish, visit):
    publisher, dated = publish(), {"origin": "night/ch1.mp4", "utc": "2030-05-01T03:15:00.000Z"}
    publisher.write(report([record(0) | dated], [event(76, "end", **dated)]))
    publisher.close()
    page = visit((publisher.folder / "report.html").as_uri())
    came, left = (page.evaluate(f"new Date('2030-05-01T03:16:{s}Z').toLocaleTimeString()") for s in (15, 16))
    expect(page.locator(".card")).to_contain_text(f"{came} – {left} · ch1.mp4")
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


def test_the_report_of_a_long_live_run_holds_the_latest_finds_and_says_so(publish, visit, monkeypatch):
    monkeypatch.setattr(retention, "PERIOD_BYTES", 1)
    monkeypatch.setattr(results, "ARCHIVED_EVENT_BYTES", 1)
    publisher = publish(live=True)
    for number in range(5):
        publisher.write(report([record()], [event(number)]))
        time.sleep(0.002)
    publisher.close()
    page = visit((publisher.folder / "report.html").as_uri())
    expect(page.locator(".banner")).to_contain_text("Only the latest")
    expect(page.locator(".card")).to_contain_text(["0:03", "0:04"])
