"""run-0.1.0.tar.xz is a run folder as foveate 0.1.0 wrote it, but for the paths in its summary, which are now relative.

Two drones fly the routes "turning" and "oblique" of tests/graph/flight.py. The verdicts went through that release's
review server, and the exports are those that it wrote afterwards. Never make it again with a later version.

site-version-1.tar.xz is an `out` as the last release of version 1 wrote it, from made-up events and without its
report.html. Four people enter a zone and cross a line, and one raises an alert with a clip. That run is stopped and
reviewed. The same then happens in a second run, which is killed while the fourth person is in the zone.
"""

import csv
import json
import random
import shutil
from codecs import BOM_UTF8
from contextlib import closing
from pathlib import Path

import pytest

from foveate.errors import UsageError
from foveate.pages.review import Review
from foveate.store.results import Results
from tests.made import GATE, crossing, fetch, lines, report, table

KEPT = "name", "class", "score", "lat", "lon", "error_m", "basis", "verdict", "note", "cameras", "tracks", "picture"


@pytest.fixture
def run(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("run-0.1.0.tar.xz"), tmp_path)
    return tmp_path / "run"


def exported(run):
    rows = csv.DictReader((run / "finds.csv").read_text("utf-8-sig").splitlines())
    return sorted([row[name] for name in KEPT] for row in rows)


def areas(run):
    features = json.loads((run / "ground.geojson").read_bytes())["features"]
    return {feature["properties"]["name"]: feature["properties"]["area_m2"] for feature in features}


def test_a_run_of_the_first_release_opens_with_every_find_verdict_note_and_picture(run):
    rows, ground, logs = exported(run), areas(run), {path: path.read_bytes() for path in run.glob("*.jsonl")}
    with closing(Review(run, "0")) as review:
        shown = json.loads(fetch(review.url + "api/review")[1])
        tracks = [track for find in shown["finds"] for track in find["tracks"]]
        assert {fetch(review.url + track[name])[0] for track in tracks for name in ("picture", "view")} == {200}
        review.results.publish()
    assert [(find["key"], find.get("verdict"), find.get("note"), "disputed" in find) for find in shown["finds"]] == [
        ("turning/1", "confirmed", "red coat; waving", True),
        ("oblique/3", "confirmed", None, False),
        ("oblique/2", None, None, False),
        ("turning/4", None, None, False),
        ("turning/2", "dismissed", "a rock", False),
    ]
    flown = sorted(shape["camera"] for shape in shown["ground"]["shapes"].values() if shape and "camera" in shape)
    assert (len(tracks), shown["damage"], flown) == (10, [], ["oblique", "turning"])
    assert exported(run) == rows
    assert areas(run) == pytest.approx(ground, rel=0.01)
    assert {path: path.read_bytes() for path in logs} == logs


def test_its_verdicts_can_be_overruled_and_its_notes_edited(run):
    change = {"run": Results.of(run).summary()["started"], "reviewer": "me"}
    with closing(Review(run, "0")) as review:
        change |= {"keys": review.results.finds()[0].find.members, "replaces": [""]}
        for more in {"id": "1", "verdict": "dismissed"}, {"id": "2", "note": "a red tarp"}:
            assert fetch(review.url + "api/verdict", change | more)[0] == 200
    assert ("dismissed", "a red tarp") in [(find.verdict, find.note) for find in Results.of(run).finds()]


@pytest.fixture
def site(tmp_path):
    """Where `publish` puts its runs."""
    shutil.unpack_archive(Path(__file__).with_name("site-version-1.tar.xz"), tmp_path)
    return (tmp_path / "site").rename(tmp_path / "run")


def logs_of(folder):
    return {
        path: path.read_bytes()
        for pattern in ("*.jsonl", "counts.csv", "summary.json")
        for path in folder.rglob(pattern)
    }


def test_a_site_opens_whole_with_both_its_runs_and_goes_on_beside_them(site, publish, history):
    logs, rows, (second,) = logs_of(site), exported(site), site.glob("20*")
    publisher = publish(live=True, cameras={"gate": GATE}, serve="0")
    publisher.write(report(events=[crossing(1)]))
    page = publisher.notices[0].split()[-1]
    alerts = json.loads(fetch(page + "api/events?event=alert")[1])["events"]
    assert [fetch(page + alert["clip"]) for alert in alerts] == [(200, b"a clip")] * 2
    assert fetch(page + alerts[1]["clip"].removeprefix("out/")) == (200, b"a clip")  # as an old link has it
    publisher.close()
    assert publish(live=True, cameras={"gate": GATE}).folder == publisher.folder not in (site, second)
    with closing(Review(site, "0")) as review:
        shown = json.loads(fetch(review.url + "api/review")[1])
        assert [fetch(review.url + clip)[1] for find in shown["finds"] for clip in find.get("clips", ())] == [
            b"a clip"
        ] * 2
    said = {find["key"]: (find.get("verdict"), find.get("note")) for find in shown["finds"]}
    assert said == {
        **{"gate/1": (None, None), "gate/2": ("confirmed", "a red coat"), "gate/3": (None, None)},
        **{"gate/4": ("dismissed", None)},
        **{f"{second.name}/gate/{number}": (None, None) for number in (1, 3, 4)},
    }
    assert [row for row in exported(site) if second.name not in row[0]] == rows
    assert [row["totals"] for row in shown["totals"]] == [
        {"in": 8, "out": 7},
        {"left": 8, "right": 0},
        {"left": 1, "right": 0},
        {"": 2},
    ]
    ends = history(site, "--event", "end")
    assert [json.loads(line).get("cut_off") for line in ends.stdout.splitlines()] == [None] * 7 + [True]
    assert "foveate was not running" in ends.stderr
    assert {path: path.read_bytes() for path in logs} == logs


