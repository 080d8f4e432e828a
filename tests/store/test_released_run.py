"""run-0.1.0.tar.xz is a run folder as foveate 0.1.0 wrote it, but for the paths in its summary, which are now relative.

Two drones fly the routes "turning" and "oblique" of tests/graph/flight.py. The verdicts went through that release's
review server, and the exports are those that it wrote afterwards. Never make it again with a later version.
"""

import csv
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from foveate.pages.review import Review
from foveate.store.results import Results
from tests.made import fetch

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
    assert (len(tracks), shown["damage"], sorted(shown["ground"]["paths"])) == (10, [], ["oblique", "turning"])
    assert exported(run) == rows
    assert areas(run) == pytest.approx(ground, rel=0.01)
    assert {path: path.read_bytes() for path in logs} == logs


def test_its_verdicts_can_be_overruled_and_its_notes_edited(run):
    change = {"run": Results(run).summary()["started"], "reviewer": "me"}
    with closing(Review(run, "0")) as review:
        change |= {"keys": review.results.finds()[0].find.members, "replaces": [""]}
        for more in {"id": "1", "verdict": "dismissed"}, {"id": "2", "note": "a red tarp"}:
            assert fetch(review.url + "api/verdict", change | more)[0] == 200
    assert ("dismissed", "a red tarp") in [(find.verdict, find.note) for find in Results(run).finds()]
