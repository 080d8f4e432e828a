import time
from dataclasses import replace

import pytest

from foveate.report import Event, utc_text
from foveate.settings import Settings
from foveate.store import counts
from foveate.store.opening import open_store
from foveate.store.results import Results
from tests.made import GATE, NIGHT_S, at, crossing, event, fetch, killed, report, table


def rows(folder):
    return table((folder / "counts.csv").read_text("utf-8"))


def totals(summary, camera="gate"):
    return {kind: ways["left"] for kind, ways in summary["cameras"][camera]["counts"]["lines"].get("door", {}).items()}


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
    assert rows(publisher.folder) == [
        ("utc", "time", "camera", "zone", "line", "class", "direction", "count"),
        ("", "0", "gate", "", "door", "person", "left", "2"),
        ("", "0", "gate", "", "door", "person", "right", "1"),
        ("", "0", "gate", "yard", "", f"'{name}", "in", "2"),
        ("", "0", "gate", "yard", "", f"'{name}", "out", "1"),
        ("", "900", "gate", "", "door", "person", "left", "1"),
    ]


def test_a_quarter_hour_is_one_row_through_a_restart_and_a_kill(publish):
    now = {"time": 1.0, "utc": utc_text(time.time())}
    for ending in "close", "kill", "close", "kill":
        publisher = publish(live=True, cameras={"gate": GATE})
        for _ in range(2):
            publisher.write(report(events=[crossing(1, **now)]))
            publisher._journal.writer.flush()
        if ending == "close":
            summary = publisher.close()
        else:
            killed(publisher)
    assert (
        totals(summary) == {"person": 6} and summary["cameras"]["gate"]["since"]["lines"]["door"] == summary["started"]
    )
    assert [row[-1] for row in rows(publisher.folder)[1:]] != ["8"]
    open_store(publisher.folder)
    assert [row[-1] for row in rows(publisher.folder)[1:]] == ["8"]


@pytest.mark.parametrize("block_bytes", [7, 1 << 16])
def test_only_the_end_of_a_sites_file_is_written_again(publish, monkeypatch, block_bytes):
    monkeypatch.setattr(counts, "BLOCK_BYTES", block_bytes)
    publisher = publish(live=True, cameras={"gate": GATE})
    publisher.write(report(events=[*(crossing(1, **at(seconds)) for seconds in range(0, 7200, 300)), crossing(5)]))
    publisher.close()
    path = publisher.folder / "counts.csv"
    whole = path.read_bytes()
    with open_store(publisher.folder)[0].reading() as db:
        for seconds in -900, 0, 1000, 6300, 9000:
            path.write_bytes(whole[:-9])
            counts.write_counts(db, 1, path, NIGHT_S + seconds)
            assert path.read_bytes() == whole
        path.write_bytes(marked := whole.replace(b"left", b"LEFT", 1))
        counts.write_counts(db, 1, path, NIGHT_S + 900)
        assert path.read_bytes() == marked


@pytest.mark.parametrize("how", ["reload", "restart"])
def test_a_line_that_is_turned_round_starts_from_zero_and_the_report_has_both(publish, how):
    turned = {"gate": GATE | {"lines": {"door": GATE["lines"]["door"][::-1]}}, "yard": GATE}
    publisher = publish(live=True, cameras={"gate": GATE, "yard": GATE})
    publisher.write(report(events=[crossing(1), crossing(1, camera="yard")]))
    time.sleep(0.002)
    if how == "reload":  # The old line's last crossing comes with the new settings.
        publisher.write(replace(report(events=[crossing(2)]), settings=Settings(cameras=turned)))
    else:
        publisher.write(report(events=[crossing(2)]))
        publisher.close()
        publisher = publish(live=True, cameras=turned)
    sent = report(events=[crossing(3)])
    sent.cameras |= report(camera="yard").cameras
    publisher.write(sent)
    publisher.close()
    summary = publish(live=True, cameras=turned).close()
    assert (totals(summary), totals(summary, "yard")) == ({"person": 1}, {"person": 1})
    since = summary["cameras"]["gate"]["since"]["lines"]["door"]
    shown = [(row["totals"]["left"], row["since"]) for row in Results.of(publisher.folder).shown()["totals"]]
    assert shown == [(2, summary["started"]), (1, since), (1, summary["started"])] and since > summary["started"]


def test_a_class_that_is_corrected_after_a_restart_is_corrected_everywhere(publish, history):
    publisher, now = publish(live=True, cameras={"gate": GATE}), {"time": 1.0}
    now["utc"] = utc_text(time.time() + 1)
    crossed = crossing(1, **now)
    publisher.write(report(events=[event(1, **now), crossed]))
    publisher.close()
    publisher = publish(live=True, cameras={"gate": GATE})
    counted = {key: crossed.fields[key] for key in ("event", "time", "utc", "uid", "line", "direction")}
    relabel = {"event": "relabel", "camera": "gate", "id": 1, "class": "dog", "was": "person", "counted": [counted]}
    publisher.write(report(events=[Event(relabel | now)]))
    assert totals(publisher.close()) == {"dog": 1}
    assert [row[5:] for row in rows(publisher.folder)[1:]] == [("dog", "left", "1")]
    assert publish(live=True, cameras={"gate": GATE}).close()["found"] == {"dog": 1}
    assert history(publisher.folder, "--class", "dog").stdout.count('"class":"dog"') == 3
    assert [find.name for find in Results.of(publisher.folder).finds()] == ["dog gate/1"]


def test_a_corrected_class_does_not_look_like_a_reset_to_prometheus(publish):
    publisher, crossed = publish(serve="0"), [crossing(1), crossing(2)]
    relabel = {"event": "relabel", "camera": "gate", "time": 3, "id": 1, "class": "dog", "was": "person"}
    for events in crossed, [Event(relabel | {"counted": [crossed[0].fields]})]:
        publisher.write(report(events=events))
        metrics = fetch(publisher.notices[0].split()[-1] + "metrics")[1].decode()
        assert 'class="person",direction="left",line="door"} 2.0' in metrics
    assert 'class="dog",direction="left",line="door"} 1.0' in metrics
