"""Searching the store, and `foveate history`."""

import json
import random
import time
from dataclasses import replace

import pytest

from foveate.errors import UsageError
from foveate.report import Event, Report, utc_text
from foveate.settings import Settings
from foveate.sinks.publisher import Publisher
from foveate.store import history as searching
from foveate.store.history import Search, page, search
from foveate.store.opening import open_store
from tests.made import GATE, NIGHT_S, at, crossing, event, lines, record, report, table


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A store, and its events in order of time. They were stored out of order, and names recur in other fields."""
    rng, events = random.Random(0), []
    for n in range(400):
        kind = rng.choice(["start", "end", "sighting", "enter", "cross"])
        one = event(n // 4, kind, rng.choice(["gate", "Tür", "car"]), pictures=False, **at(n // 3)).fields
        one["class"], place = rng.choice(["person", "car"]), rng.choice(["gate", "door"])
        one |= {"enter": {"zone": place}, "cross": {"line": place, "direction": "left"}}.get(kind, {"zones": [place]})
        events.append(one)
    rng.shuffle(events)
    publisher = Publisher(Settings(cameras={"gate": GATE}, out=tmp_path_factory.mktemp("out")), live=True)
    publisher.write(Report(events=list(map(Event, events))))
    publisher.close()
    return open_store(publisher.folder)[0], sorted(events, key=lambda one: one["time"])


@pytest.mark.parametrize(
    ("query", "matches"),
    [
        ({}, lambda e: True),
        ({"camera": "car", "class": "person"}, lambda e: (e["camera"], e["class"]) == ("car", "person")),
        ({"camera": "Tür", "line": "gate"}, lambda e: (e["camera"], e.get("line")) == ("Tür", "gate")),
        ({"zone": "gate"}, lambda e: e.get("zone") == "gate" or e.get("zones") == ["gate"]),
        ({"id": 1}, lambda e: e["id"] == 1),
        ({"event": "end", "from_s": 20, "to_s": 100}, lambda e: e["event"] == "end" and 20 <= e["time"] < 100),
        ({"from_utc": at(7)["utc"], "to_utc": "2023-11-14T01:01:00+01:00"}, lambda e: 7 <= e["time"] < 60),
        ({"after": 0, "class": "car"}, lambda e: e["class"] == "car"),
    ],
)
def test_the_pages_of_a_search_hold_each_match_once_in_order_of_time(stored, monkeypatch, query, matches):
    monkeypatch.setattr(searching, "CHUNK_EVENTS", 2)
    database, events = stored
    wanted = [one for one in events if one["event"] != "sighting" and matches(one)]
    with database.reading() as db:
        assert [match.event for match in search(db, Search(**query))] == wanted != []
        found = (last := page(db, Search(**query))).matches
        while last.rest:
            found += (last := page(db, Search(**query | {"before": last.rest}))).matches
    assert [match.event for match in found] == wanted[::-1]


def test_the_work_of_a_page_does_not_grow_with_the_history(publish):
    """It is counted in steps of SQLite's machine, so the load on this one does not matter."""
    publisher, steps = publish(live=True), []
    for first, last in (0, 1000), (1000, 8000):
        kinds = ({"zones": ["yard"], "class": "car"}, {"zones": ["porch"]})
        publisher.write(
            Report(events=[event(n, "end", pictures=False, **at(n), **kinds[n % 2]) for n in range(first, last)])
        )
        wait_until_stored(publisher, last)
        with open_store(publisher.folder)[0].reading() as db:
            counted = []
            db.set_progress_handler(lambda counted=counted: counted.append(1), 50)
            for query in {}, {"zone": "porch", "class": "car"}, {"to_utc": at(60)["utc"]}, {"id": 3}, {"after": last}:
                page(db, Search(**query))
        steps.append(len(counted))
    assert 0 < steps[1] < 1.2 * steps[0]


def wait_until_stored(publisher, number):
    while (publisher.folder / "events.jsonl").read_bytes().count(b"\n") < number:
        time.sleep(0.02)


@pytest.fixture
def site(publish):
    """A camera in Berlin that is watched from 21:00 to 23:30 there, is down until 0:30, and is then restarted."""
    cameras = {"gate": GATE | {"timezone": "Europe/Berlin", "min_stay": 3600}}
    hour = {h: at(3600 * (h - 1)) for h in (21, 22.5, 23.5, 24.5, 25, 26, 27)}
    down = Event({"event": "down", "camera": "gate", "reason": "no answer"} | hour[23.5])
    for hours, events in (
        ((21, 22.5, 23.5, 24.5, 25), [crossing(1, **hour[21]), event(1, "alert", rule="r", **hour[22.5]), down]),
        ((26, 27), [crossing(2, **hour[26]), crossing(3, **hour[27], **{"class": "car"})]),
    ):
        publisher = publish(live=True, cameras=cameras)
        publisher.write(report([record() | hour[h] for h in hours], events))
        publisher.close()
    return publisher.folder


