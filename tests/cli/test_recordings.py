"""Runs of recordings with quiet stretches and gaps, from the command's flags to the events and the closing lines."""

import av
import pytest
import typer
from typer.testing import CliRunner

from foveate.cli import run as command
from foveate.cli.console import Console
from foveate.pipeline.plan import make_plan
from foveate.pipeline.session import Session
from foveate.settings.load import make_settings
from foveate.store.folder import read_lines
from tests.servers import unended
from tests.stage import box, find_magenta, ground, painted

GROUND = ground((480, 270))


def film(path, seconds, place_at):
    """`place_at` gives the visitor's x at a time, or None. Key frames are 2 s apart."""
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        options = {"g": "20", "sc_threshold": "0", "preset": "ultrafast"}
        stream, picture, last = container.add_stream("libx264", 10, options, width=480, height=270), None, None
        for tick in range(10 * seconds):
            if (x := place_at(tick / 10)) != last or picture is None:
                rgb, last = GROUND if x is None else painted(GROUND, box(round(x), 100)), x
                picture = av.VideoFrame.from_ndarray(rgb).reformat(format="yuv420p")
            picture.pts = tick
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def run(source, out, **flags):
    session = Session(make_plan(make_settings(source, out=out, class_names=["person"], **flags), find_magenta, 416))
    with Console(session) as console:
        for report in session.reports():
            console.show(report)
    console.sum_up()
    return session.summary, list(read_lines(out / "events.jsonl"))


@pytest.mark.parametrize("min_stay", [2, 10])
def test_someone_who_stands_still_stays_one_visit_while_only_key_frames_are_decoded(tmp_path, capsys, min_stay):
    def visitor(time_s):
        return 60 * (min(time_s - 8.5, 2) + max(time_s - 70, 0)) if 8.5 <= time_s < 72 else None

    summary, events = run(film(tmp_path / "yard.mp4", 90, visitor), tmp_path / "run", min_stay=min_stay)
    assert [event["event"] for event in events] == ["start", "end"]
    assert 8.5 <= events[0]["time"] <= 9.5 and "cut_off" not in events[1]
    assert 72 <= events[1]["time"] <= {2: 81, 10: 87}[min_stay]
    camera, said = summary["cameras"]["yard"], capsys.readouterr()
    assert (camera["source_frames"], camera["decoded_frames"]) == (900, camera["frames"])
    assert camera["decoded_share"] == pytest.approx(camera["frames"] / 900, abs=1e-4) and camera["frames"] < 450
    assert f"Decoded {camera['decoded_share']:.1%} of 900 frames." in said.out
    assert " of 900 frames" in said.err and "revisit" not in said.out


def test_a_visit_ends_before_a_gap_in_the_recording_and_nothing_is_blamed_for_it(tmp_path, capsys):
    for name in "20270102_031500.mp4", "20270102_041500.mp4":
        film(tmp_path / "night" / name, 3, lambda time_s: 100)
    _, events = run(tmp_path / "night", tmp_path / "run", timezone="UTC")
    assert [event["event"] for event in events] == ["start", "end"] * 2 and not unended(events)
    assert (events[1]["utc"], events[1]["cut_off"]) == ("2027-01-02T03:15:02.900Z", True)
    assert events[2]["time"] == pytest.approx(3600, abs=1) and events[3]["duration"] <= 3
    assert "revisit" not in capsys.readouterr().out


def test_the_closing_lines_have_the_totals_of_each_zone_line_and_rule(tmp_path, capsys):
    shapes = {"lines": {"door": [[0.5, 0], [0.5, 1]]}, "zones": {"east": [[0.7, 0], [1, 0], [1, 1], [0.7, 1]]}}
    source = film(tmp_path / "yard.mp4", 4, lambda time_s: 100 + 70 * time_s)
    run(source, tmp_path / "run", alerts={"passing": {"line": "door"}}, **shapes)
    totals = "yard, zone east: 1 in, 0 out.\nyard, line door: 1 left, 0 right.\nyard, rule passing: 1 alert.\n"
    assert totals in capsys.readouterr().out
    run(source, tmp_path / "named", directions={"door": {"left": "arriving"}}, **shapes)
    assert "yard, line door: 1 arriving, 0 right.\n" in capsys.readouterr().out


def test_the_flags_reach_the_camera(monkeypatch):
    got, app = [], typer.Typer()
    monkeypatch.setattr(
        command, "_run", lambda sources, stopper, resumable, **f: got.append(make_settings(sources, **f))
    )
    app.command()(command.run)
    flags = "--from 1:30 --to 200 --timezone UTC --min-stay 2 --fps 5 --sequence-fps 25 --pixel-aspect 2"
    assert CliRunner().invoke(app, ["a.mp4", *flags.split()]).exit_code == 0
    assert got[0].cameras["a"].model_dump(exclude_unset=True, exclude={"source"}) == {
        **{"from_": "1:30", "to": "200", "timezone": "UTC"},
        **{"min_stay": 2, "fps": 5, "sequence_fps": 25, "pixel_aspect": 2},
    }
