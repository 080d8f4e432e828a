import csv
import json
import random
from codecs import BOM_UTF8

import pytest

from foveate.errors import UsageError
from foveate.outputs.pages.review import Review
from foveate.outputs.results import Results
from tests.outputs.made import event, lines, record, report, searched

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
    assert Results(run).shown()["verdicts"]["gate/1"] == {"verdict": "dismissed", "note": "a rock"}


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
