import csv
import io
import json
import subprocess
import sys
import timeit
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from foveate.errors import UsageError
from foveate.pages.review import Review
from foveate.store.results import Results
from tests.made import MARKUP, event, fetch, many_finds, record, report, searched
from tests.pages.conftest import SELECTED, saved
from tests.servers import free_port, wait_for


@pytest.fixture
def run(publish):
    publisher = searched(publish())
    publisher.close()
    return publisher.folder


def change(run, **fields):
    started = json.loads((run / "summary.json").read_text())["started"]
    return {"run": started, "id": str(uuid4()), "reviewer": "a", "keys": ["gate/1"]} | (
        fields or {"verdict": "dismissed"}
    )


def read_verdicts(run):
    """The verdict and the note of each find that has either."""
    return {each.find.key: (each.verdict, each.note) for each in Results.of(run).finds() if each.verdict or each.note}


def test_finds_are_judged_from_the_keyboard_and_the_exports_follow(run, review, visit):
    page = visit(review(run, "0"))
    expect(page.locator(".item")).to_contain_text(["person gate/2 90%", "person gate/1 70%", MARKUP, "sighting"])
    page.context.grant_permissions(["clipboard-read"])
    page.keyboard.press("y")
    assert page.evaluate("navigator.clipboard.readText()") == "47.002000, 8.000500"
    page.keyboard.type(f"ncud {MARKUP}\n" + "cdd" + "u")
    expect(page.locator(SELECTED)).to_contain_text("60%")
    saved(page)
    page.keyboard.type("jc")
    saved(page)
    page.reload()
    expect(page.locator(".item .pill")).to_have_text(["confirmed", "confirmed", "dismissed"])
    expect(page.locator(".item").first).to_contain_text(f"cud {MARKUP}")
    with page.expect_download() as download:
        page.get_by_role("link", name="finds.csv").click()
    rows = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert [(row["score"], row["verdict"], row["note"]) for row in rows] == [
        ("0.9", "confirmed", f"cud {MARKUP}"),
        ("0.99", "confirmed", ""),
        ("0.6", "", ""),
    ]
    expect(visit((run / "report.html").as_uri()).locator(".card .pill")).to_have_count(3)


def test_new_finds_appear_while_the_run_goes_on_and_the_selection_stays(publish, review, visit):
    publisher = searched(publish(live=True))
    wait_for(lambda: (publisher.folder / "ground.jsonl").exists() and (publisher.folder / "summary.json").exists())
    page = visit(review(publisher.folder, "0"), width=390)
    expect(page.locator("header")).to_contain_text("0 of 4 reviewed · 3 found · the run is still going")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.keyboard.type("nhalf a no")
    publisher.write(report(events=[event(9, score=0.95)]))
    expect(page.locator(".item").first).to_contain_text("95%")
    page.keyboard.type("te\nd")
    saved(page)
    publisher.close()
    assert read_verdicts(publisher.folder) == {"gate/2": ("dismissed", "half a note")}
    assert "gate/2" not in (publisher.folder / "finds.csv").read_text()


def test_two_servers_on_one_folder_lose_nothing_even_after_a_cut_line(run, review):
    (run / "verdicts.jsonl").write_text('{"keys": ["gate/1"], "verd')
    urls = [review(run, "0") + "api/verdict" for _ in range(2)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: fetch(urls[n % 2], change(run, note=f"<{n}>")), range(40)))
    assert sorted(read_verdicts(run)["gate/1"][1].split("; ")) == sorted(f"<{n}>" for n in range(40))


