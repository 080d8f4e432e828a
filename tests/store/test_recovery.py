import json
import os
import subprocess
import sys

import pytest

from foveate.pages.review import Review
from foveate.store.recovery import LOCK, end_open_visits
from tests.made import event, lines, report
from tests.servers import unended, wait_for

PROGRAM = """
from foveate.sinks.publisher import Publisher, Settings
from tests.made import event, record, report
publisher = Publisher(Settings(cameras={"gate": {"source": "gate.mp4"}}, out=%r), live=True)
enter = event(2, "enter", pictures=False, zone="yard")
publisher.write(report([record(50)], [event(1), event(2), enter, event(1, "end")]))
input()"""


@pytest.fixture
def killed(tmp_path):
    """The folder of a live run that was killed with id 2 in a zone, in the middle of writing a line."""
    run = tmp_path / "run"
    with subprocess.Popen([sys.executable, "-c", PROGRAM % str(run)], stdin=subprocess.PIPE) as process:
        wait_for((run / "summary.json").exists, 60)
        wait_for(lambda: sum(log.read_bytes().count(b"\n") for log in run.glob("*.jsonl")) == 5)
        os.utime(run / "summary.json", (0, 0))
        assert end_open_visits(run) == []  # It is only slow.
        process.kill()
    with (run / "events.jsonl").open("ab") as log:
        log.write(b'{"event": "sta')
    return run


def test_the_next_run_ends_a_killed_runs_visits_once_and_marks_them_as_cut_off(killed, publish):
    assert "was killed" in publish(live=True).notices[0]
    assert not publish(live=True).notices
    events = lines(killed / "events.jsonl")
    assert [(e["event"], e["id"], e["time"], e["cut_off"]) for e in events[4:]] == [
        ("leave", 2, 5.0, True),
        ("end", 2, 5.0, True),
    ]
    assert (events[4]["dwell"], unended(events), len({e["uid"] for e in events})) == (3.0, {}, 6)
    assert json.loads((killed / "summary.json").read_bytes())["finished"] is False


def test_a_review_ends_them_too(killed):
    Review(killed, "0").close()
    assert unended(lines(killed / "events.jsonl")) == {}


def test_a_run_of_the_first_release_is_ended_only_once_its_summary_is_old(publish):
    publisher = publish()
    publisher.write(report(events=[event(1)]))
    summary, run = publisher.close(), publisher.folder
    assert not (run / LOCK).exists()
    del summary["closed"]
    (run / "summary.json").write_text(json.dumps(summary | {"finished": False}))
    assert end_open_visits(run) == []
    os.utime(run / "summary.json", (0, 0))
    assert [one.fields["event"] for one in end_open_visits(run)] == ["end"]
