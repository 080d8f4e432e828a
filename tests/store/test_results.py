import csv
import subprocess
import sys

import pytest

from foveate.pages.judging import CHANGE
from foveate.store import parts
from foveate.store.results import Results
from tests.geo.world import HOME
from tests.graph.flight import Shot, disc_detector, photograph
from tests.made import at, event, record, report, searched, table


def judge(results, key, reviewer="a", **fields):
    assert results.judge(CHANGE.validate_python({"run": "", "id": "1", "reviewer": reviewer, "keys": [key]} | fields))


@pytest.fixture
def run(publish):
    publisher = searched(publish())
    publisher.close()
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
    assert [(find["origin_time_s"], find["utc"]) for find in Results.of(publisher.folder).shown()["finds"]] == wanted
    rows = csv.DictReader((publisher.folder / "finds.csv").read_text("utf-8-sig").splitlines())
    assert [(row["origin_time_s"], row["utc"]) for row in rows] == [("3.0", wanted[0][1]), ("", noon["utc"])]


def test_a_verdict_does_not_unite_the_ground_again(run):
    results = Results.of(run)
    results.publish()
    (run / "ground.kml").unlink()
    judge(results, "gate/1", verdict="dismissed")
    results.publish()
    assert "gate/1" not in (run / "finds.kml").read_text("utf-8")
    assert not (run / "ground.kml").exists()


def test_a_page_is_sent_only_the_finds_that_changed(run):
    results = Results.of(run)
    known = results.shown()["versions"]
    assert "finds" not in results.shown(known)
    judge(results, "gate/1", verdict="dismissed")
    news = results.shown(known)
    assert ([find["key"] for find in news["finds"]], len(news["order"])) == (["gate/1"], 4)


def test_a_change_that_is_sent_twice_counts_once_and_only_its_reviewer_can_undo_it(run):
    results, first = Results.of(run), {"verdict": "confirmed"}
    for change in first, {"id": "2", "verdict": "dismissed", "replaces": ["1"]}, first, {"reviewer": "b", "undo": "2"}:
        judge(results, "gate/3", **change)
    assert [(each.verdict, each.disputed) for each in results.finds() if each.verdict] == [("dismissed", False)]


def test_a_long_history_is_split_into_parts_that_hold_each_find_once(publish, monkeypatch):
    monkeypatch.setattr(parts, "PART_VISITS", 4)
    monkeypatch.setattr(parts, "LATEST_VISITS", 2)
    for live, numbers in (False, range(100, 110)), (True, range(9)):
        publisher = publish(live=live)
        publisher.write(report(events=[event(n, pictures=False, **at(n)) for n in numbers]))
        publisher.close()
    results = Results.of(out := publisher.history)

    def exported():
        for _ in range(2):
            results.publish_an_earlier_part()
        names = "finds-0001.csv", "finds-0002.csv", "finds.csv"
        return [
            sorted(int(row[0].split("/")[-1]) for row in table((out / name).read_text("utf-8"))[1:]) for name in names
        ]

    assert exported() == [list(range(100, 110)), [0, 1, 2, 3], [4, 5, 6, 7, 8]]
    judge(results, f"{publisher.folder.name}/gate/1", verdict="dismissed")
    assert exported()[1] == [0, 2, 3]


def test_a_full_disk_stops_a_run_of_files_with_no_empty_picture_and_no_advice_to_open_a_report(tmp_path):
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
    assert done.returncode == 1 and "Run the same command again" in done.stdout, done.stdout + done.stderr
    assert "no report was written" in done.stdout
    assert not list(tmp_path.rglob("*.jpg"))


def test_a_visit_that_began_before_a_restart_keeps_its_time_of_arrival(publish):
    publisher, before = publish(live=True), {"first_time": -18.0, "picture_time": -12.0, "picture_utc": at(88)["utc"]}
    publisher.write(report(events=[event(1, "end", duration=7.5, **at(100) | {"time": 0.0}, **before)]))
    publisher.close()
    (find,) = Results.of(publisher.folder).shown()["finds"]
    assert (find["came_utc"], find["left_utc"]) == (at(82)["utc"], at(89.5)["utc"])