def test_a_verdict_survives_a_kill_and_one_made_meanwhile_is_saved_after_the_restart(run, visit):
    program = "from foveate.cli.main import main; main()"
    command = [sys.executable, "-c", program, "review", run, "--serve", str(free_port())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
        try:
            page = visit(next(word for word in first.stdout.readline().split() if "://" in word), faults=True)
            page.keyboard.press("d")
            saved(page)
        finally:
            first.kill()
    page.keyboard.press("d")
    expect(page.locator("article .banner.bad")).to_be_visible()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as second:
        try:
            wait_for(lambda: (run / "finds.csv").read_text().count("gate/") == 2)  # One find's name and picture.
        finally:
            second.terminate()
    assert read_verdicts(run) == dict.fromkeys(["gate/1", "gate/2"], ("dismissed", ""))


@pytest.mark.parametrize("address", [None, "0"])
def test_a_verdict_given_while_the_server_is_down_and_undo_outlast_the_page(run, visit, address):
    with closing(Review(run, address)) as first:
        page = visit("about:blank", faults=True)
        page.route("**/api/verdict", lambda route: route.abort())  # On an open page, it would apply only in a moment.
        page.goto(first.url)
        page.keyboard.press("d")
        expect(page.locator("article .banner.bad")).to_contain_text("Not saved yet")
        context = page.context
        page.close()
    assert not read_verdicts(run)
    with closing(Review(run)) as second, closing(Review(run)) as beside:
        assert first.url == second.url != beside.url
        assert not second.notice and f"--serve {urlsplit(first.url).port}" in beside.notice
        (page := context.new_page()).goto(second.url)
        wait_for(lambda: page.wait_for_timeout(20) or read_verdicts(run) == {"gate/2": ("dismissed", "")})
        page.reload()
        page.keyboard.press("u")
        saved(page)
        assert not read_verdicts(run)


def test_a_report_and_a_review_of_10_000_finds_each_open_in_two_seconds(publish, review, visit):
    page, folder = visit("about:blank"), many_finds(publish())
    assert min(timeit.repeat(lambda: page.goto((folder / "report.html").as_uri()), number=1, repeat=3)) < 2
    assert "Finds (10,000)" in page.inner_text("main")
    url = review(folder, "0")
    assert min(timeit.repeat(lambda: page.goto(url), number=1, repeat=3)) < 2
    assert "0 of 10,000" in page.inner_text("header")
    assert page.locator(".item").count() < 30


def test_only_the_runs_own_pictures_and_exports_are_served(run, review, tmp_path):
    (tmp_path / "private.jpg").write_text("private")
    (run / "pictures" / "link.jpg").symlink_to(tmp_path / "private.jpg")
    url = review(run, "0")
    assert fetch(url + "pictures/gate/1-end-view.jpg")[0] == fetch(url + "exports/ground.kml")[0] == 200
    outside = ["../../private.jpg", "%2e%2e/%2e%2e/private.jpg", f"{tmp_path}/private.jpg", "link.jpg", "%00.jpg"]
    for path in (*(f"pictures/{name}" for name in outside), "summary.json", "exports/summary.json"):
        assert fetch(url + path)[0] == 404, path


def test_a_change_that_is_malformed_or_meant_for_another_run_is_refused(run, review):
    url = review(run, "0") + "api/verdict"
    assert fetch(url, change(run, verdict="maybe"))[0] == 400
    assert fetch(url, change(run, note="x" * 2001))[0] == 400
    assert fetch(url, change(run) | {"run": "yesterday"})[0] == 409
    assert not read_verdicts(run)


def test_another_site_in_the_same_browser_reads_no_picture_and_changes_no_verdict(run, review, visit, publish):
    url, other = review(run, "0"), publish(serve="0").notices[0].split()[-1]
    attempt = """async ([url, change]) => {
      const body = JSON.stringify(change), headers = {"Content-Type": "application/json"};
      const image = Object.assign(new Image(), {src: url + "pictures/gate/1-end-view.jpg"});
      const tries = await Promise.allSettled([image.decode(), fetch(url + "api/review"),
        fetch(url + "api/verdict", {method: "POST", body, mode: "no-cors"}),
        fetch(url + "api/verdict", {method: "POST", body, headers})]);
      return tries.map(each => each.status);
    }"""
    assert visit(other + "health", faults=True).evaluate(attempt, [url, change(run)]) == ["rejected"] * 4
    assert not read_verdicts(run)
    assert visit(url, faults=True).evaluate(attempt, [url, change(run)]) == ["fulfilled"] * 4


def test_a_token_in_the_address_lets_the_page_work(run, review, visit):
    url = review(run, "0", "my-secret")
    assert "my-secret" not in url
    page = visit(url.replace("YOUR_TOKEN", "my-secret"))
    page.keyboard.press("c")
    saved(page)
    assert read_verdicts(run) == {"gate/2": ("confirmed", "")}


def test_a_folder_that_is_no_run_gets_one_line_that_names_the_run_inside(run, tmp_path):
    with pytest.raises(UsageError, match=r"is not a run.*such as .*run"):
        Review(tmp_path, "0")
    with pytest.raises(UsageError, match="is not a run"):
        Review(run / "pictures", "0")


def test_the_review_of_an_out_has_all_its_runs_and_that_of_a_dated_folder_its_own(run, publish, review, visit):
    (again := searched(publish())).close()
    page = visit(review(run / "summary.json", "0"))
    expect(page.locator("header")).to_contain_text("0 of 8 reviewed")
    page.locator(".item", has_text=f"{again.folder.name}/gate/1").click()
    page.wait_for_function("() => document.querySelector('.find img').naturalWidth == 64")
    page.keyboard.press("d")
    saved(page)
    assert read_verdicts(again.folder) == {"gate/1": ("dismissed", "")}


def test_a_find_on_a_card_is_shown_at_its_place_in_its_own_file_under_the_runs_warnings(publish, review, visit):
    publisher = searched(publish())
    video, photo = {"origin": "DCIM/100MEDIA/DJI_0002.MP4"}, {"origin": "DCIM/100MEDIA/DJI_0003.JPG"}
    events = [event(676, "end", score=0.98, **video), event(701, "end", score=0.97, **photo)]
    sent = report([record(6000) | video, record(7000) | photo], events)
    sent.warnings = [MARKUP]
    publisher.write(sent)
    publisher.close()
    page = visit(review(publisher.folder, "0"))
    expect(page.locator(".item .clip.quiet")).to_contain_text(["DJI_0002.MP4 · 1:15 · gate", "DJI_0003.JPG · gate"])
    expect(page.locator(".facts")).to_contain_text("it is on no map")
    page.get_by_text("1 warning from the run").click()
    expect(page.locator(".warnings .banner")).to_have_text(MARKUP, use_inner_text=True)
    expect(page.get_by_role("link", name="ground.kml")).to_be_visible()