def test_events_are_printed_as_in_the_log_and_times_are_the_cameras(site, history):
    printed = history(site).stdout.splitlines()
    assert list(map(json.loads, printed)) == lines(site / "events.jsonl")
    assert [json.loads(line).get("reason") for line in printed][2:4] == ["no answer", "foveate was not running"]
    night = "--from", "2023-11-14 22:00", "--to", "2023/11/15 2:30"
    done = history(site, "--camera", "Gate", "--event", "ALERT", *night)
    assert done.stdout.splitlines() == printed[1:2]
    assert done.stderr.splitlines() == [
        "Not watched: gate, from 2023-11-14 23:30:00 CET to 2023-11-15 00:30:00 CET: no answer.",
        "Not watched: gate, from 2023-11-15 01:00:00 CET to 2023-11-15 02:00:00 CET: foveate was not running.",
    ]
    assert history(site, "--line", "door", "--class", "car").stdout.splitlines() == printed[-1:]
    assert "not watched yet" in history(site, "--from", "2023-11-01", "--to", "2023-11-02").stderr
    assert "was not running" in history(site, "--from", "2023-12-01").stderr


def test_counts_by_day_follow_the_time_zone(site, history):
    assert table(history(site, "--counts", "day").stdout) == [
        ("utc", "time", "camera", "zone", "line", "class", "direction", "count"),
        ("2023-11-13T23:00:00Z", "", "gate", "", "door", "person", "left", "1"),
        ("2023-11-14T23:00:00Z", "", "gate", "", "door", "car", "left", "1"),
        ("2023-11-14T23:00:00Z", "", "gate", "", "door", "person", "left", "1"),
    ]
    done = history(site, "--counts", "hour", "--timezone", "+05:30", "--class", "car")
    assert [row[0] for row in table(done.stdout)[1:]] == ["2023-11-15T01:30:00Z"] and "Not watched" in done.stderr


def test_a_day_on_which_the_clocks_go_back_has_25_hours(publish, history):
    publisher, first = publish(live=True, cameras={"gate": GATE}), 1_698_530_400 - NIGHT_S
    publisher.write(report(events=[crossing(n, **at(first + 1800 * n)) for n in range(-1, 51)]))
    publisher.close()
    totals = {
        interval: [
            row[-1]
            for row in table(history(publisher.folder, "--counts", interval, "--timezone", "Europe/Berlin").stdout)[1:]
        ]
        for interval in ("day", "hour")
    }
    assert totals == {"day": ["1", "50", "1"], "hour": ["1", *["2"] * 25, "1"]}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("--camera", "gat"), "no camera 'gat'. It has gate"),
        (("--zone", "door"), "no zone 'door'"),
        (("--event", "alarm"), "give one of start"),
        (("--counts", "week"), "give one of day"),
        (("--counts", "day", "--event", "cross"), "takes no --event"),
        (("--zone", "yard", "--line", "door"), "give --zone or --line"),
        (("--from", "22:00"), "give its date too"),
        (("--to", "yesterday"), "year first"),
        (("--from", "2023-11-15", "--to", "2023-11-14"), "is not after"),
        (("--timezone", "Berlin"), "not a time zone"),
    ],
)
def test_a_mistake_is_refused_and_does_not_look_like_an_empty_night(site, history, words, said):
    with pytest.raises(UsageError, match=said):
        history(site, *words)


def test_an_answer_about_a_time_outside_the_footage_or_a_camera_that_failed_says_so(publish, history):
    publisher = publish()
    publisher.write(report([record() | at(0), record() | at(5)], [crossing(1, **at(2))], state="failed", reason="cut"))
    publisher.close()
    assert history(publisher.folder, "--from", "2023-11-14T00:00:01Z").stderr == "gate failed: cut\n"
    for words in ("--from", "2023-11-15"), ("--to", "2023-11-13"):
        assert "is from 2023-11-14 00:00:00 UTC to" in history(publisher.folder, *words, "--timezone", "UTC").stderr
    for typed in "22:00:00", "20231114":
        assert "which ends at 5 s" in history(publisher.folder, "--from", typed).stderr


def test_runs_of_files_share_the_history_and_keep_their_own_logs(publish, history):
    folders = []
    for _ in range(2):
        publisher = publish()
        publisher.write(replace(report(events=[event(1), crossing(1)]), records=[record()]))
        publisher.close()
        folders.append(publisher.folder)
    out, second = folders
    everything = [json.loads(line) for line in history(out, "--event", "start").stdout.splitlines()]
    assert [one["picture"].rpartition("pictures/")[0] for one in everything] == ["", f"{second.name}/"]
    assert all((out / one["picture"]).exists() for one in everything)
    assert list(map(json.loads, history(second).stdout.splitlines())) == lines(second / "events.jsonl")
    assert [table(history(folder, "--counts", "day").stdout)[1][-1] for folder in folders] == ["2", "1"]
    assert ["here twice" in history(folder).stderr for folder in folders] == [True, False]
    assert "has no date" in history(out, "--from", utc_text(0).replace("1970", "2020")).stderr