def test_a_verdict_goes_to_the_log_of_its_own_run_and_shows_in_both_reviews(site):
    (second,), change = site.glob("20*"), {"id": "9", "reviewer": "me", "verdict": "confirmed"}
    with closing(Review(site, "0")) as review:
        change |= {"run": review.results.summary()["started"]}
        assert fetch(review.url + "api/verdict", change | {"keys": ["elsewhere/gate/4"]})[0] == 400
        assert fetch(review.url + "api/verdict", change | {"keys": [f"{second.name}/gate/4"]})[0] == 200
    assert lines(second / "verdicts.jsonl")[0]["keys"] == ["gate/4"]
    assert [find.find.key for find in Results.of(second).finds() if find.verdict] == ["gate/4"]
    assert [find.verdict for find in Results.of(site).finds() if find.find.key == "gate/4"] == ["dismissed"]


def test_counts_whose_events_were_deleted_come_from_counts_csv(site, history):
    for log in site.glob("archive/*/events.jsonl"):
        log.unlink()
    assert sum(int(row[-1]) for row in table(history(site, "--counts", "day", "--line", "door").stdout)[1:]) == 8


def test_a_limit_deletes_the_periods_of_an_old_run_but_not_its_counts(site, publish, history):
    (site / "notes.txt").write_text("mine")
    publish(live=True, cameras={"gate": GATE}, outputs={"keep_gb": 1e-6}).close()
    assert not [*site.rglob("*.jpg"), *site.rglob("*.mp4"), *site.glob("archive/*")]
    assert all((site / name).exists() for name in ("notes.txt", "summary.json", "counts.csv", "verdicts.jsonl"))
    assert not (done := history(site)).stdout and "deleted under a retention limit" in done.stderr
    assert sum(int(row[-1]) for row in table(history(site, "--counts", "day", "--line", "door").stdout)[1:]) == 8


def test_verdicts_that_notepad_saved_count_and_one_that_cannot_be_read_is_told_of(run):
    verdict = json.dumps({"keys": ["oblique/2", "turning/3"], "verdict": "dismissed"}).encode()
    assert not Results.of(run).damage()
    (run / "verdicts.jsonl").write_bytes(BOM_UTF8 + verdict + b'\r\n\r\n{"keys": ["gate/2"], "verd\n')
    results = Results.of(run)
    assert [find.verdict for find in results.finds()] == [None] * 4 + ["dismissed"]
    assert "the first is line 3" in results.damage()[0]


@pytest.mark.parametrize("spoil", [lambda line: line[:40], lambda line: b"\0" * len(line), lambda line: b"\xff" + line])
def test_a_line_that_is_not_json_stops_a_review_but_not_a_new_run(run, publish, spoil):
    before, whole = (run / "finds.csv").read_bytes(), (run / "events.jsonl").read_bytes().splitlines()
    (run / "events.jsonl").write_bytes(b"\n".join([*whole[:2], spoil(whole[2]), *whole[3:], b""]))
    with pytest.raises(UsageError, match=r"events.jsonl is damaged \(it is not JSON\) at line 3"):
        Review(run, "0")
    assert "at line 3" in publish().close()["warnings"][0]
    assert (run / "finds.csv").read_bytes() == before
    (run / "events.jsonl").write_bytes(b"\n".join([*whole, b""]))
    assert len(Results.of(run).finds()) == 5


def test_a_track_whose_lines_are_gone_is_told_of_and_the_earlier_export_is_kept(run):
    before = (run / "finds.csv").read_bytes()
    (run / "events.jsonl").write_bytes(b"".join((run / "events.jsonl").read_bytes().splitlines(True)[1:]))
    Results.of(run).publish()
    assert "lacks 1 of the tracks" in (run / "report.html").read_text("utf-8")
    assert (run / "finds.before-damage.csv").read_bytes() == before


def spoilt(value, rng):
    """The value with one part, at any depth, removed or replaced."""
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        value = value.copy()
        at = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if rng.random() < 0.2:
            del value[at]
        else:
            value[at] = spoilt(value[at], rng)
        return value
    return rng.choice([None, True, 0, -1, 100.5, 1e300, "", "x", [], [[]], {}, {"lat": 1}])


@pytest.mark.parametrize("name", ["events.jsonl", "ground.jsonl", "verdicts.jsonl", "summary.json"])
def test_a_damaged_run_folder_is_read_or_refused_by_the_files_name(run, name):
    rng, whole = (
        random.Random(0),
        lines(run / name)[:8] if name.endswith("l") else [json.loads((run / name).read_text())],
    )
    (run / "frames.jsonl").write_text("")
    (run / "ground.jsonl").write_text("")
    for _ in range(25):
        changed = rng.choice(whole)
        text = "".join(json.dumps(spoilt(line, rng) if line is changed else line) + "\n" for line in whole)
        (run / name).write_text(text[: rng.randrange(len(text))] if rng.random() < 0.1 else text)
        (run / "history.sqlite").unlink(missing_ok=True)
        try:
            Results.of(run).publish()
        except UsageError as error:
            assert name in str(error) or "version" in str(error)
