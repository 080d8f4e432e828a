import csv
import time

from foveate.report import utc_text
from foveate.store.counts import CountsFile
from tests.made import event, fetch, report


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [tuple(row) for row in csv.reader(file)]


def crossing(number, **more):
    return event(number, "cross", pictures=False, **{"line": "door", "direction": "left"} | more)


def test_totals_are_in_the_file_by_quarter_hour_and_in_the_summary_and_the_metrics(publish):
    publisher, name = publish(serve="0"), '=SUM(1), "x"'
    stays = [event(7, kind, pictures=False, zone="yard", **{"class": name}) for kind in ("enter", "leave", "enter")]
    stays.append(event(7, "leave", pictures=False, zone="yard", cut_off=True, **{"class": name}))
    publisher.write(report(events=[crossing(1), crossing(899), crossing(900), crossing(2, direction="right"), *stays]))
    metrics = fetch(publisher.notices[0].split()[-1] + "metrics")[1].decode()
    assert 'foveate_line_crossings_total{camera="gate",class="person",direction="left",line="door"} 3.0' in metrics
    assert publisher.close()["cameras"]["gate"]["counts"] == {
        "zones": {"yard": {name: {"in": 2, "out": 1}}},
        "lines": {"door": {"person": {"left": 3, "right": 1}}},
    }
    assert rows(publisher.folder / "counts.csv") == [
        ("utc", "time", "camera", "zone", "line", "class", "direction", "count"),
        ("", "0", "gate", "", "door", "person", "left", "2"),
        ("", "0", "gate", "", "door", "person", "right", "1"),
        ("", "0", "gate", "yard", "", f"'{name}", "in", "2"),
        ("", "0", "gate", "yard", "", f"'{name}", "out", "1"),
        ("", "900", "gate", "", "door", "person", "left", "1"),
    ]


def test_a_live_run_holds_only_its_last_intervals_and_the_file_has_each_once(tmp_path, monkeypatch):
    counts = CountsFile(tmp_path / "counts.csv", live=True)
    for now_s in range(0, 86_400, 300):
        monkeypatch.setattr(time, "time", lambda now_s=now_s: now_s)
        counts.add([crossing(1, utc=utc_text(now_s)).fields])
        counts.save()
    assert len(counts._rows) <= 3
    found = rows(tmp_path / "counts.csv")[1:]
    assert [row[0] for row in found[:2]] == ["1970-01-01T00:00:00Z", "1970-01-01T00:15:00Z"]
    assert [row[-1] for row in found] == ["3"] * 96
