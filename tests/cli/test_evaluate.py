import json
import subprocess
import sys

import pytest

from bench.throughput.replay import Trial
from bench.throughput.study import Study
from foveate.cli.evaluate import evaluate
from foveate.errors import UsageError
from tests.detection.exports import export
from tests.manual import stand_in


def test_a_cvat_export_of_cars_and_a_video_of_people_score_as_in_the_benchmark(data, tmp_path):
    model, road = str(data / "models/yolox_nano.onnx"), tmp_path / "own/road"
    (road / "gt").mkdir(parents=True), (road / "img1").mkdir()
    (road / "road.mp4").symlink_to(data / "scenes/junction/video.mp4")
    (road / "gt/gt.txt").write_text((data / "scenes/junction/gt.txt").read_text() + "1,999,1,1,9,9,1,1,1\n")
    (road / "gt/labels.txt").write_text("Forklift\nbus\nCar")
    (tmp_path / "own/campus").symlink_to(data / "scenes/plaza")

    def run(folder, *flags):
        command = [sys.executable, "-m", "foveate", "eval", folder, "--model", model, *flags]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    # 61 frames end with a tick. The benchmark would also look at the last frame of an unfinished one.
    done = run(road, "--budgets", "5,none", "--classes", "car", "--duration", "2.03", "--json")
    study = Study(tmp_path, model, duration_s=2.03)
    (theirs,), (ours, unbudgeted) = study.scored(*study.scenes("junction"), [Trial(budget=5)]), json.loads(done.stdout)
    keys = "hota", "visit_f1", "visits", "calls"
    assert {key: ours[key] for key in keys} == pytest.approx({key: theirs[key] for key in keys}, abs=1e-3)
    assert ours["hota"] > 0.5 and unbudgeted["budget"] is None

    done = run(road.parent, "--budgets", "5", "--duration", "2")
    assert "forklift is not scored" in done.stderr
    tables = [text.splitlines() for text in done.stdout.split("\n\n")[:-1]]
    figures = {title: [int(cell) for cell in row.split()[3:-1]] for title, _, row in tables}
    whole, cars, people, campus, road = figures.values()
    assert [title.split(":")[0] for title in figures] == ["own", "own", "own", "campus", "road"]
    assert whole == list(map(sum, zip(cars, people, strict=True))) == list(map(sum, zip(campus, road, strict=True)))
    visits, alerted, _, _, crossings, miscounted = campus
    assert visits == alerted >= 3 and miscounted < crossings / 2


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ("", {}, "counts no object"),
        ("1,1,9,9,20,40,1,1,1", {"classes": "car"}, "No car is labelled, only person: labels.txt"),
        ("1,1,9,9,20,40", {"classes": "kayak"}, "The model has no class 'kayak'"),
        ("1,1,9,9,20,40\n30,1,9,9,20,40", {"budgets": "5"}, "labels frame 30, but the video has 8"),
        ("1,1,9,9,20,40", {"budgets": "5,lots"}, "--budgets"),
        ("1,1,9,9,20,40", {"budgets": "0"}, "--budgets"),
        ("1,1,9,9,20,40", {"duration": -1}, "duration"),
        ("1,1,9,9,20,40", {"lens": "round"}, "lens"),
    ],
)
def test_what_would_be_scored_wrongly_is_refused(tmp_path, rows, flags, message):
    stand_in(tmp_path / "gate.mp4")
    (tmp_path / "gt.txt").write_text(rows)
    with pytest.raises(UsageError, match=message):
        evaluate(tmp_path, export(tmp_path, "yolov8"), **flags)
