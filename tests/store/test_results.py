import csv
import json
import random
import subprocess
import sys
from codecs import BOM_UTF8

import pytest

from foveate.errors import UsageError
from foveate.pages.review import Review
from foveate.store.results import Results
from tests.geo.world import HOME
from tests.graph.flight import Shot, disc_detector, photograph
from tests.made import event, lines, record, report, searched

VERDICT = {"keys": ["gate/1"], "verdict": "dismissed", "note": "a rock"}


@pytest.fixture
def run(publish):
    publisher = searched(publish())
    publisher.close()
    (publisher.folder / "verdicts.jsonl").write_text(json.dumps(VERDICT) + "\n")
    return publisher.folder


def test_a_find_in_a_folder_has_the_times_of_its_own_file(publish):
    publisher = publish()
    video, photo = {"origin": "a.mp4"}, {"origin": "b.jpg"}
    noon, evening = {"utc": "2030-05-01T12:00:00.000Z"}, {"utc": "2030-05-01T18:00:00.000Z"}
    publisher.write(report([record(100) | video, record(110) | video | {"utc": "2030-05-01T10:00:01.000Z"}]))
    publisher.write(report(events=[event(13, **video)]))
    # Tracks end at the first frame of the next file.
    publisher.write(report([record(200) | photo | noon], [event(13, "end", time=20, duration=7, **video, **noon)]))
    publisher.write(report(events=[event(21, "end", score=0.5, **photo, **evening)]))
    publisher.close()
    wanted = [(3, "2030-05-01T10:00:03.000Z"), (None, noon["utc"])]
    assert [(find["origin_time_s"], find["utc"]) for find in Results(publisher.folder).shown()["finds"]] == wanted
    rows = csv.DictReader((publisher.folder / "finds.csv").read_text("utf-8-sig").splitlines())
    assert [(row["origin_time_s"], row["utc"]) for row in rows] == [("3.0", wanted[0][1]), ("", noon["utc"])]


def test_a_verdict_does_not_unite_the_ground_again(run):
    results = Results(run)
    results.publish()
    (run / "ground.kml").unlink()
    (run / "verdicts.jsonl").unlink()
    results.publish()
    assert "gate/1" in (run / "finds.kml").read_text("utf-8")
    assert not (run / "ground.kml").exists()


def test_verdicts_that_notepad_saved_still_count(run):
    (run / "verdicts.jsonl").write_bytes(BOM_UTF8 + json.dumps(VERDICT).encode() + b"\r\n\r\n")
    shown = Results(run).shown()
    assert [shown["finds"][-1][name] for name in ("key", "verdict", "note")] == ["gate/1", "dismissed", "a rock"]
    assert not shown["damage"]


def test_a_page_is_sent_only_the_finds_that_changed(run):
    results = Results(run)
    known = results.shown()["versions"]
    assert "finds" not in results.shown(known)
    (run / "verdicts.jsonl").unlink()
    news = results.shown(known)
    assert ([find["key"] for find in news["finds"]], len(news["order"])) == (["gate/1"], 4)


def test_a_change_that_is_sent_twice_counts_once_and_only_its_reviewer_can_undo_it(run):
    first = {"keys": ["gate/3"], "id": "1", "reviewer": "a", "verdict": "confirmed"}
    second = first | {"id": "2", "verdict": "dismissed", "replaces": ["1"]}
    stranger = {"keys": ["gate/3"], "id": "3", "reviewer": "b", "undo": "2"}
    (run / "verdicts.jsonl").write_text("".join(json.dumps(line) + "\n" for line in (first, second, first, stranger)))
    assert [(each.verdict, each.disputed) for each in Results(run).finds() if each.verdict] == [("dismissed", False)]


@pytest.mark.parametrize("spoil", [lambda line: line[:40], lambda line: b"\0" * len(line), lambda line: b"\xff" + line])
def test_a_line_that_is_not_json_stops_the_review_before_an_export_is_rewritten(run, spoil):
    before, whole = (run / "finds.csv").read_bytes(), (run / "events.jsonl").read_bytes().splitlines()
    (run / "events.jsonl").write_bytes(b"\n".join([*whole[:2], spoil(whole[2]), *whole[3:], b""]))
    for act in Results(run).publish, lambda: Review(run, "0"):
        with pytest.raises(UsageError, match=r"events.jsonl is damaged \(it is not JSON\) at line 3"):
            act()
    assert (run / "finds.csv").read_bytes() == before


def test_a_track_whose_lines_are_gone_is_told_of_and_the_earlier_export_is_kept(publish):
    publisher = publish()
    publisher.write(report(events=[event(1), event(2)], found={"person": 2}))
    publisher.close()
    run, log = publisher.folder, publisher.folder / "events.jsonl"
    assert not Results(run).damage()
    log.write_bytes(log.read_bytes()[:-30])
    Results(run).publish()
    assert "lacks 1 of the tracks" in (run / "report.html").read_text("utf-8")
    assert "gate/2" in (run / "finds.before-damage.csv").read_text("utf-8")


def test_a_verdict_that_cannot_be_read_is_told_of(run):
    (run / "verdicts.jsonl").write_text('{"keys": ["gate/2"], "verd\n' + json.dumps(VERDICT))
    [said] = Results(run).damage()
    assert "the first is line 1" in said


def test_a_full_disk_leaves_no_empty_picture_and_no_advice_to_open_a_report(tmp_path):
    """No file may grow past 1 kB, which is less than a picture."""
    card, model = photograph(tmp_path / "card", [Shot(0, 0, 25, 90, -90)], HOME), disc_detector(tmp_path)
    program = (
        "import resource; from foveate.cli.main import main; from foveate.sinks.publisher import Publisher\n"
        "publish = Publisher.write\n"
        "Publisher.write = lambda *a: (resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)), publish(*a))\n"
        "main()"
    )
    command = [sys.executable, "-Bc", program, "run", card, "--model", model, "--out", tmp_path / "run"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and " person in 1 frame" in done.stdout, done.stdout + done.stderr
    assert "no report was written" in done.stdout
    assert not list(tmp_path.rglob("*.jpg"))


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


@pytest.mark.parametrize("name", ["events.jsonl", "ground.jsonl", "verdicts.jsonl", "ground.geojson"])
def test_a_damaged_run_folder_is_read_or_refused_by_the_files_name(run, name):
    rng, whole = random.Random(0), lines(run / name)
    for _ in range(60):
        changed = rng.choice(whole)
        text = "".join(json.dumps(spoilt(line, rng) if line is changed else line) + "\n" for line in whole)
        (run / name).write_text(text[: rng.randrange(len(text))] if rng.random() < 0.1 else text)
        try:
            Results(run).shown()
            Results(run).publish()
        except UsageError as error:
            assert f"{name} is damaged" in str(error)


def test_a_damaged_run_is_refused_before_a_port_is_opened(run):
    (run / "events.jsonl").write_text('{"event": "end", "camera": "gate"}\n')
    with pytest.raises(UsageError, match=r"events.jsonl is damaged \(time: Field required\)"):
        Review(run, "0")
